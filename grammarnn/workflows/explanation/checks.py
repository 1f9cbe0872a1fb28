"""Posterior predictive checks: does a class reproduce the corpus's plain statistics?"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import entr

from grammarnn.corpora.corpus import Strings

STATISTICS = {
    "mean_length": "Mean length",
    "length_deviation": "Standard deviation of the lengths",
    "longest": "Length of the longest sequence",
    "different_sequences": "Number of different sequences",
    "different_trigrams": "Number of different runs of three tokens",
    "repeats": "Share of tokens that repeat the one before",
    "longest_repeat": "Longest run of one token",
    "mirror_information": "Mutual information of tokens equally far from the two ends, in nats",
}


@dataclass(frozen=True)
class Spread:
    """The central 95% of a statistic over simulated corpora, and the observed one's two-sided p."""

    low: float
    median: float
    high: float
    p_value: float

    @classmethod
    def of(cls, simulated: np.ndarray, observed: float) -> Spread:
        if not len(simulated):
            return cls(np.nan, np.nan, np.nan, np.nan)
        # Rounded, so that equal statistics tie whatever the order of their sums.
        gaps = np.round(simulated - observed, 9)
        tail = (1 + min(np.sum(gaps >= 0), np.sum(gaps <= 0))) / (1 + len(simulated))
        low, median, high = np.quantile(simulated, [0.025, 0.5, 0.975]).tolist()
        return cls(low, median, high, min(1.0, 2 * float(tail)))


@dataclass(frozen=True)
class Check:
    name: str
    description: str
    observed: float
    regular: Spread
    context_free: Spread


def _entropy(values: np.ndarray) -> float:
    return float(entr(np.unique(values, return_counts=True)[1] / len(values)).sum())


def statistics(strings: Strings) -> list[float]:
    """The values of `STATISTICS`."""
    tokens, starts = strings.tokens.astype(np.int64), strings.starts
    lengths = np.diff(starts)
    places = np.arange(len(tokens)) - starts[:-1].repeat(lengths)
    opposite = starts[1:].repeat(lengths) - 1 - places
    pairs = tokens[:-1] << 20 | tokens[1:]
    trigrams = (pairs[:-1] << 20 | tokens[2:])[places[2:] >= 2]
    runs = np.flatnonzero((np.diff(tokens, prepend=-1) != 0) | (places == 0))
    front = np.arange(len(tokens)) < opposite
    near, far = tokens[front], tokens[opposite[front]]
    text, edges = strings.tokens.tobytes(), (starts * strings.tokens.itemsize).tolist()
    return [
        float(lengths.mean()),
        float(lengths.std()),
        int(lengths.max()),
        len({text[start:stop] for start, stop in pairwise(edges)}),
        len(np.unique(trigrams)),
        1 - len(runs) / len(tokens),
        int(np.diff(runs, append=len(tokens)).max()),
        max(_entropy(near) + _entropy(far) - _entropy(near << 20 | far), 0.0),
    ]


def checks(strings: Strings, simulated: Sequence[np.ndarray]) -> tuple[Check, ...]:
    """From each class's statistics, [corpora, statistics]."""
    return tuple(
        Check(name, description, observed, *(Spread.of(side[:, i], observed) for side in simulated))
        for i, ((name, description), observed) in enumerate(
            zip(STATISTICS.items(), statistics(strings), strict=True)
        )
    )
