"""Which columns hold the labels, and whether a row is a call or a whole sequence."""

import re
from collections import Counter
from typing import NamedTuple

from grammarnn.corpora.header import is_measure
from grammarnn.corpora.names import key, role
from grammarnn.corpora.options import Choices
from grammarnn.corpora.reading import listed
from grammarnn.corpora.table import Table
from grammarnn.errors import InputError

DASHES = ("-", "_", ">")
SEPARATORS = (",", ";", "|", " ", *DASHES)


class Labels(NamedTuple):
    columns: list[int]
    whole: bool  # a row is a whole sequence


def find_labels(table: Table, choices: Choices) -> Labels:
    """Raises InputError, naming the candidates, where the table leaves it open."""
    if table.kind == "audacity":
        return Labels([2], False)
    if choices.sequence:
        return Labels(table.select(choices.sequence), True)
    if table.kind == "boris":
        return Labels(table.select(choices.label) or table.called("behavior", "behaviour"), False)
    if choices.label:
        columns = table.select(choices.label)
        return Labels(columns, len(columns) == 1 and _holds_sequences(table, columns[0], choices))
    if table.kind == "absent":
        return _without_header(table, choices)
    if columns := _numbered(table):
        return Labels(columns, True)
    column = _only_candidate(table, choices)
    whole = _holds_sequences(table, column, choices)
    if not whole and role(table.names[column]) == "sequence" and not _is_timed(table, choices):
        [title] = table.titles([column])
        if any(len(cell) > 1 for cell in table.cells(column)):
            raise InputError(
                f"{table.place}: nothing separates tokens in {title!r}; give --chars or "
                f"--separator if a row is a sequence, or --label {title!r} if it is one call"
            )
    return Labels([column], whole)


def separator(cells: list[str]) -> str | None:
    """What stands between the tokens in these cells. A dash may as well be part of a label."""
    distinct = set(cells)
    spaced = [cell for cell in distinct if len(cell.split()) > 1]
    for mark in SEPARATORS:
        marked = [cell for cell in distinct if mark in cell]
        if mark == " " and spaced:
            return mark
        if mark in ",;|":
            attached = re.compile(rf"\S[{mark}]")
            divided = all(attached.search(cell) for cell in spaced) and not any(
                len(token.split()) > 2 for cell in marked for token in cell.split(mark)
            )
            if marked and divided:
                return mark
        elif marked and _recombine(distinct, mark):
            return mark
    return None


def split_cell(cell: str, mark: str | None) -> list[str]:
    return [token.strip() for token in cell.split(None if mark == " " else mark) if token.strip()]


def overflow(table: Table, column: int) -> list[int]:
    """The columns without names that follow the last one with a name."""
    rest = range(column + 1, len(table.names))
    return [] if any(table.names[column + 1 :]) else [c for c in rest if any(table.cells(c))]


def _is_timed(table: Table, choices: Choices) -> bool:
    return bool(choices.time or table.free("start", "time", "position"))


def _recombine(cells: set[str], mark: str) -> bool:
    """Tokens repeat within a cell, or make more cells than there are tokens; words do neither."""
    rows = [split_cell(cell, mark) for cell in cells]
    repeating = sum(len(set(row)) < len(row) for row in rows)
    tokens = {token for row in rows for token in row}
    varied = len({len(row) for row in rows if row}) > 1 and max(map(len, rows)) > 2
    return repeating >= len(rows) / 4 or (varied and len(rows) > len(tokens))


def _holds_sequences(table: Table, column: int, choices: Choices) -> bool:
    if table.kind == "raven" or choices.gap is not None or not table.rows:
        return False
    if choices.separator or (choices.chars and not _is_timed(table, choices)):
        return True
    named, cells = role(table.names[column]), table.cells(column)
    if named == "sequence" and overflow(table, column) and not _is_timed(table, choices):
        return True
    mark = separator(cells)
    if mark is None or (mark in DASHES and named != "sequence"):
        return False
    if _is_timed(table, choices):
        return named == "sequence" and _recombine(set(cells), mark)
    counted = bool(choices.count or table.free("count"))
    tokens = [token for cell in set(cells) for token in split_cell(cell, mark)]
    shared = named is None and len(tokens) >= 2 * max(len(set(cells)), len(set(tokens)) * 0.75)
    return named == "sequence" or counted or shared or _recombine(set(cells), mark)


