"""Every history of the restaurant process that yields a tiny corpus, with equal ones merged.

A history is a tree for each sequence, a seating of the tokens at tables, and a partition of the
nodes below the roots into non-terminals. Trees and seatings are listed. Two tokens can share a
table only if they agree in terminal and arity, and sharing ties their left sides together, and
their children. That leaves groups of tied nodes, and the sum over the ways to gather those into
non-terminals depends only on each group's size and mentions: `Gatherings` computes it once.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import chain, combinations_with_replacement, product
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln
from sympy import bell
from sympy.utilities.iterables import multiset_partitions

from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.reference.marginals import log_rising, log_stirling

#: For each group of tied nodes, sorted: how many it has, and how many of them tables mention.
Groups = tuple[tuple[int, int], ...]
#: What a token's rule holds: its own node, unless it is a root, and then its children's.
Nodes = tuple[int, ...]


class Kind(NamedTuple):
    """What tokens must agree in to share a table."""

    root: bool
    terminal: int
    arity: int


class Forest(NamedTuple):
    """A tree for every sequence, as its tokens by kind."""

    log_copies: float  # for the ways of dealing these trees to equal sequences
    tokens: dict[Kind, tuple[Nodes, ...]]


class Seating(NamedTuple):
    """One way to seat the tokens of one kind."""

    log_weight: float
    tables: int
    ties: tuple[tuple[int, int], ...]
    mentioned: bytes  # the children of each table's first customer


def inner_nodes(problem: Problem) -> int:
    """How many tokens are not the first of their sequence."""
    return problem.corpus.tokens - len(problem.corpus.sequences)


def count_forests(problem: Problem) -> int:
    total = 1
    for sequence, copies in Counter(problem.corpus.sequences).items():
        edges = len(sequence) - 1
        trees = 1 if problem.regular else math.comb(2 * edges, edges) // (edges + 1)
        total *= math.comb(trees + copies - 1, copies)
    return total


def count_seatings(forest: Forest) -> int:
    return math.prod(
        int(bell(len(tokens))) if tokens[0] else len(tokens) for tokens in forest.tokens.values()
    )


def forests(problem: Problem) -> Iterator[Forest]:
    copies = Counter(problem.corpus.sequences)
    index = {token: terminal for terminal, token in enumerate(problem.corpus.alphabet)}
    choices = [
        combinations_with_replacement(_trees(len(sequence), problem.regular), count)
        for sequence, count in copies.items()
    ]
    log_orders = sum(math.lgamma(count + 1) for count in copies.values())
    for choice in product(*choices):
        tokens, log_copies, offset = defaultdict(list), log_orders, -1
        for sequence, trees in zip(copies, choice, strict=True):
            log_copies -= sum(math.lgamma(count + 1) for count in Counter(trees).values())
            for tree in trees:
                for position, children in enumerate(tree):
                    held = (position, *children) if position else children
                    kind = Kind(position == 0, index[sequence[position]], len(children))
                    tokens[kind].append(tuple(offset + node for node in held))
                offset += len(tree) - 1
        yield Forest(log_copies, {kind: tuple(held) for kind, held in tokens.items()})


def _trees(length: int, regular: bool) -> list[tuple[Nodes, ...]]:
    """Ordered trees, each as the children of every node, numbered in preorder."""
    growing: list[tuple[tuple[Nodes, ...], Nodes]] = [(((),), (0,))]  # with the rightmost path
    for node in range(1, length):
        growing = [
            (
                (*tree[:parent], (*tree[parent], node), *tree[parent + 1 :], ()),
                (*path[: depth + 1], node),
            )
            for tree, path in growing
            for depth, parent in enumerate(path)
            if not regular or parent == node - 1
        ]
    return [tree for tree, _ in growing]


def _seatings(arity: int, tokens: tuple[Nodes, ...]) -> list[Seating]:
    size = len(tokens)
    if not tokens[0]:  # Sequences of one token tie nothing, so only the number of tables matters.
        weights = log_stirling([size])[size].tolist()
        return [Seating(weight, tables, (), b"") for tables, weight in enumerate(weights, 1)]
    seatings = []
    for tables in multiset_partitions(size):
        ties = (
            zip(tokens[first], tokens[other], strict=True)
            for first, *others in tables
            for other in others
        )
        mentioned = (tokens[first][len(tokens[0]) - arity :] for first, *_ in tables)
        weight = sum(math.lgamma(len(table)) - math.lgamma(arity + 1) for table in tables)
        seatings.append(Seating(weight, len(tables), tuple(chain(*ties)), bytes(chain(*mentioned))))
    return seatings


def seated(problem: Problem) -> dict[Groups, dict[tuple[int, ...], float]]:
    """The log weight of all trees and seatings, by their groups and their tables by terminal."""
    merged: dict[Groups, dict[tuple[int, ...], float]] = defaultdict(dict)
    seatings = cache(_seatings)
    tables = [0] * len(problem.corpus.alphabet)
    byte = [bytes([node]) for node in range(inner_nodes(problem))]

    # A byte a node names its group, so that tying and counting are string operations.
    def seat(kinds: list[tuple[int, list[Seating]]], of: bytes, seen: bytes, weight: float) -> None:
        if not kinds:
            mentions = seen.translate(of.ljust(256))
            row = merged[tuple(sorted([(of.count(g), mentions.count(g)) for g in set(of)]))]
            key = tuple(tables)
            row[key] = np.logaddexp(row[key], weight) if key in row else weight
            return
        (terminal, ways), *later = kinds
        for way in ways:
            tied = of
            for one, other in way.ties:
                tied = tied.replace(byte[tied[one]], byte[tied[other]])
            tables[terminal] += way.tables
            seat(later, tied, seen + way.mentioned, weight + way.log_weight)
            tables[terminal] -= way.tables

    for forest in forests(problem):
        kinds = [(kind.terminal, seatings(kind.arity, at)) for kind, at in forest.tokens.items()]
        seat(sorted(kinds, key=lambda kind: len(kind[1])), b"".join(byte), b"", forest.log_copies)
    return merged


class Gatherings:
    """Sums over the partitions of groups into non-terminals, at each of the values of m2."""

    def __init__(self, m2: np.ndarray, nodes: int):
        counts = np.arange(nodes + 1)
        self._by_size = np.exp(-log_rising(m2, counts[:, None]))
        self._by_mentions = np.exp(gammaln(counts)).tolist()
        self._sums: dict[Groups, np.ndarray] = {(): np.ones((1, len(m2)))}

    def __call__(self, groups: Groups) -> np.ndarray:
        """[K, m2]: over partitions into K, the product of Gamma(mentions) / rising(m2, size)."""
        if groups not in self._sums:
            total = np.zeros((len(groups) + 1, self._by_size.shape[1]))
            for ways, size, mentions, rest in _companies(groups):
                others = self(rest)
                weight = ways * self._by_mentions[mentions] * self._by_size[size]
                total[1 : len(others) + 1] += weight * others
            self._sums[groups] = total
        return self._sums[groups]


def _companies(groups: Groups) -> list[tuple[int, int, int, Groups]]:
    """Each non-terminal that the last group can be in: ways, size, mentions, the groups left."""
    companies: list[tuple[int, int, int, Groups]] = [(1, *groups[-1], ())]
    for group, count in Counter(groups[:-1]).items():
        companies = [
            (
                ways * math.comb(count, taken),
                size + taken * group[0],
                mentions + taken * group[1],
                rest + (group,) * (count - taken),
            )
            for ways, size, mentions, rest in companies
            for taken in range(count + 1)
        ]
    return companies
