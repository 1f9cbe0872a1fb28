"""Pooling independent replicates of an estimate of the evidence."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import gammaln, logsumexp


def pool(
    log_estimates: Sequence[float], less: Sequence[float] | None = None
) -> tuple[float, float]:
    """The log of the replicates' mean, and its standard error.

    Given `less`, a second estimate from each replicate, the figure is the ratio of the two means.

    The error is the bootstrap's, summed over every resample. The delta method would never report
    more than 1 nat however far apart the replicates are, since one of them is then the whole mean.
    """
    values, size = np.array(log_estimates), len(log_estimates)
    others = np.zeros(size) if less is None else np.array(less)
    pooled = float(logsumexp(values) - logsumexp(others))
    if np.ptp(values - others) == 0:
        return pooled, 0.0
    resamples = np.array(list(combinations_with_replacement(range(size), size)))
    repeats = (resamples[:, :, None] == np.arange(size)).sum(1)
    chances = np.exp(gammaln(size + 1) - gammaln(repeats + 1).sum(1) - size * np.log(size))
    results = logsumexp(values[resamples], axis=1) - logsumexp(others[resamples], axis=1)
    variance = chances @ (results - chances @ results) ** 2
    return pooled, float(np.sqrt(variance * size / (size - 1)))
