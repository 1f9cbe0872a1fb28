"""The prior run forwards, one rule at a time, with nothing truncated.

Each left side is a Chinese restaurant, and Q's sticks are broken when a draw passes those that
are there. This is plain Python and shares nothing with the samplers, so that it can check them.
"""

import math
from bisect import bisect
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.corpora.corpus import Corpus
from grammarnn.errors import InputError
from grammarnn.models.greibach.derivations import Derivations
from grammarnn.models.greibach.prior import LOG_CONCENTRATION_SCALE, Prior, Problem

MOST_ATTEMPTS = 100_000

Node = tuple[int, int, int]  # a left side, its terminal, and its arity


class Urns:
    """One grammar, revealed as far as the strings drawn from it have needed."""

    def __init__(self, prior: Prior, alphabet: int, regular: bool, rng: Generator) -> None:
        self.m1 = prior.m1 or rng.lognormal(0, LOG_CONCENTRATION_SCALE)
        self.m2 = prior.m2 or rng.lognormal(0, LOG_CONCENTRATION_SCALE)
        self.arity = (prior.p or rng.random()) if regular else (prior.rate or rng.exponential())
        self.terminals = np.full(alphabet, 1 / alphabet)
        if prior.terminals != "uniform":
            self.terminals = rng.dirichlet(np.full(alphabet, prior.terminals))
        self.edges = [0.0]  # non-terminal k has the weight edges[k] - edges[k - 1]
        self._regular, self._rng = regular, rng
        self._terminal_edges = self.terminals.cumsum()[:-1].tolist()
        self._served: dict[int, list[tuple[int, list[int]]]] = defaultdict(list)

    def derive(self, longest: int) -> list[Node] | None:
        """A leftmost derivation, or None if it has more than `longest` tokens."""
        stack = [0]
        nodes: list[Node] = []
        while stack:
            if len(nodes) == longest:
                return None
            left = stack.pop()
            served = self._served[left]
            customer = int(self._rng.random() * (len(served) + self.m2))
            terminal, children = rule = served[customer] if customer < len(served) else self._rule()
            served.append(rule)
            nodes.append((left, terminal, len(children)))
            stack.extend(reversed(children))
        return nodes

    def _rule(self) -> tuple[int, list[int]]:
        rng = self._rng
        arity = int(rng.random() < self.arity) if self._regular else rng.poisson(self.arity)
        return bisect(self._terminal_edges, rng.random()), [self._atom() for _ in range(arity)]

    def _atom(self) -> int:
        point = self._rng.random()
        while self.edges[-1] <= point:
            kept = math.exp(-self._rng.standard_exponential() / self.m1)
            self.edges.append(1 - (1 - self.edges[-1]) * kept)
        return bisect(self.edges, point)


class Simulated(NamedTuple):
    """A corpus, with what generated it: an exact draw from its posterior."""

    problem: Problem
    derivations: Derivations
    urns: Urns


def prior_corpus(
    prior: Prior,
    regular: bool,
    rng: Generator,
    *,
    strings: int,
    alphabet: int,
    least_mean: float,
    longest: int,
) -> Simulated:
    """Draw grammar and corpus anew until no string passes `longest` and the mean length suffices.

    That test reads the corpus alone, so it leaves the posterior given a corpus as it was. Redrawing
    only the strings that fail it would not. The alphabet keeps the tokens that did not occur.
    """
    for _ in range(MOST_ATTEMPTS):
        urns = Urns(prior, alphabet, regular, rng)
        trees: list[list[Node]] = []
        while len(trees) < strings and (tree := urns.derive(longest)):
            trees.append(tree)
        if len(trees) == strings and sum(map(len, trees)) >= least_mean * strings:
            names = tuple(f"t{index:0{len(str(alphabet))}}" for index in range(alphabet))
            sequences = tuple(tuple(names[token] for _, token, _ in tree) for tree in trees)
            symbols, _, arities = np.concatenate(trees).astype(np.int32).T.copy()
            problem = Problem(Corpus(sequences, names), prior, regular)
            return Simulated(problem, Derivations(symbols, arities), urns)
    raise InputError(
        f"none of {MOST_ATTEMPTS:,} corpora from this prior had a mean length of {least_mean:g} "
        f"with no string over {longest}"
    )
