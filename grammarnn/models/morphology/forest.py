"""Trees as arrays: the base grammar, shared subtrees, and each word's own nodes."""

from collections.abc import Iterable, Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array
from scipy.special import gammaln

from grammarnn.corpora.trees import Lexicon, Tree, branches, is_stem, rule_of

START = "start symbol"  # category 0; the space keeps it apart from every user's category
#: In place of a rule's number: an unseen stem, any other unseen rule, and an open slot.
NOVEL, UNKNOWN, ANY = -1, -2, -3


def padded(rows: Sequence[Sequence[int]], width: int) -> np.ndarray:
    """Rows of at most `width` numbers as a matrix, filled with -1."""
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    matrix = np.full((len(rows), width), -1, np.int64)
    matrix[np.arange(width) < lengths[:, None]] = [item for row in rows for item in row]
    return matrix


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Runs of consecutive numbers, end to end."""
    return np.repeat(starts + lengths - np.cumsum(lengths), lengths) + np.arange(lengths.sum())


def grouped_sum(groups: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """The sum of the rows of `values` in each group: [size, ...]."""
    members = np.arange(len(groups))
    return csr_array((np.ones(len(groups)), (groups, members)), (size, len(groups))) @ values


class Rules:
    """The base grammar. `width` is the most branches that a rule has."""

    def __init__(self, trees: Iterable[Tree]) -> None:
        self.trees = list(trees)
        self.numbers = {rule: number for number, rule in enumerate(self.trees)}
        self.categories = list(dict.fromkeys([START, *(rule[0] for rule in self.trees)]))
        self.category_numbers = {name: number for number, name in enumerate(self.categories)}
        self.category = np.array([self.category_numbers[rule[0]] for rule in self.trees])
        self.arity = np.array([len(branches(rule)) for rule in self.trees])
        self.width = int(self.arity.max())

    def __len__(self) -> int:
        return len(self.trees)

    def number(self, rule: Tree) -> int:
        if len(rule) == 1:
            return ANY
        unseen = NOVEL if is_stem(rule) and rule[0] in self.category_numbers else UNKNOWN
        return self.numbers.get(rule, unseen)

    def by_category(self, values: np.ndarray) -> np.ndarray:
        return grouped_sum(self.category, values, len(self.categories))


class Forest(NamedTuple):
    """Constituents, each with one expansion in a tree, or several where bracketing is unknown."""

    category: np.ndarray  # [constituents]
    height: np.ndarray  # [constituents]: more than that of every child
    owner: np.ndarray  # [expansions]: the constituent
    rule: np.ndarray  # [expansions]
    children: np.ndarray  # [expansions, width]: constituents, or -1


class ForestBuilder:
    """Collects constituents, children first. Equal subtrees share one."""

    def __init__(self) -> None:
        self.trees: dict[Tree, int] = {}
        self.expansions: list[tuple[int, Tree, Sequence[int]]] = []
        self._categories: list[str] = []
        self._heights: list[int] = []

    def add(self, category: str, expansions: Iterable[tuple[Tree, Sequence[int]]]) -> int:
        number, height = len(self._heights), 0
        for rule, children in expansions:
            self.expansions.append((number, rule, children))
            for child in children:
                height = max(height, self._heights[child] + 1)
        self._categories.append(category)
        self._heights.append(height)
        return number

    def add_tree(self, tree: Tree) -> int:
        number = self.trees.get(tree)
        if number is None:
            children = [self.add_tree(child) for child in branches(tree)]
            number = self.trees[tree] = self.add(tree[0], [(rule_of(tree), children)])
        return number

    def build(self, rules: Rules) -> Forest:
        return Forest(
            np.array([rules.category_numbers.get(name, 0) for name in self._categories], np.int64),
            np.array(self._heights, np.int64),
            np.array([owner for owner, _, _ in self.expansions], np.int64),
            np.array([rules.number(rule) for _, rule, _ in self.expansions], np.int64),
            padded([children[: rules.width] for _, _, children in self.expansions], rules.width),
        )


class Words(NamedTuple):
    """The nodes of each word in turn, parents first, without the start symbol."""

    starts: np.ndarray  # [words + 1]
    counts: np.ndarray  # [words]
    subtree: np.ndarray  # [nodes]: its constituent in the bank's forest
    rule: np.ndarray  # [nodes]
    children: np.ndarray  # [nodes, width]: nodes, or -1
    repeats: np.ndarray  # [nodes]: whether the word has this rule elsewhere too


class Bank:
    """A lexicon's rules and distinct subtrees, with the most frequent word first."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.trees = sorted(lexicon.counts, key=lambda tree: -lexicon.counts[tree])
        self.counts = np.array([lexicon.counts[tree] for tree in self.trees], float)
        builder = ForestBuilder()
        self.tops = np.array([builder.add_tree((START, tree)) for tree in self.trees])
        self.rules = Rules(dict.fromkeys(rule for _, rule, _ in builder.expansions))
        self.forest = builder.build(self.rules)

    def shuffled(self, below: float, rng: Generator) -> Bank:
        """The same bank, with the words that have at most `below` tokens in random order."""
        order = np.lexsort((rng.random(len(self.trees)), -self.counts.clip(min=below)))
        other = copy(self)
        vars(other).pop("words", None)
        other.trees = [self.trees[index] for index in order]
        other.counts, other.tops = self.counts[order], self.tops[order]
        return other

    @cached_property
    def start_counts(self) -> np.ndarray:
        """The tokens under each rule of the start symbol, and 0 for the other rules."""
        return np.bincount(self.forest.rule[self.tops], self.counts, len(self.rules))

    def log_start(self, weight: float) -> float:
        """The log probability of the words' categories, under the start symbol's Dirichlet."""
        counts = self.start_counts[self.rules.category == 0]
        whole = gammaln(weight * len(counts)) - gammaln((counts + weight).sum())
        return float(whole + (gammaln(counts + weight) - gammaln(weight)).sum())

    def levels(self) -> list[np.ndarray]:
        """The subtrees of each height, lowest first."""
        height = self.forest.height
        return [np.flatnonzero(height == level) for level in range(height.max() + 1)]

    @cached_property
    def words(self) -> Words:
        below = self.forest.children
        sizes = np.zeros(len(below) + 1, np.int64)  # the last, 0, is what -1 finds
        for level in self.levels():
            sizes[level] = 1 + sizes[below[level]].sum(1)
        roots = below[self.tops, 0]
        starts = np.concatenate([[0], np.cumsum(sizes[roots])])
        subtree = np.empty(starts[-1], np.int64)
        children = np.empty((starts[-1], self.rules.width), np.int64)
        nodes, subtree[starts[:-1]] = starts[:-1], roots
        while len(nodes):
            inner = below[subtree[nodes]]
            places = nodes[:, None] + 1 + np.cumsum(sizes[inner], 1) - sizes[inner]
            children[nodes] = np.where(inner >= 0, places, -1)
            nodes = places[inner >= 0]
            subtree[nodes] = inner[inner >= 0]
        rule = self.forest.rule[subtree]
        uses = np.repeat(np.arange(len(roots)), sizes[roots]) * len(self.rules) + rule
        _, which, times = np.unique(uses, return_inverse=True, return_counts=True)
        return Words(starts, self.counts, subtree, rule, children, times[which] > 1)
