"""Cells of delimited text: finding a header, reading counts, and writing for a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal

from grammarnn.errors import InputError

DELIMITERS = "\t,;|"
MAX_COUNT = 10**12

_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d{1,2})?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,'\s]\d{3})+")


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put the file and line before the message of an InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def cells(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        return [cell.strip() for cell in line.split(delimiter)]
    try:
        row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"not a row of a table: {error}") from None
    return [cell.strip() for cell in row]


def is_blank(line: str) -> bool:
    """Spreadsheets save an empty row as its separators."""
    return not line.strip().strip(DELIMITERS + '" ')


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text) or _GROUPED.fullmatch(text))


def parse_count(text: str) -> int:
    if _GROUPED.fullmatch(text):
        raise InputError(f"the count {text!r} is ambiguous; write it in digits only")
    if not _NUMBER.fullmatch(text):
        raise InputError(f"the count {text[:40]!r} is not a whole number")
    value = int(text) if len(text) < 20 and text.isdecimal() else Decimal(text)
    if value < 0:
        raise InputError(f"the count {text} is negative")
    if value > MAX_COUNT:
        raise InputError(f"the count {text[:40]} is above the limit of {MAX_COUNT:,}")
    if value != int(value):
        raise InputError(f"the count {text} is not a whole number; counts are tokens, not rates")
    return int(value)


def spreadsheet_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Tab-separated text. An apostrophe keeps a cell such as `-ness` from becoming a formula."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    for row in (header, *rows):
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("-+=@")) else cell
            for cell in row
        )
    return text.getvalue()
