"""The fragments that the variational fit gives sticks to, and the places where each one fits.

At each node of the data these are all its fragments, up to `MOST`. A node with more keeps the two
extremes, every branch open and every branch stored, and the smallest of those that differ from
either in one branch. A fragment's stored branches are candidates too.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from grammarnn.errors import InputError
from grammarnn.models.morphology.forest import Bank, padded, ranges

MOST = 32
MAX_ENTRIES = 30_000_000  # items times the most branches that a rule has


class Candidates(NamedTuple):
    """Fragments in order of category; an item is one of them at one node of one word."""

    rule: np.ndarray  # [fragments]
    pointers: np.ndarray  # [fragments, width]
    node: np.ndarray  # [items], in order
    fragment: np.ndarray  # [items]
    inner: np.ndarray  # [items, width]: the item stored in each branch, or -1


def _choices(sizes: Sequence[int], always_store: bool) -> list[tuple[int, ...]]:
    """For each branch, one of its `sizes` candidates or -1. The last choice is the whole tree."""
    whole = tuple(size - 1 for size in sizes)
    if always_store:
        return [whole]
    if math.prod(size + 1 for size in sizes) <= MOST:
        return list(product(*(range(-1, size) for size in sizes)))
    bare = (-1,) * len(sizes)
    near = dict.fromkeys(
        (*extreme[:place], choice, *extreme[place + 1 :])
        for choice in range(-1, max(sizes))
        for extreme in (bare, whole)
        for place, size in enumerate(sizes)
        if choice < size
    )
    return [*[choice for choice in near if choice != whole][: MOST - 1], whole]


def _check_size(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise InputError(
            "these trees have too many fragments for a variational fit; use the sampler"
        )


def find_candidates(bank: Bank, always_store: bool) -> Candidates:
    forest, words, width = bank.forest, bank.words, bank.rules.width
    numbers: dict[tuple[int, ...], int] = {}
    at_subtree: list[list[int]] = []
    choices: list[tuple[int, ...]] = []
    subtrees = (array.tolist() for array in (forest.category, forest.rule, forest.children))
    for category, rule, children in zip(*subtrees, strict=True):
        below = [at_subtree[child] for child in children if child >= 0]
        here = _choices(list(map(len, below)), always_store) if category else []
        keys = (
            (
                rule,
                *(
                    found[pick] if pick >= 0 else -1
                    for found, pick in zip(below, picks, strict=True)
                ),
            )
            for picks in here
        )
        at_subtree.append([numbers.setdefault(key, len(numbers)) for key in keys])
        choices += here
        _check_size(len(choices) * width)
    described = padded(list(numbers), width + 1)
    order = np.argsort(bank.rules.category[described[:, 0]], kind="stable")
    renumbered = np.append(np.argsort(order), -1)
    sizes = np.array(list(map(len, at_subtree)))
    lengths = sizes[words.subtree]
    _check_size(int(lengths.sum()) * width)
    entries = ranges((np.cumsum(sizes) - sizes)[words.subtree], lengths)
    node, picks = np.repeat(np.arange(len(lengths)), lengths), padded(choices, width)[entries]
    first_items = np.cumsum(lengths) - lengths
    return Candidates(
        described[order, 0],
        renumbered[described[order, 1:]],
        node,
        renumbered[np.concatenate([found for found in at_subtree if found])[entries]],
        np.where(picks >= 0, first_items[words.children[node]] + picks, -1),
    )
