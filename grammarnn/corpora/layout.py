"""Telling sequences from text that only splits like them: tables, lists with commas, strings.

Tables with known names do not get here. Whatever seems to be another raises InputError. A stray
mark in lines that are otherwise sequences is read as written, with an InputWarning.
"""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import dropwhile

from grammarnn.corpora.columns import MEASURE, has_spelt_title, has_title, leads_alone, table_signs
from grammarnn.corpora.reading import listed
from grammarnn.errors import InputError, notice

Lines = Mapping[str, str]  # stripped, non-blank text by its place, as "calls.txt, line 3"

_DELIMITERS = {",": "comma", ";": "semicolon", "|": "vertical bar"}
_COMMENT = re.compile(r"#+( \w{3,}|[A-Z][a-z]{4,}):? \w|```")
_AS_TEXT = "if it has one sequence a line, its tokens separated by spaces, give --format text"
_FORMAT = f"name a column with --label, or with --sequence if a row is a sequence; or, {_AS_TEXT}"


def check_layout(lines: Lines, *, chars: bool) -> None:
    """Refuse, or warn about, lines that seem not to be one sequence each."""
    _refuse_comments(lines)
    _refuse_tabs(lines)
    doubts = [_quoted(lines), *(_delimited(lines, mark, chars) for mark in _DELIMITERS)]
    split = (line.split() for line in lines.values())
    rows = [[cell for cell in row if cell not in _DELIMITERS] or row for row in split]
    for row, sign in table_signs(rows):
        raise InputError(f"{list(lines)[row]}: this is a table, with {sign}; {_FORMAT}")
    if has_title(rows) or (chars and has_spelt_title(rows)):
        raise InputError(
            f"{next(iter(lines))}: this is a title or a header, since no other line has its words; "
            f"remove it; or, {_AS_TEXT}"
        )
    if doubt := next(filter(None, [*doubts, None if chars else _unspaced(lines)]), None):
        notice(doubt)


def _refuse_comments(lines: Lines) -> None:
    """A mark that begins a line may be a token, if the words after it are tokens too."""
    marked = {place: line for place, line in lines.items() if _COMMENT.match(line)}
    plain = [line for line in lines.values() if line[0] not in "#`"] if marked else []
    tokens = {token for line in plain for token in line.split()}
    for place, line in marked.items():
        words = line.lstrip("#").split()
        if tokens and 2 * sum(word in tokens for word in words) < len(words):
            raise InputError(f"{place}: a corpus has no comments; remove it; or, {_AS_TEXT}")


def _refuse_tabs(lines: Lines) -> None:
    """Tabs may separate tokens, but only if the same tokens come first and later."""
    rows = {
        place: [cell for part in line.split("\t") if (cell := part.strip())]
        for place, line in lines.items()
        if "\t" in line
    }
    if len(rows) < max(2, len(lines) / 2):
        return
    (place, first), table = next(iter(rows.items())), list(rows.values())
    cells = Counter(cell for row in table[1:] for cell in row)
    even = max(Counter(map(len, table)).values()) >= 0.9 * len(table)
    headed = cells.keys().isdisjoint(first) and len(cells) < cells.total() and len(table) > 3
    named = leads_alone(table) and (even or len({row[0] for row in table}) > 1)
    measured = sum(map(bool, map(MEASURE.fullmatch, cells))) > max(1, len(table) / 2)
    spaced = sum(uses for cell, uses in cells.items() if " " in cell) >= (len(table) - 1) / 2
    if headed or named or spaced or (measured and even):
        raise InputError(
            f"{place}: this is a tab-separated table, which begins {listed(first)}; {_FORMAT}"
        )


def _delimited(lines: Lines, mark: str, chars: bool) -> str | None:
    """A mark on its own is a token. One that touches others is likely meant to separate them."""
    attached = re.compile(rf"\S[{mark}]|[{mark}]\S")
    places = [place for place, line in lines.items() if mark in line and attached.search(line)]
    if not places:
        return None
    name = _DELIMITERS[mark]
    counts = (line.strip(mark).count(mark) for line in lines.values())
    below_title = list(dropwhile(lambda count: not count, counts))
    even = len(below_title) > max(2, len(lines) / 2) and len(set(below_title)) == 1
    marks = sum(lines[place].count(mark) for place in places)
    gap = re.compile(rf"[^\s{mark}]\s+(?=[^\s{mark}])")
    if even or (not chars and marks >= sum(len(gap.findall(line)) for line in lines.values())):
        begins = listed([cell.strip() for cell in lines[places[0]].split(mark)])
        raise InputError(
            f"{places[0]}: this is a {name}-separated list or table, which begins {begins}; "
            + _FORMAT
        )
    if chars:
        return f"{places[0]}: each {name} was read as a token; remove any that only separate"
    return f"{places[0]}: a {name} was read as part of a token; only spaces and tabs separate them"


def _quoted(lines: Lines) -> str | None:
    places = [place for place, line in lines.items() if re.fullmatch(r'"[^"\s][^"]*"', line)]
    if len(places) > len(lines) / 2:
        raise InputError(
            f"{places[0]}: these are quoted cells; give --format table, or, if the quotation marks "
            "are part of the tokens, --format text"
        )
    return f"{places[0]}: the quotation marks were read as part of the line" if places else None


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
