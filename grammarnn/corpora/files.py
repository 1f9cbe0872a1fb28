"""Reading the lines of a user's text file."""

import os
import re

from grammarnn.errors import InputError

MAX_BYTES = 20_000_000

_LINE_BREAK = re.compile(r"\r\n|[\r\n\x85\u2028\u2029]")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")


def read_lines(path: str | os.PathLike[str]) -> list[str]:
    """The lines of a UTF-8 file of at most `MAX_BYTES`, without their endings."""
    name = os.fspath(path)
    try:
        with open(os.path.expanduser(name), "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{name}: the file is larger than the limit of {MAX_BYTES:,} bytes")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_text(name, error.object[: error.start].decode()) from None
    if control := _CONTROL.search(text):
        raise _not_text(name, text[: control.start()])
    # Files that were joined end to end keep their byte order marks.
    return [line.removeprefix("\ufeff") for line in _LINE_BREAK.split(text)]


def _not_text(name: str, before: str) -> InputError:
    line = len(_LINE_BREAK.split(before))
    return InputError(
        f"{name}, line {line}: not UTF-8 text (a binary file, or another encoding); "
        "save it as plain text in UTF-8"
    )
