"""A table with named columns, and the part that each column plays."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from grammarnn.corpora import names
from grammarnn.corpora.header import FREQUENCY_ROW, Header
from grammarnn.corpora.options import NONE, Choices
from grammarnn.corpora.reading import Log, listed
from grammarnn.corpora.sheets import Row, Sheet
from grammarnn.corpora.times import MISSING
from grammarnn.errors import InputError

#: What `--individual` takes besides a column.
FILE_PARTS = ("file", "folder")
UNKNOWN = "unknown"
MAX_AREA = 20_000_000  # rows times columns

_NUMERIC = re.compile(r"[+-]?\.?\d[\d.,:\xa0\u202f]*([eE][+-]?\d+)?( (m?s|k?Hz|dB))?")
_UNIT = re.compile(r"(?i)[(\[]?(m?s|secs?|seconds|min|samples|frames|h?h:mm:ss)[)\]]?")


@dataclass
class Table:
    source: str  # what goes before a row's number
    line: int  # of the header, or of the first row
    names: list[str]  # empty where the header names none
    rows: list[Row]
    kind: str  # that of its `Header`
    parts: list[int]  # for each row, how often the header was repeated above it
    overlong: Row | None = None  # the first row with more cells than the header
    used: dict[str, list[int]] = field(default_factory=dict)  # columns, by their part
    _stripped: dict[int, list[str]] = field(default_factory=dict)

    @property
    def place(self) -> str:
        return f"{self.source} {self.line}"

    def titles(self, columns: Iterable[int]) -> list[str]:
        return [self.names[column] or str(column + 1) for column in columns]

    def typed(self, column: int) -> list[str]:
        return [cells[column] if column < len(cells) else "" for _, cells in self.rows]

    def cells(self, column: int) -> list[str]:
        """The column without the space around its cells. Callers share the list."""
        if column not in self._stripped:
            self._stripped[column] = list(map(str.strip, self.typed(column)))
        return self._stripped[column]

    def select(self, selectors: Iterable[str]) -> list[int]:
        return names.select(self.titles(range(len(self.names))), selectors, "column", self.place)

    def called(self, *keys: str) -> list[int]:
        return [column for column, name in enumerate(self.names) if names.key(name) in keys]

    def free(self, *roles: str | None) -> list[int]:
        """The columns that have one of these roles, some content, and no part yet."""
        taken = {column for columns in self.used.values() for column in columns}
        return [
            column
            for role in roles
            for column, name in enumerate(self.names)
            if names.role(name) == role and column not in taken and any(self.cells(column))
        ]

    def is_numeric(self, column: int) -> bool:
        values = [cell for cell in self.cells(column) if cell.lower() not in MISSING]
        return sum(bool(_NUMERIC.fullmatch(cell)) for cell in values) > 0.9 * len(values)

    def is_counter(self, column: int) -> bool:
        """Whether it numbers the rows, perhaps starting again now and then."""
        cells = self.cells(column)
        if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
            return False
        steps = [(b - a, b) for a, b in pairwise(map(int, cells))]
        onward = sum(step == 1 for step, _ in steps)
        return onward >= len(steps) / 2 and all(
            step == 1 or (step <= 0 and to == int(cells[0])) for step, to in steps
        )

    def keep(self, kept: Iterable[bool], reason: str, log: Log) -> None:
        rows, parts = [], []
        for row, part, keeps in zip(self.rows, self.parts, kept, strict=True):
            if keeps:
                rows.append(row)
                parts.append(part)
            else:
                log.drop(reason, f"{self.source} {row.line}")
        if len(rows) < len(self.rows):
            self.rows, self.parts, self._stripped = rows, parts, {}

    def check_widths(self) -> None:
        if self.overlong:
            raise InputError(
                f"{self.source} {self.overlong.line}: more cells than the header has names; "
                "put quotation marks around a cell that holds the delimiter"
            )


def make_table(sheet: Sheet, header: Header, choices: Choices, log: Log) -> Table:
    """The rows below the header, less repeated headers, totals, and those `where` rules out."""
    source, first = sheet.source, sheet.rows[header.position]
    if header.position:
        log.drop("a row above the table", f"{source} {sheet.rows[0].line}", header.position)
    headed = header.kind in ("known", "unknown")
    titles = [cell.strip() for cell in first.cells] if headed else []
    folded, rows, parts, part = [title.casefold() for title in titles], [], [], 0
    for row in sheet.rows[header.position + headed :]:
        lead = row.cells[0].strip()
        if header.kind == "audacity" and lead == FREQUENCY_ROW:
            log.drop("a row of frequencies", f"{source} {row.line}")
        elif (
            len(folded) > 1
            and lead.casefold() == folded[0]
            and [cell.strip().casefold() for cell in row.cells] == folded
        ):
            log.note("A repeated header starts a new recording", f"{source} {row.line}")
            part += 1
        else:
            rows.append(row)
            parts.append(part)
    if sheet.delimiter == " " and _has_row_names(titles, rows):
        titles.insert(0, "")
    overlong = None
    if header.kind == "audacity":
        titles = ["start", "end", "label"]
    if titles and sheet.delimiter not in (None, "\t"):
        overlong = next((row for row in rows if "".join(row.cells[len(titles) :]).strip()), None)
    titles += [""] * (max((len(row.cells) for row in rows), default=0) - len(titles))
    if len(titles) * len(rows) > MAX_AREA:
        raise InputError(f"{source} {first.line}: past the limit of {MAX_AREA:,} cells a table")
    table = Table(source, first.line, titles, rows, header.kind, parts, overlong)
    if headed and len(titles) > 1 and len(rows) > 1:
        _take_units(table, log)
        if _is_total(rows[-1], rows[:-1]):
            table.keep([row is not rows[-1] for row in table.rows], "a row of totals", log)
    for (column, wanted), values in choices.conditions().items():
        cells = table.cells(table.select([column])[0])
        if rows and not values & set(cells):
            log.note(f"No row has {listed(sorted(values))} in {column!r}", table.place)
        table.keep([(cell in values) == wanted for cell in cells], f"--where on {column!r}", log)
    return table


def assign(table: Table, part: str, given: tuple[str, ...], found: list[int]) -> list[int]:
    """Give a part to the columns that the user named, or else to those that were found."""
    if given == (NONE,) or (part == "individual" and is_file_part(table, given)):
        return []
    columns = table.select(given) if given else found
    if columns:
        table.used[part] = columns
    return columns


def is_file_part(table: Table, given: tuple[str, ...]) -> bool:
    return len(given) == 1 and given[0] in FILE_PARTS and not table.called(given[0])


def reserve(table: Table, choices: Choices) -> None:
    """Set aside the columns that the user named, so that none is taken for something else."""
    for part in ("time", "end", "count", "individual", "recording", "group"):
        assign(table, part, getattr(choices, part), [])


def individuals(table: Table, choices: Choices, log: Log) -> list[str | None]:
    """Who made each row."""
    named = table.called("subject")[-1:] if table.kind == "boris" else table.free("individual")
    named = [column for column in named if column not in table.used.get("label", ())]
    found = sorted(named, key=lambda column: "focal" in names.key(table.names[column])) or [
        column
        for column in table.free("id")
        if len(set(table.cells(column))) < len(table.rows) and not table.is_counter(column)
    ]
    columns = assign(table, "individual", choices.individual, found[:1])
    if not columns:
        return [None] * len(table.rows)
    keys = group_keys(table, columns, log)
    joined = {row: " ".join(filter(None, row)) or UNKNOWN for row in set(keys)}
    return [joined[row] for row in keys]


def group_keys(table: Table, columns: list[int], log: Log) -> list[tuple[str, ...]]:
    """Each row's values in these columns."""
    filled = [_filled_down(table, column, log) for column in columns]
    return list(zip(*filled, strict=True)) if columns else [()] * len(table.rows)


