"""Fitting the guide: a distribution over each word's analyses, and over the hyperparameters.

This is collapsed variational inference. The sticks and the base grammar follow the analyses
exactly, so they need no parameters. A word's distribution is updated from the other words'
expected counts, for a random half of the words at a time, in one batch.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from grammarnn.models.morphology.prior import MEAN_CONCENTRATION
from grammarnn.models.morphology.truncation import Counts, Truncation, summed

_SURE = 1 - 1e-12
_ROUND = 10  # steps between fits of the hyperparameters, and between reports to the host


class Fit(NamedTuple):
    picks: Tensor  # [items]: a node's chance of each of its items, when it is reached
    location: Tensor  # [categories, 2]: the means of logit a and log b
    scale: Tensor  # [categories, 2]


def log_rising(start: Tensor, steps: Tensor) -> Tensor:
    return (start + steps).lgamma() - start.lgamma()


def pitman_yor_parameters(space: Truncation, free: Tensor) -> tuple[Tensor, Tensor]:
    """(a, b) from [..., categories, 2] in the guide's coordinates, or as they are pinned."""
    prior, a, b = space.prior, free[..., 0].sigmoid(), free[..., 1].exp()
    return (
        a if prior.discount is None else torch.full_like(a, prior.discount),
        b if prior.concentration is None else torch.full_like(b, prior.concentration),
    )


def log_hyperprior(free: Tensor) -> Tensor:
    """The densities of logit a and log b: [..., 2]."""
    logit, scaled = free[..., 0], free[..., 1] - math.log(MEAN_CONCENTRATION)
    uniform = torch.nn.functional.logsigmoid(logit) + torch.nn.functional.logsigmoid(-logit)
    return torch.stack([uniform, scaled - scaled.exp()], -1)


class _Expected(NamedTuple):
    picked: Tensor  # [items]
    missed: Tensor  # [items]: the log chance that the item is not in its word's analysis
    unused: Tensor  # [fragments]: the log chance that no analysis has the fragment
    counts: Counts


def _expect(space: Truncation, picks: Tensor) -> _Expected:
    picked, covers = space.descend(picks)
    missed = torch.log1p(-covers.clamp(max=_SURE))
    unused = summed(space.fragment, missed, space.fragments)
    tables = -unused.expm1()
    return _Expected(picked, missed, unused, Counts(space.customers(picked, tables), tables))


def _update(space: Truncation, expected: _Expected, a: Tensor, b: Tensor) -> Tensor:
    """Each word's best distribution, with its own share taken out of the expected counts."""
    prior, fragment, (customers, tables) = space.prior, space.fragment, expected.counts
    rule, category, tokens = (
        space.rule[fragment],
        space.category[fragment],
        space.tokens[space.node],
    )
    present = -(expected.unused[fragment] - expected.missed).clamp(max=0).expm1()
    own_tables = tables[fragment] - present
    own = expected.picked * tokens
    own = own + sum(summed(place, own_tables, space.items) for place in space.inner.T)
    size = ((customers[fragment] - own) / present.clamp(min=1e-9)).clamp(min=1) - a[category]
    crowd = (summed(space.category, customers, space.categories) + b)[category]
    crowd = torch.maximum(crowd - summed(space.node, own, space.nodes)[space.node], b[category])

    own_rule = summed(space.node, own_tables, space.nodes)[space.node]
    rule_tables, storing = space.rule_counts(tables)
    all_tables = summed(space.category, tables, space.categories)[category] - own_rule
    weights = summed(
        space.rule_category, torch.full_like(rule_tables, prior.rules), space.categories
    )
    others = (rule_tables[rule] - own_rule).clamp(min=0)
    opening = (b[category] + a[category] * all_tables) * (others + prior.rules)
    opening = (opening / (all_tables + weights[category])).log()
    for place, inner in enumerate(space.inner.T if prior.open else ()):
        mine = summed(space.node, own_tables * (inner >= 0), space.nodes)[space.node]
        stores = torch.minimum((storing[rule, place] - mine).clamp(min=0), others)
        chance = (stores + prior.stored) / (others + prior.stored + prior.open)
        opening += chance.where(inner >= 0, 1 - chance).log() * space.branches[rule, place]

    def seat(items: Tensor, count: Tensor, new: Tensor) -> Tensor:
        joining = log_rising(size[items], count)
        new = new + log_rising(1 - a[category[items]], count - 1)
        return torch.lerp(new, joining, present[items]) - log_rising(crowd[items], count)

    pointer, slots = space.zeros(space.items + 1), space.zeros(space.items + 1)
    inside, picks = space.zeros(space.nodes + 1), space.zeros(space.items)
    for nodes, items, owner, inner, open_nodes in space.levels:
        new = opening[items] + pointer[inner].sum(1)
        pointer[items] = seat(items, torch.ones_like(new), new)
        slots[items] = slots[inner].sum(1) + inside[open_nodes].sum(1)
        weight = seat(items, tokens[items], new) + slots[items]
        inside.scatter_reduce_(0, owner, weight, "amax", include_self=False)
        shifted = (weight - inside[owner]).exp()
        total = summed(owner, shifted, space.nodes)
        inside[nodes] += total[nodes].log()
        picks[items] = shifted / total[owner]
    return picks


