"""Probabilities above context-free, by a search of sentential forms.

The forms met so far are a Markov chain, whose cycles are summed exactly. What it delivers to the
target is a lower bound; adding what it delivers to forms not yet expanded gives an upper bound.
Forms that cannot lead to the target are dropped. For a context-sensitive grammar, and for many
others, only finitely many remain, and then the answer is an exact fraction.
"""

import heapq
import math
from fractions import Fraction
from typing import Any, NamedTuple

from grammarnn.grammars.grammar import Grammar, Nonterminal, Rule
from grammarnn.grammars.hierarchy import classify
from grammarnn.grammars.numbers import Number, common, log, precision
from grammarnn.grammars.rewriting import Tokens, rewriter
from grammarnn.grammars.solver import solve
from grammarnn.grammars.system import System

#: Forms to expand by default: where a search may be endless, and where it is sure to end.
BUDGET, FINITE_BUDGET = 20_000, 500_000
FIRST_ROUND = 1000


class Bounds(NamedTuple):
    lower: Number
    upper: Number
    closed: bool  # whether the search ended, so that the two are the probability

    def floats(self) -> tuple[float, float]:
        """Rounded outwards, so that they are still bounds."""
        lower, upper = float(self.lower), float(self.upper)
        if self.closed:
            return lower, upper
        return (
            math.nextafter(lower, 0) if Fraction(lower) > self.lower else lower,
            math.nextafter(upper, 1) if Fraction(upper) < self.upper else upper,
        )


class Search:
    """Forms that may lead to `target`, or to any string if that is None.

    A variable of `system` counts the expected visits to each form. Likely and near forms come
    first, so that no endless run of sure steps takes the whole budget.
    """

    def __init__(self, grammar: Grammar, target: Tokens | None) -> None:
        self._grammar, self._target = grammar, target
        self._rewriter = rewriter(grammar)
        self._surprise = [-log(weight) for weight in grammar.weights]
        self.system = System(len(grammar.rules))
        self.success, self._unknown = self.system.add(), self.system.add()
        first = (self._rewriter.begin(), 0)
        self._variables = {first: self.system.add([()])}
        self._queue: list[tuple[float, int, float, int, Any]] = [
            (0, self._variables[first], 0, 1, first)
        ]
        self._possible = None if target is None else self._rewriter.test(target)
        self._spent = 0

    def extend(self, budget: int) -> bool:
        """Expand forms until `budget` of them have been; whether none is left."""
        steps, target, equations = self._rewriter, self._target, self.system.equations
        while self._queue and self._spent < budget:
            _, variable, surprise, depth, (state, matched) = heapq.heappop(self._queue)
            self._spent += steps.cost(state)
            for rule in self._grammar.alternatives.get(steps.left_side(state) or (), ()):
                if self._surprise[rule] == math.inf:
                    continue
                tokens, following = steps.apply(state, rule)
                done = 0 if target is None else matched + len(tokens)
                if target is not None and tokens != target[matched:done]:
                    continue
                if following is None:
                    if target is None or done == len(target):
                        equations[self.success].append((rule, variable))
                elif (node := (following, done)) in self._variables:
                    equations[self._variables[node]].append((rule, variable))
                elif self._possible is None or self._possible(following, done):
                    self._variables[node] = new = self.system.add([(rule, variable)])
                    total = surprise + self._surprise[rule]
                    heapq.heappush(
                        self._queue, (total + math.log(depth), new, total, depth + 1, node)
                    )
        return not self._queue

    def bounds(self) -> Bounds:
        self.system.equations[self._unknown] = [(entry[1],) for entry in self._queue]
        closed = not self._queue
        found = solve(self.system, self._grammar.weights, [self.success, self._unknown], closed)
        with precision():
            lower, unknown = common(found)
            return Bounds(lower, min(lower + unknown, Fraction(1)), closed)


def bounds(grammar: Grammar, target: Tokens | None, budget: int | None = None) -> Bounds:
    """On the probability of a string, or with None of termination. They tighten with the budget."""
    kind = classify(grammar)
    finite = kind == "context-sensitive" and target is not None
    if target is None and kind.endswith("indexed"):
        rules = (
            Rule(left, tuple(s for s in right if isinstance(s, Nonterminal)), weight)
            for left, right, weight in grammar.rules
        )
        grammar = Grammar(rules, grammar.start)
    budget = budget or (FINITE_BUDGET if finite else BUDGET)
    search, allowed = Search(grammar, target), budget if finite else min(budget, FIRST_ROUND)
    while True:
        search.extend(allowed)
        found = search.bounds()
        with precision():
            lower, upper = common([found.lower, found.upper])
            if found.closed or allowed == budget or upper - lower <= lower / 10**18:
                return found
        allowed = min(budget, 5 * allowed)
