"""The exceptions and the warning that blame the input or the computer, not the program."""

import sys
import warnings
from itertools import takewhile
from numbers import Integral
from traceback import walk_stack


class InputError(ValueError):
    """A file, option or argument cannot be used; the message names it and the cause."""


class InputWarning(UserWarning):
    """Input was read as written, but may have been meant another way."""


class RunError(RuntimeError):
    """A full disk, or the loss of workers, stopped a run."""


def notice(message: str, category: type[Warning] = InputWarning) -> None:
    """A warning that points at the line that called into the package."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe()))
    inside = takewhile(lambda name: name.startswith(("grammarnn.", "contextlib")), modules)
    warnings.warn(message, category, stacklevel=1 + len(list(inside)))


def check_counts(least: int, **values: int | None) -> None:
    for name, value in values.items():
        if value is not None and (not isinstance(value, Integral) or value < least):
            raise InputError(f"{name} must be a whole number from {least} up, not {value!r}")