@torch.enable_grad()
def _fit_parameters(space: Truncation, counts: Counts, start: Tensor) -> tuple[Tensor, Tensor]:
    """Laplace's approximation to the posterior of logit a and log b, at the expected counts."""
    likely = (counts.tables > 1e-3).nonzero()[:, 0]
    category, weights = space.category[likely], counts.tables[likely]
    sizes = (counts.customers[likely] / weights).clamp(min=1)
    customers, tables = (summed(space.category, part, space.categories) for part in counts)
    free = start.clone().requires_grad_()

    def loss() -> Tensor:
        a, b = pitman_yor_parameters(space, free.clamp(-15, 25))
        a = a.clamp(1e-6, 1 - 1e-9)
        opened = tables * a.log() + log_rising(b / a, tables) - log_rising(b, customers)
        joined = weights @ log_rising(1 - a[category], sizes - 1)
        return -(opened.sum() + joined + log_hyperprior(free).sum())

    optimiser = torch.optim.Rprop([free], lr=0.05, step_sizes=(1e-5, 1.0))
    for _ in range(40):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
    # Categories are independent, so one product gives a coordinate's curvature in all of them.
    (slope,) = torch.autograd.grad(loss(), free, create_graph=True)
    curvature = [
        torch.autograd.grad(slope[:, axis].sum(), free, retain_graph=True)[0][:, axis]
        for axis in (0, 1)
    ]
    return free.detach(), torch.stack(curvature, -1).clamp(min=0.25).rsqrt()


@torch.no_grad()
def fit(space: Truncation, steps: int, watch: Callable[[int, float], None]) -> Fit:
    """Start with every word stored whole. `watch` gets each step's mean change in the picks."""
    picks = space.zeros(space.items).index_fill_(0, space.first_items[1:] - 1, 1.0)
    location = space.zeros(space.categories, 2)
    location[:, 1], scale = math.log(MEAN_CONCENTRATION), torch.ones_like(location)
    infers = space.prior.discount is None or space.prior.concentration is None
    word = torch.searchsorted(space.roots, space.node, right=True) - 1
    changes = []
    for step in range(steps):
        expected, ends_round = _expect(space, picks), (steps - 1 - step) % _ROUND == 0
        if infers and ends_round:
            location, scale = _fit_parameters(space, expected.counts, location)
        updated = _update(space, expected, *pitman_yor_parameters(space, location))
        changes.append((updated - picks).abs().sum() / (2 * space.nodes))
        if ends_round:
            for report in enumerate(torch.stack(changes).tolist(), step + 1 - len(changes)):
                watch(*report)
            changes.clear()
        chosen = space.zeros(len(space.roots)).uniform_() < 0.5
        picks = updated.where(chosen[word], picks)
    return Fit(picks, location, scale)
