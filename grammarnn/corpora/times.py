"""Times as tables write them: numbers with either decimal mark, clock times, and ISO dates."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import UTC, datetime

from grammarnn.errors import InputError

DECIMAL = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?")
MISSING = {"", "na", "n/a", "#n/a", "nan", "none", "null", "-", "?"}

_PLAIN = re.compile(r"[0-9]{1,18}(?:\.[0-9]{1,20})?")
_DATED = re.compile(r"\d{4}-\d\d-\d\d[T ]\d")
_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):(\d\d?(?:[.,]\d+)?)(?:\s?([AaPp])[Mm])?")
_GROUPED = re.compile(r"\d{1,3}(?:,\d{3})+\.\d+|\d{1,3}(?:\.\d{3})+,\d+")
_UNITS = {"ms|msec|milliseconds": 1e-3, "min|minutes": 60.0, "h|hours": 3600.0}


def unit(name: str) -> float | None:
    """The seconds in the unit that ends a column's name; None for samples or frames."""
    last = re.findall("[A-Z]?[a-z]+|[A-Z]+|$", name)[-2:][0].lower()
    if re.fullmatch("samples?|frames?", last):
        return None
    if re.fullmatch(r"(?i)[tx]\W?_?min", name):
        return 1.0
    return next((size for names, size in _UNITS.items() if re.fullmatch(names, last)), 1.0)


def is_dated(text: str) -> bool:
    return bool(_DATED.match(text))


def seconds(
    name: str, cells: Sequence[str], source: str, lines: Sequence[int], *, lengths: bool
) -> list[float | None]:
    """A column's times, None where missing. With `lengths`, more than their order matters."""
    size, times = unit(name) or 1.0, list[float | None]()
    if all(map(_PLAIN.fullmatch, cells)):
        return [float(cell) * size for cell in cells]
    # A number with both marks shows which of them only groups thousands.
    both = next(filter(_GROUPED.fullmatch, cells), "")
    thousands = next((mark for mark in both if mark in ".,"), "")
    pointed = None if both else next((cell for cell in cells if "." in cell), None)
    for line, cell in zip(lines, cells, strict=True):
        if cell.lower() in MISSING:
            times.append(None)
            continue
        try:
            times.append(_seconds(cell, size, thousands, pointed, lengths))
        except ValueError as error:
            raise InputError(f"{source} {line}: {cell[:40]!r} in {name!r} {error}") from None
    return times


def _seconds(cell: str, size: float, thousands: str, pointed: str | None, lengths: bool) -> float:
    number = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    if thousands or " " in number:
        number = re.sub(rf"(?<=\d)[ {thousands}](?=\d{{3}}\b)", "", number)
        number, size = (number[:-2], 1.0) if number.endswith(" s") else (number, size)
    if len(number) < 40 and DECIMAL.fullmatch(number):
        if pointed and re.fullmatch(r"[1-9]\d{0,2},\d{3}", number):
            raise ValueError(f"is ambiguous beside {pointed!r}; write one decimal mark, no other")
        return float(number.replace(",", ".")) * size
    if clock := _CLOCK.fullmatch(cell):
        hours, minutes, rest, half = clock.groups()
        if half:
            hours, minutes, rest = (hours, minutes, rest) if hours else (minutes, rest, "0")
            hours = int(hours) % 12 + 12 * (half in "Pp")
        if lengths and hours is None and rest.isdecimal():
            raise ValueError("may be hours and minutes or minutes and seconds; write h:mm:ss")
        return 3600 * int(hours or 0) + 60 * int(minutes) + float(rest.replace(",", "."))
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        raise ValueError("is not a time; write seconds, h:mm:ss or 2024-05-31 h:mm:ss") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
