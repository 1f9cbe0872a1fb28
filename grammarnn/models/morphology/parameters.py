"""First values for the Pitman-Yor parameters of a chain or a particle."""

import numpy as np
from numpy.random import Generator

from grammarnn.models.morphology.prior import MEAN_CONCENTRATION, MorphologyPrior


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
