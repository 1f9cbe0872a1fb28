"""Trees written in preorder, as one arity for each node, and the parts that they repeat."""

from typing import NamedTuple

import numpy as np

from grammarnn.compiled import kernel


class Links(NamedTuple):
    """The children of node i are `children[starts[i]:starts[i + 1]]`."""

    starts: np.ndarray
    children: np.ndarray
    heights: np.ndarray
    ends: np.ndarray  # the node after each node's subtree


def parents_of(tree: Links) -> np.ndarray:
    """Each node's parent. A root is its own."""
    parents = np.arange(len(tree.ends))
    parents[tree.children] = parents.repeat(np.diff(tree.starts))
    return parents


@kernel
def links(arities: np.ndarray) -> Links:
    starts = np.zeros(len(arities) + 1, np.int64)
    starts[1:] = np.cumsum(arities)
    children, heights = np.empty(starts[-1], np.int64), np.zeros(len(arities), np.int64)
    ends = np.empty(len(arities), np.int64)
    for node in range(len(arities) - 1, -1, -1):
        child = node + 1
        for place in range(starts[node], starts[node + 1]):
            children[place], heights[node] = child, max(heights[node], heights[child] + 1)
            child = ends[child]
        ends[node] = child
    return Links(starts, children, heights, ends)


@kernel
def number(tree: Links, own: np.ndarray, labels: np.ndarray, deep: bool) -> np.ndarray:
    """Number the nodes alike where `own` and their children's `labels` are the same.

    If `deep`, the children's own numbers stand for their labels, so whole subtrees are compared.
    """
    numbers, known = np.empty(len(own), np.int64), {(np.int64(-1), np.int64(-1)): np.int64(0)}
    for node in range(len(own) - 1, -1, -1):
        key = known.setdefault((np.int64(-1), np.int64(own[node])), np.int64(len(known)))
        for child in tree.children[tree.starts[node] : tree.starts[node + 1]]:
            label = np.int64(numbers[child] if deep else labels[child])
            key = known.setdefault((key, label), np.int64(len(known)))
        numbers[node] = key
    return numbers