def _only_candidate(table: Table, choices: Choices) -> int:
    others = [c for c in table.free(None) if not table.is_numeric(c) and table.names[c]]
    others += [c for c in table.free(None) if not table.is_numeric(c) and not others]
    worded = [c for c in table.free("sequence") if not table.is_numeric(c)]
    whole = [c for c in worded if key(table.names[c]) != "notes"]
    whole = [c for c in whole if _holds_sequences(table, c, choices)]
    labels = [c for c in table.free("label") if not _is_numbering(table, c)]
    kinds = table.free("kind")
    if len(labels) > 1:  # a number beside the label is the call's number
        literal = [c for c in labels if key(table.names[c]) == "label"]
        labels = [c for c in labels if c in literal or not table.is_numeric(c)] or labels
    if whole or labels:
        candidates = whole + labels + ([] if whole else kinds)
    else:
        candidates = kinds + others + ([] if kinds else worded)
    if not candidates:  # in a short table, labels may rise by chance
        candidates = [c for c in table.free("label") if len(set(table.cells(c))) < 8]
    if len(candidates) == 1:
        return candidates[0]
    blank = [c for c in table.called("label", "annotation") if not any(table.cells(c))]
    if blank and not candidates:
        return blank[0]
    shown = listed(table.titles(sorted({*candidates, *others}) or range(len(table.names))))
    raise InputError(
        f"{table.place}: which column holds the labels? Give --label with one of {shown}"
        + "; or --sequence FIRST:LAST if a row is a sequence" * (not _is_timed(table, choices))
    )


def _is_numbering(table: Table, column: int) -> bool:
    """Whole numbers that never fall count calls or files; they do not name kinds of call."""
    cells = table.cells(column)
    plainly = key(table.names[column]).endswith(("label", "annotation", "type", "class"))
    if plainly or not all(map(str.isdecimal, cells)):
        return False
    return cells[0] != cells[-1] and cells == sorted(cells, key=lambda cell: (len(cell), cell))


def _numbered(table: Table) -> list[int]:
    """Columns such as call1, call2, call3, if they are the only ones that may hold labels."""
    series: dict[str, dict[int, int]] = {}
    for column, name in enumerate(table.names):
        if found := re.fullmatch(r"(\D*)(\d{1,4})", key(name)):
            series.setdefault(found[1], {})[int(found[2])] = column
    runs = [
        [run[number] for number in sorted(run)]
        for run in series.values()
        if len(run) > 1 and min(run) <= 1 and max(run) - min(run) == len(run) - 1
    ]
    runs = [run for run in runs if not any(map(is_measure, table.cells(run[0])))]
    if len(runs) != 1 or table.kind == "raven" or table.free("label"):
        return []
    first, *later = (set(table.cells(column)) - {""} for column in runs[0])
    ragged = not all(table.cells(runs[0][-1]))
    return runs[0] if ragged or first & set().union(*later) or not table.free("start") else []


def _without_header(table: Table, choices: Choices) -> Labels:
    """Rows are sequences if the first row and column hold the same tokens as the rest."""
    columns = list(range(len(table.names)))
    if len(columns) == 1 and (
        choices.chars or choices.separator or separator(table.cells(0)) == " "
    ):
        return Labels(columns, True)
    rows = [row.filled for row in table.rows]
    later = {cell for row in rows for cell in row[1:]}
    uses = Counter(cell for row in rows for cell in row)
    if (
        sum(row[0] in later for row in rows) > len(rows) / 2
        and sum(uses[cell] > 1 for cell in rows[0]) > len(rows[0]) / 2
        and sum(map(is_measure, uses)) < len(rows) / 2
    ):
        return Labels(columns, True)
    shown = ", ".join(f"{n} ({cell.strip()[:20]!r})" for n, cell in enumerate(rows[0][:12], 1))
    raise InputError(
        f"{table.place}: a table without a header; of the columns {shown}, give --label N if a "
        "row is a call, or --sequence N: if a row is a sequence from column N on"
    )
