"""Telling sequences from text that only splits like them: tables, lists with commas, strings.

Tables with known names do not get here. What is plainly something else raises InputError. What
could be either is read as written, with an InputWarning.
"""

import re
import warnings
from collections import Counter
from collections.abc import Mapping
from itertools import islice

from grammarnn.errors import InputError, InputWarning

Lines = Mapping[str, str]  # stripped, non-blank text by its place, as "calls.txt, line 3"

_DELIMITERS = {",": "comma", ";": "semicolon", "|": "vertical bar"}
_DECIMAL = re.compile(r"-?\d+[.,:]\d[\d.:]*")
_NUMBER = re.compile(r"\d+(\.\d+)?")
_COLUMNS = "name its columns with --label or --sequence"
_FORMAT = (
    f"{_COLUMNS}; or, if it has one sequence a line, its tokens "
    "separated by spaces, give --format text"
)


def check_layout(lines: Lines, *, chars: bool) -> None:
    """Refuse, or warn about, lines that seem not to be one sequence each."""
    _refuse_numbered(lines)
    doubts = [_columns(lines), *(_delimited(lines, mark, chars) for mark in _DELIMITERS)]
    doubts += [_decorated(lines), _measured(lines), None if chars else _unspaced(lines)]
    if doubt := next(filter(None, doubts), None):
        warnings.warn(doubt, InputWarning, stacklevel=5)


def _refuse_numbered(lines: Lines) -> None:
    """Rising numbers before words are times or the numbers of rows, below a header or not."""
    last, worded = -1.0, False
    for line in islice(lines.values(), 1, None):
        first, *rest = line.split()
        if not rest or not _NUMBER.fullmatch(first) or last >= (last := float(first)):
            return
        worded = worded or not all(map(_NUMBER.fullmatch, rest))
    if worded and len(lines) > 3:
        place = next(iter(lines))
        raise InputError(f"{place}: this is a table, of rows with a number or a time; {_FORMAT}")


def _columns(lines: Lines) -> str | None:
    """Tabs may separate tokens, but rows of equal width are likely a table."""
    widths = Counter(line.count("\t") for line in lines.values() if "\t" in line)
    if not widths:
        return None
    [(tabs, _)] = widths.most_common(1)
    rows = {place: line for place, line in lines.items() if line.count("\t") == tabs}
    if len(rows) < max(2, len(lines) / 2):
        return None
    place = next(iter(rows))
    for column in zip(*(row.split("\t") for row in rows.values()), strict=True):
        if len({cell for cell in column if _DECIMAL.fullmatch(cell.strip())}) > len(rows) / 2:
            raise InputError(f"{place}: this is a tab-separated table of measurements; {_FORMAT}")
    if len(rows) < 0.9 * widths.total():
        return None
    header, *body = (row.split("\t") for row in rows.values())
    cells = Counter(cell for row in body for cell in row)
    headed = cells.keys().isdisjoint(header) and len(cells) < cells.total() and len(body) > 2
    if headed or sum(uses for cell, uses in cells.items() if " " in cell.strip()) >= len(body) / 2:
        raise InputError(f"{place}: this is a tab-separated table; {_FORMAT}")
    return (
        f"{place}: {tabs + 1} tab-separated columns were read as sequences; if a table, {_COLUMNS}"
    )


def _delimited(lines: Lines, mark: str, chars: bool) -> str | None:
    """A mark on its own is a token. One that touches others is likely meant to separate them."""
    attached = re.compile(rf"\S[{mark}]|[{mark}]\S")
    places = [place for place, line in lines.items() if mark in line and attached.search(line)]
    if not places:
        return None
    name = _DELIMITERS[mark]
    if chars:
        return f"{places[0]}: each {name} was read as a token; remove any that only separate"
    marks = sum(lines[place].count(mark) for place in places)
    gap = re.compile(rf"[^\s{mark}]\s+(?=[^\s{mark}])")
    even = len(lines) > 2 and len({line.count(mark) for line in lines.values()}) == 1
    if even or marks >= sum(len(gap.findall(line)) for line in lines.values()):
        raise InputError(f"{places[0]}: this is a {name}-separated list or table; {_FORMAT}")
    return f"{places[0]}: a {name} was read as part of a token; only spaces and tabs separate them"


def _decorated(lines: Lines) -> str | None:
    for place, line in lines.items():
        if re.fullmatch(r'"[^"\s][^"]*"', line):
            return f"{place}: the quotation marks around the line were read as part of it"
        if re.match(r"#+ ?\w{3,}:? \w|```", line):
            return f"{place}: read as a sequence, since a corpus has no comments or headings"
    return None


def _measured(lines: Lines) -> str | None:
    """Labels recur; times and measurements do not."""
    tokens = {token for line in lines.values() for token in line.split()}
    decimals = sorted(filter(_DECIMAL.fullmatch, tokens))
    if len(decimals) < max(5, len(lines) / 2):
        return None
    place = next(place for place, line in lines.items() if decimals[0] in line.split())
    return f"{place}: numbers such as {decimals[0]} were read as tokens; if a table, {_COLUMNS}"


def _unspaced(lines: Lines) -> str | None:
    distinct = set(lines.values())
    single = {line for line in distinct if len(line.split()) == 1}
    if len(single) < 0.8 * len(distinct):
        return None
    unspaced = len(single) == len(distinct) >= 5 and sum(map(len, single)) > 10 * len(single)
    for place, line in lines.items():
        if unspaced and len(line) > 20:
            raise InputError(
                f"{place}: no line has a space; give --chars (chars=True) if each character is a "
                "token, or --format text if each line is one"
            )
    for place, line in lines.items():
        if len(line) > 1 and line in single:
            return (
                f"{place}: lines without spaces, such as {line[:20]!r}, were read as one token "
                "each; if each character is a token, use --chars (chars=True)"
            )
    return None
