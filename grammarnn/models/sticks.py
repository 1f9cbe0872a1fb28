"""Stick-breaking and the distributions under it, all held as logarithms.

Concentrations here go far below 1e-3, where an ordinary Gamma draw underflows and is clamped. So a
draw is made as log G(a) = log G(a + 1) + log(U) / a, and never leaves log space. Densities are
taken in the same coordinates, which keeps them finite; a ratio of two of them is the usual one.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
import pyro
import torch
from pyro.distributions import Gamma, TorchDistribution, constraints
from torch import Tensor

from grammarnn.devices import repeatable

LEAST = 1e-300  # a smaller concentration would overflow log(U) / a

Shape = tuple[int, ...] | list[int]


class LogGamma(TorchDistribution):
    """The logarithm of a Gamma(concentration, rate) variable."""

    arg_constraints: ClassVar[dict[str, Any]] = {}
    support = constraints.real
    has_rsample = True

    def __init__(self, concentration: Tensor, rate: Tensor) -> None:
        self.concentration, self.rate = torch.broadcast_tensors(concentration, rate)
        super().__init__(self.concentration.shape, validate_args=False)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        raised = Gamma(self.concentration + 1, self.rate, validate_args=False).rsample(sample_shape)
        return raised.log() + torch.log1p(-torch.rand_like(raised)) / self.concentration

    def log_prob(self, value: Tensor) -> Tensor:
        scaled = value + self.rate.log()
        return self.concentration * scaled - scaled.exp() - self.concentration.lgamma()


class LogDirichlet(TorchDistribution):
    """The logarithms of a Dirichlet vector; places outside the mask `present` are -inf."""

    arg_constraints: ClassVar[dict[str, Any]] = {}
    support = constraints.real_vector
    has_rsample = True

    def __init__(self, concentration: Tensor, present: Tensor | None = None) -> None:
        self.present = torch.ones_like(concentration, dtype=torch.bool)
        if present is not None:
            self.present = present.expand_as(concentration)
        self.concentration = concentration.clamp(min=LEAST).where(self.present, 1.0)
        super().__init__(concentration.shape[:-1], concentration.shape[-1:], validate_args=False)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        gammas = LogGamma(self.concentration, self.concentration.new_ones(())).rsample(sample_shape)
        return gammas.where(self.present, -math.inf).log_softmax(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        terms = self.concentration * value.where(self.present, 0.0) - self.concentration.lgamma()
        return terms.sum(-1) + (self.concentration * self.present).sum(-1).lgamma()


class Picks(TorchDistribution):
    """Categorical draws in an array of any shape, without a copy of the weights for each."""

    arg_constraints: ClassVar[dict[str, Any]] = {}

    def __init__(self, log_weights: Tensor, shape: Sequence[int]) -> None:
        self.log_weights = log_weights
        super().__init__(log_weights.shape[:-1], torch.Size(shape), validate_args=False)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        edges = self.log_weights.detach().exp().cumsum(-1)
        edges = edges.expand(*sample_shape, *edges.shape).contiguous()
        points = edges.new_empty((*edges.shape[:-1], self.event_shape.numel())).uniform_()
        picks = torch.searchsorted(edges, (1 - points) * edges[..., -1:])
        return picks.reshape(self.shape(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        picks = value.flatten(-len(self.event_shape))
        return self.log_weights.expand(*picks.shape[:-1], -1).gather(-1, picks).sum(-1)


def breaks(concentration: Tensor, shape: Sequence[int]) -> Tensor:
    """The parameters (1, m) of an array of sticks for each m: [particles, *shape, 2]."""
    pair = torch.stack([torch.ones_like(concentration), concentration], -1)
    return pair.reshape(-1, *[1] * len(shape), 2).expand(-1, *shape, 2)


def sample_sticks(name: str, parameters: Tensor) -> Tensor:
    """A Pyro site of Beta sticks V, each as the pair (log V, log(1 - V))."""
    return pyro.sample(name, LogDirichlet(parameters).to_event(parameters.dim() - 2))


def stick_weights(sticks: Tensor) -> Tensor:
    """Log weights of sticks [..., T, 2], and then of the mass left over: [..., T + 1]."""
    zero = sticks.new_zeros((*sticks.shape[:-2], 1))
    return torch.cat([sticks[..., 0], zero], -1) + torch.cat([zero, sticks[..., 1].cumsum(-1)], -1)


@contextmanager
def seeded(rng: np.random.Generator, device: str | torch.device) -> Iterator[None]:
    """Seed the device's torch generator, which Pyro draws from, and restore it afterwards."""
    place, generator = torch.device(device), torch.default_generator
    if place.type == "cuda":
        torch.cuda.init()
        index = torch.cuda.current_device() if place.index is None else place.index
        generator = torch.cuda.default_generators[index]
    state = generator.get_state()
    generator.manual_seed(int(rng.integers(2**63)))
    try:
        with repeatable(device):
            yield
    finally:
        generator.set_state(state)
