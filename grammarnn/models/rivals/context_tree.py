"""A Markov chain of variable order, summed over every tree of contexts.

A context either has a row of its own or, with probability 1/2, is split by the token before it,
down to MAX_DEPTH. The sum is known as context-tree weighting.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import logsumexp

from grammarnn.models.rivals.choices import Score, Table, integrate
from grammarnn.models.rivals.markov import Steps

MAX_DEPTH = 16
TREES = 32  # drawn from the posterior, for predictions


class _Level(NamedTuple):
    table: Table
    parents: np.ndarray  # each row's row in the level above, in ascending order


def _levels(steps: Steps, counts: np.ndarray) -> list[_Level]:
    """The contexts of each depth, less those below a context that no split can divide."""
    choices, among = steps.shallow, np.arange(len(steps.owners))
    levels = [_Level(Table(choices, counts), np.zeros(len(choices.options), int))]
    for depth in range(1, MAX_DEPTH + 1):
        divisible = np.bincount(choices.rows)[choices.rows] > 1
        divisible &= steps.places[among] >= depth - 1
        if not divisible.any():
            break
        above, among = choices.rows[divisible], among[divisible]
        choices = steps.deepened(above, depth, among)
        parents = np.empty(len(choices.options), int)
        parents[choices.rows] = above
        levels.append(_Level(Table(choices, counts), parents))
    return levels


def _weigh(
    levels: list[_Level], concentrations: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """From the deepest level up: its rows' log probabilities if unsplit, and over all subtrees."""
    parents, below = np.empty(0, int), np.empty((0, len(concentrations)))
    for level in reversed(levels):
        own = level.table.log_rows(concentrations)
        split, firsts = np.unique(parents, return_index=True)
        weighted = own.copy()
        weighted[split] = np.logaddexp(own[split], np.add.reduceat(below, firsts)) - np.log(2)
        yield own, weighted
        parents, below = level.parents, weighted


def variable_order(steps: Steps, counts: np.ndarray, rng: Generator, trees: int = TREES) -> Score:
    """The exact evidence, and predictions averaged over so many drawn trees."""
    levels, asked = _levels(steps, counts), counts == 0

    def log_likelihood(concentrations: np.ndarray) -> np.ndarray:
        for _, weighted in _weigh(levels, concentrations):
            total = weighted.sum(axis=0)
        return total

    posterior = integrate(log_likelihood)
    if not asked.any():
        return Score(posterior.log_evidence, np.empty(0))
    drawn = rng.choice(posterior.concentrations, trees, p=np.exp(posterior.log_weights))
    stops = [
        rng.random(own.shape) < np.exp(own - weighted) / 2
        for own, weighted in _weigh(levels, drawn)
    ][::-1]
    logs, going = np.zeros((asked.sum(), trees)), np.ones((1, trees), bool)
    for depth, (level, stop) in enumerate(zip(levels, stops, strict=True)):
        children = levels[depth + 1].parents if depth + 1 < len(levels) else np.empty(0)
        stop[~np.isin(np.arange(len(stop)), children)] = True
        reached = going[level.parents]
        logs += level.table.log_predictive(asked, drawn, reached & stop)
        going = reached & ~stop
    return Score(posterior.log_evidence, logsumexp(logs, axis=1) - np.log(trees))
