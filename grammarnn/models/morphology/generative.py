"""A PCFG, an adaptor grammar and a fragment grammar as Pyro programs, and words drawn from them.

Each program returns a function from a category to a tree. `expand(category)` draws a rule, as a
tree with open slots, and `stores(rule, place)` decides whether a new fragment keeps that branch.
"""

from collections.abc import Callable, Container
from contextlib import suppress
from itertools import count

import numpy as np
import pyro
import torch
from numpy.random import Generator
from pyro.distributions import Categorical

from grammarnn.corpora.trees import MAX_NODES, Tree, branches, grafted, subtrees
from grammarnn.models.morphology.forest import START
from grammarnn.models.morphology.memory import Memory
from grammarnn.models.pitman_yor import PitmanYor
from grammarnn.models.sticks import seeded

Unfold = Callable[[str], Tree]

_TRIES = 100  # for each word wanted


def pcfg(expand: Unfold) -> Unfold:
    def unfold(category: str) -> Tree:
        rule = expand(category)
        return grafted(rule, [unfold(*slot) for slot in branches(rule)])

    return unfold


def adaptor_grammar(expand: Unfold, memoise: PitmanYor) -> Unfold:
    @memoise
    def unfold(category: str) -> Tree:
        rule = expand(category)
        return grafted(rule, [unfold(*slot) for slot in branches(rule)])

    return unfold


def fragment_grammar(
    expand: Unfold, stores: Callable[[Tree, int], bool], memoise: PitmanYor
) -> Unfold:
    @memoise
    def fragment(category: str) -> Tree:
        rule = expand(category)
        slots = enumerate(branches(rule))
        return grafted(rule, [fragment(*slot) if stores(rule, at) else slot for at, slot in slots])

    def unfold(category: str) -> Tree:
        return filled(fragment(category), unfold)

    return unfold


def filled(fragment: Tree, unfold: Unfold) -> Tree:
    """A fragment with its open slots unfolded."""
    if len(fragment) == 1:
        return unfold(*fragment)
    return grafted(fragment, [filled(branch, unfold) for branch in branches(fragment)])


class _TooLarge(Exception):
    """A derivation that may never end."""


class FittedProgram:
    """The program of a fitted model, with its restaurants as one posterior draw left them."""

    def __init__(self, memory: Memory, draw: int) -> None:
        self._memory, self._draw, self._sites = memory, draw, count()
        self._room = MAX_NODES
        rules, memoise = memory.rules, PitmanYor(0.0, 1.0)
        self.served = np.flatnonzero(memory.stored[:, draw])
        self.fragments = [memory.fragment(number) for number in self.served.tolist()]
        for category, name in enumerate(rules.categories):
            own = np.flatnonzero(memory.category[self.served] == category)
            values, weights = (
                [self.fragments[at] for at in own],
                memory.stored[self.served[own], draw],
            )
            rest = memory.tail[category, draw], memory.discount[category, draw]
            memoise.remember((name,), values, weights.tolist(), *rest)
        if not len(memory.rule):
            self.unfold = pcfg(self._expand)
        elif (memory.storage == 1).all():
            self.unfold = adaptor_grammar(self._expand, memoise)
        else:
            self.unfold = fragment_grammar(self._expand, self._stores, memoise)

    def _pick(self, weights: np.ndarray) -> int:
        choices = Categorical(torch.as_tensor(weights, device="cpu"), validate_args=False)
        return int(pyro.sample(f"choice {next(self._sites)}", choices))

    def _expand(self, category: str) -> Tree:
        self._room -= 1
        if self._room < 0:
            raise _TooLarge
        rules = self._memory.rules
        own = np.flatnonzero(rules.category == rules.category_numbers[category])
        return rules.trees[own[self._pick(self._memory.base[own, self._draw])]]

    def _stores(self, rule: Tree, place: int) -> bool:
        chance = self._memory.storage[self._memory.rules.numbers[rule], place]
        return bool(self._pick(np.array([1 - chance, chance])))

    def tops(self, closed: bool) -> tuple[list[Tree], np.ndarray]:
        """What a word can begin with, and how likely each is. Without `closed`, only those with an
        open slot: the others give nothing but what the model has seen."""
        memory, rules, draw = self._memory, self._memory.rules, self._draw
        starts = [rules.numbers.get((START, (name,))) for name in rules.categories]
        chosen = np.array([0.0 if rule is None else memory.fresh[rule, draw] for rule in starts])
        category = np.append(memory.category[self.served], rules.category)
        stored = memory.stored[self.served, draw] / memory.total[memory.category[self.served], draw]
        chosen = chosen[category]
        chosen[: len(stored)][category[: len(stored)] == 0] = 1  # whole words, under the start
        trees = [tree[1] if tree[0] == START else tree for tree in (*self.fragments, *rules.trees)]
        usable = [closed or any(len(node) == 1 for node in subtrees(tree)) for tree in trees]
        return trees, np.append(stored, memory.fresh[:, draw]) * chosen * usable

    def words(self, size: int, avoided: Container[Tree] | None) -> list[Tree]:
        tops, weights = self.tops(closed=avoided is None)
        words: list[Tree] = []
        for _ in range(size * _TRIES if weights.any() else 0):
            self._room = MAX_NODES
            with suppress(_TooLarge, RecursionError):
                word = filled(tops[self._pick(weights)], self.unfold)
                if avoided is None or word not in avoided:
                    words.append(word)
            if len(words) == size:
                break
        return words


def generate(
    memory: Memory, size: int, rng: Generator, avoided: Container[Tree] | None = None
) -> list[Tree]:
    """Words from one posterior draw. With `avoided`, only words that are not stored whole and not
    among those; then fewer than `size` come back if the model seldom makes one."""
    with seeded(rng, "cpu"):
        return FittedProgram(memory, int(rng.integers(memory.draws))).words(size, avoided)
