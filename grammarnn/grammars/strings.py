"""String probabilities of a context-free grammar in fractions or decimals, without PyTorch.

The chart holds only constituents that exist. Empty rules enter through each symbol's probability
of the empty string, and unary cycles through one sparse linear solve a span.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

from grammarnn.grammars.binarised import Binarised, check_length
from grammarnn.grammars.linear import Elimination, Vector
from grammarnn.grammars.numbers import DIGITS, Budget, Number, precision, to_decimal
from grammarnn.grammars.solver import solve
from grammarnn.grammars.system import Term


class Weighted:
    """A binarised grammar's numbers: fractions if `exact` and all of them are rational."""

    def __init__(
        self, grammar: Binarised, weights: Sequence[Fraction], exact: bool, budget: Budget
    ) -> None:
        self.grammar = grammar = grammar.nonzero(weights)
        self.budget = budget
        steps, given = grammar.unary_steps(), grammar.rules
        wanted = sorted({given, *(f for _, _, term in steps for f in term if f >= given)})
        solved: list[Number] = [Fraction(0)] * len(wanted)
        if grammar.nullable:
            solved = solve(grammar.empty_system(), weights, wanted, exact)
        self.exact = exact and all(isinstance(value, Fraction) for value in solved)
        # A cycle of weight 1 - d costs as many digits as d has leading zeros.
        self.digits = DIGITS + max((w.denominator.bit_length() for w in weights), default=0) // 3
        with precision(self.digits):
            convert: Any = Fraction if self.exact else to_decimal
            self.one = convert(Fraction(1))
            self._values = dict(enumerate(weights if self.exact else map(convert, weights)))
            self._values.update(zip(wanted, map(convert, solved), strict=True))
            self.empty: Number = self._values[given]
            self.unary: dict[int, Vector] = defaultdict(dict)
            for parent, child, term in steps:
                if weight := self.weight(term):
                    self.unary[parent][child] = self.unary[parent].get(child, 0) + weight

    def weight(self, term: Term) -> Any:
        if len(term) == 1:
            return self._values[term[0]]
        return math.prod(map(self._values.__getitem__, term), start=self.one)

    @cached_property
    def closure(self) -> Elimination:
        """Solves for a span's weights, given those that do not begin with a unary step."""
        with precision(self.digits):
            return Elimination(self.unary, self.budget)


class StringWeights:
    """Raises `OverBudget` once the budget of the `Weighted` is spent."""

    def __init__(self, weighted: Weighted) -> None:
        self._weighted = weighted
        self._words: dict[int, Vector] = defaultdict(dict)
        self._rules: dict[int, list[tuple[int, int, Any]]] = defaultdict(list)
        with precision(weighted.digits):
            for parent, _, terminal, term in weighted.grammar.pieces:
                if terminal >= 0:
                    word = self._words[terminal]
                    word[parent] = word.get(parent, 0) + weighted.weight(term)
            for parent, (left, right), _, term in weighted.grammar.binary:
                self._rules[left].append((right, parent, weighted.weight(term)))

    def __call__(self, tokens: Sequence[int]) -> Number:
        weighted = self._weighted
        check_length(weighted.grammar, len(tokens))
        if not tokens:
            return weighted.empty
        with precision(weighted.digits):
            chart = self._suffixes if weighted.grammar.right_linear else self._spans
            return chart(tokens).get(0, 0 * weighted.one)

    def _close(self, cell: Vector) -> Vector:
        cell = self._weighted.closure.solve(cell)
        self._weighted.budget.spend(10 + 3 * len(cell), next(iter(cell.values()), None))
        return cell

    def _join(self, lefts: Vector, rights: Vector, parents: Vector) -> None:
        looked, made, term = 4, 0, None
        for left, weight in lefts.items():
            rules = self._rules.get(left, ())
            looked += 1 + len(rules) // 4
            for right, parent, rule in rules:
                if right in rights:
                    parents[parent] = term = parents.get(parent, 0) + rule * weight * rights[right]
                    made += 3
        self._weighted.budget.left -= looked
        self._weighted.budget.spend(made, term)

    def _suffixes(self, tokens: Sequence[int]) -> Vector:
        cell = self._close(self._words[tokens[-1]])
        for token in reversed(tokens[:-1]):
            parents: Vector = {}
            self._join(self._words[token], cell, parents)
            cell = self._close(parents)
        return cell

    def _spans(self, tokens: Sequence[int]) -> Vector:
        ending: list[dict[int, Vector]] = [{}]  # by end, then by start
        for position, token in enumerate(tokens):
            cells, starts = {position: self._words[token]}, [-position]
            while starts:
                split = -heapq.heappop(starts)
                cells[split] = rights = self._close(cells[split])
                for start, lefts in ending[split].items():
                    parents = cells.get(start, {})
                    self._join(lefts, rights, parents)
                    if parents and start not in cells:
                        cells[start] = parents
                        heapq.heappush(starts, -start)
            ending.append(cells)
        return ending[-1].get(0, {})
