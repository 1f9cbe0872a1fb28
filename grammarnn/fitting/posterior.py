"""The posterior and the evidence of a grammar's weights under a symmetric Dirichlet prior.

A left side whose rule counts are the same in every parse has a Dirichlet posterior, and a closed
form for its part of the evidence. The other left sides are integrated in log-ratio coordinates,
by sequential Monte Carlo from Laplace approximations at the peaks that restarts found.

If renamings g leave the grammar unchanged, the posterior has a copy of each peak for each g. With
n the counts at the highest peak, softmax over g of (n . log g(weights)) shares every point among
the copies. One copy is integrated and multiplied by their number; intervals are for its labels.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from grammarnn.errors import InputError
from grammarnn.fitting.bridge import Mixture, bridge
from grammarnn.fitting.climb import Peaks
from grammarnn.fitting.likelihood import Likelihood
from grammarnn.fitting.symmetry import symmetries
from grammarnn.inference.pooling import pool
from grammarnn.inference.resampling import effective_size, log_mean

REPLICATES = 4
MAX_DIMENSIONS = 500
#: Below this the mass lies in corners of the simplex, far from any peak, and is missed.
MIN_ALPHA = 0.5
#: A peak this far below the best, in nats, starts no particles.
NEGLIGIBLE, MAX_PEAKS = 15.0, 30


class Posterior(NamedTuple):
    log_evidence: float
    error: float  # the standard error of the log evidence; 0 if it is exact
    means: np.ndarray  # [rules]
    intervals: np.ndarray  # [rules, 2], with equal tails
    effective_draws: float | None = None


class _Target:
    """The joint density of the corpus and the log ratios of the `free` rules to their first."""

    def __init__(
        self, likelihood: Likelihood, alpha: float, free: Tensor, base: Tensor, counts: Tensor
    ) -> None:
        self._likelihood, self._alpha, self._free, self._base = likelihood, alpha, free, base
        firsts = [positions[0] for positions in likelihood.grammar.alternatives.values()]
        self._references = likelihood.owners.new_tensor(firsts)[likelihood.owners]
        self.axes = (
            free & (self._references != torch.arange(len(free), device=free.device))
        ).nonzero()[:, 0]
        if len(self.axes) > MAX_DIMENSIONS:
            raise InputError(
                f"{len(self.axes):,} weights depend on the parse; a prior allows {MAX_DIMENSIONS}"
            )
        self._moving = free.nonzero()[:, 0]
        self._renamings = self.axes.new_tensor(
            symmetries(likelihood.grammar, set(self._moving.tolist()))
        )
        anchors = counts.new_zeros(len(self._renamings), len(counts))
        self._anchors = anchors.scatter(
            1, self._renamings, counts[free].expand(self._renamings.shape)
        )

    def log_weights(self, points: Tensor) -> Tensor:
        logits = self._base.masked_fill(self._free, 0).expand(len(points), -1)
        return self._likelihood.normalise(logits.index_copy(1, self.axes, points))

    def point(self, log_weights: Tensor) -> Tensor:
        """The coordinates of the copy of these weights that has the anchor's labels."""
        renaming = self._renamings[(self._anchors @ log_weights).argmax()]
        log_weights = log_weights.index_copy(0, self._moving, log_weights[renaming])
        return (log_weights - log_weights[self._references])[self.axes]

    def __call__(self, points: Tensor, one_copy: bool = True) -> Tensor:
        log_weights = self.log_weights(points)
        if points.requires_grad:
            total, counts = self._likelihood.with_counts(log_weights)
            total = total + (counts * (log_weights - log_weights.detach())).sum(-1)
        else:
            total = self._likelihood(log_weights)
        total = total + self._alpha * log_weights[:, self._moving].sum(-1)
        if one_copy:
            share = (log_weights @ self._anchors.T).log_softmax(-1)[:, 0]
            total = total + share + math.log(len(self._anchors))
        return total.masked_fill(total.isnan(), -math.inf)

    def laplace(self, centre: Tensor) -> Tensor:
        """The Cholesky factor of the covariance, no wider than the prior's own tails allow."""
        nudges = 1e-4 * torch.eye(len(centre), dtype=centre.dtype, device=centre.device)
        points = torch.cat([centre + nudges, centre - nudges]).requires_grad_()
        above, below = torch.autograd.grad(self(points, one_copy=False).sum(), points)[0].chunk(2)
        hessian = ((below - above) / 2e-4).nan_to_num(0, 0, 0)
        curvatures, axes = torch.linalg.eigh((hessian + hessian.T) / 2)
        variances = 1 / curvatures.abs().clamp_min(min(self._alpha, 1) ** 2 / 50)
        return torch.linalg.cholesky((axes * variances) @ axes.T)


