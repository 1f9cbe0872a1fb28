"""The `iwelbo` estimate of the evidence: the Pyro program, weighed against trained guides.

Each distinct mode gets a guide, which estimates its share of the evidence as `cells` divides it.
Every choice (of guides, truncation and numbers of particles) is made before the particles that
count are drawn, so the estimate's mean is at most the evidence.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from scipy.special import logsumexp, softmax

from grammarnn.inference.estimate import Estimate
from grammarnn.inference.resampling import log_mean
from grammarnn.models.greibach.bound.component import Component, left_out
from grammarnn.models.greibach.bound.listing import DRAWS, Listing, Survey
from grammarnn.models.greibach.collapsed.chain import Chain
from grammarnn.models.greibach.derivations import Mode
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.sticks import seeded

#: Work, in the unit of `fused.cost`: at effort 1; more for each token; and of one guide, at least.
WORK, TOKEN_WORK, GUIDE_WORK = 1.1e9, 1.0e6, 0.55e9
SURVEY, TRAINING, PILOT, WEIGHING = 0.12, 0.18, 0.1, 0.6  # shares of the work
MOST_GUIDES, MARGIN = 3, 3.0  # a mode more nats than this below the best gets no guide
LEAD = 1.0  # nats by which a guide that lists nothing must win its pilot


def iwelbo(
    problem: Problem, modes: Sequence[Mode], rng: Generator, *, device: str, effort: float = 1.0
) -> Estimate:
    """A stochastic lower bound on the log evidence, from guides at `modes` (best first)."""
    if not modes or not 0 < effort < math.inf:
        raise ValueError("iwelbo needs at least one mode, and an effort above 0")
    chain = Chain(problem, modes[0].derivations, rng)
    chain.sweep()
    sweep = chain.work + 200 * len(problem.corpus.sequences)
    work = effort * (WORK + TOKEN_WORK * problem.corpus.tokens)
    kept, surveys = _surveys(problem, modes, work, sweep, rng)
    works = work * softmax([mode.score / 4 for mode in kept])
    with seeded(rng, device), torch.no_grad():
        parts = [
            Component(Listing(survey, device), kept, index, sweep, rng)
            for index, survey in enumerate(surveys)
        ]
        traces = [part.train(TRAINING * each) for part, each in zip(parts, works, strict=True)]
        # A small corpus may have more grammars of like merit than any few modes can stand for.
        if surveys[0].rules and PILOT * work > 100 * sweep:
            bare = Component(Listing(surveys[0], device, bare=True), kept[:1], 0, sweep, rng)
            reached = logsumexp([log_mean(np.array(trace["bound"])) for trace in traces])
            if bare.weigh(PILOT * work).bound > reached + LEAD:
                parts, works, traces = [bare], [work], [bare.train(TRAINING * work / 2)]
        weighed = [part.weigh(WEIGHING * each) for part, each in zip(parts, works, strict=True)]
    bounds = np.array([each.capped_bound for each in weighed])
    top = int(bounds.argmax())
    traces[top]["bound"].append(weighed[top].bound)
    traces[top]["effective_sample_size"].append(weighed[top].effective_size)
    missing = softmax(bounds.clip(min=-1e300)) @ [sum(left_out(each)) for each in weighed]
    return Estimate(float(logsumexp(bounds)), traces[top], min(float(missing), 1.0))


def _surveys(
    problem: Problem, modes: Sequence[Mode], work: float, sweep: float, rng: Generator
) -> tuple[list[Mode], list[Survey]]:
    """The best modes that no better one's guide would reach, as far as the work goes round."""
    most = int(np.clip(work / max(GUIDE_WORK, 2000 * sweep), 1, MOST_GUIDES))
    sweeps = min(SURVEY * work / most / sweep, 8 * DRAWS)
    kept, surveys = [modes[0]], [Survey(problem, modes[0].derivations, sweeps, rng)]
    for mode in modes[1:]:
        wanted = len(kept) < most and mode.score >= modes[0].score - MARGIN
        if wanted and not any(survey.holds(mode.derivations) for survey in surveys):
            kept.append(mode)
            surveys.append(Survey(problem, mode.derivations, sweeps, rng))
    return kept, surveys
