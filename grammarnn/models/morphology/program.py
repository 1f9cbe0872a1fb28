"""The stick-breaking form of the fragment grammar as a Pyro program, and its guide.

A restaurant's tables take sticks V_k ~ Beta(1 - a, b + k a) in size-biased order, k = 1, 2, ...
In that order a table's first customer is free, since it is what names the stick; so no ordering of
the sticks is lost or counted twice. What the sticks leave over goes to the base measure.

The guide reaches only seatings with one table a candidate. Leaving the others out lowers the
total, so its importance weights bound the evidence from below.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pyro
import torch
from pyro.distributions import Delta, Normal, TorchDistribution
from torch import Tensor

from grammarnn.models.morphology.draws import Draw, gather
from grammarnn.models.morphology.memory import Memory
from grammarnn.models.morphology.truncation import Counts, Truncation
from grammarnn.models.morphology.variational import Fit, log_hyperprior, pitman_yor_parameters
from grammarnn.models.sticks import LogDirichlet, sample_sticks, stick_weights


class Choices(TorchDistribution):
    """The item that each node picks if it is reached. The other nodes' picks carry no weight."""

    arg_constraints: ClassVar[dict[str, Any]] = {}

    def __init__(self, space: Truncation, picks: Tensor, particles: int) -> None:
        self.space, self.picks = space, picks
        super().__init__(torch.Size([particles]), torch.Size([space.nodes]), validate_args=False)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Each node's items run an exponential race."""
        space = self.space
        times = space.zeros(*sample_shape, *self.batch_shape, space.items).exponential_()
        times, node = times / self.picks, space.node.expand_as(times)
        best = space.zeros(*self.shape(sample_shape))
        best.scatter_reduce_(-1, node, times, "amin", include_self=False)
        winners = torch.arange(space.items, device=times.device) * (times == best.gather(-1, node))
        return best.long().scatter_reduce_(-1, node, winners, "amax", include_self=False)

    def log_prob(self, value: Tensor) -> Tensor:
        chosen = self.space.zeros(*value.shape[:-1], self.space.items).scatter_(-1, value, 1.0)
        return torch.xlogy(self.space.descend(chosen)[0], self.picks).sum(-1)


class StickProgram:
    """`model` and `guide`, as `inference.iwelbo` takes them."""

    def __init__(self, space: Truncation) -> None:
        self.space, prior = space, space.prior
        inferred = [prior.discount is None, prior.concentration is None]
        self._inferred = space.tensor(np.array(inferred))
        #: Each category but the start symbol, with its fragments and its rules.
        self._restaurants = [
            (
                category,
                slice(int(space.edges[category]), int(space.edges[category + 1])),
                space.tensor(np.flatnonzero(space.bank.rules.category == category)),
            )
            for category in range(1, space.categories)
        ]
        self._stores = bool(prior.open and space.branches[space.rule].any())
        self._branches = space.branches.flatten().nonzero()[:, 0]
        self._storage = space.tensor(np.array([prior.stored, prior.open], float))

    def _latents(self, free: Normal, choices: Choices, weighed: bool) -> tuple[Tensor, Counts]:
        parameters = pyro.sample("parameters", free.mask(self._inferred & weighed).to_event(2))
        return parameters, self.space.count(pyro.sample("choices", choices.mask(weighed)))

    def _weights(self, parameters: Tensor, counts: Counts, seen: float) -> Tensor:
        """Draw the sticks, rule weights and storage chances; return the counts' log likelihood.

        With `seen` at 0 they come from the prior, and at 1 from their posterior given the counts.
        """
        space, prior = self.space, self.space.prior
        discount, concentration = pitman_yor_parameters(space, parameters)
        rule_tables, storing = space.rule_counts(counts.tables)
        likelihood = space.zeros(len(parameters))
        for category, own, rules in self._restaurants:
            a, b = discount[:, category, None], concentration[:, category, None]
            customers, tables = counts.customers[:, own], counts.tables[:, own]
            later = customers.sum(1, keepdim=True) - customers.cumsum(1)
            take = 1 - a + seen * (customers - tables)
            leave = b + a * tables.cumsum(1) + seen * later
            used = tables > 0
            shape = LogDirichlet(
                torch.stack([take, leave], -1), torch.stack([used, used | True], -1)
            )
            sticks = pyro.sample(f"sticks {category}", shape.to_event(1))
            seated = customers * stick_weights(sticks)[:, :-1] - sticks[..., 0]
            base = LogDirichlet(prior.rules + seen * rule_tables[:, rules])
            likelihood += seated.where(used, 0.0).sum(1)
            likelihood += (rule_tables[:, rules] * pyro.sample(f"rules {category}", base)).sum(1)
        if self._stores:
            outcomes = torch.stack([storing, rule_tables[..., None] - storing], -1)
            outcomes = outcomes.flatten(1, 2)[:, self._branches]
            chances = sample_sticks("storage", self._storage + seen * outcomes)
            likelihood += (outcomes * chances).sum((1, 2))
        return likelihood

    def model(self, particles: int) -> None:
        """The parameters' and the choices' sites are flat; their priors are in the last site."""
        space = self.space
        zeros = space.zeros(particles, space.categories, 2)
        flat = Normal(zeros, zeros + 1, validate_args=False)
        anything = Choices(space, space.zeros(space.items) + 1, particles)
        parameters, counts = self._latents(flat, anything, weighed=False)
        hyperprior = (log_hyperprior(parameters) * self._inferred).sum((1, 2))
        likelihood = self._weights(parameters, counts, seen=0.0)
        total = hyperprior + likelihood + space.bank.log_start(space.prior.rules)
        nothing = space.zeros(particles)  # pyro.factor would move the total to the default device
        pyro.sample("words", Delta(nothing, total, validate_args=False), obs=nothing)

    def _proposed(self, fit: Fit, particles: int) -> tuple[Tensor, Counts]:
        free = Normal(fit.location.expand(particles, -1, -1), fit.scale, validate_args=False)
        return self._latents(free, Choices(self.space, fit.picks, particles), weighed=True)

    def guide(self, fit: Mapping[str, Tensor], particles: int) -> None:
        self._weights(*self._proposed(Fit(**fit), particles), seen=1.0)

    @torch.no_grad()
    def memory(self, fit: Fit, draws: int) -> Memory:
        """The model that averages over draws of the guide."""
        space, found = self.space, []
        for _ in range(draws):
            parameters, counts = self._proposed(fit, 1)
            parts = (*counts, *pitman_yor_parameters(space, parameters))
            customers, tables, a, b = (part[0].numpy(force=True) for part in parts)
            used = np.flatnonzero(tables)
            found.append(Draw(used, customers[used], tables[used], a, b))
        kept = np.zeros(space.fragments + 1, bool)
        for draw in found:
            kept[draw.fragment] = True
        numbers = np.where(kept, np.cumsum(kept) - 1, -1)
        rule, pointers = (array[kept[:-1]] for array in space.candidates[:2])
        found = [draw._replace(fragment=numbers[draw.fragment]) for draw in found]
        return gather(space.bank, space.prior, rule, numbers[pointers], found)
