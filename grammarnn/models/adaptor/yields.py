"""A trie of the strings that a chart can read in one step: cached yields, and rules of terminals.

The trie is one hash table, in which a node is its own position. A node has a list of dishes, one
for each slot of the network that the string can fill. Nothing is ever deleted: a chain builds a new
trie when the old one is full.
"""

from typing import NamedTuple

import numpy as np

from grammarnn.compiled import inner

ROOT = -1
NODES, DISHES = 0, 1

_NODE = np.dtype([("key", "i8"), ("dish", "i8")])
#: `rule` is that of a string of terminals, or -1. `fresh` is scratch space for a move.
_DISH = np.dtype(
    [(name, "i4") for name in ("slot", "next", "rule", "fresh", "customers", "tables")]
)


class Yields(NamedTuple):
    nodes: np.ndarray  # [a power of two]; a key of 0 is an empty place
    dishes: np.ndarray
    used: np.ndarray  # [2]: of NODES and of DISHES


def empty_yields(nodes: int, dishes: int) -> Yields:
    return Yields(
        np.zeros(1 << (nodes - 1).bit_length(), _NODE),
        np.zeros(dishes, _DISH),
        np.zeros(2, np.int64),
    )


@inner
def _key(node: int, token: int) -> int:
    return ((node + 2) << 32) + token


@inner
def child(yields: Yields, node: int, token: int) -> int:
    """The node that a token leads to; or, where there is none, ~ the place that it would take."""
    key, mask = _key(node, token), len(yields.nodes) - 1
    place = ((key * 0x1E3779B97F4A7C15) >> 33) & mask
    while yields.nodes[np.uint64(place)].key != key:
        if yields.nodes[np.uint64(place)].key == 0:
            return ~place
        place = (place + 1) & mask
    return place


@inner
def dish_of(yields: Yields, slot: int, tokens: np.ndarray, start: int, stop: int) -> int:
    """A slot's dish for a string, which is added if it is new. The caller makes sure of room."""
    node = ROOT
    for position in range(start, stop):
        parent, node = node, child(yields, node, tokens[position])
        if node < 0:
            node = ~node
            yields.nodes[node].key, yields.nodes[node].dish = _key(parent, tokens[position]), -1
            yields.used[NODES] += 1
    dish = yields.nodes[node].dish
    while dish >= 0 and yields.dishes[dish].slot != slot:
        dish = yields.dishes[dish].next
    if dish < 0:
        dish, yields.used[DISHES] = yields.used[DISHES], yields.used[DISHES] + 1
        added = yields.dishes[dish]
        added.slot, added.next, added.rule, added.fresh = slot, yields.nodes[node].dish, -1, -1
        yields.nodes[node].dish = dish
    return dish


@inner
def has_room(yields: Yields, symbols: int, dishes: int) -> bool:
    """For strings of this total length, with the table still sparse enough to be quick."""
    sparse = 2 * (yields.used[NODES] + symbols) <= len(yields.nodes)
    return sparse and yields.used[DISHES] + dishes <= len(yields.dishes)
