"""Strings as runs of choices, each made from the Dirichlet-distributed row of its context.

    log alpha ~ Normal(0, LOG_CONCENTRATION_SCALE)       as for the grammars' m2
    row       ~ Dirichlet(alpha / options, ..., alpha / options)

A small alpha suits a sparse table, in which a context has few successors.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from grammarnn.models.greibach.prior import LOG_CONCENTRATION_SCALE
from grammarnn.models.greibach.reference.marginals import log_rising

NEGLIGIBLE = 25.0  # nats below the integrand's peak


class Score(NamedTuple):
    log_evidence: float
    log_predictive: np.ndarray  # of each string whose count is 0, given the others


class Choices(NamedTuple):
    """For each choice: its string, its context's row, and the cell of its outcome in that row."""

    owners: np.ndarray
    rows: np.ndarray
    cells: np.ndarray
    row_of_cell: np.ndarray
    options: np.ndarray  # for each row, how many outcomes it allows

    @classmethod
    def of(
        cls, owners: np.ndarray, contexts: np.ndarray, outcomes: np.ndarray, options: np.ndarray
    ) -> Choices:
        """From four whole numbers for each choice."""
        width = int(outcomes.max()) + 1
        keys, cells = np.unique(contexts.astype(np.int64) * width + outcomes, return_inverse=True)
        row_of_cell = np.unique(keys // width, return_inverse=True)[1]
        rows, allowed = row_of_cell[cells], np.empty(row_of_cell[-1] + 1)
        allowed[rows] = options
        return cls(owners, rows, cells, row_of_cell, allowed)


class Posterior(NamedTuple):
    """The log evidence, and the concentration's posterior on a grid."""

    log_evidence: float
    concentrations: np.ndarray
    log_weights: np.ndarray


def integrate(log_likelihood: Callable[[np.ndarray], np.ndarray]) -> Posterior:
    """Average a likelihood over the concentration's prior, on a grid refined at its peaks."""
    scale, step, previous = LOG_CONCENTRATION_SCALE, 1.0, np.inf
    points, values, new = np.empty(0), np.empty(0), np.arange(-12.0, 15.0)
    while True:
        log_prior = -0.5 * (new / scale) ** 2 - np.log(scale * np.sqrt(2 * np.pi))
        points = np.append(points, new)
        values = np.append(values, log_likelihood(np.exp(new)) + log_prior)
        kept = values > values.max() - NEGLIGIBLE
        points, values = points[kept], values[kept]
        log_sum = np.logaddexp.reduce(values)
        total = float(log_sum + np.log(step))
        # The trapezoid rule's error on a bell is about the fourth power of its last change.
        if abs(total - previous) < 0.02 and len(points) >= 8:
            return Posterior(total, np.exp(points), values - log_sum)
        step, previous = step / 2, total
        new = np.union1d(points - step, points + step)


class Table:
    """The counts of the choices, each string counting by its weight."""

    def __init__(self, choices: Choices, weights: np.ndarray) -> None:
        self._choices = choices
        self._cell_counts = np.bincount(choices.cells, weights[choices.owners])
        self._row_counts = np.bincount(choices.row_of_cell, self._cell_counts)
        # Cells and rows give log_rising(alpha / parts, count), of which few are different.
        counts = np.append(self._cell_counts, self._row_counts)
        parts = np.append(choices.options[choices.row_of_cell], np.ones(len(choices.options)))
        self._terms, columns = np.unique(counts + 1j * parts, return_inverse=True)
        self._places = np.append(choices.row_of_cell, np.arange(len(choices.options))), columns
        self._signs = np.repeat([1.0, -1.0], [len(self._cell_counts), len(self._row_counts)])

    def _values(self, concentrations: np.ndarray) -> np.ndarray:
        terms = self._terms[:, None]
        return log_rising(concentrations / terms.imag, terms.real)

    @cached_property
    def _by_row(self) -> csr_array:
        return csr_array((self._signs, self._places))

    def log_rows(self, concentrations: np.ndarray) -> np.ndarray:
        """The log probability of each row's choices: [rows, concentrations]."""
        return self._by_row @ self._values(concentrations)

    def log_likelihood(self, concentrations: np.ndarray) -> np.ndarray:
        return np.bincount(self._places[1], self._signs) @ self._values(concentrations)

    def log_predictive(
        self, asked: np.ndarray, concentrations: np.ndarray, live: np.ndarray | None = None
    ) -> np.ndarray:
        """The log probability of one more of each asked string: [asked strings, concentrations].

        A string learns from its own earlier choices. Given `live` [rows, concentrations], only the
        choices in those rows count.
        """
        wanted = asked[self._choices.owners]
        owners, rows, cells = (column[wanted] for column in self._choices[:3])
        tops = self._cell_counts[cells] + _earlier(owners, cells)
        bottoms = self._row_counts[rows] + _earlier(owners, rows)
        logs = np.log(
            (tops[:, None] + concentrations / self._choices.options[rows, None])
            / (bottoms[:, None] + concentrations)
        )
        totals = np.zeros((np.count_nonzero(asked), len(concentrations)))
        np.add.at(totals, np.cumsum(asked)[owners] - 1, logs if live is None else logs * live[rows])
        return totals


def _earlier(owners: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """How often each key has come before in the same string."""
    pairs = owners.astype(np.int64) << 32 | keys
    order, counts = np.argsort(pairs, kind="stable"), np.empty(len(keys))
    counts[order] = np.arange(len(keys)) - np.searchsorted(pairs[order], pairs[order])
    return counts


def score(choices: Choices, counts: np.ndarray) -> Score:
    """The exact evidence and predictions of a model that is nothing but these choices."""
    table = Table(choices, counts)
    posterior = integrate(table.log_likelihood)
    logs = table.log_predictive(counts == 0, posterior.concentrations) + posterior.log_weights
    return Score(posterior.log_evidence, np.logaddexp.reduce(logs, axis=1))


def product(*scores: Score) -> Score:
    """The score of independent parts of one model."""
    return Score(
        sum(part.log_evidence for part in scores),
        np.sum([part.log_predictive for part in scores], axis=0),
    )
