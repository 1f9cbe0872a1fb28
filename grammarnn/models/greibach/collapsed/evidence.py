"""The `smc` estimate of the evidence: runs anchored on the search's modes, and one with no anchor.

An anchor is what makes a real corpus tractable, but a run sees little beyond its anchor's grammar.
Where the posterior is spread over more grammars than there are anchors, a plain run does better.
So the plain run is given the derivations that are far from every anchor, as `cells` divides them.
Pilot runs set the division and are then discarded, so that the estimate stays unbiased.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import logsumexp

from grammarnn.inference.estimate import Estimate
from grammarnn.inference.resampling import log_mean, systematic
from grammarnn.models.greibach.collapsed.cells import distance, log_claim, log_shares
from grammarnn.models.greibach.collapsed.chain import Chain
from grammarnn.models.greibach.collapsed.particles import PLAIN_LENGTH, Kind, Particles, sample
from grammarnn.models.greibach.derivations import Derivations, Mode
from grammarnn.models.greibach.prior import Problem

MOVES = 1.5  # Metropolis-Hastings moves for each string taken in
MIN_PARTICLES, MAX_PARTICLES = 8, 30_000
MAX_PARTICLE_TOKENS = 10_000_000  # bounds a population's memory
POINTS = 32  # final particles at which a run's share is evaluated
PILOT_SHARE = 1 / 20  # of the particles, for each pilot run
HOPELESS = 12.0  # a plain pilot this many nats below the anchored one earns no particles


class _Run(NamedTuple):
    estimate: Estimate
    points: list[Derivations]  # equally weighted


def _run(
    problem: Problem, anchor: Derivations | None, particles: float, rng: Generator, kind: Kind
) -> _Run:
    size = min(particles, MAX_PARTICLES, MAX_PARTICLE_TOKENS / problem.corpus.tokens)
    population, run = sample(problem, anchor, max(int(size), MIN_PARTICLES), MOVES, rng, kind)
    chosen = rng.permutation(systematic(run.log_weights, rng.random()))[:POINTS]
    return _Run(Estimate(run.log_evidence, run.traces), [*map(population.derivations, chosen)])


def unanchored(
    problem: Problem, particles: float, rng: Generator, kind: Kind = Particles
) -> Estimate:
    return _run(problem, None, particles, rng, kind).estimate


def divided(
    problem: Problem,
    modes: Sequence[Mode],
    particles: Sequence[float],
    rng: Generator,
    rest: float | None = None,
    kind: Kind = Particles,
) -> Estimate:
    """The sum of each mode's run over its own share and, given a claim `rest`, of a plain run's."""
    anchors = [mode.derivations for mode in modes] + ([] if rest is None else [None])
    parts = []
    for index, (anchor, size) in enumerate(zip(anchors, particles, strict=True)):
        estimate, points = _run(problem, anchor, size, rng, kind)
        shares = np.array([log_shares(point, modes, rest=rest)[index] for point in points])
        parts.append(Estimate(estimate.log_evidence + log_mean(shares), estimate.traces))
    largest = max(parts, key=lambda part: part.log_evidence)
    return Estimate(float(logsumexp([part.log_evidence for part in parts])), largest.traces)


def _allot(
    modes: Sequence[Mode], particles: float, each: float
) -> tuple[Sequence[Mode], list[float]]:
    """As many of the best modes as can have about `each` particles, and how many each has."""
    modes = modes[: max(1, int(particles / each))]
    sizes = np.exp([(mode.score - modes[0].score) / 4 for mode in modes])
    return modes, (sizes / sizes.sum() * particles).tolist()


def smc_evidence(
    problem: Problem, modes: Sequence[Mode], budget: float, rng: Generator, kind: Kind = Particles
) -> Estimate:
    """An unbiased estimate from these modes (best first), for about this much work."""
    chain, best = Chain(problem, modes[0].derivations, rng), modes[0]
    # The less ambiguous the grammar, the fewer particles an anchor needs.
    spread = distance(chain.sweep(), best.derivations)
    each = min(16 + spread, 96)
    upkeep = 1_000 * min(len(problem.corpus.sequences) + 20, 600)
    particles = budget / ((1 + MOVES) * chain.work + upkeep)
    pilot = min(PILOT_SHARE * particles, MAX_PARTICLES / 8)
    if pilot < MIN_PARTICLES or max(map(len, problem.corpus.sequences)) > PLAIN_LENGTH:
        return divided(problem, *_allot(modes, particles, each), rng, kind=kind)

    plain = [unanchored(problem, pilot, rng, kind).log_evidence for _ in range(3)]
    pilots = [_run(problem, best.derivations, min(pilot, 500), rng, kind) for _ in range(2)]
    lead = max(plain) - min(run.estimate.log_evidence for run in pilots)
    particles -= 5 * pilot
    if lead < -HOPELESS:
        return divided(problem, *_allot(modes, particles, each), rng, kind=kind)
    if np.ptp(plain) < 0.5 and lead > -0.5 and pilot >= 50:
        return unanchored(problem, particles, rng, kind)
    reach = np.median([distance(point, best.derivations) for run in pilots for point in run.points])
    modes, sizes = _allot(modes, particles / 3, each)
    rest = log_claim(best.score + lead, 2 * reach + 3)
    return divided(problem, modes, [*sizes, particles - sum(sizes)], rng, rest, kind)
