"""The exceptions and the warning that blame the input or the computer, not the program."""

from numbers import Integral


class InputError(ValueError):
    """A file, option or argument cannot be used; the message names it and the cause."""


class InputWarning(UserWarning):
    """Input was read as written, but may have been meant another way."""


class RunError(RuntimeError):
    """A full disk, or the loss of workers, stopped a run."""


def check_counts(least: int, **values: int | None) -> None:
    for name, value in values.items():
        if value is not None and (not isinstance(value, Integral) or value < least):
            raise InputError(f"{name} must be a whole number from {least} up, not {value!r}")
