"""Expectation-maximisation from several starts at once, accelerated by squared extrapolation."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from grammarnn.charts.semiring import scatter
from grammarnn.fitting.likelihood import Likelihood

MAX_ROUNDS = 300
#: No log weight falls below this, so that a rule can come back.
FLOOR = -100.0
#: What the gradient may still promise, in nats: to stop, and for a start that is behind.
SETTLED, NEARLY_SETTLED = 1e-7, 1e-2


class Peaks(NamedTuple):
    """For each start."""

    log_weights: Tensor
    scores: Tensor  # log likelihood, plus the pseudocount times the sum of log weights
    counts: Tensor
    gaps: Tensor  # the most that the gradient still promises, in nats
    rounds: int


class _Step(NamedTuple):
    scores: Tensor
    counts: Tensor
    gaps: Tensor
    following: Tensor


def _step(likelihood: Likelihood, log_weights: Tensor, pseudocount: float) -> _Step:
    scores, counts = likelihood.with_counts(log_weights)
    usable = scores.isfinite() & counts.isfinite().all(-1)
    counts = counts.masked_fill(~usable[:, None], 0).clamp_min(0)
    scores = (scores + pseudocount * log_weights.sum(-1)).masked_fill(~usable, -math.inf)
    masses = counts + pseudocount
    totals = likelihood.totals(masses)
    shares = totals[:, likelihood.owners]
    following = torch.where(shares > 0, (masses / shares).log().clamp_min(FLOOR), log_weights)
    growth = scatter(following - log_weights, likelihood.owners, likelihood.sides, best=True)
    return _Step(scores, counts, (totals * growth.expm1()).sum(-1), following)


def climb(
    likelihood: Likelihood,
    starts: Tensor,
    pseudocount: float,
    report: Callable[[float], None],
) -> Peaks:
    """A local maximum from each of the log weights [starts, rules]."""
    points = starts.clamp_min(FLOOR)
    state = _step(likelihood, points, pseudocount)
    reach = torch.full_like(state.scores, 4.0)
    for rounds in range(MAX_ROUNDS + 1):
        best, leader = state.scores.max(0, keepdim=True)
        report(float(best))
        wanted = torch.full_like(reach, NEARLY_SETTLED)
        wanted[leader] = (1e-12 * best.abs()).clamp_min(SETTLED)
        rows = (state.gaps > wanted).nonzero()[:, 0]
        if not len(rows) or rounds == MAX_ROUNDS:
            break
        here, first = points[rows], state.following[rows]
        second = _step(likelihood, first, pseudocount)
        speed, turn = first - here, second.following - 2 * first + here
        ratio = (first.exp() * speed**2).sum(-1) / (first.exp() * turn**2).sum(-1)
        length = ratio.nan_to_num(1.0).sqrt().clamp_min(1).minimum(reach[rows])[:, None]
        beyond = 2 * (length - 1) * speed + (length**2 - 1) * turn
        leap = likelihood.normalise(second.following + beyond.clamp(-3, 3)).clamp_min(FLOOR)
        settled = _step(likelihood, leap, pseudocount).following
        third = _step(likelihood, settled, pseudocount)
        better = third.scores >= second.scores - 1e-14 * second.scores.abs()
        reach[rows] = torch.where(better, 4 * length[:, 0], length[:, 0] / 4).clamp_min(1)
        for held, plain, leapt in zip(
            (points, *state), (first, *second), (settled, *third), strict=True
        ):
            held[rows] = leapt.where(better.view(-1, *[1] * (leapt.dim() - 1)), plain)
    return Peaks(points, state.scores, state.counts, state.gaps, rounds)
