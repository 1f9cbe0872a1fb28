"""The distribution of length: the coefficients of a grammar's generating function.

It is the inside recursion with every token alike, so a chart has one row for each length.
"""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from grammarnn.grammars.binarised import binarise
from grammarnn.grammars.grammar import Grammar
from grammarnn.grammars.numbers import Budget, Number, OverBudget, precision
from grammarnn.grammars.strings import Weighted

#: The search for the median goes this far, in lengths and in operations, unless asked for more.
MEDIAN_LENGTHS, MEDIAN_BUDGET = 10_000, 3_000_000
CLOSURE_STEPS, SMALL_CLOSURE = 300, 40
#: Array elements that cost as much as one operation of a `Budget`.
ELEMENTS = 60


class Lengths(NamedTuple):
    """Given termination."""

    probabilities: list[float]  # of 0, 1, 2, ... tokens
    median: int | None  # None if it lies beyond `searched`
    searched: int


def coefficients(grammar: Grammar, count: int) -> list[Number]:
    """P(length = 0), ..., P(length = count - 1); fractions unless an empty rule prevents it."""
    weighted = Weighted(binarise(grammar), grammar.weights, True, Budget())
    with precision(weighted.digits):
        series = _series(weighted, object)
        return [next(series) * weighted.one for _ in range(count)]


def length_distribution(grammar: Grammar, termination: float, longest: int) -> Lengths:
    """The probabilities of lengths up to `longest`, and the median."""
    budget = Budget(50 * MEDIAN_BUDGET)
    weighted = Weighted(binarise(grammar), grammar.weights, False, budget)
    found: list[float] = []
    median, total = None, 0.0
    with precision(weighted.digits):
        try:
            for length, probability in enumerate(_series(weighted, float)):
                found.append(float(probability) / termination)
                total += found[-1]
                if median is None and total >= 0.5 - 1e-13:
                    median = length
                if length >= longest and (median is not None or length >= MEDIAN_LENGTHS):
                    break
                if length <= longest:
                    budget.left = MEDIAN_BUDGET * (1 if length == longest else 50)
        except OverBudget:
            pass
    return Lengths(found[: longest + 1], median, len(found) - 1)


def _series(weighted: Weighted, dtype: type) -> Iterator[Any]:
    grammar, close = weighted.grammar, _Closure(weighted, dtype)
    yield weighted.empty

    def row(pieces: list[Any]) -> tuple[np.ndarray, np.ndarray]:
        weights: np.ndarray = np.array([weighted.weight(piece.weight) for piece in pieces], dtype)
        return np.array([piece.parent for piece in pieces], int), weights

    def total(parents: np.ndarray, terms: np.ndarray) -> np.ndarray:
        sums: np.ndarray = np.zeros(grammar.symbols, dtype)
        np.add.at(sums, parents, terms)
        return close(sums)

    first = last = total(*row([piece for piece in grammar.pieces if piece.terminal >= 0]))
    parents, weights = row(grammar.binary)
    children = np.array([piece.children for piece in grammar.binary], int).reshape(-1, 2)
    codes, pairs = np.unique(children[:, 0] * grammar.symbols + children[:, 1], return_inverse=True)
    lefts, rights = np.divmod(codes, grammar.symbols)
    branching = np.isin(np.arange(grammar.symbols), list(grammar.branching))
    wide = np.flatnonzero(branching[lefts] & branching[rights])
    lefts, rights = np.where(branching[rights], (lefts, rights), (rights, lefts))
    history: np.ndarray = np.zeros((2, 16, len(wide)), dtype)  # each child's weight by length
    length = 1
    while True:
        yield last[0]
        weighted.budget.spend(100 + (length * len(wide) + 10 * len(pairs)) / ELEMENTS)
        if length > history.shape[1]:
            history = np.concatenate([history, np.zeros_like(history)], 1)
        history[0, length - 1], history[1, length - 1] = last[lefts[wide]], last[rights[wide]]
        sums = first[lefts] * last[rights]
        if len(wide):
            sums[wide] = np.einsum("kp,kp->p", history[0, :length], history[1, length - 1 :: -1])
        last = total(parents, weights * sums[pairs])
        length += 1


class _Closure:
    """Adds unary steps: for a large grammar in floats by iteration, if that settles quickly."""

    def __init__(self, weighted: Weighted, dtype: type) -> None:
        self._weighted, self._floats = weighted, dtype is float
        steps = [(i, j, w) for i, row in weighted.unary.items() for j, w in row.items()]
        self._iterate = self._floats and len(steps) > SMALL_CLOSURE
        self._parents, self._children = np.array([step[:2] for step in steps], int).reshape(-1, 2).T
        self._weights = np.array([step[2] for step in steps], float)
        self._symbols = np.unique(np.append(self._parents, self._children))

    def __call__(self, row: np.ndarray) -> np.ndarray:
        budget, closed = self._weighted.budget, row
        for _ in range(CLOSURE_STEPS if self._iterate else 0):
            budget.spend(20 + 4 * len(self._parents) / ELEMENTS)
            before = closed
            closed = row + np.bincount(
                self._parents, self._weights * before[self._children], len(row)
            )
            if (closed <= before * (1 + 1e-15)).all():
                return closed
        self._iterate = False
        if len(self._symbols):
            closure = self._weighted.closure
            budget.spend(3 * closure.entries)
            given = zip(self._symbols.tolist(), row[self._symbols].tolist(), strict=True)
            solved = closure.solve({i: Decimal(x) if self._floats else x for i, x in given if x})
            row[list(solved)] = list(solved.values())
        return row