def _filled_down(table: Table, column: int, log: Log) -> list[str]:
    """People write a name once, or merge its cells, above the rows that it holds for."""
    cells, [title] = table.cells(column), table.titles([column])
    spellings: dict[str, set[str]] = {}
    for cell in set(cells):
        spellings.setdefault("".join(cell.casefold().split()), set()).add(cell)
    for alike in sorted(sorted(found) for found in spellings.values() if len(found) > 1):
        log.note(
            f"In {title!r}, {listed(alike)} differ only by case or spacing, and are kept apart"
        )
    if all(cells):
        return cells
    place = f"{table.source} {table.rows[cells.index('')].line}"
    once = not any(above and above == below for above, below in pairwise(cells))
    if table.kind == "boris" or not (cells[0] and once and cells.count("") >= len(cells) / 3):
        log.note(f"Rows with nothing in {title!r} are a group of their own", place)
        return cells
    log.note(f"An empty cell in {title!r} has the value above it", place)
    above = ""
    return [above := cell or above for cell in cells]


def _has_row_names(titles: list[str], rows: list[Row]) -> bool:
    """R's write.table leaves the first column without a name."""
    return bool(titles) and all(
        len(row.cells) == len(titles) + 1 and row.cells[0].isdecimal() for row in rows
    )


def _take_units(table: Table, log: Log) -> None:
    """A row of units below the header goes into the names of the times."""
    first = table.rows[0]
    units = {
        column: found[1]
        for column, (name, cell) in enumerate(zip(table.names, first.cells, strict=False))
        if names.role(name) in ("start", "time", "end", "duration")
        and (found := _UNIT.fullmatch(cell.strip()))
    }
    if units:
        table.keep([row is not first for row in table.rows], "a row of units", log)
    for column, unit in units.items():
        if not table.names[column].endswith(")"):
            table.names[column] += f" ({unit})"


def _is_total(last: Row, above: list[Row]) -> bool:
    word = last.filled[0]
    return names.says_total(word) and not any(word in row.cells for row in above)
