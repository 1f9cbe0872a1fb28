"""`ascent.ascend` for a population of fits, in torch: the same steps, taken side by side.

Rules are padded to one number with counts of 0, and a fit that has stopped keeps its result while
the others go on. The host waits for the device only to ask, every few steps, whether all have.
Sums over rules are matrix products, whose result does not depend on the order of threads.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from grammarnn.charts.fused import EMPTY
from grammarnn.charts.matrices import Matrices, Shape, cells_of, matrices_of, terminals_of
from grammarnn.models.greibach.collapsed.hyperparameters import Pins
from grammarnn.models.greibach.prior import LOG_CONCENTRATION_SCALE
from grammarnn.models.greibach.search.ascent import DEAD, Ascent

KERNELS = 230  # of a step, short of its chart
ASK_EVERY = 3  # steps

#: The log likelihood [fits], and its gradient in the matrices' rules.
Chart = Callable[[Matrices], tuple[Tensor, Tensor]]


class _Rules(NamedTuple):
    """What each rule holds. Axes are fit, rule, and as noted."""

    lefts: Tensor  # symbols: 1 at its left side
    mentions: Tensor  # symbols: their places on its right side
    terminals: Tensor  # alphabet: 1 at its terminal
    cells: Tensor  # copies: where it lies in the flattened matrices, or one past their end


def _rules_of(ascents: Sequence[Ascent], shape: Shape, device: str) -> _Rules:
    size = len(ascents), max(len(ascent.tables.rules) for ascent in ascents)
    symbols = max(len(ascent.tables.symbols) for ascent in ascents)
    copies = max(np.bincount(ascent.evidence.origins).max(initial=1) for ascent in ascents)
    lefts, mentions, terminals = (np.zeros((*size, n)) for n in (symbols, symbols, shape.alphabet))
    cells = np.full((*size, copies), shape.alphabet * shape.symbols * shape.rows)
    for fit, (tables, evidence, *_) in enumerate(ascents):
        slots, bodies = np.arange(len(tables.rules)), tables.rules["body"].copy()
        lefts[fit, slots, tables.rules["left"]] = terminals[fit, slots, terminals_of(tables)] = 1
        while len(long := np.flatnonzero(bodies < 0)):
            pairs = tables.pairs[~bodies[long]]
            mentions[fit, long, pairs["head"]] += 1
            bodies[long] = pairs["tail"]
        mentions[fit, slots, bodies] += bodies != EMPTY
        order = np.argsort(evidence.origins, kind="stable")
        origins = evidence.origins[order]
        copy = np.arange(len(order)) - origins.searchsorted(origins)
        cells[fit, origins, copy] = cells_of(evidence.walked, shape)[order]
    return _Rules(*(torch.as_tensor(x, device=device) for x in (lefts, mentions, terminals, cells)))


def _summed(values: Tensor, table: Tensor) -> Tensor:
    """From [fits, rules] to [fits, columns of the table]."""
    return (values[:, None] @ table)[:, 0]


def _spread(values: Tensor, table: Tensor) -> Tensor:
    return _summed(values, table.mT)


def _log_beta(masses: Tensor) -> Tensor:
    return masses.lgamma().sum(-1) - masses.sum(-1).lgamma()


class _Prior:
    """The base measure and the concentrations of each fit, as `ascent._score` moves them."""

    def __init__(self, rules: _Rules, pins: Pins, alphas: Tensor, concentrations: Tensor) -> None:
        self.rules, self.pins = rules, pins
        self.alphas, self.concentrations = alphas, concentrations
        self._arities = rules.mentions.sum(-1)
        self._log_factorials = (self._arities + 1).lgamma()

    def weights(self, counts: Tensor, gentle: Tensor) -> Tensor:
        sizes = _spread(_summed(counts, self.rules.lefts), self.rules.lefts)
        proper = (counts + self.alphas).digamma().exp().maximum(1e-4 * counts)
        proper = proper / (sizes + self.concentrations[:, 1:]).digamma().exp()
        return (counts / sizes).where(gentle[:, None], proper).where(counts > 0, 0)

    def _concentration(self, level: int, tables: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
        """Its next value, and its part of the score."""
        value, pinned = self.concentrations[:, level], (self.pins.m1, self.pins.m2)[level]
        if math.isnan(pinned):
            precision, column = LOG_CONCENTRATION_SCALE**-2, value[:, None]
            slope = value * ((column + sizes).digamma() - column.digamma()).sum(1)
            step = (tables - slope - precision * value.log()) / (slope.maximum(tables) + precision)
            value = value * step.clamp(-1, 1).exp()
            score = -(precision * value.log() ** 2 + math.log(2 * math.pi / precision)) / 2
        else:
            value, score = torch.full_like(value, pinned), torch.zeros_like(value)
        rising = (value[:, None] + sizes).lgamma() - value[:, None].lgamma()
        return value, score + tables * value.log() - rising.sum(1)

    def _arity(self, tables: Tensor, children: Tensor) -> tuple[Tensor, Tensor]:
        """Each rule's log H_L, and the arities' part of the score short of their factorials."""
        pinned, regular = self.pins.arity, self.pins.regular
        first, second = 1 + children, 1 + (tables - children * regular).clamp(min=0)
        value = first / (first + second) if regular else first / second
        value = value if math.isnan(pinned) else torch.full_like(value, pinned)
        none = (-value).log1p() if regular else -value
        more = value.log() - none * regular
        if not math.isnan(pinned):
            score = tables * none + children * more
        elif regular:
            score = _log_beta(torch.stack([first, second], 1))
        else:
            score = first.lgamma() - first * second.log()
        return none[:, None] + more[:, None] * self._arities - self._log_factorials, score

    def score(self, counts: Tensor) -> Tensor:
        rules, alphas, weight = self.rules, self.alphas, self.pins.terminals
        served = counts.minimum(alphas * ((alphas + counts).digamma() - alphas.digamma()))
        total = (alphas + counts).lgamma() - alphas.lgamma()
        total = (total - served * (alphas.log() + self._log_factorials)).sum(1)
        mentions, terminals = _summed(served, rules.mentions), _summed(served, rules.terminals)
        children, tables = mentions.sum(1), terminals.sum(1)
        m1, for_m1 = self._concentration(0, mentions.clamp(max=1).sum(1), children[:, None])
        m2, for_m2 = self._concentration(1, tables, _summed(counts, rules.lefts))
        log_base, for_arities = self._arity(tables, children)
        masses = (mentions - 0.4).clamp(min=0.6) / (children + m1)[:, None]
        shares = terminals + min(weight, 1e12)
        shares = m2[:, None] * shares / shares.sum(1, keepdim=True)
        base = (log_base + _spread(masses.log(), rules.mentions)).exp()
        self.alphas = (base * _spread(shares, rules.terminals)).clamp(min=1e-200)
        self.concentrations = torch.stack([m1, m2], 1)
        total = total + for_m1 + for_m2 + for_arities + mentions.clamp(min=1).lgamma().sum(1)
        if math.isinf(weight):
            return total - tables * math.log(terminals.shape[1])
        return total + _log_beta(terminals + weight) - _log_beta(torch.full_like(terminals, weight))


class Reached(NamedTuple):
    """For each fit."""

    bounds: np.ndarray  # not finite where a string is impossible or floating point was too narrow
    steps: np.ndarray
    stopped: np.ndarray
    concentrations: np.ndarray
    counts: np.ndarray


def ascend_all(ascents: Sequence[Ascent], chart: Chart, device: str) -> Reached:
    """`chart` takes the matrices of the rules that the ascents walk. Their states are only read."""
    blank = matrices_of([ascent.evidence.walked for ascent in ascents])
    shape, rules = blank.shape, _rules_of(ascents, blank.shape, device)
    given = np.zeros((len(ascents), 5 + rules.cells.shape[1]))
    for row, ascent in zip(given, ascents, strict=True):
        row[:5] = ascent.steps[0], sum(ascent.steps), ascent.target, *ascent.state.concentrations
        row[5 : 5 + len(ascent.state.counts)] = ascent.state.counts
    start, heads, tails = (torch.as_tensor(x, device=device) for x in (given, *blank[1:]))
    (gentle_steps, steps, target), counts = start[:, :3].T, start[:, 5:]
    cells, size = rules.cells.flatten(1), blank.rules[0].size

    def expect(weights: Tensor) -> tuple[Tensor, Tensor]:
        copies = weights[..., None].expand_as(rules.cells).flatten(1)
        flat = weights.new_zeros(len(weights), size + 1).scatter_(1, cells, copies)[:, :-1]
        total, slopes = chart(Matrices(flat.reshape(*shape[:3], -1), heads, tails))
        slopes = torch.nn.functional.pad(slopes.flatten(1), (0, 1)).gather(1, cells)
        return total, (weights * slopes.view_as(rules.cells).sum(-1)).where(weights > 0, 0)

    prior = _Prior(rules, ascents[0].pins, torch.full_like(counts, 0.01), start[:, 3:5])
    prior.score(counts)
    bound, gain, stride, taken = (torch.full_like(target, x) for x in (-math.inf, math.inf, 1, 0))
    trial, concentrations, stopped = counts, prior.concentrations, taken > 0
    for step in range(int(given[:, 1].max())):
        going, gentle = ~stopped & (step < steps), step < gentle_steps
        if step and step % ASK_EVERY == 0 and not going.any():
            break
        weights = prior.weights(trial, gentle)
        reached, expected = expect(weights)
        reached = reached - expected.xlogy(weights).sum(1) + prior.score(expected)
        failed = ~reached.isfinite()
        overshot = (reached < bound) & (stride > 1) & ~gentle & ~failed
        kept = going & ~overshot
        gain = (
            (reached - bound).maximum(0.5 * gain if step > 1 else reached - bound).where(kept, gain)
        )
        stride = (1.5 * stride).minimum(8.0 - 6.0 * gentle)
        stride = stride.masked_fill(overshot | (gentle_steps == step + 1) | (step == 0), 1)
        least = torch.full_like(bound, DEAD).masked_fill(gentle, DEAD * DEAD)
        counts = expected.where(expected > least[:, None], 0).where(kept[:, None], counts)
        leap = (counts / trial).clamp(0.5, 2) ** (stride[:, None] - 1)
        trial, bound = (counts * leap).where(counts > 0, 0), reached.where(kept, bound)
        concentrations = prior.concentrations.where(going[:, None], concentrations)
        settled = (step > gentle_steps) & ((gain < 0.02) | (bound + 6 * gain < target))
        stopped, taken = stopped | (kept & (failed | settled)), taken + going
    found = torch.column_stack([bound, taken, stopped, concentrations, counts]).numpy(force=True)
    return Reached(found[:, 0], found[:, 1], found[:, 2] > 0, found[:, 3:5], found[:, 5:])
