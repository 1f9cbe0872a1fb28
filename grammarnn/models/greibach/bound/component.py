"""One guide of the `iwelbo` estimate, with the model that it is weighed against."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pyro
import torch
from numpy.random import Generator
from torch import Tensor

from grammarnn.devices import batch_limit
from grammarnn.inference.iwelbo import Weighed, imitate, train, weigh
from grammarnn.models.greibach.bound.guide import Guide
from grammarnn.models.greibach.bound.likelihood import Drawn, Integrated, Likelihood
from grammarnn.models.greibach.bound.listing import Listing
from grammarnn.models.greibach.bound.naming import log_naming
from grammarnn.models.greibach.collapsed.cells import log_shares
from grammarnn.models.greibach.derivations import Derivations, Mode
from grammarnn.models.greibach.program import Head, Truncation

#: Work in Python, in the unit of `fused.cost`: for a particle, and for each rule that it draws.
PARTICLE_WORK, RULE_WORK = 4e4, 4e3
IMITATIONS, MOST_STEPS, RATE = 25, 60, 0.02
STEP_WORK = 8e6  # the least that a step of training is worth
MOST_RULES = 2048  # drawn for one particle; if more are needed, the remainders are integrated
BATCH_ELEMENTS = 2**19  # on the CPU
PILOT = 32


class Component:
    """A guide, and a model whose total is the share of the evidence that `modes[index]` has.

    `sweep` is the work of parsing the corpus once.
    """

    def __init__(
        self, listing: Listing, modes: Sequence[Mode], index: int, sweep: float, rng: Generator
    ) -> None:
        self.corpus, self.listing, self.program = listing.corpus, listing, listing.program
        self.modes, self.index, self.sweep, self.rng = modes, index, sweep, rng
        self.guide, draws = Guide(self.program), listing.draws()
        self.parameters = self.guide.start(draws)
        imitate(self.guide, self.parameters, draws, IMITATIONS)
        self.truncation = self._adapt()

    def model(self, likelihood: Callable[[Head], Likelihood]) -> Callable[[int], Tensor]:
        """The Pyro program with the corpus observed. It returns the mass left out."""

        def observed(particles: int) -> Tensor:
            with self.program.plate(particles):
                head = self.program.head(particles)
                log_value, parses, left_out = likelihood(head)
                naming = log_naming(self.listing.labels, parses.symbols, head.base.sticks)
                factors = {"corpus": log_value, "naming": naming}
                if len(self.modes) > 1:
                    points = (Derivations(*point) for point in zip(*parses, strict=True))
                    shares = [log_shares(point, self.modes)[self.index] for point in points]
                    factors["share"] = naming.new_tensor(shares)
                with self.program.device:  # Pyro moves a factor to the default device
                    for name, factor in factors.items():
                        pyro.factor(name, factor)
            return left_out

        return observed

    def train(self, work: float) -> dict[str, list[float]]:
        """Climb a cheaper form of the bound: with no remainders, or with a smaller filter."""
        likelihood: Drawn | Integrated
        if self.truncation is None:
            size = int(np.clip(math.sqrt(work / self.sweep) / 5, 2, 16))
            likelihood = Integrated(self.program, self.corpus, size, self.rng)
        else:
            size, likelihood = 2, Drawn(self.program, self.corpus, None, self.rng)
        cost = 2 * size * self.sweep + 10 * PARTICLE_WORK
        steps = int(np.clip(work / max(4 * cost, STEP_WORK), 2, MOST_STEPS))
        particles = int(np.clip(work / steps / cost, 4, 64))
        return train(self.model(likelihood), self.guide, self.parameters, particles, steps, RATE)

    def weigh(self, work: float) -> Weighed:
        """As many fresh particles as the work allows."""
        if self.truncation is not None:
            cost = self._rules(self.truncation) * (RULE_WORK + self.sweep / 10) + 4 * self.sweep
            return self._drawn(self.truncation, max(4, int(work / cost)))
        # The less is listed, the more of the variance lies within the filter.
        size = math.sqrt(work / self.sweep) * (0.4 if self.program.listed else 2)
        size = int(np.clip(size, 4, 3 * len(self.corpus.sequences) + 16))
        particles = max(4, int(work / (2 * size * self.sweep + PARTICLE_WORK)))
        return self._batched(Integrated(self.program, self.corpus, size, self.rng), particles, 0)

    def _adapt(self) -> Truncation | None:
        """Sticks enough for the posterior, or None if the remainders are better integrated out."""
        truncation = Truncation()
        while self.listing.complete and self._rules(truncation) <= MOST_RULES:
            grown = truncation.grown(left_out(self._drawn(truncation, PILOT)))
            if grown == truncation:
                return truncation
            truncation = grown
        return None

    def _rules(self, truncation: Truncation) -> int:
        return (1 + self.program.named + truncation.atoms) * truncation.rules

    def _drawn(self, truncation: Truncation, particles: int) -> Weighed:
        likelihood = Drawn(self.program, self.corpus, truncation, self.rng)
        return self._batched(likelihood, particles, self._rules(truncation))

    def _batched(self, likelihood: Drawn | Integrated, particles: int, rules: int) -> Weighed:
        size = 8 * rules + self.corpus.tokens + self.program.present.numel()
        size += 4 * self.program.named**2 + 128
        limit = batch_limit(self.program.device, BATCH_ELEMENTS)
        batches = min(math.ceil(particles * size / limit), particles)
        model, each = self.model(likelihood), math.ceil(particles / batches)
        parts = [weigh(model, self.guide, self.parameters, each) for _ in range(batches)]
        return Weighed(*(torch.cat(column) for column in zip(*parts, strict=True)))


def left_out(weighed: Weighed) -> list[float]:
    """The posterior mean of the mass beyond each level's last stick."""
    return (weighed.log_weights.clamp(min=-1e300).softmax(0) @ weighed.result).tolist()
