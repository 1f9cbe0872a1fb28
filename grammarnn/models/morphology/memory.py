"""A fitted model of any of the five kinds: stored fragments over a base grammar.

A category's next expansion is a stored fragment, in proportion to `stored`, or comes from the base
grammar, in proportion to `tail`. The last axis of those arrays runs over posterior draws.

Data-oriented parsing stores every fragment. There a pointer is `optional`, and an entry with
pointers stands for each way to cut it that keeps at least one; this is Goodman's reduction.
"""

import json
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.random import Generator

from grammarnn.corpora.trees import Tree, branches, grafted
from grammarnn.errors import InputError
from grammarnn.models.morphology.forest import Rules, grouped_sum


@dataclass(frozen=True, eq=False)
class Memory:
    rules: Rules
    rule: np.ndarray  # [fragments]: the rule at the top
    pointers: np.ndarray  # [fragments, width]: the fragment stored in each branch, or -1
    stored: np.ndarray  # [fragments, draws]: customers, less the discount for each table
    tail: np.ndarray  # [categories, draws]: b + a tables
    base: np.ndarray  # [rules, draws]: the Dirichlet parameters of the base grammar
    discount: np.ndarray  # [categories, draws]
    storage: np.ndarray  # [rules, width]: the chance that a new fragment stores that branch
    unseen: float  # the weight of a rule with no count
    optional: bool = False

    @property
    def draws(self) -> int:
        return self.stored.shape[1]

    @cached_property
    def category(self) -> np.ndarray:
        return self.rules.category[self.rule]

    @cached_property
    def plain(self) -> np.ndarray:
        """Each rule's fragment with no pointer, or -1."""
        found = np.full(len(self.rules), -1)
        bare = np.flatnonzero((self.pointers < 0).all(1))
        found[self.rule[bare]] = bare
        return found

    @cached_property
    def cuts(self) -> np.ndarray:
        """How many fragments each entry stands for."""
        cuts, deep = np.ones(len(self.rule)), (self.pointers >= 0).any(1)
        while self.optional:
            ways = np.append(1 + cuts + deep, 1.0)  # open, or any fragment of the child
            before, cuts = cuts, np.where(deep, ways[self.pointers].prod(1) - 1, 1.0)
            if np.array_equal(before, cuts):
                break
        return cuts

    @cached_property
    def _by_rule(self) -> np.ndarray:
        stored = self.stored * self.cuts[:, None] if self.optional else self.stored
        return grouped_sum(self.rule, stored, len(self.rules))

    @cached_property
    def total(self) -> np.ndarray:
        """The weight of everything that a category can do: [categories, draws]."""
        return self.tail + self.rules.by_category(self._by_rule)

    @cached_property
    def fresh(self) -> np.ndarray:
        """The probability of taking each rule from the base grammar: [rules, draws]."""
        share = self.tail / self.total / self.rules.by_category(self.base)
        return share[self.rules.category] * self.base

    @cached_property
    def novel(self) -> np.ndarray:
        """The probability of an unseen stem, as one more rule: [categories, draws]."""
        if self.optional:
            return self.unseen / (self.total + self.unseen)
        base = self.rules.by_category(self.base)
        return self.tail / self.total * self.unseen / (base + self.unseen)

    @cached_property
    def outermost(self) -> np.ndarray:
        """The probability that a word has each rule at its top: [rules, draws]."""
        rules = self.rules
        own = self._by_rule / self.total[rules.category] + self.fresh
        opened, direct = self.fresh.copy(), np.zeros_like(own)
        tops = np.flatnonzero(self.category == 0)
        weights, below = self.stored[tops] / self.total[0], self.pointers[tops, 0]
        np.add.at(opened, self.rule[tops[below < 0]], weights[below < 0])
        below, weights = below[below >= 0], (weights * self.cuts[tops, None])[below >= 0]
        np.add.at(direct, self.rule[below], weights)
        chosen = np.zeros_like(self.total)
        for start in np.flatnonzero(rules.category == 0):
            chosen[rules.category_numbers[rules.trees[start][1][0]]] = opened[start]
        return direct + chosen[rules.category] * own

    def redrawn(self, rng: Generator, least: int) -> Memory:
        """At least `least` draws of the weights themselves, where `self` holds their means."""
        times = -(-least // self.draws)
        stored, tail, base = (
            rng.standard_gamma(np.tile(weights, times))
            for weights in (self.stored, self.tail, self.base)
        )
        tiny = np.finfo(float).tiny
        return replace(self, stored=stored, tail=tail + tiny, base=base + tiny)

    def fragment(self, number: int) -> Tree:
        rule = self.rules.trees[self.rule[number]]
        slots = zip(branches(rule), self.pointers[number].tolist(), strict=False)
        return grafted(rule, [slot if inner < 0 else self.fragment(inner) for slot, inner in slots])

    def save(self, file: Path) -> None:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays["rules"] = np.frombuffer(json.dumps(self.rules.trees).encode(), np.uint8)
        np.savez_compressed(file, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, file: Path) -> Memory:
        try:
            with open(file, "rb") as stream, np.load(stream, allow_pickle=False) as kept:
                arrays = {field.name: kept[field.name][()] for field in fields(cls)}
            arrays["rules"] = Rules(
                tuple(part if isinstance(part, str) else tuple(part) for part in rule)
                for rule in json.loads(arrays["rules"].tobytes())
            )
        except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
            raise InputError(f"{file}: not a kept morphology model: {error}") from None
        return cls(**arrays)
