"""The prior's integrals given the tables of the restaurants, for the exact references.

A derivation gives each token a rule; a seating also shares the uses of each rule among tables.
With T tables whose rules have M non-terminals on their right sides in all, a seating has

    product over tables of (customers - 1)! / L!
    * m2^T product over left sides of Gamma(m2) / Gamma(m2 + customers)
    * m1^K Gamma(m1) / Gamma(m1 + M) product over the K non-terminals of Gamma(mentions)
    * the probability of the tables' terminals and arities,

averaged over whatever is not pinned. This shares no code with the samplers, which are tested
against it.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp

from grammarnn.models.greibach.prior import LOG_CONCENTRATION_SCALE, Problem


class Term(NamedTuple):
    """A summand of a log probability: `function(counts)`, multiplied by `times` if there is one."""

    counts: np.ndarray
    function: Callable[[np.ndarray], np.ndarray]
    times: np.ndarray | None = None


class Concentration(NamedTuple):
    """A quadrature rule over a concentration's hyperprior; one node if it is pinned."""

    values: np.ndarray
    log_weights: np.ndarray

    @classmethod
    def of(cls, pinned: float | None, tables: int) -> Concentration:
        """A rule for integrands with at most this many tables.

        They are smooth in log m and no narrower than 1 / sqrt(tables), which makes the relative
        error of the trapezoid rule about exp(-2 pi^2), or 3e-9.
        """
        if pinned is not None:
            return cls(np.array([pinned]), np.zeros(1))
        grid = np.arange(-13, 17, 1 / np.sqrt(6 + tables))
        density = -0.5 * (grid / LOG_CONCENTRATION_SCALE) ** 2
        return cls(np.exp(grid), density - logsumexp(density))

    def log_moments(self, powers: np.ndarray, log_factor: np.ndarray) -> np.ndarray:
        """log E[m^power factor(m)] for each power; the factor's last axis runs over the nodes."""
        terms = powers[..., None] * np.log(self.values) + log_factor + self.log_weights
        top = terms.max(axis=-1)
        return top + np.log(np.exp(terms - top[..., None]).sum(axis=-1))


def log_rising(value: np.ndarray | float, count: np.ndarray | float) -> np.ndarray:
    return gammaln(value + count) - gammaln(value)


def log_stirling(sizes: Iterable[int]) -> dict[int, np.ndarray]:
    """For each n, the log weight of seating n customers at 1, 2, ..., n tables."""
    wanted = set(sizes)
    rows, row = {}, np.zeros(1)
    for size in range(1, max(wanted) + 1):
        if size in wanted:
            rows[size] = row
        row = np.logaddexp(np.append(row + np.log(size), -np.inf), np.append(-np.inf, row))
    return rows


def shape_terms(problem: Problem, terminals: np.ndarray, children: np.ndarray) -> list[Term]:
    """The log probability of tables' terminals and arities, but for each table's 1 / L!.

    `terminals` [rows, alphabet] counts tables by terminal, and `children` [rows] sums their
    arities. Every term's count is linear in these two.
    """
    prior, tables, alphabet = problem.prior, terminals.sum(axis=1), terminals.shape[1]
    p, rate, weight = prior.p, prior.rate, prior.terminals
    if problem.regular and p is not None:
        terms = [
            Term(children, lambda n: n * np.log(p)),
            Term(tables - children, lambda n: n * np.log1p(-p)),
        ]
    elif problem.regular:
        terms = [
            Term(children, lambda n: gammaln(1 + n)),
            Term(tables - children, lambda n: gammaln(1 + n)),
            Term(tables, lambda n: -gammaln(2 + n)),
        ]
    elif rate is not None:
        terms = [Term(children, lambda n: n * np.log(rate)), Term(tables, lambda n: -n * rate)]
    else:
        terms = [
            Term(children, lambda n: gammaln(1 + n)),
            Term(tables, lambda n: -np.log1p(n)),
            Term(tables, lambda n: -np.log1p(n), times=children),
        ]
    if weight == "uniform":
        return [*terms, Term(tables, lambda n: -n * np.log(alphabet))]
    terms += [Term(column, lambda n: log_rising(weight, n)) for column in terminals.T]
    return [*terms, Term(tables, lambda n: -log_rising(alphabet * weight, n))]


def evaluate(terms: Iterable[Term], total: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The sum of terms, at the counts that `total` makes of theirs."""
    values = (f(total(count)) * (1 if by is None else total(by)) for count, f, by in terms)
    return np.asarray(sum(values))
