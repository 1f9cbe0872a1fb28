"""The exception and the warning that blame the input rather than the program."""


class InputError(ValueError):
    """A file, option or argument cannot be used; the message names it and the cause."""


class InputWarning(UserWarning):
    """Input was read as written, but may have been meant another way."""
