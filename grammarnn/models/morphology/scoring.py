"""The probability of trees under a fitted model, summed over their analyses.

The forest is climbed a height at a time. A *match* is a stored fragment that fits the top of a
constituent; its value is the probability of whatever fills its open slots. Matches are found from
those of the children, so the time follows the fragments that fit and not all that are stored.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from grammarnn.corpora.trees import Tree
from grammarnn.models.morphology.forest import (
    ANY,
    NOVEL,
    START,
    Forest,
    ForestBuilder,
    Rules,
    ranges,
)
from grammarnn.models.morphology.memory import Memory

_BATCH = 10_000  # expansions in one forest, for each unit of width


class _Matches(NamedTuple):
    owner: np.ndarray
    fragment: np.ndarray
    value: np.ndarray  # [matches, draws]


def _join(wanted: np.ndarray, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every (i, j) with wanted[i] == ordered[j]."""
    first = ordered.searchsorted(wanted)
    lengths = ordered.searchsorted(wanted, "right") - first
    return np.repeat(np.arange(len(wanted)), lengths), ranges(first, lengths)


def forests[Item](
    rules: Rules, items: Sequence[Item], add: Callable[[ForestBuilder, Item], int]
) -> Iterator[tuple[Forest, list[int]]]:
    """Forests of bounded size, with the constituent that `add` makes of each item."""
    builder, roots = ForestBuilder(), []
    for done, item in enumerate(items, 1):
        roots.append(add(builder, item))
        if done == len(items) or len(builder.expansions) * rules.width > _BATCH:
            yield builder.build(rules), roots
            builder, roots = ForestBuilder(), []


class Scorer:
    """Log probabilities under each of a model's draws."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        holder, place = np.nonzero(memory.pointers >= 0)
        held = memory.pointers[holder, place]
        if memory.optional:  # the branch may also be cut just below its own rule
            cut = memory.plain[memory.rule[held]]
            holder, place = (np.append(array, array[cut != held]) for array in (holder, place))
            held = np.append(held, cut[cut != held])
        keys = self._key(held, memory.rule[holder], place)
        order = np.argsort(keys)
        self._keys, self._holders = keys[order], holder[order]

    def _key(self, held: np.ndarray, rule: np.ndarray, place: np.ndarray) -> np.ndarray:
        return (held * len(self.memory.rules) + rule) * self.memory.rules.width + place

    def words(self, trees: Sequence[Tree]) -> np.ndarray:
        """Trees as whole words, under the start symbol: [trees, draws].

        A tree with open slots stands for all the words that complete it.
        """
        batches = forests(self.memory.rules, trees, lambda into, tree: into.add_tree((START, tree)))
        scores = [self.inside(forest)[roots] for forest, roots in batches]
        return np.concatenate([np.empty((0, self.memory.draws)), *scores])

    @np.errstate(divide="ignore", invalid="ignore")
    def inside(self, forest: Forest) -> np.ndarray:
        """The log probability of each constituent, given its category: [constituents, draws]."""
        memory = self.memory
        inside = np.full((len(forest.height) + 1, memory.draws), -np.inf)
        inside[-1] = 0.0  # what a missing child, -1, finds
        novel = forest.owner[forest.rule == NOVEL]
        inside[novel] = np.log(memory.novel[forest.category[novel]])
        slots = forest.owner[forest.rule == ANY]  # an open slot stands for every tree
        inside[slots] = 0.0
        slot, fragment = np.nonzero(forest.category[slots, None] == memory.category)
        matches = _Matches(slots[slot], fragment, np.log(memory.cuts[fragment, None]) + inside[-1])
        heights = np.where(forest.rule >= 0, forest.height[forest.owner], -1)
        for height in np.unique(heights[heights >= 0]):
            owner, rule, children = (array[heights == height] for array in forest[2:])
            opened = inside[children]
            row, fragment, value = self._match(rule, children, opened, matches)
            weight = np.log(memory.stored[fragment] / memory.total[memory.category[fragment]])
            np.logaddexp.at(inside, owner, np.log(memory.fresh[rule]) + opened.sum(1))
            np.logaddexp.at(inside, owner[row], weight + value)
            found = zip(matches, (owner[row], fragment, value), strict=True)
            matches = _Matches(*map(np.concatenate, found))
        return inside[:-1]

    def _match(
        self, rule: np.ndarray, children: np.ndarray, opened: np.ndarray, below: _Matches
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of each match at these expansions: the expansion, the fragment and the value."""
        memory, size = self.memory, len(self.memory.rule)
        row, place = np.nonzero(children >= 0)
        order = np.argsort(below.owner, kind="stable")
        branch, inner = _join(children[row, place], below.owner[order])
        row, place, inner = row[branch], place[branch], order[inner]
        link, key = _join(self._key(below.fragment[inner], rule[row], place), self._keys)
        codes, match = np.unique(row[link] * size + self._holders[key], return_inverse=True)
        row, fragment = np.divmod(codes, max(size, 1))
        slots = opened[row]
        if not memory.optional:
            slots[memory.pointers[fragment] >= 0] = -np.inf
        np.logaddexp.at(slots, (match, place[link]), below.value[inner[link]])
        value, all_open = slots.sum(1), opened.sum(1)
        if memory.optional:  # cutting every pointer gives the rule's plain fragment, added below
            value += np.log(-np.expm1(all_open[row] - value))
        fits = (value > -np.inf).any(1)
        plain = np.flatnonzero(memory.plain[rule] >= 0)
        return (
            np.append(row[fits], plain),
            np.append(fragment[fits], memory.plain[rule[plain]]),
            np.concatenate([value[fits], all_open[plain]]),
        )


def averaged(log_probabilities: np.ndarray) -> np.ndarray:
    """The log of the mean over draws."""
    return logsumexp(log_probabilities, -1) - np.log(log_probabilities.shape[-1])
