"""Finding a table in a file: its delimiter, its header, and the rows below."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, pairwise
from statistics import mode
from typing import NamedTuple

from grammarnn.corpora.names import key, role
from grammarnn.corpora.options import Choices
from grammarnn.corpora.sheets import Sheet, text_sheet
from grammarnn.corpora.times import DECIMAL

SAMPLE_ROWS = 300
DELIMITERS = "\t;,| "  # on a tie, the first: a decimal comma splits every row too
FREQUENCY_ROW = "\\"  # Audacity's mark for the frequencies of the label above


class Header(NamedTuple):
    position: int  # among the sheet's rows: of the header, or else of the first data
    kind: str  # "known" or "unknown" names, "audacity", or "absent"
    known: int = 0  # how many names are known


def find_header(sheet: Sheet, choices: Choices) -> Header:
    """The row with the most known names, or failing that one that is unlike all the others."""
    rows = [row.filled for row in sheet.rows[:SAMPLE_ROWS]]
    if not rows:
        return Header(0, "absent")
    wanted = {key(name) for name in (*choices.label, *choices.sequence) if not name.isdecimal()}
    wanted.discard("")
    width = mode(len(row) for row in rows[len(rows) // 2 :])
    # Joined files repeat their header, so identical rows count once.
    distinct = rows if width == 1 else list(dict.fromkeys(map(tuple, rows)))
    uses = Counter(cell for row in distinct for cell in row)
    # A name does not recur in the data, unless it is a label too, as numbers below it show.
    above_numbers = sheet.delimiter != " " and all(any(map(DECIMAL.fullmatch, r)) for r in rows[1:])
    best, widest = Header(0, "absent"), 0
    for position, row in enumerate(rows):
        if len(row) >= min(2, width) and not any(map(is_measure, row)):
            names = [cell for cell in row if uses[cell] == 1 or (above_numbers and not position)]
            known = sum(role(cell) is not None for cell in names)
            known += 2 * sum(key(cell) in wanted for cell in row) if wanted else 0
            if known > best.known and (known > 1 or len(row) > widest):
                best = Header(position, "known", known)
        widest = max(widest, len(row))
    if best.known < 2 and (start := _audacity_start(sheet)) is not None:
        return Header(start, "audacity", 2)
    if best.known:
        return best
    position, row = next((at, row) for at, row in enumerate(rows) if len(row) >= width)
    words = Counter(word for cell in uses for word in cell.split())
    fresh = all(uses[cell] == 1 for cell in row) and (width > 1 or words[row[0].split()[0]] == 1)
    named = fresh and len(row) >= widest - 1 and not any(map(DECIMAL.fullmatch, row))
    return Header(position, "unknown") if named and len(rows) > 1 else best


def find_table(name: str, lines: Sequence[str], choices: Choices, expected: bool) -> Sheet | None:
    """The text as a sheet, if one is `expected` or it plainly is one."""
    sample = list(islice(filter(str.strip, lines), SAMPLE_ROWS))
    found: list[tuple[int, int, str]] = []
    for delimiter in DELIMITERS:
        sheet = text_sheet(name, sample, delimiter, strict=False)
        split = sum(len(row.cells) > 1 for row in sheet.rows)
        if not split and delimiter != ",":  # which stands for a single column
            continue
        header = find_header(sheet, choices)
        if delimiter == " ":  # every line of plain text splits so, and many a name or label
            if _names_columns(sheet, choices) and not any(split for _, split, _ in found):
                return text_sheet(name, lines, delimiter)
            if role(sample[0]) in ("label", "sequence"):  # one name, such as Call type
                continue
        if _is_plainly_table(sheet, header) or (expected and delimiter != " "):
            found.append((header.known, split, delimiter))
    if not found:
        return None
    spaced = [entry for entry in found if entry[2] == " "]
    delimiter = max(found, key=lambda entry: (entry[0], entry not in spaced, entry[1]))[2]
    return text_sheet(name, lines, delimiter)


def is_measure(cell: str) -> bool:
    """Whether it is a number with a fraction."""
    return bool(DECIMAL.fullmatch(cell)) and not cell.lstrip("+-").isdecimal()


def _names_columns(sheet: Sheet, choices: Choices) -> bool:
    """Whether the user chose a column that is there only if spaces separate them."""
    cells = {key(cell) for row in sheet.rows if len(row.cells) > 1 for cell in row.cells}
    whole = {key("".join(row.cells)) for row in sheet.rows}
    chosen = (*choices.label, *choices.sequence)
    parts = {key(part) for selector in chosen for part in re.split("[:,]", selector)} - {"", "1"}
    return any(part.isdecimal() or part in cells - whole for part in parts)


def _is_plainly_table(sheet: Sheet, header: Header) -> bool:
    if header.kind != "known":
        return header.kind == "audacity"
    names, *below = sheet.rows[header.position :]
    if sheet.delimiter == " ":
        labelled = any(role(name) in ("label", "kind", "sequence") for name in names.filled)
        repeated = any(row.filled == names.filled for row in below)
        if header.position or header.known < 2 or not below or repeated or not labelled:
            return False
        even = all(len(row.filled) - len(names.filled) in (0, 1) for row in below)
        fresh = set(names.filled).isdisjoint(cell for row in below for cell in row.cells)
        measured = any(map(is_measure, below[0].filled))
        return header.known >= len(names.filled) or (even and (measured or fresh))
    if len(names.filled) == 1:
        words = {word for row in below for cell in row.cells for word in cell.split()}
        alone = header.position == 0 and bool(below) and names.filled[0] not in words
        return alone and role(names.filled[0]) in ("label", "sequence")
    even = sum(len(row.cells) == len(names.cells) for row in below) >= 0.9 * len(below)
    split = sum(len(row.cells) > 1 for row in below) >= len(below) / 2
    return (header.known > 1 and split) or (even and bool(below))


def _audacity_start(sheet: Sheet) -> int | None:
    """Where rows of a start, an end and a label begin, below any title."""
    rows = sheet.rows[:SAMPLE_ROWS]
    first = next((at for at, row in enumerate(rows) if len(row.filled) > 1), len(rows))
    filled = [cells for row in rows[first:] if (cells := row.filled)[0] != FREQUENCY_ROW]
    timed = [row for row in filled if len(row) in (2, 3) and all(map(DECIMAL.fullmatch, row[:2]))]
    spans = [[float(cell.replace(",", ".")) for cell in row[:2]] for row in timed]
    if not timed or timed[0] is not filled[0] or (first and sheet.delimiter == " "):
        return None
    if len({start for start, end in spans if start <= end}) < max(len(filled) / 2, 1):
        return None
    if sheet.delimiter != " " and any(is_measure(cell) for row in timed for cell in row[:2]):
        return first
    # Whole numbers, and numbers between spaces, might as well be tokens.
    rising = all(earlier < later for earlier, later in pairwise(spans))
    worded = all(len(row) == 3 and not DECIMAL.fullmatch(row[2]) for row in filled)
    return first if rising and worded and len(timed) == len(filled) > 1 else None
