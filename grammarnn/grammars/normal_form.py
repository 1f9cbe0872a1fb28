"""A grammar without unary and empty rules, whose weights are functions of the old ones.

With e the probabilities of the empty string and U the weights of handing a whole span down,
`A -> side` weighs the sum over A' of (I - U)^-1 [A, A'] w(A' -> side). Both factors are unknowns
of a system. Their products, which can be many, are only listed, to be taken as arrays.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from grammarnn.errors import InputError
from grammarnn.grammars.binarised import Binarised
from grammarnn.grammars.graphs import reachable
from grammarnn.grammars.system import System, Term

#: Limits on the terms of the closure's equations, and on the products.
MAX_TERMS, MAX_PRODUCTS = 500_000, 20_000_000
WORD = -1

Side = tuple[int, int]


class TooManyRules(InputError):
    """The normal form would not fit in memory."""


class NormalForm(NamedTuple):
    """A side is (WORD, terminal) or (left, right).

    In a right-linear grammar it is (terminal, child), where the child `symbols` ends the string.
    """

    system: System
    variables: list[int]  # each symbol's probability of the empty string, then the factors
    rules: np.ndarray  # [rules, 3]: a side and its parent, sorted
    factors: np.ndarray  # [2, products]: positions in `variables`
    owners: np.ndarray  # [products]: the rule that each adds to, sorted


def _sides(grammar: Binarised) -> dict[int, dict[Side, list[Term]]]:
    sides: dict[int, dict[Side, list[Term]]] = defaultdict(lambda: defaultdict(list))
    emitted = defaultdict(list)
    for parent, _, terminal, weight in grammar.pieces:
        if terminal >= 0:
            side = (terminal, grammar.symbols) if grammar.right_linear else (WORD, terminal)
            sides[parent][side].append(weight)
            emitted[parent].append((terminal, weight))
    for parent, (left, right), _, weight in grammar.binary:
        if grammar.right_linear:
            for terminal, emission in emitted[left]:
                sides[parent][terminal, right].append(weight + emission)
        else:
            sides[parent][left, right].append(weight)
    return sides


def normal_form(grammar: Binarised) -> NormalForm:
    system, sides = grammar.empty_system(), _sides(grammar)
    steps: dict[int, list[tuple[int, Term]]] = defaultdict(list)
    above: dict[int, list[int]] = defaultdict(list)
    for parent, child, weight in grammar.unary_steps():
        steps[child].append((parent, weight))
        above[child].append(parent)
    ancestors, terms, products = {}, 0, 0
    for owner, owned in sides.items():
        ancestors[owner] = reachable(above, [owner])
        terms += sum(len(steps[symbol]) for symbol in ancestors[owner])
        products += len(owned) * len(ancestors[owner])
        if terms > MAX_TERMS or products > MAX_PRODUCTS:
            raise TooManyRules(
                "the grammar has too many chains of unary and empty rules for a chart"
            )

    variables = list(range(grammar.rules, grammar.rules + grammar.symbols))
    one, rows = system.add([()]), [np.empty((5, 0), np.int64)]
    for owner, owned in sides.items():
        closure = {owner: one}
        if above[owner]:
            closure = {s: system.add([()] if s == owner else []) for s in ancestors[owner]}
            for child, variable in closure.items():
                for parent, weight in steps[child]:
                    system.equations[closure[parent]].append((*weight, variable))
        first = len(variables)
        variables += [
            t[0][0] if len(t) == len(t[0]) == 1 else system.add(t) for t in owned.values()
        ]
        variables += closure.values()
        side, ancestor = np.indices((len(owned), len(closure))).reshape(2, -1)
        keys, parents = np.array(list(owned))[side].T, np.array(list(closure))[ancestor]
        rows.append(np.stack([*keys, parents, first + side, first + len(owned) + ancestor]))
    table = np.concatenate(rows, 1)
    table = table[:, np.lexsort(table[2::-1])]
    opens = np.diff(table[:3], prepend=-2).any(0)
    return NormalForm(system, variables, table[:3, opens].T, table[3:], opens.cumsum() - 1)
