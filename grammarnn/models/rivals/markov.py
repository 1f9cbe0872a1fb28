"""Markov chains: each token, or the string's end, is chosen given the tokens just before it."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from grammarnn.corpora.corpus import Strings
from grammarnn.models.rivals.choices import Choices


class Steps(NamedTuple):
    """The choices that spell out some strings, in order, before any history is attached."""

    owners: np.ndarray
    places: np.ndarray  # within the string
    outcomes: np.ndarray  # a token, or the alphabet's size for the end
    roots: np.ndarray  # the context of order 0
    options: np.ndarray

    def deepened(self, contexts: np.ndarray, lag: int, among: np.ndarray) -> Choices:
        """The choices `among`, with the token `lag` places back added to their contexts."""
        back = np.where(self.places[among] >= lag, self.outcomes[np.maximum(among - lag, 0)] + 1, 0)
        contexts = contexts * (int(self.outcomes.max()) + 2) + back
        return Choices.of(self.owners[among], contexts, self.outcomes[among], self.options[among])

    @property
    def shallow(self) -> Choices:
        return Choices.of(self.owners, self.roots, self.outcomes, self.options)


def _positions(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]


def with_ends(strings: Strings, alphabet: int) -> Steps:
    """Tokens and ends. No string is empty, so the first choice has one option fewer."""
    owners, places = _positions(np.diff(strings.starts) + 1)
    outcomes = np.insert(strings.tokens.astype(np.int64), strings.starts[1:], alphabet)
    later = np.minimum(places, 1)
    return Steps(owners, places, outcomes, later, alphabet + later)


def given_lengths(strings: Strings, alphabet: int) -> Steps:
    """Tokens alone. The last is known to be the last, and has contexts of its own."""
    lengths = np.diff(strings.starts)
    owners, places = _positions(lengths)
    last = (places + 1 == lengths[owners]).astype(np.int64)
    return Steps(
        owners, places, strings.tokens.astype(np.int64), last, np.full_like(last, alphabet)
    )


def orders(steps: Steps) -> Iterator[Choices]:
    """The choices of the chains of order 0, 1, 2, ..."""
    choices, everything = steps.shallow, np.arange(len(steps.owners))
    for lag in count(1):
        yield choices
        choices = steps.deepened(choices.rows, lag, everything)
