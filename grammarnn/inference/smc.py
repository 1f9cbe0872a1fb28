"""Sequential Monte Carlo over any model that can take in its data step by step.

A population stands for a sequence of unnormalised distributions. The product of its mean weights,
times the first distribution's total, is an unbiased estimate of the last one's: the evidence.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np
from numpy.random import Generator

from grammarnn.inference.resampling import effective_size, log_mean, systematic

_BLOCKS = 200


class Population(Protocol):
    size: int
    steps: int
    log_start: float  # an unbiased estimate of the first distribution's total

    def advance(self, start: int, stop: int) -> np.ndarray:
        """Take these steps, and return each particle's change in log weight."""

    def inherit(self, parents: np.ndarray) -> None:
        """Replace each particle with its parent."""

    def moves(self) -> tuple[float, float]:
        """The Metropolis-Hastings moves tried and accepted so far."""


@dataclass(frozen=True)
class Run:
    log_weights: np.ndarray  # of the final particles; their mean estimates the evidence
    traces: dict[str, list[float]]

    @property
    def log_evidence(self) -> float:
        return float(log_mean(self.log_weights))


def run(population: Population, rng: Generator) -> Run:
    """Advance block by block, resampling when the effective size falls below two thirds."""
    # The blocks shrink towards both ends, where the weights vary most.
    spacing = (1 - np.cos(np.linspace(0, np.pi, _BLOCKS + 1))) / 2
    edges = np.unique(np.rint(spacing * population.steps)).astype(int).tolist()
    log_weights = np.full(population.size, population.log_start)
    sizes, acceptance, before = [], [], population.moves()
    for start, stop in pairwise(edges):
        log_weights += population.advance(start, stop)
        if not log_weights.max() < np.inf:
            raise FloatingPointError("a particle's weight left the range of floating point")
        sizes.append(effective_size(log_weights))
        after = population.moves()
        if after[0] > before[0]:
            acceptance.append((after[1] - before[1]) / (after[0] - before[0]))
        before = after
        if 0 < sizes[-1] < population.size * 2 / 3 and stop < population.steps:
            population.inherit(systematic(log_weights, rng.random()))
            log_weights[:] = log_mean(log_weights)
    return Run(log_weights, {"effective_sample_size": sizes, "acceptance": acceptance})
