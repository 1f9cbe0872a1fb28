"""The prior on a restaurant's discount a and concentration b."""

from typing import NamedTuple

LEAST_CONCENTRATION = 1e-20  # the Gamma is cut off here, since a vague one reaches past any float


class Hyperprior(NamedTuple):
    """a ~ Beta(alpha, beta) and b ~ Gamma(shape, scale)."""

    alpha: float = 1.0
    beta: float = 1.0
    shape: float = 1.0
    scale: float = 100.0
