"""Centre-embedded recursion, `A =>* u A v` with tokens on both sides, and ways to take it out.

Every Greibach rule puts a token to the left of its children, so `A` is centre-embedded just when a
path from `A` back to itself passes through a child that is not its rule's last. A grammar with no
such path is *flat*: its stack is bounded, and its language is regular.

Recursion that only ever yields one token, as in `X -> a X X | a`, is not counted. Its language is
regular too, and all that it shapes is the length of a run.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from grammarnn.charts.trees import links
from grammarnn.corpora.corpus import Strings
from grammarnn.grammars.graphs import components
from grammarnn.models.greibach.derivations import Counts, Derivations, rule_counts

#: A step from one symbol to another that is taken less often is an exception, and not a pattern.
RARE = 2.5


class Cycles(NamedTuple):
    component: dict[int, int]  # the same for symbols that lead to each other
    inward: dict[tuple[int, int], float]  # uses of each step to a child, not last, that leads back


def cycles(counts: Counts) -> Cycles:
    steps: dict[tuple[int, int], float] = defaultdict(float)
    inner: dict[tuple[int, int], float] = defaultdict(float)
    emitted: dict[int, set[int]] = defaultdict(set)
    for (left, a, right), count in counts.items():
        if count >= RARE:
            emitted[left].add(a)
        for child in right:
            steps[left, child] += count
        for child in right[:-1]:
            inner[left, child] += count
    successors: dict[int, list[int]] = defaultdict(list)
    for (left, child), count in steps.items():
        if count >= RARE:
            successors[left].append(child)
    found = components(successors, {symbol for step in steps for symbol in step})
    component = {symbol: index for index, members in enumerate(found) for symbol in members}
    for members in found:
        below = set().union(*(emitted[k] for top in members for k in (top, *successors[top])))
        emitted.update(dict.fromkeys(members, below))
    inward = {
        (left, child): count
        for (left, child), count in inner.items()
        if count >= RARE and component[left] == component[child] and len(emitted[left]) > 1
    }
    return Cycles(component, inward)


def is_flat(counts: Counts) -> bool:
    return not cycles(counts).inward


def embeds(strings: Strings, derivations: Derivations) -> np.ndarray:
    """For each string, whether some symbol lies within its own span and ends before it does."""
    ends = links(derivations.arities.astype(np.int32)).ends
    changes = np.cumsum(np.diff(strings.tokens, prepend=-1) != 0)
    mixed = changes[ends - 1] > changes  # whether a node's span holds two different tokens
    order = np.argsort(derivations.symbols, kind="stable")
    offsets = derivations.symbols[order].astype(np.int64) * (len(ends) + 1)
    reach = np.maximum.accumulate(offsets + (ends * mixed)[order])
    embedded = np.empty(len(ends), bool)
    embedded[order] = reach > offsets + ends[order]
    return np.logical_or.reduceat(embedded, strings.starts[:-1])


def stack_depths(strings: Strings, derivations: Derivations) -> np.ndarray:
    """For each string, the most symbols that its stack holds."""
    finished = np.arange(len(strings.counts)).repeat(np.diff(strings.starts))
    after = 1 + finished + np.cumsum(derivations.arities - 1)
    return np.maximum(np.maximum.reduceat(after, strings.starts[:-1]), 1)


def unrolled(strings: Strings, derivations: Derivations, depth: int) -> Derivations:
    """The same trees, with a copy of the recursive symbols for each level down to `depth`."""
    component, inward = cycles(rule_counts(strings, derivations))
    tree, symbols = links(derivations.arities.astype(np.int32)), derivations.symbols.tolist()
    starts, children, levels = tree.starts.tolist(), tree.children.tolist(), [0] * len(symbols)
    for node, symbol in enumerate(symbols):
        below = children[starts[node] : starts[node + 1]]
        for child in below:
            if component[symbols[child]] == component[symbol]:
                deeper = child != below[-1] and (symbol, symbols[child]) in inward
                levels[child] = min(levels[node] + deeper, depth)
    copies = derivations.symbols + (max(symbols) + 1) * np.array(levels)
    return Derivations(np.unique(copies, return_inverse=True)[1], derivations.arities)


def cut(strings: Strings, derivations: Derivations) -> Derivations:
    """Flat derivations: a recursive child becomes its rule's last, and the children after it are
    handed to its own last token. `a^n b^n` becomes `a^n b^m`.
    """
    symbols, arities = derivations.symbols, derivations.arities.astype(np.int32)
    while inward := cycles(rule_counts(strings, Derivations(symbols, arities))).inward:
        tree = links(arities)
        for node in np.flatnonzero(arities > 1).tolist():
            below = tree.children[tree.starts[node] : tree.starts[node + 1]].tolist()
            for kept, child in enumerate(below[:-1], 1):
                if (symbols[node], symbols[child]) in inward:
                    arities[node] -= len(below) - kept
                    arities[tree.ends[child] - 1] += len(below) - kept
                    break
    return Derivations(symbols, arities)
