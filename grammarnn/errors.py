"""The one exception that blames the input rather than the program."""


class InputError(ValueError):
    """A file, option or argument cannot be used; the message names it and the cause."""
