"""What a fitted model predicts, averaged over the posterior and with credible intervals."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.random import Generator
lazy from scipy.stats import spearmanr

from grammarnn.corpora.trees import Tree, branches, grafted
from grammarnn.models.morphology.memory import Memory
from grammarnn.models.morphology.scoring import Scorer

WUG = "a novel stem"  # its spaces keep it apart from every morph of the data
MASS = 0.9  # of a credible interval
_DRAWS = 64

Interval = tuple[float, float] | None


def on_novel_stem(*rules: Tree) -> Tree:
    """A word built by the rules, the innermost first."""
    word = grafted(rules[0], [(*slot, WUG) for slot in branches(rules[0])])
    for rule in rules[1:]:
        word = grafted(rule, [word])
    return word


class Predictor:
    """`means` integrates the weights out of each draw; `spread` draws them too, for intervals.

    Data-oriented parsing has no posterior, and so no intervals.
    """

    def __init__(self, memory: Memory, rng: Generator) -> None:
        self.memory, self.means, self._rng = memory, Scorer(memory), rng

    @cached_property
    def spread(self) -> Scorer:
        if self.memory.optional:
            return self.means
        return Scorer(self.memory.redrawn(self._rng, _DRAWS))

    def intervals(self, draws: np.ndarray) -> Sequence[Interval]:
        """For each row of values under `spread`."""
        if self.memory.optional or not len(draws):
            return [None] * len(draws)
        ends = np.quantile(draws, [(1 - MASS) / 2, (1 + MASS) / 2], axis=1, method="nearest")
        return list(map(tuple, ends.T.tolist()))


def rank_correlation(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Spearman's; None for fewer than three pairs or a constant. Rounding error breaks no tie."""
    sides = [[float(f"{value:.9e}") for value in side] for side in (first, second)]
    if len(first) < 3 or min(len(set(side)) for side in sides) < 2:
        return None
    return float(spearmanr(*sides).statistic)
