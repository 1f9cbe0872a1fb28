"""Rows of cells, from delimited text or from a workbook."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

lazy from openpyxl import load_workbook

from grammarnn.errors import InputError

MAX_UNPACKED_BYTES = 200_000_000
MAX_CELLS = 5_000_000


class Row(NamedTuple):
    line: int
    cells: list[str]  # as typed

    @property
    def filled(self) -> list[str]:
        return [text for cell in self.cells if (text := cell.strip())]


class Sheet(NamedTuple):
    source: str  # what goes before a row's number, as "calls.csv, line"
    rows: list[Row]  # those that are not empty
    delimiter: str | None = None


def text_sheet(name: str, lines: Sequence[str], delimiter: str, *, strict: bool = True) -> Sheet:
    """Unless `strict`, text that is not valid CSV is split at each delimiter."""
    source = f"{name}, line"
    try:
        rows = list(_quoted_rows(source, lines, delimiter))
    except InputError:
        if strict and delimiter != "\t":  # Raven and Audacity write a quotation mark as it is
            raise
        rows = [Row(number, line.split(delimiter)) for number, line in enumerate(lines, 1)]
    return Sheet(source, [row for row in rows if any(map(str.strip, row.cells))], delimiter)


def _quoted_rows(source: str, lines: Sequence[str], delimiter: str) -> Iterator[Row]:
    padded = delimiter == " " or any(f'{delimiter} "' in line for line in lines)
    ended = (
        f"{bare if (bare := line.rstrip(' ')).endswith(chr(34)) else line}\n" for line in lines
    )
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=padded, strict=True)
    first = 1
    try:
        for cells in reader:
            swallowed = reader.line_num > first and any(
                "\n" in cell and cell.count(delimiter) >= max(1, len(cells) - 1) for cell in cells
            )
            if swallowed:
                raise csv.Error("a quotation mark opens a cell that takes in the next row")
            yield Row(first, cells)
            first = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{source} {first}: check the quotation marks: {error}") from None


def workbook_sheets(name: str, content: bytes) -> dict[str, Sheet]:
    """The visible sheets of an XLSX file that are not empty, by title."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES:,} bytes")
        cells = _cells(content, computed=False)
        if any(text.startswith("=") for text in cells.values()):
            cells |= _cells(content, computed=True)  # a formula without a value stays text
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise InputError(f"{name}: cannot be read as an XLSX workbook: {error}") from None
    sheets: dict[str, Sheet] = {}
    for (title, line, column), text in cells.items():
        if title not in sheets:
            sheets[title] = Sheet(f"{name}, sheet {title!r}, row", [])
        rows = sheets[title].rows
        if not rows or rows[-1].line != line:
            rows.append(Row(line, []))
        rows[-1].cells.extend([""] * (column - 1 - len(rows[-1].cells)) + [text])
    return sheets


def _cells(content: bytes, computed: bool) -> dict[tuple[str, int, int], str]:
    cells, seen = {}, 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of styles and extensions that it skips
        book = load_workbook(io.BytesIO(content), read_only=True, data_only=computed)
        for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
            sheet.reset_dimensions()  # some programs write a wrong size
            for row in sheet.iter_rows():
                if (seen := seen + len(row) + 1) > MAX_CELLS:
                    raise ValueError(f"it has more than {MAX_CELLS:,} cells")
                for cell in row:
                    if cell.value is not None and (text := _shown(cell)).strip():
                        cells[sheet.title, cell.row, cell.column] = text
        book.close()
    return cells


def _shown(cell: Any) -> str:
    """A cell as it was typed: 1 rather than 1.0, and 01 where its format pads it so."""
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, int) and re.fullmatch("0+", cell.number_format or ""):
        return f"{value:0{len(cell.number_format)}}"
    return f"{value:.15g}" if isinstance(value, float) else str(value)
