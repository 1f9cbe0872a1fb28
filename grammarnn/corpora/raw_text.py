"""Text to be segmented: lines of symbols, or a word list with counts.

A symbol is a character with its marks or, with `tokens`, whatever stands between spaces. Symbols
are compared in composed form (NFC), and written back as they were spelled.
"""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import regex

from grammarnn.corpora import tables
from grammarnn.corpora.files import read_lines
from grammarnn.corpora.names import says_total
from grammarnn.errors import InputError, notice

Symbols = tuple[str, ...]
#: A file; a list of lines, each text or a list of symbols; or a mapping from words to counts.
TextSource = str | os.PathLike[str] | Iterable[Any] | Mapping[Any, int]

FORMATS = ("text", "counts")
MAX_LINE_SYMBOLS, MAX_SYMBOLS = 100_000, 10_000_000

# IPA's modifier letters belong to the sound before them, and a tie bar joins the next to it. The
# apostrophe marks an ejective after a voiceless obstruent; elsewhere it is a letter of its own.
_MODIFIER = r"(?:[\u02b0-\u02b8\u02d0\u02d1\u02de\u02e0-\u02e4\u207f\u1d50\u1d51]"
_EJECTIVE = r"|(?<=[ptʈckqɸfθsʃʂɕxχɬ][\p{M}ʷʲ]*)\u02bc)"
_SYMBOL = regex.compile(rf"\X(?:(?<=[\u035c\u0361]\p{{M}}*)\X|{_MODIFIER}{_EJECTIVE}\p{{M}}*)*")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
WORD_NAMES = {"word", "words", "form", "text", "line", "utterance"}
_COUNT_NAMES = {"count", "counts", "frequency", "freq", "n"}
_TITLES = 10  # lines within which a header may stand
_NUMERIC = re.compile(r"[+-]?[0-9][0-9.,]*([eE][+-]?[0-9]+)?")
_AS_TEXT = "if every character is part of the text, give --format text"


@lru_cache(maxsize=1 << 16)
def composed(symbol: str) -> str:
    return unicodedata.normalize("NFC", symbol)


def visible_words(line: str) -> list[str]:
    return _INVISIBLE.sub("", line).split()


def split_symbols(line: str, tokens: bool) -> Symbols:
    words = visible_words(line)
    if tokens:
        return tuple(words)
    if line.isascii():
        return tuple("".join(words))
    return tuple(symbol for word in words for symbol in _SYMBOL.findall(word))


@dataclass(frozen=True)
class Text:
    """An entry for every line. One that is empty, or a header, has no symbols."""

    name: str  # how messages name a line, as "words.txt, line"
    spellings: tuple[Symbols, ...]
    counts: tuple[int, ...]

    @cached_property
    def lines(self) -> list[Symbols]:
        return [tuple(map(composed, symbols)) for symbols in self.spellings]

    def place(self, index: int) -> str:
        return f"{self.name} {index + 1}"


def numbered_items(source: TextSource, what: str) -> tuple[str, list[Any]]:
    """How messages name a line, and the lines of a file or the items of a list."""
    if isinstance(source, str | os.PathLike):
        lines = read_lines(source)
        return f"{os.fspath(source)}, line", lines if lines[-1] else lines[:-1]
    if not isinstance(source, Iterable) or isinstance(source, bytes):
        raise InputError(f"{what} is a path or a list, not {type(source).__name__}")
    name, items = f"{what}, item", list(source)
    for number, item in enumerate(items, 1):
        if not isinstance(item, Sequence) or not all(isinstance(part, str) for part in item):
            raise InputError(f"{name} {number}: {item!r} is neither text nor a list of texts")
    return name, items


def read_text(
    source: TextSource,
    *,
    tokens: bool = False,
    format: str | None = None,
    what: str = "text",
    words: bool = False,
) -> Text:
    """Without a `format`, a file is a word list with counts if most of its lines look so.

    `words` says that a line should be one word, so that running text is refused.
    """
    if format not in (None, *FORMATS):
        raise InputError(f"the format is {' or '.join(FORMATS)}, not {format!r}")
    name, items = numbered_items(source, what)
    counted = [str(count) for count in source.values()] if isinstance(source, Mapping) else None
    if not counted and format != "text" and all(isinstance(item, str) for item in items):
        items, counted = _columns(name, items, tokens, format == "counts")
    spellings, counts, total = [], [], 0
    for index, item in enumerate(items):
        with tables.located(f"{name} {index + 1}"):
            symbols = split_symbols(item, tokens) if isinstance(item, str) else _listed(item)
            counts.append(tables.parse_count(counted[index]) if counted else 1)
            if len(symbols) > MAX_LINE_SYMBOLS:
                raise InputError(f"past the limit of {MAX_LINE_SYMBOLS:,} symbols a line")
            if (total := total + len(symbols)) > MAX_SYMBOLS:
                raise InputError(f"past the limit of {MAX_SYMBOLS:,} symbols a text")
        spellings.append(symbols)
    if not total:
        raise InputError(f"{name} 1: empty: there is no text")
    if format != "text":
        _check_spaces(name, items, tokens, words)
    return Text(name, tuple(spellings), tuple(counts))


