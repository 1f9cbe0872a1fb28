"""Reading trees with counts, from a file or from Python objects.

A file is a table with the columns `count` and `tree`; or one bare tree a line; or a table of
inflected forms with the columns `count`, `lemma` and `subclass` (or `class`).
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from grammarnn.corpora import tables
from grammarnn.corpora.example_lexicon import example_lexicon
from grammarnn.corpora.files import read_lines
from grammarnn.corpora.trees import Lexicon, Tree, format_tree, parse_tree, subtrees
from grammarnn.errors import InputError, notice

Trees = Lexicon | str | os.PathLike[str] | Mapping[Any, int] | Iterable[Any]

EXAMPLE = "example:lexicon"
_COUNT_NAMES = ("count", "counts", "frequency", "freq")
_HEADER_WITHIN = 50
_NOT_IN_LEAF = re.compile(r"[\s()]+")
_COUNT_FIRST = re.compile(r"([+-]?\d[^\s(;]*?)[\s,;]+(\(.*)")
_COUNT_LAST = re.compile(r"(\(.*\))[\s,;]+([+-]?\d\S*)")


class Entry(NamedTuple):
    line: int
    text: str
    counted: str


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def read_trees(source: Trees) -> Lexicon:
    """The trees of a file, of a mapping to counts, or of a list of trees or (tree, count) pairs.

    Repeated trees are summed, and those with count 0 are left out.
    """
    if isinstance(source, Lexicon):
        return source
    if isinstance(source, str) and source.lower().startswith("example:"):
        if source.lower() != EXAMPLE:
            raise InputError(f"there is no {source} of trees; the one built in is {EXAMPLE}")
        return example_lexicon()
    if isinstance(source, str | os.PathLike):
        name, unit, entries = os.fspath(source), "line", read_entries(source)
    else:
        name, unit, entries = "the trees", "item", _listed(source)
    counts: Counter[Tree] = Counter()
    for entry in entries:
        with tables.located(f"{name}, {unit} {entry.line}"):
            counts[parse_tree(entry.text)] += tables.parse_count(entry.counted)
    if not counts.total():
        cause = "every count is 0" if counts else "empty: there are no trees"
        raise InputError(f"{name}, {unit} 1: {cause}")
    if counts.total() > tables.MAX_COUNT:
        raise InputError(f"{name}: the counts sum to more than the limit of {tables.MAX_COUNT:,}")
    _check_case(name, counts)
    return Lexicon(dict(+counts))


def _check_case(name: str, trees: Iterable[Tree]) -> None:
    spellings: dict[str, str] = {}
    for category in sorted({node[0] for tree in trees for node in subtrees(tree)}):
        if (other := spellings.setdefault(category.casefold(), category)) != category:
            message = f"{name}: {other} and {category} were read as different categories"
            notice(message)


def _listed(source: Mapping[Any, int] | Iterable[Any]) -> Iterator[Entry]:
    for number, item in enumerate(source.items() if isinstance(source, Mapping) else source, 1):
        match item:
            case [tree, count] if not isinstance(count, str | tuple):
                pass
            case [count, tree] if not isinstance(count, str | tuple):
                pass
            case _:
                tree, count = item, 1
        yield Entry(number, format_tree(tree) if isinstance(tree, tuple) else str(tree), str(count))


def read_entries(path: str | os.PathLike[str]) -> Iterator[Entry]:
    """The text and the count of each row that is not blank, neither of them checked yet."""
    lines = read_lines(path)
    header = _find_header(lines, os.fspath(path))
    first = header.line if header else 0
    for number, line in enumerate(lines[first:], first + 1):
        if tables.is_blank(line):
            continue
        if header is None:
            yield Entry(number, *_bare(line))
            continue
        with tables.located(f"{os.fspath(path)}, line {number}"):
            row = tables.cells(line, header.delimiter)
            if [cell.lower() for cell in row] != header.names:  # joined files repeat the header
                yield Entry(number, *_row(header.names, row))


def _find_header(lines: list[str], name: str) -> _Header | None:
    for number, line in enumerate(lines[:_HEADER_WITHIN], 1):
        if _bare(line)[0].startswith("("):
            break
        for delimiter in tables.DELIMITERS:
            with tables.located(f"{name}, line {number}"):
                names = [cell.lower() for cell in tables.cells(line, delimiter)]
            if names == ["tree"] and not _heads_trees(lines, number):
                continue  # the word, in a list of morphs to score
            if "tree" in names or ("lemma" in names and {"class", "subclass"} & set(names)):
                if len(list(filter(None, names))) > 1 and not set(_COUNT_NAMES) & set(names):
                    raise InputError(f"{name}, line {number}: the header has no column 'count'")
                return _Header(number, delimiter if len(names) > 1 else "\t", names)
        if line.lower().split() == ["count", "tree"]:
            raise InputError(f"{name}, line {number}: separate the columns by tabs or commas")
    return None


def _heads_trees(lines: list[str], number: int) -> bool:
    rest = (line for line in lines[number:] if not tables.is_blank(line))
    return all(map(tables.is_blank, lines[: number - 1])) and "(" in next(rest, "(")


def _bare(line: str) -> tuple[str, str]:
    line = line.strip()
    if line.startswith('"(') and line.endswith(')"'):
        return line[1:-1].replace('""', '"'), "1"
    if match := _COUNT_FIRST.fullmatch(line):
        return match[2], match[1]
    if match := _COUNT_LAST.fullmatch(line):
        return match[1], match[2]
    return line, "1"


def _row(names: list[str], row: list[str]) -> tuple[str, str]:
    if any(row[len(names) :]):
        raise InputError(f"{len(row)} cells under {len(names)} columns; quote a cell's separators")

    def cell(*choices: str) -> str:
        column = next(name for name in choices if name in names)
        if not "".join(row[names.index(column) :][:1]):
            raise InputError(f"the column {column!r} is empty")
        return row[names.index(column)]

    text = cell("tree") if "tree" in names else _form(cell("lemma"), cell("subclass", "class"))
    return text, cell(*_COUNT_NAMES) if set(_COUNT_NAMES) & set(names) else "1"


def _form(lemma: str, inflection: str) -> str:
    """An inflected form is its stem, with its class as an affix."""
    return f"(Form (Stem {as_morph(lemma)}) -{as_morph(inflection).lstrip('-')})"


def as_morph(text: str) -> str:
    """Text as one leaf of a tree."""
    return _NOT_IN_LEAF.sub("_", text)
