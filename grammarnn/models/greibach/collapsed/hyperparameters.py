"""The prior's hyperparameters in compiled code: their updates, and the integrals over them.

Given how many tables serve each rule, everything above the restaurants depends on a few sums, the
`Tally`. The weights of the non-terminals and terminals and the arity's parameter are conjugate;
the two concentrations are not.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.compiled import inner, kernel
from grammarnn.models.greibach.prior import LOG_CONCENTRATION_SCALE, Problem


class Pins(NamedTuple):
    """A class's prior as numbers: nan is integrated over, and uniform terminals are inf."""

    regular: bool
    m1: float
    m2: float
    arity: float  # p or rate
    terminals: float


class Tally(NamedTuple):
    """Tables, summed by what their rules hold."""

    mentions: np.ndarray  # for each symbol, its places on right sides
    terminals: np.ndarray  # for each terminal
    log_factorials: float  # the sum of log L!


def pins_of(problem: Problem) -> Pins:
    prior = problem.prior
    pinned = (prior.m1, prior.m2, prior.p if problem.regular else prior.rate)
    m1, m2, arity = (math.nan if value is None else float(value) for value in pinned)
    terminals = math.inf if prior.terminals == "uniform" else float(prior.terminals)
    return Pins(problem.regular, m1, m2, arity, terminals)


@inner
def log_concentration(log_value: float, tables: float, sizes: np.ndarray) -> float:
    """log of m^tables times Gamma(m) / Gamma(m + n) for each restaurant's size n."""
    value = math.exp(log_value)
    total, empty = tables * log_value, math.lgamma(value)
    for size in sizes:
        if size > 0:
            total += empty - math.lgamma(value + size)
    return total


@inner
def log_concentration_prior(log_value: float) -> float:
    scale = LOG_CONCENTRATION_SCALE
    return -0.5 * (log_value / scale) ** 2 - math.log(scale * math.sqrt(2 * math.pi))


@inner
def redraw_concentration(value: float, tables: float, sizes: np.ndarray, rng: Generator) -> float:
    """A long and a short Metropolis step on a concentration, given its restaurants' tables."""
    here = math.log(value)
    score = log_concentration(here, tables, sizes) + log_concentration_prior(here)
    for stride in (1.0, 2.5 / math.sqrt(1 + tables)):
        there = here + rng.standard_normal() * stride
        rival = log_concentration(there, tables, sizes) + log_concentration_prior(there)
        if math.log(rng.random()) < rival - score:
            here, score = there, rival
    return math.exp(here)


@kernel
def integrate_concentration(pinned: float, tables: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`log_concentration` for each number of tables, averaged over the hyperprior unless pinned."""
    if not math.isnan(pinned):
        return tables * math.log(pinned) + log_concentration(math.log(pinned), 0.0, sizes)
    # The integrand is smooth and at least 1 / sqrt(tables) wide, so the trapezoid rule is exact.
    step = 0.7 / math.sqrt(4 + tables.max())
    grid = np.arange(-12.0, 14.0, step)
    shared = np.array([log_concentration(x, 0.0, sizes) + log_concentration_prior(x) for x in grid])
    result = np.empty(len(tables))
    for index in range(len(tables)):
        terms = shared + tables[index] * grid
        result[index] = terms.max() + math.log(step * np.exp(terms - terms.max()).sum())
    return result


@inner
def arity_posterior(pins: Pins, tally: Tally) -> tuple[float, float]:
    """The parameters of p's Beta distribution, or the shape and rate of the rate's Gamma."""
    tables, children = tally.terminals.sum(), tally.mentions.sum()
    return 1 + children, 1 + max(tables - children if pins.regular else tables, 0.0)


@inner
def log_shapes(pins: Pins, tally: Tally) -> float:
    """log of the tables' terminals and arities, and of Gamma(mentions) for each symbol in use."""
    tables, children = tally.terminals.sum(), tally.mentions.sum()
    total = -tally.log_factorials
    for mentions in tally.mentions:
        if mentions > 1:
            total += math.lgamma(mentions)
    first, second = arity_posterior(pins, tally)
    if pins.regular and math.isnan(pins.arity):
        total += math.lgamma(first) + math.lgamma(second) - math.lgamma(first + second)
    elif pins.regular:
        total += children * math.log(pins.arity) + (tables - children) * math.log1p(-pins.arity)
    elif math.isnan(pins.arity):
        total += math.lgamma(first) - first * math.log(second)
    else:
        total += children * math.log(pins.arity) - tables * pins.arity
    alphabet, weight = len(tally.terminals), pins.terminals
    if math.isinf(weight):
        return total - tables * math.log(alphabet)
    for count in tally.terminals:
        total += math.lgamma(weight + count) - math.lgamma(weight)
    return total + math.lgamma(alphabet * weight) - math.lgamma(alphabet * weight + tables)
