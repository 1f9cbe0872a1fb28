"""The joint probability of a seating, and moves on its Pitman-Yor parameters."""

import math

import numpy as np
from numpy.random import Generator
from scipy.special import betaln, expit, gammaln, logit

from grammarnn.models.morphology.prior import MEAN_CONCENTRATION, MorphologyPrior
from grammarnn.models.morphology.seating import Base, Seating


class Partition:
    """One restaurant's table sizes, as a histogram."""

    def __init__(self, sizes: np.ndarray) -> None:
        self._sizes, self._times = np.unique(sizes, return_counts=True)
        self._earlier, self._customers = np.arange(len(sizes)), float(sizes.sum())

    def log_probability(self, a: float, b: float) -> float:
        joined = self._times @ (gammaln(self._sizes - a) - math.lgamma(1 - a))
        crowd = math.lgamma(b + self._customers) - math.lgamma(b)
        return float(np.log(b + a * self._earlier).sum() + joined - crowd)


def partitions(seating: Seating, base: Base) -> list[Partition]:
    live = np.flatnonzero(seating.size)
    sizes, categories = seating.size[live], base.category[seating.rule[live]]
    return [Partition(sizes[categories == category]) for category in range(len(base.total))]


def log_joint(seating: Seating, base: Base) -> float:
    """Of the tables and what they serve, given the Pitman-Yor parameters."""
    tables, storing = seating.rule_tables, seating.storing_tables
    each = zip(partitions(seating, base), seating.discount, seating.concentration, strict=True)
    total = sum(partition.log_probability(a, b) for partition, a, b in each)
    total += (gammaln(tables + base.weight) - gammaln(base.weight)).sum()
    total -= (gammaln(seating.tables + base.total) - gammaln(base.total)).sum()
    if base.open:
        choices = betaln(storing + base.stored, tables[:, None] - storing + base.open)
        branch = np.arange(storing.shape[1]) < base.arity[:, None]
        total += (choices[branch] - betaln(base.stored, base.open)).sum()
    return float(total)


def draw_parameters(
    prior: MorphologyPrior, categories: int, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each category's discount and concentration: as pinned, or from the hyperprior."""
    discount, concentration = (
        rng.random(categories),
        rng.exponential(MEAN_CONCENTRATION, categories),
    )
    if prior.discount is not None:
        discount[:] = prior.discount
    if prior.concentration is not None:
        concentration[:] = prior.concentration
    return discount, concentration


def propose_concentrations(categories: int, rng: Generator) -> tuple[np.ndarray, float]:
    """Concentrations for empty restaurants, with their log importance weight.

    A first word with several tokens calls for a far lower one than the hyperprior usually gives.
    """
    means = MEAN_CONCENTRATION / 10.0 ** np.arange(4)
    drawn = rng.exponential(rng.choice(means, categories))
    densities = np.exp(-drawn[:, None] / means) / means
    return drawn, float(np.log(densities[:, 0] / densities.mean(1)).sum())


def move_parameters(
    seating: Seating, base: Base, prior: MorphologyPrior, steps: int, rng: Generator
) -> None:
    """Random walks on logit a and log b, with steps of many sizes."""
    if prior.discount is not None and prior.concentration is not None:
        return
    for category, partition in enumerate(partitions(seating, base)):
        a, b = seating.discount[category], seating.concentration[category]
        current = _log_target(partition, a, b, prior)
        for step_a, step_b in rng.normal(size=(steps, 2)) * 10 ** rng.uniform(-2, 0.3, (steps, 2)):
            new_a = expit(logit(a) + step_a) if prior.discount is None else a
            new_b = b * math.exp(step_b) if prior.concentration is None else b
            proposed = _log_target(partition, new_a, new_b, prior) if new_a < 1 else -math.inf
            if proposed - current > -rng.standard_exponential():
                a, b, current = new_a, new_b, proposed
        seating.discount[category], seating.concentration[category] = a, b


def _log_target(partition: Partition, a: float, b: float, prior: MorphologyPrior) -> float:
    """With the hyperprior and the Jacobians of the walk's coordinates."""
    target = partition.log_probability(a, b) + math.log(b) - b / MEAN_CONCENTRATION
    return target + (math.log(a * (1 - a)) if prior.discount is None else 0.0)
