"""The prior of `prior.py` as a Pyro program, with stick-breaking at both levels.

Given any finite list of rules, P_B is a Dirichlet over those of B and a remainder. The remainder is
a Dirichlet process again, on the rules not listed: its sticks are drawn, each picks a rule from H,
and those that pick a listed rule are discarded. So the list changes which variables a guide can
reach, and not the distribution of grammars. With an empty list this is plain stick-breaking.

Non-terminal k is the k-th stick of Q, and 0 is the start symbol. Truncation only ever removes
weight from a grammar, so every string's probability is a lower bound. A grammar takes memory in
proportion to non-terminals x sticks x arity.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import pyro
import torch
from pyro.distributions import Bernoulli, Normal, Poisson
from torch import Tensor
from torch.nn.functional import pad

from grammarnn.charts.fused_tables import Rule
from grammarnn.charts.greibach import Grammars, Rules
from grammarnn.models.greibach.prior import LOG_CONCENTRATION_SCALE, Prior
from grammarnn.models.sticks import (
    LEAST,
    LogDirichlet,
    LogGamma,
    Picks,
    breaks,
    sample_sticks,
    stick_weights,
)

TOLERANCE = 1e-3
MOST_STICKS = 256


class Truncation(NamedTuple):
    """How many sticks are broken beyond those of the listed non-terminals and rules."""

    atoms: int = 4  # of Q
    rules: int = 4  # of each left side's remainder

    def grown(self, left_out: Sequence[float], tolerance: float = TOLERANCE) -> Truncation:
        """Double each level that leaves out more than the tolerance, up to MOST_STICKS."""
        return Truncation(
            *(
                max(size, min(2 * size, MOST_STICKS)) if mass > tolerance else size
                for size, mass in zip(self, left_out, strict=True)
            )
        )


class Base(NamedTuple):
    """The base measure and the concentrations, as logarithms, for each particle."""

    m1: Tensor  # [particles]
    m2: Tensor  # [particles]
    arity: Tensor  # [particles, 2]: log a and log b in H_L(L) = a b^L / L!
    terminals: Tensor  # [particles, alphabet]
    sticks: Tensor  # [particles, named, 2]


class Head(NamedTuple):
    """A grammar short of its remainders. Row B holds B's remainder, then its listed rules."""

    base: Base
    concentrations: Tensor  # [particles, 1 + named, 1 + width]: m2 H
    log_weights: Tensor  # the same shape


class Draw(NamedTuple):
    """Whole grammars, truncated."""

    head: Head
    grammars: Grammars
    #: [particles, 2]: the mass beyond Q's last stick; and that beyond the last stick of a left side
    #: which is the start symbol or a draw from Q, with equal chances.
    left_out: Tensor