def _listed(symbols: Sequence[str]) -> Symbols:
    if wrong := [symbol for symbol in symbols if symbol.split() != [symbol]]:
        raise InputError(f"the symbol {wrong[0]!r} is empty or has a space in it")
    return tuple(symbols)


def _check_spaces(name: str, items: Sequence[Any], tokens: bool, words: bool) -> None:
    lines = {n: item.split() for n, item in enumerate(items, 1) if isinstance(item, str) and item}
    spaced = [number for number, parts in lines.items() if len(parts) > 1]
    if tokens and not spaced and any(len("".join(parts)) > 1 for parts in lines.values()):
        raise InputError(f"{name} 1: no line has two tokens; leave out --tokens to use characters")
    if tokens or all(len(split_symbols(part, False)) < 2 for n in spaced for part in lines[n]):
        return
    advice = "give --tokens if spaces separate the symbols"
    if words and 2 * len(spaced) > len(lines):
        raise InputError(f"{name} {spaced[0]}: several words; write one a line, or {advice}")
    message = f"{name} {spaced[0]}: spaces were removed from {len(spaced):,} of the lines; {advice}"
    notice(message)


def _columns(
    name: str, lines: list[str], tokens: bool, certain: bool
) -> tuple[list[str], list[str] | None]:
    """The word and the count of each line; or the lines as they are, and None."""
    full = [index for index, line in enumerate(lines) if not tables.is_blank(line)]
    for delimiter in (*tables.DELIMITERS, " "):
        rows = {index: row_cells(lines[index], delimiter, tokens and certain) for index in full}
        titles = next((n for n, i in enumerate(full[:_TITLES]) if _is_header(rows[i])), 0)
        header = [cell.lower() for cell in rows[full[titles]]] if len(full) > 1 else []
        named = [
            n for names in (WORD_NAMES, _COUNT_NAMES) for n, x in enumerate(header) if x in names
        ]
        if len(named) == 2 < len(header):
            rows = {index: [row[n] for n in named if n < len(row)] for index, row in rows.items()}
            header = [header[n] for n in named]
        for column in (0, 1):
            headed = len(header) == 2 and header[column] in _COUNT_NAMES
            body = full[titles + headed :]
            fits = {
                index
                for index in body
                if len(rows[index]) == 2
                and _NUMERIC.fullmatch(rows[index][column])
                and rows[index][1 - column]
            }
            # A first column of numbers is the words, if the other is of numbers too.
            worded = any(not _NUMERIC.fullmatch(rows[index][1 - column]) for index in fits)
            clear = headed or (worded and (certain or not (tokens and delimiter == " ")))
            if not clear or 2 * len(fits) <= len(body):
                continue
            if odd := [index for index in body if index not in fits]:
                raise InputError(
                    f"{name} {odd[0] + 1}: not a word and its count, as most lines are; {_AS_TEXT}"
                )
            if titles:
                notice(f"{name} {full[titles] + 1}: the lines above this header were skipped")
            if _ends_in_total([rows[index] for index in body], column):
                notice(f"{name} {body[-1] + 1}: a row of totals was skipped")
                fits.remove(body[-1])
            words = [rows[n][1 - column] if n in fits else "" for n in range(len(lines))]
            return words, [rows[n][column] if n in fits else "0" for n in range(len(lines))]
    if certain:
        raise InputError(f"{name} {[*full, 0][0] + 1}: not a word and its count")
    _refuse_table(name, {index: lines[index].strip() for index in full}, tokens)
    return lines, None


def _is_header(row: list[str]) -> bool:
    names = {cell.lower() for cell in row}
    return bool(names & WORD_NAMES and names & _COUNT_NAMES)


def _ends_in_total(rows: list[list[str]], column: int) -> bool:
    """`total` is also a word, so its count must be the sum of the others."""
    if len(rows) < 3 or not says_total(rows[-1][1 - column]):
        return False
    counts = [row[column] for row in rows]
    return all(map(str.isdecimal, counts)) and sum(map(float, counts[:-1])) == float(counts[-1])


def row_cells(line: str, delimiter: str, counted_tokens: bool = False) -> list[str]:
    """A line that is no row of a table is one cell."""
    if delimiter == " ":
        return line.split(None, 1 if counted_tokens else -1)
    if delimiter not in line:
        return [line]
    try:
        cells = tables.cells(line, delimiter)
    except InputError:
        return [line]
    return cells[:2] if not any(cells[2:]) else cells


def _refuse_table(name: str, lines: Mapping[int, str], tokens: bool) -> None:
    """Most lines have the same number of one delimiter."""
    for delimiter in tables.DELIMITERS:
        widths = [line.count(delimiter) for line in lines.values()]
        usual = sorted(widths)[len(widths) // 2] if widths else 0
        plain = delimiter != "\t" and (tokens or len(lines) < 5)
        if usual and not plain and widths.count(usual) >= 0.9 * len(widths):
            raise InputError(
                f"{name} {[*lines][widths.index(usual)] + 1}: this is a table of {usual + 1} "
                f"columns, separated by {delimiter!r}; keep only the words and any counts, "
                f"or {_AS_TEXT}"
            )
