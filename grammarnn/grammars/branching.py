"""A context-free grammar as a multi-type Galton-Watson process.

A non-terminal's offspring are the non-terminals of the rule that rewrites it. With G the vector of
offspring generating functions, the termination probabilities are the least solution of q = G(q).
"""

import math
from collections import defaultdict
from fractions import Fraction
from functools import cached_property
from typing import Literal, NamedTuple

from grammarnn.grammars.grammar import Grammar, Nonterminal, Symbol
from grammarnn.grammars.graphs import ancestors, components, derivable, reachable
from grammarnn.grammars.hierarchy import require_context_free
from grammarnn.grammars.numbers import Number, common, precision
from grammarnn.grammars.solver import Solver
from grammarnn.grammars.spectral import Matrix, radius, side_of_one
from grammarnn.grammars.system import System, Term

Criticality = Literal["subcritical", "critical", "supercritical"]
LONG_TERM = 8


class Birth(NamedTuple):
    """A rule, with its non-terminals numbered as in `Grammar.nonterminals`."""

    rule: int
    parent: int
    children: tuple[int, ...]
    tokens: int


class Branching:
    """Rules of weight 0 are left out, unless `every_rule` asks for the bare structure.

    `exact` keeps rational answers as fractions even where they are long.
    """

    def __init__(self, grammar: Grammar, *, every_rule: bool = False, exact: bool = False) -> None:
        require_context_free(grammar, "this analysis")
        self.grammar, self._exact = grammar, exact
        numbers: dict[Symbol, int] = {Nonterminal(n): i for i, n in enumerate(grammar.nonterminals)}
        self._numbers = numbers
        self.births = []
        for position, (left, right, weight) in enumerate(grammar.rules):
            if weight or every_rule:
                children = tuple([numbers[s] for s in right if s in numbers])
                parent = numbers[left[0]]
                self.births.append(Birth(position, parent, children, len(right) - len(children)))

    @cached_property
    def productive(self) -> set[int]:
        """Symbols that derive some string."""
        return set(derivable(birth[1:3] for birth in self.births))

    @cached_property
    def useful(self) -> list[Birth]:
        """Rules of some complete derivation."""
        births = [birth for birth in self.births if self.productive.issuperset(birth.children)]
        reached = set(reachable(_offspring(births), [0]))
        return [birth for birth in births if birth.parent in reached]

    @cached_property
    def audible(self) -> set[int]:
        """Useful symbols that derive a string that is not empty."""
        emitting = (birth.parent for birth in self.useful if birth.tokens)
        return ancestors((birth[1:3] for birth in self.useful), emitting)

    def system(self) -> System:
        """Variable `given + A` is the termination probability of A."""
        system = System(len(self.grammar.rules))
        variables = [system.add() for _ in self._numbers]
        for rule, parent, children, _ in self.births:
            system.equations[variables[parent]].append((rule, *[variables[c] for c in children]))
        return system

    @cached_property
    def _solver(self) -> Solver:
        return Solver(self.grammar.weights, self._exact)

    @cached_property
    def termination(self) -> list[Number]:
        """For each non-terminal, the probability that it derives a string."""
        system = self.system()
        return self._solver.solve(system, system.equations)

    def _mean_matrices(self, births: list[Birth]) -> list[tuple[list[int], Matrix]]:
        """The expected offspring within each group of mutually recursive symbols."""
        groups = components(_offspring(births), [0])
        places = {
            symbol: (g, i) for g, group in enumerate(groups) for i, symbol in enumerate(group)
        }
        matrices: list[dict[int, dict[int, Fraction]]] = [
            {i: {} for i in range(len(group))} for group in groups
        ]
        weights = self.grammar.weights
        for rule, parent, children, _ in births:
            if parent in places:
                group, i = places[parent]
                row = matrices[group][i]
                for other, j in map(places.__getitem__, children):
                    if other == group:
                        row[j] = row[j] + weights[rule] if j in row else weights[rule]
        return [
            (group, matrix) for group, matrix in zip(groups, matrices, strict=True) if matrix[0]
        ]

    @cached_property
    def _growth(self) -> list[tuple[float, Matrix]]:
        return [(radius(matrix), matrix) for _, matrix in self._mean_matrices(self.births)]

    @property
    def spectral_radius(self) -> float:
        """The long-run growth of a generation, over the symbols that the start can reach."""
        return max((value for value, _ in self._growth), default=0.0)

    @cached_property
    def criticality(self) -> Criticality:
        """Whether the spectral radius is below, exactly at or above 1."""
        sides = (
            side_of_one(m) if abs(r - 1) < 1e-3 else (r > 1) - (r < 1) for r, m in self._growth
        )
        names: tuple[Criticality, ...] = ("subcritical", "critical", "supercritical")
        return names[1 + max(sides, default=-1)]

    @cached_property
    def finite_mean(self) -> bool:
        """Whether length has a finite mean given termination.

        It is infinite just when some critical group of symbols surely terminates and emits.
        """
        if self.criticality == "subcritical":
            return True
        sure = {
            s for s in self.audible if isinstance(q := self.termination[s], Fraction) and q == 1
        }
        groups = self._mean_matrices(self.useful) if sure else []
        return all(side_of_one(matrix) for group, matrix in groups if sure.issuperset(group))

    def counting_system(self, per_terminal: bool) -> tuple[System, list[int]]:
        """Variables for the termination probability, then for it times the expected tokens.

        Tokens are counted all together, or for each of `Grammar.terminals`.
        """
        system = self.system()
        given, terminals = system.given, self.grammar.terminals
        outside = {symbol: system.add([] if symbol else [()]) for symbol in self.audible}
        total, variables = system.add(), {terminal: system.add() for terminal in terminals}
        for rule, parent, children, tokens in self.useful:
            if parent not in outside:
                continue
            head, inside = (rule, outside[parent]), tuple([given + child for child in children])
            befores, afters = _products(system, inside), _products(system, inside[::-1])
            for child, before, after in zip(children, befores, afters[-2::-1], strict=False):
                if child in outside:
                    system.equations[outside[child]].append(head + before + after)
            inside = befores[-1]
            if not per_terminal:
                system.equations[total] += [head + inside] * tokens
                continue
            for symbol in self.grammar.rules[rule].right:
                if symbol not in self._numbers:
                    system.equations[variables[symbol.name]].append(head + inside)
        return system, [given, *(variables.values() if per_terminal else [total])]

    def _expected(self, per_terminal: bool) -> list[Number]:
        system, wanted = self.counting_system(per_terminal)
        values = self._solver.solve(system, wanted)
        with precision():
            termination, *totals = common(values)
            return [total / termination for total in totals]

    @cached_property
    def expected_length(self) -> Number | float | None:
        """Given termination: infinite for a critical grammar, None if it never terminates."""
        if 0 not in self.productive:
            return None
        return self._expected(per_terminal=False)[0] if self.finite_mean else math.inf

    @cached_property
    def expected_tokens(self) -> dict[str, Number] | None:
        """Each terminal's mean count in a string, given termination; None unless all are finite."""
        if 0 not in self.productive or not self.finite_mean:
            return None
        return dict(zip(self.grammar.terminals, self._expected(per_terminal=True), strict=True))

    @cached_property
    def self_embedding(self) -> list[str]:
        """The symbols A that derive u A v for strings u and v, neither of them empty."""
        groups = components(_offspring(self.useful), [0])
        group_of = {symbol: number for number, group in enumerate(groups) for symbol in group}
        symbols = list(self._numbers)
        silent = {symbol for i, symbol in enumerate(symbols) if i not in self.audible}
        on_left, on_right = set(), set()
        for rule, parent, children, _ in self.useful:
            group = group_of[parent]
            inside = {symbols[child] for child in children if group_of[child] == group}
            if inside:
                heard = [
                    symbol for symbol in self.grammar.rules[rule].right if symbol not in silent
                ]
                if not inside.isdisjoint(heard[1:]):
                    on_left.add(group)
                if not inside.isdisjoint(heard[:-1]):
                    on_right.add(group)
        nested = on_left & on_right
        return [symbol.name for i, symbol in enumerate(symbols) if group_of.get(i) in nested]


def _products(system: System, factors: Term) -> list[Term]:
    """A short term for each prefix of a product, so that a long rule costs only its length."""
    products: list[Term] = [()]
    for factor in factors:
        term = (*products[-1], factor)
        products.append(term if len(term) <= LONG_TERM else (system.add([term]),))
    return products


def _offspring(births: list[Birth]) -> dict[int, list[int]]:
    children: dict[int, list[int]] = defaultdict(list)
    for birth in births:
        children[birth.parent] += birth.children
    return children
