"""Text that is segmented already: a gold standard, or supervision.

A line is written as `segment` prints it, with spaces between the segments. Or it is a row of
a table, with that in one cell and the whole word in another.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from grammarnn.corpora import tables
from grammarnn.corpora.raw_text import (
    WORD_NAMES,
    Symbols,
    TextSource,
    composed,
    numbered_items,
    row_cells,
    split_symbols,
    visible_words,
)
from grammarnn.errors import InputError

PREFIX, SUFFIX = "Prefix", "Suffix"


class Spelling(NamedTuple):
    """How a segment is made of symbols."""

    tokens: bool
    joiner: str = ""  # what stands between the symbols of a segment

    def symbols(self, segment: str, alphabet: Collection[str]) -> Symbols:
        """Tokens that were run together are found again, where there is only one way."""
        if self.joiner or not self.tokens:
            parts = segment.split(self.joiner) if self.joiner else split_symbols(segment, False)
            return tuple(map(composed, filter(None, parts)))
        longest = max(map(len, alphabet))
        ways: list[list[Symbols]] = [[()]]
        for end in range(1, len(segment) + 1):
            starts = range(max(0, end - longest), end)
            last = [(start, segment[start:end]) for start in starts]
            ways.append([(*w, t) for start, t in last if t in alphabet for w in ways[start]][:2])
        if len(ways[-1]) != 1:
            how = "can be split in several ways into" if ways[-1] else "is not made of"
            raise InputError(
                f"{segment!r} {how} the text's tokens; write a mark between tokens, and name it "
                "with --joiner"
            )
        return ways[-1][0]


class Segmented(NamedTuple):
    place: str
    segments: tuple[str, ...]  # composed, and with any joiners


class Known(NamedTuple):
    place: str
    symbols: Symbols
    kind: str | None  # a unit's name, PREFIX or SUFFIX


def read_segmented(source: TextSource, what: str, joiner: str = "") -> list[Segmented]:
    """The lines that are not empty. An item of a list may be a list of segments."""
    name, items = numbered_items(source, what)
    found: list[Segmented] = []
    texts = [item for item in items if isinstance(item, str) and not tables.is_blank(item)]
    # A comma may be a symbol, so it separates cells only if it does so in most lines.
    marks = [
        mark
        for mark in tables.DELIMITERS
        if mark == "\t"
        or 2 * sum(bool(_paired(row_cells(x, mark), joiner)) for x in texts) > len(texts)
    ]
    for number, item in enumerate(items, 1):
        place, line = f"{name} {number}", item if isinstance(item, str) else " ".join(item)
        if tables.is_blank(line):
            continue
        rows = [row_cells(composed(line).strip(), mark) for mark in marks]
        parts = next(filter(None, (_paired(row, joiner) for row in rows)), None)
        named = any(len(row) > 1 and WORD_NAMES & {*map(str.lower, row)} for row in rows)
        if named and not parts and not found:  # a header
            continue
        if not parts and len(cells := rows[0]) > 1 and cells[1]:
            raise InputError(
                f"{place}: the segments {cells[1]!r} do not spell {cells[0]!r}; "
                "a line is a word, a tab, and its segments separated by spaces"
            )
        found.append(Segmented(place, tuple(parts or visible_words(composed(line)))))
    if not found:
        raise InputError(f"{name} 1: empty: there are no segmented lines")
    return found


def _paired(row: list[str], joiner: str) -> list[str] | None:
    """Of two cells that spell the same, the later, unless it is whole."""
    spelled: dict[str, list[str]] = {}
    for parts in filter(None, map(visible_words, row)):
        if (word := "".join(parts).replace(joiner, "")) in spelled:
            return parts if len(parts) > 1 else spelled[word]
        spelled[word] = parts
    return None


def read_known(source: TextSource, tokens: bool) -> Iterator[Known]:
    """A unit a line, as `un-`, `-ness`, `dog`, or a category's name, a tab and the unit."""
    name, items = numbered_items(source, "known")
    if not any(items):
        raise InputError(f"{name} 1: empty: there are no known units")
    for number, item in enumerate(items, 1):
        place, line = f"{name} {number}", (item if isinstance(item, str) else " ".join(item))
        kind, _, unit = line.strip().rpartition("\t")
        if not kind and unit.strip("- ") and unit.startswith("-") != unit.endswith("-"):
            kind, unit = (SUFFIX, unit[1:]) if unit.startswith("-") else (PREFIX, unit[:-1])
        if not tokens and len(unit.split()) > 1:
            raise InputError(f"{place}: {unit!r} is several units; write one a line")
        if symbols := tuple(map(composed, split_symbols(unit, tokens))):
            yield Known(place, symbols, kind.strip() or None)
