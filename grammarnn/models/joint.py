"""The joint probability of a seating, and moves on its Pitman-Yor parameters.

A restaurant enters through the histogram of its table sizes, so a step costs the number of
different sizes and not the number of tables.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from scipy.special import betaln, gammaln

from grammarnn.compiled import inner
from grammarnn.models.hyperprior import LEAST_CONCENTRATION, Hyperprior
from grammarnn.models.restaurant import log_rising
from grammarnn.models.seating import Base, Seating


def histograms(seating: Seating, base: Base) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each category that remembers, its different table sizes, and how many tables have each."""
    shared = np.flatnonzero(seating.size > 1)
    sizes, categories = seating.size[shared], base.category[seating.rule[shared]]
    for category in np.flatnonzero(seating.discount < 1).tolist():
        size, times = np.unique(sizes[categories == category], return_counts=True)
        alone = int(seating.tables[category]) - times.sum()
        yield category, np.append(size, 1.0), np.append(times, alone)


@inner
def log_partition(sizes: np.ndarray, times: np.ndarray, a: float, b: float) -> float:
    total, tables, customers = 0.0, 0, 0.0
    for kind in range(len(sizes)):
        total += times[kind] * log_rising(1 - a, sizes[kind] - 1)
        tables, customers = tables + times[kind], customers + times[kind] * sizes[kind]
    if tables > 64 and b < 1e6 * a:
        total += tables * math.log(a) + log_rising(b / a, tables)
    else:  # where the closed form would cancel
        for earlier in range(tables):
            total += math.log(b + a * earlier)
    return total - log_rising(b, customers)


def log_joint(seating: Seating, base: Base) -> float:
    """Of the tables and what they serve, given the Pitman-Yor parameters."""
    tables, storing = seating.rule_tables, seating.storing_tables
    total = sum(
        log_partition(sizes, times, seating.discount[category], seating.concentration[category])
        for category, sizes, times in histograms(seating, base)
    )
    if base.learning:
        total += (gammaln(tables + base.weight) - gammaln(base.weight)).sum()
        total -= (gammaln(seating.tables + base.total) - gammaln(base.total)).sum()
    else:
        total += tables @ np.log(base.weight / base.total[base.category])
    if base.open:
        choices = betaln(storing + base.stored, tables[:, None] - storing + base.open)
        branch = np.arange(storing.shape[1]) < base.arity[:, None]
        total += (choices[branch] - betaln(base.stored, base.open)).sum()
    return float(total)


def move_parameters(
    seating: Seating,
    base: Base,
    inferred: np.ndarray,
    prior: Hyperprior,
    steps: int,
    rng: Generator,
) -> None:
    """Random walks on logit a and log b, where `inferred` [categories, 2] is true."""
    for category, sizes, times in histograms(seating, base) if inferred.any() else ():
        strides = rng.normal(size=(steps, 2)) * 10 ** rng.uniform(-2, 0.3, (steps, 2))
        start = seating.discount[category], seating.concentration[category]
        seating.discount[category], seating.concentration[category] = _walk(
            sizes, times, start, prior, strides * inferred[category], rng
        )


@inner
def _walk(
    sizes: np.ndarray,
    times: np.ndarray,
    start: tuple[float, float],
    prior: Hyperprior,
    strides: np.ndarray,
    rng: Generator,
) -> tuple[float, float]:
    a, b = start
    current = _log_target(sizes, times, a, b, prior)
    for step in range(len(strides)):
        odds = a * math.exp(strides[step, 0])
        new_a = odds / (odds + 1 - a) if strides[step, 0] else a
        new_b, proposed = b * math.exp(strides[step, 1]), -math.inf
        if new_a < 1 and (new_a > 0 or a == 0) and new_b >= LEAST_CONCENTRATION:
            proposed = _log_target(sizes, times, new_a, new_b, prior)
        if proposed - current > -rng.standard_exponential():
            a, b, current = new_a, new_b, proposed
    return a, b


@inner
def _log_target(
    sizes: np.ndarray, times: np.ndarray, a: float, b: float, prior: Hyperprior
) -> float:
    """With the hyperprior and the Jacobians of the walk's coordinates."""
    target = log_partition(sizes, times, a, b) + prior.shape * math.log(b) - b / prior.scale
    return target + (prior.alpha * math.log(a) + prior.beta * math.log1p(-a) if a > 0 else 0.0)
