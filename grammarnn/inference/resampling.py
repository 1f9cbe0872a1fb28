"""Weights of particles: their mean, their effective number, and resampling by them."""

import numpy as np

from grammarnn.compiled import kernel


@kernel
def log_mean(log_weights: np.ndarray) -> float:
    top = log_weights.max()
    if top == -np.inf:
        return top
    return top + np.log(np.exp(log_weights - top).mean())


@kernel
def effective_size(log_weights: np.ndarray) -> float:
    """(sum w)^2 / sum w^2: from 1 to the number of particles, or 0 if every weight is 0."""
    if log_weights.max() == -np.inf:
        return 0.0
    weights = np.exp(log_weights - log_weights.max())
    return weights.sum() ** 2 / (weights**2).sum()


@kernel
def systematic(log_weights: np.ndarray, uniform: float) -> np.ndarray:
    """Each particle's parent, from one uniform draw.

    A particle that survives is its own parent, so the others can be overwritten in place.
    """
    size = len(log_weights)
    cumulative = np.cumsum(np.exp(log_weights - log_weights.max()))
    drawn = np.searchsorted(cumulative, (np.arange(size) + 1 - uniform) / size * cumulative[-1])
    offspring = np.bincount(drawn, minlength=size)
    parents = np.arange(size)
    parents[offspring == 0] = np.repeat(np.arange(size), np.maximum(offspring - 1, 0))
    return parents
