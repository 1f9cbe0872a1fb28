"""A distribution over the lengths 1, 2, ... that can take any shape.

It is a Dirichlet process around a curve with P(length > l) = exp(-z), a Weibull, or 1 / (1 + z), a
log-logistic, where z = (l / scale)^shape. The curves run from sharp peaks through the geometric to
power-law tails, and the process adds what they miss, such as a liking for even lengths. The prior
of the scale, shape and concentration is on a grid, so that the sum over it is exact.
"""

from collections import Counter, defaultdict
from functools import cache

import numpy as np
from scipy.special import gammaln, log_softmax, logsumexp

from grammarnn.models.greibach.reference.marginals import log_rising
from grammarnn.models.rivals.choices import Score

LOG_SCALES, LOG_SHAPES = (
    axis.ravel() for axis in np.meshgrid(np.arange(-3, 8.3, 0.15), np.arange(-3, 9) * np.log(2) / 2)
)
CONCENTRATIONS = np.array([3.0, 30.0, 300.0, 1e6])[:, None]
#: [concentrations, curves]. The logs are normal: the scale's with s.d. 2, the shape's with 1.2.
LOG_PRIOR = log_softmax(
    np.tile(-0.5 * ((LOG_SCALES / 2) ** 2 + ((LOG_SHAPES - 0.5) / 1.2) ** 2), (4, 2))
)


@cache
def _log_curves(length: int) -> np.ndarray:
    """Each curve's log probability of a length."""
    z = (np.array([[length - 1], [length]]) / np.exp(LOG_SCALES)) ** np.exp(LOG_SHAPES)
    before, after = -np.hstack([z, np.log1p(z)])
    return before + np.log(-np.expm1(after - before))


def _log_added(seen: Counter[int], added: Counter[int]) -> np.ndarray:
    """At each point of the grid, the log probability of further lengths."""
    total = np.zeros_like(LOG_PRIOR) - log_rising(CONCENTRATIONS + seen.total(), added.total())
    for length, count in added.items():
        log_weight = np.log(CONCENTRATIONS) + _log_curves(length)
        weight = np.exp(log_weight) + seen[length]
        # The first factor is kept in logs, since far out in a tail it underflows.
        total += np.log(weight) if seen[length] else log_weight
        if count > 1:
            total += gammaln(weight + count) - gammaln(weight + 1)
    return total


def durations(owners: np.ndarray, lengths: np.ndarray, counts: np.ndarray) -> Score:
    """The score of lengths that share one distribution. Each belongs to the string `owners`."""
    known = counts[owners] > 0
    totals = np.bincount(lengths[known], counts[owners[known]])
    seen = Counter({int(length): int(totals[length]) for length in np.flatnonzero(totals)})
    joint = LOG_PRIOR + _log_added(Counter(), seen)
    log_evidence = float(logsumexp(joint))

    @cache
    def predict(added: tuple[int, ...]) -> float:
        logs = joint + _log_added(seen, Counter(added))
        return logs.max() + np.log(np.exp(logs - logs.max()).sum()) - log_evidence

    by_string, logs = defaultdict(list), np.zeros(len(counts))
    for owner, length in zip(owners[~known].tolist(), lengths[~known].tolist(), strict=True):
        by_string[owner].append(length)
    for owner, added in by_string.items():
        logs[owner] = predict(tuple(sorted(added)))
    return Score(log_evidence, logs[counts == 0])
