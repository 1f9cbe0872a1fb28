"""The `iwelbo` estimate of the evidence: the Pyro program, weighed against trained guides.

Each distinct mode gets a guide, which estimates its share of the evidence, as `cells` divides
it. Every choice (of guides, truncation and numbers of particles) is made before the particles that
count are drawn, so the estimate's mean is at most the evidence.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pyro
import torch
from numpy.random import Generator
from scipy.special import logsumexp, softmax
from torch import Tensor

from grammarnn.inference.estimate import Estimate
from grammarnn.inference.iwelbo import Weighed, imitate, train, weigh
from grammarnn.models.greibach.cells import log_shares
from grammarnn.models.greibach.chain import Chain
from grammarnn.models.greibach.derivations import Derivations, Mode
from grammarnn.models.greibach.guide import Guide
from grammarnn.models.greibach.likelihood import Drawn, Integrated, Likelihood
from grammarnn.models.greibach.listing import DRAWS, Listing
from grammarnn.models.greibach.naming import log_naming
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.program import Head, Truncation
from grammarnn.models.sticks import seeded

#: Work, in the unit of `fused.cost`: at effort 1; more for each token; and of one guide, at least.
WORK, TOKEN_WORK, GUIDE_WORK = 1.2e9, 1.0e6, 0.6e9
#: What a particle costs in Python: in itself, and for each rule that its remainders draw.
PARTICLE_WORK, RULE_WORK = 4e4, 4e3
SURVEY, TRAINING, WEIGHING = 0.12, 0.2, 0.68  # shares of the work
MOST_GUIDES, MARGIN = 3, 3.0  # a mode more nats than this below the best gets no guide
IMITATIONS, STEPS, BATCH, RATE = 25, 30, 4, 0.02
MOST_RULES = 2048  # drawn for one particle; if more are needed, the remainders are integrated
PILOT = 32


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
    most = int(np.clip(work / max(GUIDE_WORK, 2000 * sweep), 1, MOST_GUIDES))
    sweeps = min(SURVEY * work / most / sweep, 8 * DRAWS)
    kept: list[Mode] = []
    listings: list[Listing] = []
    for mode in modes:
        wanted = len(kept) < most and mode.score >= modes[0].score - MARGIN
        if not kept or (wanted and not any(other.holds(mode.derivations) for other in listings)):
            kept.append(mode)
            listings.append(Listing(problem, mode.derivations, sweeps, rng, device))
    shares = softmax([mode.score / 4 for mode in kept])
    with seeded(rng, device), torch.no_grad():
        parts = [
            Component(problem, listing, kept, index, rng).estimate(shares[index] * work, sweep)
            for index, listing in enumerate(listings)
        ]
    bounds = [part.log_evidence for part in parts]
    total = float(logsumexp(bounds))
    if total == -math.inf:
        return parts[0]
    left_out = float(softmax(bounds) @ [part.truncated_mass for part in parts])
    return Estimate(total, parts[int(np.argmax(bounds))].traces, left_out)


class Component:
    """The guide at `modes[index]`, and a model whose total is that mode's share of the evidence."""

    def __init__(
        self, problem: Problem, listing: Listing, modes: Sequence[Mode], index: int, rng: Generator
    ) -> None:
        self.corpus, self.listing, self.program = problem.corpus, listing, listing.program
        self.modes, self.index, self.rng = modes, index, rng
        self.guide, draws = Guide(self.program), listing.draws()
        self.parameters = self.guide.start(draws)
        imitate(self.guide, self.parameters, draws, IMITATIONS)

    def model(self, likelihood: Callable[[Head], Likelihood]) -> Callable[[int], Tensor]:
        """The Pyro program with the corpus observed. It returns the mass left out."""

        def observed(particles: int) -> Tensor:
            with self.program.plate(particles):
                head = self.program.head(particles)
                log_value, parses, left_out = likelihood(head)
                pyro.factor("corpus", log_value)
                naming = log_naming(self.listing.labels, parses.symbols, head.base.sticks)
                pyro.factor("naming", naming)
                if len(self.modes) > 1:
                    points = (Derivations(*point) for point in zip(*parses, strict=True))
                    shares = [log_shares(point, self.modes)[self.index] for point in points]
                    pyro.factor("share", naming.new_tensor(shares))
            return left_out

        return observed

    def weigh(
        self, likelihood: Callable[[Head], Likelihood], particles: int, rules: int
    ) -> Weighed:
        """Fresh particles, in batches that bound the memory. Each draws so many `rules`."""
        size = (
            8 * rules
            + self.corpus.tokens
            + self.program.present.numel()
            + 4 * self.program.named**2
        )
        batches = math.ceil(particles / max(1, min(2**19 // size, 4096)))
        model, each = self.model(likelihood), math.ceil(particles / batches)
        parts = [weigh(model, self.guide, self.parameters, each) for _ in range(batches)]
        return Weighed(*(torch.cat(column) for column in zip(*parts, strict=True)))

    def _rules(self, truncation: Truncation) -> int:
        return (1 + self.program.named + truncation.atoms) * truncation.rules

    def truncation(self) -> Truncation | None:
        """Sticks enough for the posterior, or None if the remainders are better integrated out."""
        truncation = Truncation()
        while self.listing.complete and (rules := self._rules(truncation)) <= MOST_RULES:
            drawn = Drawn(self.program, self.corpus, truncation, self.rng)
            grown = truncation.grown(_left_out(self.weigh(drawn, PILOT, rules)))
            if grown == truncation:
                return truncation
            truncation = grown
        return None

    def estimate(self, work: float, sweep: float) -> Estimate:
        """Train and then weigh, for about this much work; parsing the corpus once takes `sweep`."""
        truncation, program, corpus, rng = self.truncation(), self.program, self.corpus, self.rng
        rough: Drawn | Integrated
        final: Drawn | Integrated
        if truncation is None:
            size = int(np.clip(math.sqrt(work / sweep) / 3, 4, 64))
            rules, few = 0, max(2, size // 4)
            rough, final = (Integrated(program, corpus, each, rng) for each in (few, size))
            rough_cost, cost = 2 * few * sweep, 2 * size * sweep
        else:
            rules = self._rules(truncation)
            rough, final = (Drawn(program, corpus, each, rng) for each in (None, truncation))
            rough_cost, cost = 4 * sweep, rules * (RULE_WORK + sweep / 10) + 4 * sweep
        steps = int(
            np.clip(TRAINING * work / (BATCH * rough_cost), 2, STEPS * math.sqrt(work / WORK) + 2)
        )
        batch = int(np.clip(TRAINING * work / steps / (rough_cost + 10 * PARTICLE_WORK), BATCH, 64))
        traces = train(self.model(rough), self.guide, self.parameters, batch, steps, RATE)
        weighed = self.weigh(final, max(4, int(WEIGHING * work / (cost + PARTICLE_WORK))), rules)
        traces["bound"].append(weighed.bound)
        traces["effective_sample_size"].append(weighed.effective_size)
        return Estimate(weighed.capped_bound, traces, min(sum(_left_out(weighed)), 1.0))


def _left_out(weighed: Weighed) -> list[float]:
    """The posterior mean of the mass beyond each level's last stick."""
    return (weighed.log_weights.clamp(min=-1e300).softmax(0) @ weighed.result).tolist()
