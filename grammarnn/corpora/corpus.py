"""A corpus: sequences of tokens, and the flat integer form that charts read."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:  # at run time, a change to the readers would recompile every kernel
    from grammarnn.corpora.reading import Reading


class Strings(NamedTuple):
    """Strings laid end to end: string s is `tokens[starts[s]:starts[s + 1]]`."""

    tokens: np.ndarray  # int32: positions in the alphabet
    starts: np.ndarray  # int64 [strings + 1]
    counts: np.ndarray  # float64 [strings]: how many sequences each string stands for


@dataclass(frozen=True)
class Corpus:
    """Non-empty sequences over an alphabet."""

    sequences: tuple[tuple[str, ...], ...]
    alphabet: tuple[str, ...]
    #: Who produced each sequence.
    individuals: tuple[str, ...] | None = None
    #: Where each sequence begins, as "calls.txt, line 3".
    places: tuple[str, ...] | None = field(default=None, compare=False, repr=False)
    #: How the files were read, and what was left out.
    reading: Reading | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, sequences: Iterable[Sequence[str]]) -> Corpus:
        """The corpus whose alphabet is the tokens that occur, sorted."""
        kept = tuple(tuple(sequence) for sequence in sequences)
        return cls(kept, tuple(sorted({token for sequence in kept for token in sequence})))

    def subset(self, indices: Iterable[int]) -> Corpus:
        """The sequences at these positions, in this order, over the same alphabet."""
        kept = list(indices)
        return Corpus(
            tuple(self.sequences[index] for index in kept),
            self.alphabet,
            self.individuals and tuple(self.individuals[index] for index in kept),
            self.places and tuple(self.places[index] for index in kept),
        )

    @property
    def tokens(self) -> int:
        return sum(map(len, self.sequences))

    @cached_property
    def strings(self) -> Strings:
        """Every sequence, in order."""
        return self._encode(self.sequences, [1] * len(self.sequences))

    @cached_property
    def distinct(self) -> Strings:
        """Each different sequence once, with its count, in order of first appearance."""
        counts = Counter(self.sequences)
        return self._encode(list(counts), list(counts.values()))

    def _encode(self, sequences: Sequence[Sequence[str]], counts: Sequence[int]) -> Strings:
        index = {token: position for position, token in enumerate(self.alphabet)}
        return Strings(
            np.array([index[token] for sequence in sequences for token in sequence], np.int32),
            np.cumsum([0, *map(len, sequences)], dtype=np.int64),
            np.array(counts, np.float64),
        )
