"""Signs that lines of words are the rows of a table, whose names are not known.

A corpus's lines are alike in any order, and its tokens recur. A table's first line has words of
its own, and some of its columns hold what no token is: times, counts, or a new name in each row.
Equal widths and a vocabulary for each position are no sign, since finite languages have both.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise, takewhile

from grammarnn.corpora.names import role
from grammarnn.corpora.reading import listed

Rows = Sequence[Sequence[str]]
Sign = tuple[int, str]  # a row, and what is seen there

MEASURE = re.compile(r"-?\d+[.,:]\d[\d.:]*")
PREAMBLE = 10  # the most rows above a table's first
MOST = 0.8
#: A header or a title is one if a line of a corpus is at most so likely to have only new tokens.
HEADER_CHANCE, TITLE_CHANCE = 0.02, 0.001

_WHOLE = re.compile(r"\d{1,15}")
_WORD = re.compile(r"\W*[^\W\d_][^\W\dA-Z_]{2,}\W*")
_SOURCE = re.compile(r"(?i).+\.(wav|aiff?|flac|mp[34]|mov|avi|txt)|\d+([-/])\d\d?\2\d+|.*\w:")


def table_signs(rows: Rows) -> Iterator[Sign]:
    uses = _uses(rows)
    top = _preamble(rows, uses)
    for at in reversed(range(top)):
        if all(uses[cell] == 1 for cell in rows[at]) and _is_header(rows[at], rows[at + 1 :]):
            yield at, f"the columns {listed(list(rows[at]))}"
    for first in sorted({1, top} - {0}):
        for name, column, rest in _columns(rows[first:]):
            if held := _held(column, rest):
                yield first, f"{held} in its {name} column"
    measures = Counter({cell: count for cell, count in uses.items() if MEASURE.fullmatch(cell)})
    if len(rows) > 2 and len(measures) >= max(5, len(rows) / 2, MOST * measures.total()):
        measure = next(iter(measures))
        at = next(at for at, row in enumerate(rows) if measure in row)
        yield at, f"times or measurements such as {measure}"


def has_title(rows: Rows) -> bool:
    """Whether the first row alone is made of new words."""
    uses = _uses(rows)
    body = rows[_preamble(rows, uses) :]
    if not PREAMBLE <= len(body) < len(rows) or any(_is_odd(row, uses) for row in body):
        return False
    words = sum(uses[cell] == 1 and bool(_WORD.fullmatch(cell)) for cell in rows[0])
    return _novelty(body) ** words < TITLE_CHANCE


def has_spelt_title(rows: Rows) -> bool:
    """The same, where each character is a token."""
    spelt = ["".join(row) for row in rows]
    if len(spelt) < 4 or not any(map(_WORD.fullmatch, rows[0])):
        return False
    new = set(spelt[0]).difference(*spelt[1:])
    return 2 * len(new) > len(set(spelt[0])) and _novelty(spelt[1:]) ** len(new) < TITLE_CHANCE**2


def leads_alone(rows: Rows) -> bool:
    """Whether nothing that begins a row comes later in any."""
    return {row[0] for row in rows}.isdisjoint(cell for row in rows for cell in row[1:])


def _uses(rows: Rows) -> Counter[str]:
    return Counter(chain.from_iterable(rows))


def _is_odd(row: Sequence[str], uses: Counter[str]) -> bool:
    return 2 * sum(uses[cell] == 1 for cell in row) > len(row)


def _preamble(rows: Rows, uses: Counter[str]) -> int:
    """How many of the first rows are mostly words that occur nowhere else."""
    return len(list(takewhile(lambda row: _is_odd(row, uses), rows[:-2][:PREAMBLE])))


def _novelty(rows: Rows) -> float:
    """The chance that one more token is a new one, by Good and Turing's estimate."""
    uses = _uses(rows)
    return (1 + sum(count == 1 for count in uses.values())) / (1 + uses.total())


def _is_header(names: Sequence[str], body: Rows) -> bool:
    """A name may be several words, R leaves a first column without, and a sequence runs on."""
    worded = sum(any(map(str.isalpha, name)) for name in names) > len(names) / 2
    if not worded or len("".join(names)) < 2 * len(names):
        return False
    [(width, count)] = Counter(map(len, body)).most_common(1)
    if len(names) == 1 or width == 1:
        shaped = len(names) == width and count == len(body)
    else:
        even = count >= MOST * len(body) and len(names) >= width - 1
        named = leads_alone(body) and 2 * len({row[0] for row in body}) <= len(body)
        plain = all(name.replace("_", "").isalpha() for name in names)
        shaped = even or (named and plain and len(names) <= min(map(len, body)))
    capitals = all(map(str.istitle, names)) and not all(map(str.istitle, body[-1]))
    hints = sum(role(name) is not None for name in names) + capitals
    # A rare phrase brings several new tokens at once, so a long row is no more of a surprise.
    chance = max(_novelty(body) ** min(len(names), 3), 1 / len(body) ** 3)
    return shaped and chance * 0.1**hints < HEADER_CHANCE


def _columns(rows: Rows) -> Iterator[tuple[str, list[str], list[tuple[str, ...]]]]:
    """The first columns and the last, each with what is left of the rows without it."""
    wide = [row for row in rows if len(row) > 1]
    if len(wide) < max(3, MOST * len(rows)):
        return
    for at, name in enumerate(("first", "second", "third")[: min(map(len, wide))]):
        yield name, [row[at] for row in wide], [(*row[:at], *row[at + 1 :]) for row in wide]
    yield "last", [row[-1] for row in wide], [tuple(row[:-1]) for row in wide]


def _held(column: list[str], rest: list[tuple[str, ...]]) -> str | None:
    """What a column holds, if that is not tokens."""
    values, others = set(column), _uses(rest)
    if all(map(_WHOLE.fullmatch, values)) and not all(map(_WHOLE.fullmatch, others)):
        least = 3 if values.isdisjoint(others) else 8
        if len(values) >= least and all(a < b for a, b in pairwise(map(int, column))):
            return "rising numbers"
        if len(values) >= max(3 * least, MOST * len(column)):
            return "a number for each row"
        alone = len(values) > 2 and not any(map(_WHOLE.fullmatch, others))
        if alone and len(set(rest)) == len(rest) and len(set(map(len, rest))) > 1:
            return "a count of each different sequence"
    if not values.isdisjoint(others):
        return None
    if all(map(MEASURE.fullmatch, values)) and len(values) >= max(3, MOST * len(column)):
        return "times or measurements"
    if all(map(_names_a_source, values)):
        return f"names such as {column[0][:40]!r}"
    if len(values) >= max(8, MOST * len(column)) and len(others) <= len(values) / 2:
        return "a name for each row"
    return None


def _names_a_source(cell: str) -> bool:
    """A sound file, a date, a speaker before a colon, or such as bird1."""
    stem = cell.rstrip("0123456789")
    numbered = stem != cell and role(stem) in ("individual", "recording", "id")
    return numbered or bool(_SOURCE.fullmatch(cell))
