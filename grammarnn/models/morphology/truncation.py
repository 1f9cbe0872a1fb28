"""The candidates as tensors, and the passes over them that the guide and its fit share.

An analysis picks an item at each word's root, and another at each slot that an item leaves open.
Each candidate has at most one table. Arrays that -1 indexes carry one spare entry at the end.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from grammarnn.models.morphology.candidates import find_candidates
from grammarnn.models.morphology.forest import Bank
from grammarnn.models.morphology.prior import MorphologyPrior


class Level(NamedTuple):
    """The nodes of one height, and their items."""

    nodes: Tensor
    items: Tensor
    owner: Tensor  # [items]: the node
    inner: Tensor  # [items, width]: the item stored in each branch, or -1
    slots: Tensor  # [items, width]: the node at each open branch, or -1


class Counts(NamedTuple):
    """Of analyses, or their expectations. Leading axes are particles."""

    customers: Tensor  # [..., fragments]
    tables: Tensor  # [..., fragments]: 1 where the fragment is in use


def summed(groups: Tensor, values: Tensor, size: int) -> Tensor:
    """Sums along the last axis, by group; group -1 is dropped."""
    totals = values.new_zeros((*values.shape[:-1], size + 1))
    return totals.index_add_(-1, groups % (size + 1), values)[..., :size]


class Truncation:
    def __init__(self, bank: Bank, prior: MorphologyPrior, device: str) -> None:
        self.bank, self.prior, self.device = bank, prior, device
        self.candidates = found = find_candidates(bank, always_store=not prior.open)
        words, rules, tensor = bank.words, bank.rules, self.tensor
        self.nodes, self.items, self.fragments = len(words.rule), len(found.node), len(found.rule)
        self.categories = len(rules.categories)
        self.rule, self.pointers, self.node, self.fragment, self.inner = map(tensor, found)
        self.rule_category = tensor(rules.category)
        self.category = self.rule_category[self.rule]
        self.branches = tensor(np.arange(rules.width) < rules.arity[:, None])
        self.tokens = tensor(np.repeat(words.counts, np.diff(words.starts)))  # [nodes]
        self.roots = tensor(words.starts[:-1])
        self.first_items = tensor(found.node.searchsorted(np.arange(self.nodes + 1)))
        #: Where each category's fragments begin and end.
        self.edges = rules.category[found.rule].searchsorted(np.arange(self.categories + 1))
        slots = np.where(found.inner < 0, words.children[found.node], -1)
        heights, self.levels = bank.forest.height[words.subtree], []
        for height in range(heights.max() + 1):
            items = np.flatnonzero(heights[found.node] == height)
            parts = items, found.node[items], found.inner[items], slots[items]
            self.levels.append(Level(*map(tensor, (np.flatnonzero(heights == height), *parts))))

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=torch.float64, device=self.device)

    def descend(self, picks: Tensor) -> tuple[Tensor, Tensor]:
        """From each node's chances of picking its items, how likely each item is to be picked,
        and to be either picked or stored in an item above: [..., items] each."""
        batch = picks.shape[:-1]
        reached, covers = self.zeros(*batch, self.nodes + 1), self.zeros(*batch, self.items + 1)
        reached[..., self.roots] = 1
        for level in reversed(self.levels):
            here = covers[..., level.items] + reached[..., level.owner] * picks[..., level.items]
            covers[..., level.items] = here
            for inner, slots in zip(level.inner.T, level.slots.T, strict=True):
                covers.index_add_(-1, inner % (self.items + 1), here)
                reached.index_add_(-1, slots % (self.nodes + 1), here)
        return reached[..., self.node] * picks, covers[..., :-1]

    def customers(self, picked: Tensor, tables: Tensor) -> Tensor:
        """A picked item brings all its word's tokens; a table brings one for each pointer."""
        total = summed(self.fragment, picked * self.tokens[self.node], self.fragments)
        return total + sum(summed(place, tables, self.fragments) for place in self.pointers.T)

    def count(self, choices: Tensor) -> Counts:
        """The counts of analyses, given as the item that each node would pick: [..., nodes]."""
        picks = self.zeros(*choices.shape[:-1], self.items).scatter_(-1, choices, 1.0)
        picked, covers = self.descend(picks)
        tables = (summed(self.fragment, covers, self.fragments) > 0).double()
        return Counts(self.customers(picked, tables), tables)

    def rule_counts(self, tables: Tensor) -> tuple[Tensor, Tensor]:
        """Each rule's tables, [..., rules], and those that store a branch, [..., rules, width]."""
        size = len(self.rule_category)
        storing = [summed(self.rule, tables * (place >= 0), size) for place in self.pointers.T]
        return summed(self.rule, tables, size), torch.stack(storing, -1)
