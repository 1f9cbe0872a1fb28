"""A regular grammar as matrices of fractions.

With L the steps that emit nothing, A_a those that emit a, and M = (I - L)^-1,

    P(a1 ... an) = initial M A_a1 M ... A_an M final
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from grammarnn.errors import InputError
from grammarnn.grammars.branching import Branching
from grammarnn.grammars.constructions import Names
from grammarnn.grammars.grammar import Grammar
from grammarnn.grammars.hierarchy import classify
from grammarnn.grammars.linear import Elimination
from grammarnn.grammars.numbers import Budget

MAX_ENTRIES = 5_000_000


@dataclass(frozen=True, eq=False)
class MatrixForm:
    """Arrays of `Fraction`; `.astype(float)` rounds them."""

    states: tuple[str, ...]
    initial: np.ndarray
    silent: np.ndarray  # L
    emitting: dict[str, np.ndarray]  # A_a
    final: np.ndarray

    @cached_property
    def closure(self) -> np.ndarray:
        """M, the sum of the powers of L."""
        rows = {i: {j: x for j, x in enumerate(row) if x} for i, row in enumerate(self.silent)}
        factors, closure = Elimination(rows, Budget()), 0 * self.silent
        for column in rows:
            solved = factors.solve({column: Fraction(1)})
            closure[list(solved), column] = list(solved.values())
        return closure

    def probability(self, tokens: Sequence[str]) -> Fraction:
        vector = self.initial @ self.closure
        for token in tokens:
            vector = vector @ self.emitting.get(token, 0 * self.silent) @ self.closure
        return vector @ self.final

    def to_json(self) -> dict[str, Any]:
        return {
            "states": self.states,
            **{
                key: getattr(self, key).astype(str).tolist()
                for key in ("initial", "silent", "final")
            },
            "emitting": {
                token: array.astype(str).tolist() for token, array in self.emitting.items()
            },
        }

    def __str__(self) -> str:
        arrays = {"initial": self.initial[None], "silent": self.silent}
        arrays |= {f"emitting {token!r}": matrix for token, matrix in self.emitting.items()}
        lines = ["states: " + " ".join(self.states)]
        for title, array in (*arrays.items(), ("final", self.final[None])):
            width = max(len(str(entry)) for entry in array.flat)
            lines += [f"{title}:", *("".join(f"  {x!s:>{width}}" for x in row) for row in array)]
        return "\n".join(lines)


def matrix_form(grammar: Grammar) -> MatrixForm:
    """A rule of several tokens passes through states of its own. Useless rules are left out."""
    if classify(grammar) != "regular":
        raise InputError(
            f"only a regular grammar has a matrix form; this one is {classify(grammar)}"
        )
    names, written = Names(grammar.nonterminals), grammar.nonterminals
    steps: list[tuple[str, str | None, str, Fraction]] = []
    endings: list[tuple[str, Fraction]] = []
    end = names.new("End").name
    for rule, parent, children, count in Branching(grammar).useful:
        state, weight = written[parent], grammar.weights[rule]
        if not count and not children:
            endings.append((state, weight))
            continue
        tokens: list[str | None] = [symbol.name for symbol in grammar.rules[rule].right[:count]]
        for token in tokens[:-1]:
            steps.append((state, token, names.new(written[parent]).name, weight))
            state, weight = steps[-1][2], Fraction(1)
        steps.append(
            (state, (tokens or [None])[-1], written[children[0]] if children else end, weight)
        )
    states = tuple(dict.fromkeys([written[0], *(state for step in steps for state in step[::2])]))
    places, size = {state: place for place, state in enumerate(states)}, len(states)
    if size**2 * (len(grammar.terminals) + 1) > MAX_ENTRIES:
        raise InputError(f"the matrices would have more than {MAX_ENTRIES:,} entries")
    matrices = {t: np.full((size, size), Fraction(0)) for t in (None, *grammar.terminals)}
    for source, token, target, weight in steps:
        matrices[token][places[source], places[target]] += weight
    initial, final = np.full((2, size), Fraction(0))
    initial[0] = Fraction(1)
    for state, weight in endings + [(end, Fraction(1))] * (end in places):
        final[places[state]] += weight
    emitting = {token: matrices[token] for token in grammar.terminals}
    return MatrixForm(states, initial, matrices[None], emitting, final)
