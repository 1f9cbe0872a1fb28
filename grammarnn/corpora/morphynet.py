"""Trees with counts, from a MorphyNet table of derivations and a frequency list."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache

from grammarnn.collector import uncollected
from grammarnn.corpora import tables
from grammarnn.corpora.files import read_lines
from grammarnn.corpora.tree_table import as_morph
from grammarnn.corpora.trees import MAX_DEPTH, Lexicon, Tree, normalised
from grammarnn.errors import InputError, notice

Path = str | os.PathLike[str]
Word = tuple[str, str]  # its spelling and its category
Derivation = tuple[Word, Word, str, str]  # the base, the derived word, the affix and its kind

CATEGORIES = {"J": "Adj", "R": "Adv"}
_COLUMNS = "base, derived word, their two categories, the affix, and 'prefix' or 'suffix'"
_HEADINGS = re.compile(r"\b(count|freq|frequency|source|base)\b", re.IGNORECASE)
_PREAMBLE = 5  # rows that may come before the data, as a title or a header


@uncollected()
def morphynet(
    table: Path | Iterable[Sequence[str]], frequencies: Path | Mapping[str, int]
) -> Lexicon:
    """Each word of the table that has a count, as the tree of its derivation.

    A word with several bases takes the most frequent, and loops are cut.
    """
    derivations = list(_derivations(table))
    words = dict.fromkeys(word for derivation in derivations for word in derivation[:2])
    counts = _shared_out(_frequencies(frequencies), words)
    parents: dict[Word, Derivation] = {}
    for derivation in sorted(derivations, key=lambda found: -counts[found[0]]):
        base, derived = derivation[:2]
        while base != derived and base in parents:
            base = parents[base][0]
        if base != derived:
            parents.setdefault(derived, derivation)

    @cache
    def tree(word: Word, room: int = MAX_DEPTH) -> Tree:
        if word not in parents:
            return word[1], as_morph(word[0])
        if room == 1:
            raise InputError(f"{word[0]!r} is in a chain of more than {MAX_DEPTH} derivations")
        base, _, affix, kind = parents[word]
        below = tree(base, room - 1)
        return (word[1], f"{affix}-", below) if kind == "prefix" else (word[1], below, f"-{affix}")

    found: Counter[Tree] = Counter()
    for word, count in counts.items():
        found[tree(word)] += count
    if not found.total():
        raise InputError("no word of the MorphyNet table has a count in the frequency list")
    return Lexicon(dict((+found).most_common()))


def _shared_out(listed: Counter[str], words: Iterable[Word]) -> Counter[Word]:
    """An entry goes to the words spelled like it, and to those whose own letter case is not listed.

    If there are none, it goes to those spelled like it in any case. Several words share it evenly.
    """
    alike = defaultdict(list)
    for word in words:
        alike[word[0].casefold()].append(word)
    counts: Counter[Word] = Counter()
    shared = 0
    for spelling, count in listed.items():
        group = alike.get(spelling.casefold(), [])
        group = [word for word in group if word[0] == spelling or word[0] not in listed] or group
        shared += len(group) > 1
        for place, word in enumerate(group):
            counts[word] += count // len(group) + (place < count % len(group))
    if shared:
        message = f"{shared:,} of the listed spellings fit several words, which share each evenly"
        notice(message)
    return counts


def _rows(path: Path, spaces: bool) -> Iterator[tuple[str, list[str]]]:
    """Each row's place and cells, by the separator that most lines have."""
    lines = {n: line for n, line in enumerate(read_lines(path), 1) if not tables.is_blank(line)}
    if not lines:
        raise InputError(f"{os.fspath(path)}, line 1: the file is empty")
    marks = (
        m for m in tables.DELIMITERS if 2 * sum(m in line for line in lines.values()) > len(lines)
    )
    delimiter = next(marks, None if spaces else "\t")
    for number, line in lines.items():
        place = f"{os.fspath(path)}, line {number}"
        with tables.located(place):
            row = (
                tables.cells(normalised(line), delimiter) if delimiter else normalised(line).split()
            )
        yield place, row


def _derivations(table: Path | Iterable[Sequence[str]]) -> Iterator[Derivation]:
    if isinstance(table, str | os.PathLike):
        rows = list(_rows(table, spaces=False))
    else:
        rows = [(f"row {n}", list(map(normalised, row))) for n, row in enumerate(table, 1)]
    fits = [len(r) > 5 and all(r[:5]) and r[5].lower() in ("prefix", "suffix") for _, r in rows]
    for index in range(_first_row(rows, fits), len(rows)):
        place, row = rows[index]
        if not fits[index]:
            raise InputError(f"{place}: not a MorphyNet derivation, whose columns are {_COLUMNS}")
        source, target, affix = _category(row[2]), _category(row[3]), as_morph(row[4]).strip("-")
        yield (row[0], source), (row[1], target), affix, row[5].lower()


@lru_cache(maxsize=256)
def _category(name: str) -> str:
    return CATEGORIES.get(name.upper(), as_morph(name.upper()))


def _first_row(rows: list[tuple[str, list[str]]], fits: list[bool]) -> int:
    """Where the data begin. A row above them that is not plainly a header gets a warning."""
    first = fits.index(True) if any(fits[: _PREAMBLE + 1]) else 0
    for place, row in rows[:first]:
        if not _HEADINGS.search(" ".join(row)):
            notice(f"{place}: skipped as a title or header")
    return first


def _frequencies(source: Path | Mapping[str, int]) -> Counter[str]:
    """A word and its count on each row, in either order."""
    if isinstance(source, Mapping):
        rows = [(repr(word), [normalised(word), str(count)]) for word, count in source.items()]
    else:
        rows = [(place, list(filter(None, row))) for place, row in _rows(source, spaces=True)]
    numbers = [[tables.is_number(cell) for cell in row] if len(row) == 2 else [] for _, row in rows]
    column = int(numbers.count([False, True]) >= numbers.count([True, False]))
    counts: Counter[str] = Counter()
    for place, row in rows[_first_row(rows, [any(row) for row in numbers]) :]:
        with tables.located(place):
            if len(row) != 2:
                raise InputError("a row of a frequency list is a word and its count")
            counts[row[1 - column]] += tables.parse_count(row[column])
    return counts
