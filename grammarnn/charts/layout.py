"""Sparse rules as the flat arrays that charts read, and batches of strings."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
lazy import torch

from grammarnn import devices
from grammarnn.corpora.corpus import Strings


class BinaryRules(NamedTuple):
    """Rules `A -> a`, sorted by terminal, then `A -> B C`, sorted by pair (B, C).

    Weights come in the same order. Each `*_starts` array delimits the groups of what follows it.
    """

    word_starts: np.ndarray  # [terminals + 2]; the last terminal, which has no rules, is padding
    word_parents: np.ndarray
    pair_starts: np.ndarray  # [symbols + 1], by left child
    pair_rights: np.ndarray
    rule_starts: np.ndarray  # [pairs + 1]
    rule_parents: np.ndarray


class Arcs(NamedTuple):
    """Rules `A -> a B`, sorted by (a, B, A). State 0 is the start; the last is the string's end."""

    states: int
    arc_starts: np.ndarray  # [terminals + 2]; the last terminal, which has no rules, is padding
    parents: np.ndarray
    children: np.ndarray


def starts_of(sorted_keys: np.ndarray, groups: int) -> np.ndarray:
    return np.searchsorted(sorted_keys, np.arange(groups + 1))


def owners_of(starts: np.ndarray) -> np.ndarray:
    """The inverse of `starts_of`."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def binary_rules(words: np.ndarray, pairs: np.ndarray, symbols: int, terminals: int) -> BinaryRules:
    """From sorted rows (terminal, parent) and (left, right, parent)."""
    codes, owners = np.unique(pairs[:, 0] * symbols + pairs[:, 1], return_inverse=True)
    return BinaryRules(
        starts_of(words[:, 0], terminals + 1),
        words[:, 1].copy(),
        starts_of(codes // symbols, symbols),
        codes % symbols,
        starts_of(owners, len(codes)),
        pairs[:, 2].copy(),
    )


def select(strings: Strings, chosen: np.ndarray) -> Strings:
    lengths = np.diff(strings.starts)[chosen]
    starts = np.concatenate([[0], np.cumsum(lengths)])
    places = np.repeat(strings.starts[chosen] - starts[:-1], lengths) + np.arange(starts[-1])
    return Strings(strings.tokens[places], starts, strings.counts[chosen])


def padded(starts: np.ndarray, values: np.ndarray, padding: int) -> np.ndarray:
    """The groups of `values` as the rows of a matrix."""
    lengths = np.diff(starts)
    matrix = np.full((len(lengths), lengths.max(initial=1)), padding, np.int64)
    matrix[np.arange(matrix.shape[1]) < lengths[:, None]] = values
    return matrix


def batches(strings: Strings, cost: int, power: int, device: torch.device) -> Iterator[np.ndarray]:
    """Strings of like length, longest first, where one takes `cost * length ** power` elements."""
    lengths, limit = np.diff(strings.starts), devices.batch_limit(device, devices.CHART_ELEMENTS)
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        longest = int(lengths[order[0]])
        each = max(1, cost * longest**power)
        alike = max(int((lengths[order] >= 0.7 * longest).sum()), limit // 64 // each)
        size = max(1, min(alike, limit // each))
        yield order[:size]
        order = order[size:]


def restore(chosen: list[np.ndarray]) -> np.ndarray:
    """The permutation that puts batches, laid end to end, back in the strings' order."""
    return np.argsort(np.concatenate(chosen))
