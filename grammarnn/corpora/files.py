"""Reading a user's file, as bytes or as lines of text."""

import json
import os
import re

from grammarnn.errors import InputError

MAX_BYTES = 20_000_000

_LINE_BREAK = re.compile(r"\r\n|[\r\n\x85\u2028\u2029]")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """The content of a file of at most `MAX_BYTES`."""
    name = os.fspath(path)
    try:
        with open(os.path.expanduser(name), "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{name}: the file is larger than the limit of {MAX_BYTES:,} bytes")
    return content


def read_lines(path: str | os.PathLike[str]) -> list[str]:
    """The lines of a file in UTF-8 or UTF-16, without their endings."""
    return decoded_lines(os.fspath(path), read_bytes(path))


def decoded_lines(
    name: str, content: bytes, encoding: str | None = None, advice: str = ""
) -> list[str]:
    """`advice` ends the message that refuses the bytes."""
    codec = encoding or json.detect_encoding(content)  # tells the Unicode encodings apart
    try:
        text = content.decode(codec)
    except LookupError:
        raise InputError(f"{name}: there is no text encoding called {encoding!r}") from None
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(codec, "replace")
        raise _not_text(name, before, encoding, advice) from None
    if control := _CONTROL.search(text):
        raise _not_text(name, text[: control.start()], encoding, advice)
    # Files that were joined end to end keep their byte order marks.
    return [line.removeprefix("\ufeff") for line in _LINE_BREAK.split(text)]


def _not_text(name: str, before: str, encoding: str | None, advice: str) -> InputError:
    line = len(_LINE_BREAK.split(before))
    return InputError(
        f"{name}, line {line}: not {encoding or 'UTF-8'} text (a binary file, or another "
        f"encoding); save it as plain text in UTF-8{advice}"
    )
