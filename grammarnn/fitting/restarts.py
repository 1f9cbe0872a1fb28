"""How many random starts it takes to trust that the peaks which matter have been found.

Peaks are told apart by their heights. One that few starts reached suggests others that none did,
so the starts are doubled until the high peaks have been reached several times.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from grammarnn.fitting.climb import Peaks, climb
from grammarnn.fitting.likelihood import Likelihood

SAME_HEIGHT, HITS = 0.03, 3
#: The share of the high peaks' weight that may lie in those reached fewer than HITS times.
RARE_SHARE = 0.1


class Effort(NamedTuple):
    first: int  # random starts, which suffice if they all reach one peak
    least: int  # where there are several peaks
    most: int
    depth: float  # a peak matters if it is within this many nats of the highest


FOR_MAXIMUM = Effort(7, 32, 128, 0.0)
FOR_EVIDENCE = Effort(15, 256, 2048, 3.0)


def search(
    likelihood: Likelihood,
    given: Tensor,
    pseudocount: float,
    restarts: int | None,
    effort: Effort,
    random: np.random.Generator,
    report: Callable[[float], None],
) -> tuple[Peaks, bool]:
    """The peak of `given` [1, rules], then those of the restarts; whether there were enough."""
    starts = torch.cat(
        [given, likelihood.random(effort.first if restarts is None else restarts, random)]
    )
    peaks = climb(likelihood, starts, pseudocount, report)
    while True:
        scores = peaks.scores[peaks.scores.isfinite()]
        hits = ((scores[:, None] - scores).abs() <= SAME_HEIGHT).sum(1)
        single = bool((hits == len(scores)).all())
        masses = (scores - scores.max()).exp() / hits * (scores >= scores.max() - effort.depth)
        enough = single or bool(masses[hits < HITS].sum() <= RARE_SHARE * masses.sum())
        count = len(peaks.scores)
        if restarts is not None or single or count >= (effort.least if enough else effort.most):
            return peaks, enough
        starts = likelihood.random(max(count, effort.least - count), random)
        more = climb(likelihood, starts, pseudocount, report)
        joined = [torch.cat(pair) for pair in zip(peaks[:4], more[:4], strict=True)]
        peaks = Peaks(joined[0], joined[1], joined[2], joined[3], peaks.rounds + more.rounds)
