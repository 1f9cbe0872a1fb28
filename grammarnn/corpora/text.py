"""Plain text: one sequence a line, its tokens separated by spaces."""

import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral

from grammarnn.corpora.layout import check_layout
from grammarnn.corpora.tracks import Track, row_track
from grammarnn.errors import InputError

EXAMPLE_PREFIX = "example:"
MAX_SEQUENCE_TOKENS = 2_000
MAX_CORPUS_TOKENS = 1_000_000
SPACE = "\u2423"  # the open box stands for a space inside a token
#: What else to escape, in turn, until tokens no longer look like a table's cells or names.
GUARDS = ("", '|[,;|"]', r'|[,;|"]|^[\x21-\uffff]')

_ESCAPE = re.compile(r"\\u(?![dD][89a-fA-F])([0-9a-fA-F]{4})")
_UNWRITABLE = rf"[^\S ]|[\x00-\x1f\x7f\ufeff{SPACE}]|\\(?=u[0-9a-fA-F]{{4}})"


def split_line(line: str) -> list[str]:
    """The tokens that `format_sequence` wrote, or that were typed."""
    if SPACE not in line and "\\u" not in line:
        return line.split()
    tokens = (token if token == SPACE else token.replace(SPACE, " ") for token in line.split())
    return [_ESCAPE.sub(lambda found: chr(int(found[1], 16)), token) for token in tokens]


def format_sequence(tokens: Iterable[str], guard: str = "") -> str:
    """A line that splits into these tokens. `guard` is one of `GUARDS`."""
    pattern = re.compile(_UNWRITABLE + guard)
    escaped = (pattern.sub(lambda found: f"\\u{ord(found[0]):04x}", token) for token in tokens)
    return " ".join(token.replace(" ", SPACE) for token in escaped)


def line_tracks(
    source: str, items: Iterable[str | Sequence[str]], chars: bool, *, checked: bool = True
) -> list[Track]:
    """A track for each line, or each list of tokens, that is not empty.

    Unless `checked`, lines that look like something else are taken without a doubt.
    """
    tracks, lines, total = [], {}, 0
    for number, item in enumerate(items, 1):
        place = f"{source} {number}"
        if not isinstance(item, str):
            tokens = _listed_tokens(item, place)
        elif (tokens := item.split() if chars else split_line(item)) and not _ESCAPE.search(item):
            lines[place] = item.strip()
        total += sum(map(len, tokens)) if chars else len(tokens)
        check_total(total, place)
        if tokens:
            tracks.append(row_track(source, number, tokens))
    if checked:
        check_layout(lines, chars=chars)
    return tracks


def check_total(tokens: int, place: str) -> None:
    if tokens > MAX_CORPUS_TOKENS:
        raise InputError(f"{place}: past the limit of {MAX_CORPUS_TOKENS:,} tokens a corpus")


def is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, bytes | Mapping)


def _listed_tokens(item: Sequence[str], place: str) -> list[str]:
    if not is_list(item):
        raise InputError(f"{place}: {item!r} is neither a string nor a list of tokens")
    tokens = list(item)
    for token in tokens:
        if not isinstance(token, str | Integral) or not str(token).strip():
            raise InputError(f"{place}: the token {token!r} is not a word or a whole number")
    return list(map(str, tokens))
