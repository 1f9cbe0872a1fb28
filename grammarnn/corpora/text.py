"""Reading a corpus: one sequence a line, its tokens separated by spaces."""

import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral

from grammarnn.corpora.corpus import Corpus
from grammarnn.corpora.examples import example
from grammarnn.corpora.files import read_lines
from grammarnn.corpora.layout import check_layout
from grammarnn.errors import InputError

MAX_SEQUENCE_TOKENS = 2_000
MAX_CORPUS_TOKENS = 1_000_000
EXAMPLE_PREFIX = "example:"

CorpusSource = str | os.PathLike[str] | Corpus | Iterable[str | Sequence[str]]


def read_corpus(source: CorpusSource, *, chars: bool = False) -> Corpus:
    """The corpus in a file, a built-in `example:NAME`, or a list of sequences.

    A sequence in a list is a list of tokens, or a string that is split like a line of a file.
    Empty sequences are skipped. With `chars`, each character but white space is a token. A
    `Corpus` is checked and returned as it is.
    """
    if isinstance(source, Corpus):
        return _checked(source)
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        if name.startswith(EXAMPLE_PREFIX):
            return example(name.removeprefix(EXAMPLE_PREFIX))
        return _collect(name, "line", read_lines(name), chars)
    if not _is_list(source):
        raise InputError(f"a corpus is a path or a list of sequences, not {type(source).__name__}")
    return _collect("corpus", "sequence", source, chars)


def _collect(name: str, unit: str, items: Iterable[str | Sequence[str]], chars: bool) -> Corpus:
    sequences, lines, total = [], {}, 0
    for number, item in enumerate(items, 1):
        place = f"{name}, {unit} {number}"
        tokens = item.split() if isinstance(item, str) else _listed_tokens(item, place)
        if not tokens:
            continue
        sequence = "".join(tokens) if chars else tokens
        total += len(sequence)
        if len(sequence) > MAX_SEQUENCE_TOKENS:
            raise InputError(
                f"{place}: {len(sequence):,} tokens is past the limit of "
                f"{MAX_SEQUENCE_TOKENS:,} a sequence"
            )
        if total > MAX_CORPUS_TOKENS:
            raise InputError(f"{place}: past the limit of {MAX_CORPUS_TOKENS:,} tokens a corpus")
        sequences.append(sequence)
        if isinstance(item, str):
            lines[place] = item.strip()
    if not sequences:
        raise InputError(f"{name}: empty, with no sequences to read")
    check_layout(lines, chars=chars)
    return Corpus.of(sequences)


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, bytes | Mapping)


def _listed_tokens(item: Sequence[str], place: str) -> list[str]:
    if not _is_list(item):
        raise InputError(f"{place}: {item!r} is neither a string nor a list of tokens")
    tokens = list(item)
    for token in tokens:
        if not isinstance(token, str | Integral) or not str(token).strip():
            raise InputError(f"{place}: the token {token!r} is not a word or a whole number")
    return list(map(str, tokens))


def _checked(corpus: Corpus) -> Corpus:
    read = _collect("corpus", "sequence", corpus.sequences, chars=False)
    if read.sequences != tuple(map(tuple, corpus.sequences)):
        raise InputError("corpus: every sequence of a Corpus is a non-empty tuple of strings")
    if missing := set(read.alphabet) - set(corpus.alphabet):
        raise InputError(f"corpus: the token {min(missing)!r} is not in its alphabet")
    if len(set(corpus.alphabet)) < len(corpus.alphabet):
        raise InputError("corpus: its alphabet lists a token twice")
    return corpus