class Program:
    """A Pyro model: calling it draws a batch of grammars on `device`.

    `named` non-terminals, by default those of the `listed` rules, have their sticks in the site
    `sticks`. The sites are `m1`, `m2`, `arity` and `terminals` unless pinned, `sticks`, `weights`,
    and five under `remainder.`; each has the particles as its one batch dimension.
    """

    def __init__(
        self,
        prior: Prior,
        alphabet: int,
        *,
        regular: bool,
        listed: Sequence[Rule] = (),
        named: int = 0,
        device: str | torch.device = "cpu",
    ) -> None:
        if len(set(listed)) < len(listed):
            raise ValueError("a rule is listed twice")
        for side, a, right in listed:
            if min([side + 1, *right]) < 1 or not 0 <= a < alphabet or (regular and right[1:]):
                raise ValueError(f"the listed rule {side, a, right} is outside the model")
        self.prior, self.alphabet, self.regular = prior, alphabet, regular
        self.listed, self.device = sorted(listed), torch.device(device)
        self.named = max([named, *(max(left, 0, *right) for left, _, right in listed)])
        self.rules = Rules.of(self.listed, self.device)
        left = self.rules.left[0]
        #: Each listed rule's row and column in the site `weights`.
        self.places = left, torch.ones_like(left).cumsum(0) - torch.searchsorted(left, left)
        sizes = left.bincount(minlength=self.named + 1)
        self.present = torch.arange(int(sizes.max()) + 1, device=device) <= sizes[:, None]

    def __call__(self, particles: int, truncation: Truncation) -> Draw:
        with self.plate(particles):
            return self.complete(self.head(particles), truncation)

    def full(self, shape: Sequence[int], value: float) -> Tensor:
        return torch.full(tuple(shape), value, dtype=torch.float64, device=self.device)

    def plate(self, particles: int) -> pyro.plate:
        return pyro.plate("particles", particles, dim=-1, device=str(self.device))

    def base(self, particles: int) -> Base:
        """Draw the hyperparameters and the named non-terminals' sticks."""
        prior, zero = self.prior, self.full([particles], 0.0)
        hyperprior = Normal(zero, zero + LOG_CONCENTRATION_SCALE, validate_args=False)
        m1 = pyro.sample("m1", hyperprior) if prior.m1 is None else zero + math.log(prior.m1)
        m2 = pyro.sample("m2", hyperprior) if prior.m2 is None else zero + math.log(prior.m2)
        if self.regular:
            if prior.p is None:
                odds = pyro.sample("arity", LogDirichlet(self.full([particles, 2], 1.0)))
            else:
                odds = torch.stack([zero + math.log(prior.p), zero + math.log1p(-prior.p)], -1)
            arity = odds[:, 1], odds[:, 0] - odds[:, 1]
        else:
            if prior.rate is None:
                rate = pyro.sample("arity", LogGamma(zero + 1, zero + 1))
            else:
                rate = zero + math.log(prior.rate)
            arity = -rate.exp(), rate
        shape = particles, self.alphabet
        if prior.terminals == "uniform":
            terminals = self.full(shape, -math.log(self.alphabet))
        else:
            terminals = pyro.sample("terminals", LogDirichlet(self.full(shape, prior.terminals)))
        sticks = sample_sticks("sticks", breaks(m1.exp(), [self.named]))
        return Base(m1, m2, torch.stack(arity, -1), terminals, sticks)

    def concentrations(self, base: Base) -> Tensor:
        """m2 H of each named left side's remainder and listed rules."""
        _, terminal, children = (field[0] for field in self.rules)
        arity = (children > 0).sum(-1).double()
        atoms = pad(stick_weights(base.sticks), (1, 0))
        log_base = base.arity[:, :1] + base.arity[:, 1:] * arity - (arity + 1).lgamma()
        log_base = log_base + base.terminals[:, terminal] + atoms[:, children].sum(-1)
        shares = self.full([len(atoms), *self.present.shape], 0.0)
        shares[:, *self.places] = log_base.exp()
        rest = (1 - shares.sum(-1, keepdim=True)).clamp(min=1e-15)
        shares = torch.cat([rest, shares[..., 1:]], -1)
        return (base.m2.exp()[:, None, None] * shares).clamp(min=LEAST)

    def head(self, particles: int) -> Head:
        """Draw everything but the remainders."""
        base = self.base(particles)
        concentrations = self.concentrations(base)
        dirichlet = LogDirichlet(concentrations, self.present).to_event(1)
        return Head(base, concentrations, pyro.sample("weights", dirichlet))

    def listed_grammars(self, head: Head) -> Grammars:
        """The listed rules alone: the crudest truncation."""
        return Grammars(self.rules, head.log_weights[:, *self.places])

    def complete(self, head: Head, truncation: Truncation) -> Draw:
        """Break the further sticks of Q, and those of every left side's remainder."""
        base, particles = head.base, len(head.log_weights)
        sides = 1 + self.named + truncation.atoms
        shape = sides, truncation.rules
        further = sample_sticks("remainder.atoms", breaks(base.m1.exp(), [truncation.atoms]))
        atoms = stick_weights(torch.cat([base.sticks, further], 1))
        sticks = stick_weights(sample_sticks("remainder.sticks", breaks(base.m2.exp(), shape)))
        terminal = pyro.sample("remainder.terminals", Picks(base.terminals, shape))
        ratio = base.arity[:, 1, None, None].detach().expand(-1, *shape)
        lengths = Bernoulli(logits=ratio) if self.regular else Poisson(ratio.exp())
        arity = pyro.sample("remainder.arities", lengths.to_event(2))
        longest = max(int(arity.max()), self.rules.children.shape[-1])
        children = pyro.sample("remainder.children", Picks(atoms, (*shape, longest))) + 1
        children = children * (torch.arange(longest, device=self.device) < arity[..., None])

        _, listed_terminal, listed_children = self.rules
        listed_children = pad(listed_children, (0, longest - listed_children.shape[-1]))
        left = self.rules.left[0]
        same = (children[:, left] == listed_children[:, :, None]).all(-1)
        same &= terminal[:, left] == listed_terminal[:, :, None]
        discarded = torch.zeros_like(terminal).index_add(1, left, same.long()) > 0
        # The mass left over counts in full, though some of it would be discarded too.
        sticks = sticks.masked_fill(pad(discarded, (0, 1)), -math.inf).log_softmax(-1)
        sticks = sticks + pad(head.log_weights[..., 0], (0, truncation.atoms))[..., None]
        beyond = (children == sides).any(-1)
        log_weights = sticks[..., :-1].masked_fill(beyond, -math.inf)

        lefts = torch.arange(sides, device=self.device)[:, None].expand_as(terminal)
        listed = (self.rules.left, listed_terminal, listed_children)
        rules = Rules(
            *(
                torch.cat([first.expand(particles, *first.shape[1:]), second.flatten(1, 2)], 1)
                for first, second in zip(listed, (lefts, terminal, children), strict=True)
            )
        )
        log_weights = torch.cat([self.listed_grammars(head).log_weights, log_weights.flatten(1)], 1)
        visits = pad(atoms[:, :-1], (1, 0)) - math.log(2)
        left_out = torch.stack([atoms[:, -1], (visits + sticks[..., -1]).logsumexp(-1)], -1)
        return Draw(head, Grammars(rules, log_weights), left_out.detach().exp())

    def adapted(self, tolerance: float = TOLERANCE) -> Truncation:
        """A truncation under which prior draws leave out about `tolerance` at each level."""
        truncation = Truncation()
        while True:
            particles = min(256, max(16, 2**17 // math.prod(truncation)))
            grown = truncation.grown(
                self(particles, truncation).left_out.mean(0).tolist(), tolerance
            )
            if grown == truncation:
                return truncation
            truncation = grown