def _log_beta(likelihood: Likelihood, masses: Tensor) -> Tensor:
    return likelihood.totals(masses.lgamma()) - likelihood.totals(masses).lgamma()


def posterior(
    likelihood: Likelihood,
    peaks: Peaks,
    leader: int,
    alpha: float,
    level: float,
    particles: int,
    random: np.random.Generator,
    report: Callable[[float], None],
) -> Posterior:
    """`peaks` were climbed with the pseudocount `alpha`; `leader` is the one that names labels."""
    base, counts = peaks.log_weights[leader], peaks.counts[leader]
    probes = likelihood.with_counts(likelihood.random(3, random) - 0.01)[1]
    others = torch.cat([probes, peaks.counts[peaks.scores.isfinite()]])
    varies = ~((others - counts.round()).abs() <= 1e-9 + 1e-12 * counts).all(0)
    sizes = likelihood.totals(torch.ones_like(base))
    free_sides = (likelihood.totals(varies.double()) > 0) & (sizes > 1)
    free = free_sides[likelihood.owners]

    masses, tails = counts + alpha, [(1 - level) / 2, (1 + level) / 2]
    own = masses.cpu().numpy()
    whole = likelihood.totals(masses)[likelihood.owners].cpu().numpy()
    means = own / whole
    intervals = stats.beta.ppf(tails, own[:, None], (whole - own)[:, None])
    intervals[own == whole] = 1.0
    constant = float(
        _log_beta(likelihood, masses)[~free_sides].sum()
        - _log_beta(likelihood, torch.full_like(base, alpha)).sum()
        - (counts * base)[~free].sum()
    )
    if not free.any():
        return Posterior(constant + float(likelihood(base[None])), 0.0, means, intervals)

    if alpha < MIN_ALPHA:
        raise InputError(
            "a sequence has parses with different rules, and then a Dirichlet weight below "
            f"{MIN_ALPHA} gives no trustworthy evidence; use {MIN_ALPHA} or more"
        )
    target = _Target(likelihood, alpha, free, base, counts)
    start = _approximation(target, peaks, leader)
    runs, estimates = [], []
    for _ in range(REPLICATES):
        runs.append(bridge(start, target, particles // REPLICATES, random))
        estimates.append(log_mean(runs[-1].log_weights.cpu().numpy()))
        report(estimates[-1])
    log_weights = torch.stack([run.log_weights for run in runs])
    log_integral, error = pool(estimates)
    shares = log_weights.flatten().softmax(0).cpu().numpy()
    draws = target.log_weights(torch.cat([run.points for run in runs]))[:, free].exp().cpu().numpy()
    chosen = free.cpu().numpy()
    means[chosen] = shares @ draws
    intervals[chosen] = np.quantile(draws, tails, 0, weights=shares, method="inverted_cdf").T
    effective = effective_size(log_weights.flatten().cpu().numpy())
    # Four replicates can agree by luck; the weights' own spread is a floor under the error.
    error = max(error, math.sqrt(max(0, 1 / effective - 1 / len(shares))))
    return Posterior(constant + log_integral, error, means, intervals, effective)


def _approximation(target: _Target, peaks: Peaks, leader: int) -> Mixture:
    centres: list[Tensor] = []
    roots: list[Tensor] = []
    for row in (leader, *peaks.scores.argsort(descending=True).tolist()):
        if len(centres) == MAX_PEAKS or peaks.scores[row] < peaks.scores[leader] - NEGLIGIBLE:
            break
        centre = target.point(peaks.log_weights[row])
        offsets = (
            torch.linalg.solve_triangular(root, (centre - other)[:, None], upper=False)
            for other, root in zip(centres, roots, strict=True)
        )
        if all(offset.norm() > 1 for offset in offsets):
            centres.append(centre)
            roots.append(target.laplace(centre))
    stacked = torch.stack(roots)
    masses = target(torch.stack(centres)) + stacked.diagonal(0, 1, 2).log().sum(-1)
    shares = 0.8 * masses.softmax(0) + 0.2 / len(masses)
    return Mixture(shares.log(), torch.stack(centres), stacked)
