"""The `smc` estimate of the evidence: anchored on the search's modes, unless it need not be."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.special import logsumexp

from grammarnn.inference.estimate import Estimate
from grammarnn.inference.resampling import log_mean, systematic
from grammarnn.models.greibach.cells import log_shares
from grammarnn.models.greibach.chain import Chain
from grammarnn.models.greibach.derivations import Mode
from grammarnn.models.greibach.particles import sample
from grammarnn.models.greibach.prior import Problem

MOVES = 1.5  # Metropolis-Hastings moves for each string taken in
MIN_PARTICLES, GOOD_PARTICLES, MAX_PARTICLES = 8, 96, 30_000
MAX_PARTICLE_TOKENS = 10_000_000  # bounds a population's memory
PILOT_PARTICLES = 150  # fewer cannot show that a run without an anchor is reliable
POINTS = 24  # final particles at which a mode's share is evaluated


def _size(problem: Problem, wanted: float) -> int:
    most = min(MAX_PARTICLES, MAX_PARTICLE_TOKENS / problem.corpus.tokens)
    return int(max(min(wanted, most), MIN_PARTICLES))


def anchored(problem: Problem, modes: Sequence[Mode], particles: float, rng: Generator) -> Estimate:
    """Sum over the best modes, as many as this number of particles will go round."""
    modes = modes[: max(1, int(particles / GOOD_PARTICLES))]
    sizes = np.exp([(mode.score - modes[0].score) / 4 for mode in modes])
    parts, traces = [], []
    for index, size in enumerate(sizes / sizes.sum() * particles):
        population, run = sample(
            problem, modes[index].derivations, _size(problem, size), MOVES, rng
        )
        points = rng.choice(systematic(run.log_weights, rng.random()), POINTS)
        shares = [log_shares(population.derivations(point), modes)[index] for point in points]
        parts.append(run.log_evidence + log_mean(np.array(shares)))
        traces.append(run.traces)
    return Estimate(float(logsumexp(parts)), traces[int(np.argmax(parts))])


def unanchored(problem: Problem, particles: float, rng: Generator) -> Estimate:
    run = sample(problem, None, _size(problem, particles), MOVES, rng)[1]
    return Estimate(run.log_evidence, run.traces)


def smc_evidence(
    problem: Problem, modes: Sequence[Mode], budget: float, rng: Generator
) -> Estimate:
    """An unbiased estimate, for about this much work.

    An anchor is what makes a real corpus tractable, but where the posterior is spread over many
    grammars and a plain run covers it, the plain run has far lighter tails. Pilot runs decide
    between the two, and are then discarded so that choosing adds no bias.
    """
    chain = Chain(problem, modes[0].derivations, rng)
    chain.sweep()
    particles = budget / (
        (1 + MOVES) * chain.work + 3_000 * min(len(problem.corpus.sequences) + 10, 200)
    )
    pilot = min(particles / 16, MAX_PARTICLES / 8)
    if pilot >= PILOT_PARTICLES:
        particles -= 5 * pilot
        plain = [unanchored(problem, pilot, rng).log_evidence for _ in range(3)]
        if np.ptp(plain) < 1 and any(
            anchored(problem, modes, pilot, rng).log_evidence < np.mean(plain) + 0.7
            for _ in range(2)
        ):
            return unanchored(problem, particles, rng)
    return anchored(problem, modes, particles, rng)
