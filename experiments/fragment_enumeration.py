"""Every seating of a tiny lexicon under a fragment grammar. It shares no code with the model."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

import numpy as np

from grammarnn.corpora.trees import Tree
from grammarnn.models.morphology.prior import MorphologyPrior


def kids(tree: Tree) -> list[Tree]:
    return [child for child in tree[1:] if isinstance(child, tuple)]


def top(tree: Tree) -> Tree:
    return tuple(part[:1] if isinstance(part, tuple) else part for part in tree)


def rising(start: Any, steps: int) -> Any:
    return math.prod(start + step for step in range(steps))


def dirichlet(counts: Sequence[int], weights: Sequence[float]) -> float:
    return math.prod(map(rising, weights, counts, strict=True)) / rising(sum(weights), sum(counts))


def seating(sizes: Sequence[int], a: Any, b: Any) -> Any:
    opened = math.prod(b + a * table for table in range(len(sizes)))
    return opened * math.prod(rising(1 - a, size - 1) for size in sizes) / rising(b, sum(sizes))


def integrated_seating(sizes: Sequence[int], prior: MorphologyPrior) -> float:
    """By quadrature, over whichever of a ~ Uniform and b ~ Exponential(mean 100) is not pinned."""
    a: Any = prior.discount
    b: Any = prior.concentration
    weight: Any = 1.0
    if a is None:
        a, weight = (np.arange(200)[:, None] + 0.5) / 200, 1 / 200
    if b is None:
        b = np.exp(np.arange(-12, 9, 0.1))
        weight = weight * 0.1 * b / 100 * np.exp(-b / 100)
    return float(np.sum(weight * seating(sizes, a, b)))


def partitions(rules: Sequence[Tree]) -> list[tuple[int, ...]]:
    """Each way to put nodes at tables of their own rule; a table is named by its first node."""
    if not rules:
        return [()]
    last = len(rules) - 1
    return [
        (*tables, table)
        for tables in partitions(rules[:-1])
        for table in {last, *(table for table in tables if rules[table] == rules[last])}
    ]


def enumerate_states(
    trees: Sequence[Tree],
    counts: Iterable[int],
    prior: MorphologyPrior,
    one_table_each: bool = False,
) -> dict[tuple[tuple[int, ...], tuple[bool, ...]], float]:
    """The joint probability of every tied seating, by (tables, which nodes are stored)."""
    rules, children, tokens, roots = list[Tree](), list[list[int]](), list[int](), []

    def walk(tree: Tree, count: int) -> int:
        node = len(rules)
        rules.append(top(tree))
        tokens.append(count)
        children.append([])
        children[node] = [walk(child, count) for child in kids(tree)]
        return node

    starts = Counter[str]()
    for tree, count in zip(trees, map(int, counts), strict=True):
        roots.append(walk(tree, count))
        starts[tree[0]] += count
    start = dirichlet(list(starts.values()), [prior.rules] * len(starts))
    everyone = range(len(rules))
    flags = [[False] if n in roots else [True, False] if prior.open else [True] for n in everyone]
    states = {}
    for tables, stored in product(partitions(rules), product(*flags)):
        labels = [[tables[c] if stored[c] else None for c in children[n]] for n in everyone]
        if any(labels[node] != labels[tables[node]] for node in everyone):
            continue
        live = set(tables)
        if one_table_each and len({(rules[t], *labels[t]) for t in live}) < len(live):
            continue
        sizes = Counter(pointer for t in live for pointer in labels[t] if pointer is not None)
        for node in everyone:
            sizes[tables[node]] += 0 if stored[node] else tokens[node]
        chance = start
        for category in {rule[0] for rule in rules}:
            chance *= integrated_seating([sizes[t] for t in live if rules[t][0] == category], prior)
            own = [rule for rule in set(rules) if rule[0] == category]
            serving = [[t for t in live if rules[t] == rule] for rule in own]
            chance *= dirichlet(list(map(len, serving)), [prior.rules] * len(own))
            for group in serving if prior.open else ():
                for column in zip(*(labels[t] for t in group), strict=True):
                    outcomes = [len(column) - column.count(None), column.count(None)]
                    chance *= dirichlet(outcomes, [prior.stored, prior.open])
        states[tables, stored] = chance
    return states
