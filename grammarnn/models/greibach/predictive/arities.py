"""The chance that no left side has a mean arity above 1, as none in a regular grammar does.

Under the context-free prior each left side passes independently, with one chance below 1. So the
chance that all pass falls geometrically with their number, and that prior gives regular grammars no
mass. The posterior changes only the factors of the left sides in use.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

from grammarnn.models.greibach.predictive.posterior import Posterior


def at_most_one(m2: float, rate: float, uses: Sequence[int] | np.ndarray = ()) -> float:
    """For one left side, whose rules of arity 0, 1, ... have had so many `uses`.

    Its weights of the arities are Gamma variables G, normalised. The chance that the sum of
    (L - 1) G(L) is negative is Gil-Pelaez's integral of its characteristic function, over log t.
    """
    arities = np.arange(max(int(rate + 9 * rate**0.5) + 12, len(uses)))
    shapes = m2 * np.exp(arities * np.log(rate) - rate - gammaln(arities + 1))
    shapes[: len(uses)] += uses
    total = shapes[arities != 1].sum()
    step = 0.5 / np.sqrt(4 + total)
    scaled = np.exp(np.arange(-30 - np.log1p(total), 30, step))[:, None] * (arities - 1)
    values = np.sin(np.arctan(scaled) @ shapes) * np.exp(-np.log1p(scaled**2) @ shapes / 2)
    beyond = values[-1] / np.expm1(total * step)  # the integrand has become geometric
    chance = 0.5 - (values.sum() + beyond) * step / np.pi
    return float(np.clip(chance.round(12), 0, 1))  # further digits are rounding error


def prior_all_pass(m2: float, rate: float, truncations: Sequence[int]) -> np.ndarray:
    """For the start symbol with each number of non-terminals."""
    return at_most_one(m2, rate) ** (1 + np.array(truncations))


def posterior_all_pass(
    posterior: Posterior, truncations: Sequence[int], rng: Generator
) -> np.ndarray:
    """The same under a context-free posterior, taking the non-terminals in order of use."""
    rows = []
    for draw in posterior.draws:
        _, m2, rate = posterior.seating(draw, rng).hyper[0]
        uses = [np.bincount(draw.arities[draw.symbols == each]) for each in np.unique(draw.symbols)]
        uses[1:] = sorted(uses[1:], key=sum, reverse=True)
        used = np.cumprod([at_most_one(m2, rate, counts) for counts in uses])
        kept = np.minimum(truncations, len(used) - 1)
        rows.append(used[kept] * at_most_one(m2, rate) ** (truncations - kept))
    return np.mean(rows, axis=0)
