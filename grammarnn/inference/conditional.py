"""Conditional SMC: a stochastic upper bound on the log evidence.

Run SMC with one particle held to a path that was drawn backwards from an exact posterior sample.
The estimate then has the law of an ordinary run's, tilted by its own size, so its reciprocal is
unbiased for the reciprocal of the evidence. Its logarithm is therefore too high on average, and
lies t nats below the truth with probability at most exp(-t).
"""

from typing import Protocol

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from grammarnn.inference.resampling import systematic
from grammarnn.inference.smc import Population


class Retracing(Population, Protocol):
    def retrace(self, start: int, stop: int) -> float:
        """Put particle 0 where the path is after these steps; return the path's weight for them."""


class Conditional:
    """A population for `smc.run` whose particle 0 follows the path, and always survives."""

    def __init__(self, population: Retracing, rng: Generator) -> None:
        self.size, self.steps = population.size, population.steps
        self.log_start = population.log_start
        self._population, self._rng, self._log_weights = population, rng, np.zeros(self.size)

    def advance(self, start: int, stop: int) -> np.ndarray:
        changes = self._population.advance(start, stop)
        changes[0] = self._population.retrace(start, stop)
        self._log_weights += changes
        return changes

    def inherit(self, parents: np.ndarray) -> None:
        """The parents offered were drawn without regard to the path, and so are drawn again."""
        self._population.inherit(conditional_parents(self._log_weights, self._rng))
        self._log_weights[:] = 0

    def moves(self) -> tuple[float, float]:
        return self._population.moves()


def conditional_parents(log_weights: np.ndarray, rng: Generator) -> np.ndarray:
    """Systematic resampling in a random order, tilted by the number of particle 0's offspring."""
    size = len(log_weights)
    order = np.append(0, 1 + rng.permutation(size - 1))
    point = rng.random() * softmax(log_weights)[0] * size  # one of the points falls on particle 0
    parents = np.empty(size, np.int64)
    parents[order] = order[systematic(log_weights[order], 1 - point % 1)]
    return parents
