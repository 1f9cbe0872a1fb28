"""Collapsed variational inference for an adaptor grammar over strings, in batches on any device.

Each line has a distribution over its derivations, and so has the label of each candidate's table.
A step parses them all under the expected counts of the others. Where a candidate is read, its log
weight is that of joining a table, by the chance that another use has opened one, and otherwise that
of opening one. The gradients of the charts are the next expected counts.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from grammarnn.charts.network_batch import inside, paths
from grammarnn.models.adaptor.batches import Batch, make_batches
from grammarnn.models.adaptor.candidates import find_candidates
from grammarnn.models.adaptor.model import Expected, Lines, Model
from grammarnn.models.morphology.variational import log_rising

ROUND = 10  # steps, between which nothing passes to the host
_DAMPING, _SURE, _TINY = 0.3, 1 - 1e-12, 1e-300


class _Counts(NamedTuple):
    """Expectations."""

    customers: Tensor  # [dishes]
    opened: Tensor  # [dishes]: tables whose label is part of another derivation
    missed: Tensor  # [dishes]: the log chance that nothing uses it
    crowd: Tensor  # [categories]: customers
    rule_tables: Tensor  # [rules]

    @property
    def tables(self) -> Tensor:
        return torch.maximum(self.opened, -self.missed.expm1())


class Fit:
    """The state of a fit to different `lines`, of which there are `copies`."""

    def __init__(
        self, model: Model, tokens: np.ndarray, lines: Lines, copies: np.ndarray, device: str
    ) -> None:
        def tensor(array: np.ndarray) -> Tensor:
            return torch.as_tensor(array, device=device)

        found, base = find_candidates(model, tokens, lines, copies), model.base
        self.model, self.dishes, self.steps = model, found.dishes, 0
        self.batches = make_batches(model, found, lines, device)
        self.copies, self.category = tensor(copies.astype(float)), tensor(found.dishes.category)
        self.parent, self.weight, self.total = map(tensor, (base.category, base.weight, base.total))
        self.word_rule = tensor(model.words.rule)
        self.rule, self.opens = (
            tensor(model.network.edges[n].astype(int)) for n in ("rule", "opens")
        )
        self.a, self.b = tensor(model.parameters.T.copy())
        zeros, dishes = self.weight.new_zeros, len(self.category)
        self.counts = _Counts(*map(zeros, [dishes] * 3 + [len(base.total), len(base.weight)]))
        self.shares = [zeros(2, len(batch.owners)) for batch in self.batches]  # all uses; opening
        self.log_weights = zeros(dishes + len(copies))
        self.grid = tensor(np.linspace(0.01, 0.95, 48)), tensor(np.geomspace(1e-2, 1e7, 91))

    def step(self) -> Tensor:
        """The lines' log probability, each given the rest; and the share of uses that changed."""
        counts, dishes, base = self.counts, len(self.category), self.model.base
        tables = self._by_category(counts.rule_tables)
        rules = base.learning * counts.rule_tables + self.weight
        rules = rules / (base.learning * tables + self.total)[self.parent]
        tails = (self.b + self.a * tables) / (counts.crowd + self.b)
        # An index of -1, for an edge or a word that has neither, finds a weight of 1.
        logs = [torch.cat([part.log(), part.new_zeros(1)]) for part in (rules, tails)]
        times = torch.cat([counts.tables - counts.opened, self.copies])
        copies, rate = times.clamp(min=1), 1 - _DAMPING if self.steps else 1.0
        fresh, moved = _Counts(*map(torch.zeros_like, counts)), times.new_zeros(())
        for batch, shares in zip(self.batches, self.shares, strict=True):
            dish, owners = batch.dishes.item, copies[batch.owners]
            log_new = logs[1][self.category[dish]] + self.log_weights[dish]
            joining = self._joining(dish, shares[0], log_new)
            reads, rule_tables, opened = self._gradients(batch, joining, logs[0], logs[1], times)
            opening = reads * log_new.exp()
            new = torch.stack([reads * joining + opening, opening]) / owners
            change = new.clamp(max=_SURE) - shares
            shares += rate * change
            moved += change[0].abs() @ owners
            fresh.customers.index_add_(0, dish, shares[0] * owners)
            fresh.opened.index_add_(0, dish, shares[1] * owners)
            fresh.missed.index_add_(0, dish, torch.log1p(-shares[0]) * owners)
            fresh.crowd.index_add_(0, self.category[dish], reads * joining).add_(opened[:-1])
            fresh.rule_tables.add_(rule_tables[:-1])
        self.counts = fresh._replace(
            crowd=counts.crowd.lerp(fresh.crowd, rate),
            rule_tables=counts.rule_tables.lerp(fresh.rule_tables, rate),
        )
        self.steps += 1
        changed = moved / (2 * fresh.customers.sum().clamp(min=1))
        return torch.stack([self.log_weights[dishes:] @ self.copies, changed])

    def _by_category(self, rule_tables: Tensor) -> Tensor:
        return torch.zeros_like(self.total).index_add_(0, self.parent, rule_tables)

    def _joining(self, dish: Tensor, own: Tensor, log_new: Tensor) -> Tensor:
        """What the cache adds to the weight of a new table, with each use's own share left out."""
        counts, category = self.counts, self.category[dish]
        present = -(counts.missed[dish] - torch.log1p(-own)).clamp(max=0).expm1()
        size = ((counts.customers[dish] - own) / present.clamp(min=1e-9)).clamp(min=1)
        tables = torch.minimum(counts.opened[dish].clamp(min=1), size)
        log_join = ((size - self.a[category] * tables) / (counts.crowd + self.b)[category]).log()
        gain = present * (torch.logaddexp(log_join, log_new) - log_new)
        return (log_new + gain).exp() * -(-gain).expm1()

    @torch.enable_grad()
    def _gradients(
        self, batch: Batch, joining: Tensor, log_rules: Tensor, log_tails: Tensor, times: Tensor
    ) -> list[Tensor]:
        """Of the batch's log weights, each counted `times`, by the three given weights."""
        joining, log_rules, log_tails = leaves = [
            part.detach().requires_grad_() for part in (joining, log_rules, log_tails)
        ]
        weights = torch.cat([joining, log_rules[self.word_rule[batch.words.item]].exp()])
        places = torch.cat([batch.dishes.place, batch.words.place])
        reads = weights.new_zeros(math.prod(batch.shape)).scatter(0, places, weights)
        closure = paths(batch.program, (log_rules[self.rule] + log_tails[self.opens]).exp())
        values = inside(batch.program, closure, reads.view(batch.shape), batch.lengths, batch.roots)
        self.log_weights.index_copy_(0, batch.strings, values.detach())
        return list(torch.autograd.grad(values @ times[batch.strings], leaves))

    def fit_parameters(self) -> None:
        """The most probable logit a and log b on a grid, at the expected counts."""
        prior, counts = self.model.prior, self.counts
        tables, all_tables = counts.tables, self._by_category(counts.rule_tables)
        sizes = (counts.customers / tables.clamp(min=_TINY)).clamp(min=1)
        for category in np.flatnonzero(self.model.inferred.any(1)).tolist():
            own, at = (
                np.flatnonzero(self.dishes.category == category),
                slice(category, category + 1),
            )
            dishes = slice(int(own[0]), int(own[-1]) + 1) if len(own) else slice(0)
            infers_a, infers_b = self.model.inferred[category]
            a = (self.grid[0] if infers_a else self.a[at].clamp(min=1e-6))[:, None]
            b = self.grid[1] if infers_b else self.b[at]
            target = all_tables[at] * a.log() + log_rising(b / a, all_tables[at])
            target -= log_rising(b, torch.maximum(counts.crowd[at], all_tables[at]))
            target += log_rising(1 - a, sizes[dishes] - 1) @ tables[dishes, None]
            target += prior.alpha * a.log() + prior.beta * torch.log1p(-a)
            best = (target + prior.shape * b.log() - b / prior.scale).argmax().view(1)
            self.b[at] = b[best % len(b)]
            if infers_a:
                self.a[at] = a[:, 0][best // len(b)]

    def expected(self) -> Expected:
        counts = self.counts
        parts = counts.customers, counts.tables, counts.crowd, counts.rule_tables, self.a, self.b
        return Expected(self.dishes, *(part.cpu().numpy() for part in parts))


@torch.no_grad()
def run(fit: Fit, steps: int, watch: Callable[[int, float, float], None]) -> None:
    """`watch` gets each step's number and what it returned, a round at a time."""
    for first in range(0, steps, ROUND):
        if first:
            fit.fit_parameters()
        reports = torch.stack([fit.step() for _ in range(min(ROUND, steps - first))])
        for step, (log_predictive, change) in enumerate(reports.tolist(), first):
            watch(step, log_predictive, change)
