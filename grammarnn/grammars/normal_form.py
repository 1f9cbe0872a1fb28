"""Chomsky normal form, with each new weight an unknown of a system in the old weights.

With e the probabilities of the empty string and U the weights of handing a whole span down,
`A -> B C` weighs the sum over A' of (I - U)^-1 [A, A'] w(A' -> B C), and likewise `A -> a`.
"""

from collections import defaultdict
from typing import NamedTuple

from grammarnn.errors import InputError
from grammarnn.grammars.binarised import Binarised
from grammarnn.grammars.graphs import reachable
from grammarnn.grammars.system import System, Term

#: Removing unary and empty rules may add this many terms.
MAX_TERMS = 2_000_000


class TooManyRules(InputError):
    """The normal form would not fit in memory."""


class NormalForm(NamedTuple):
    """Rules, each with the variable of `system` that is its weight."""

    system: System
    words: dict[tuple[int, int], int]  # terminal, parent
    pairs: dict[tuple[int, int, int], int]  # left, right, parent
    empty: range  # each symbol's probability of the empty string


def normal_form(grammar: Binarised) -> NormalForm:
    system = grammar.empty_system()
    sides: dict[int, list[tuple[tuple[int, ...], Term]]] = defaultdict(list)
    for piece in grammar.pieces:
        if piece.terminal >= 0:
            sides[piece.parent].append(((piece.terminal,), piece.weight))
    for piece in grammar.binary:
        sides[piece.parent].append((piece.children, piece.weight))
    steps: dict[int, list[tuple[int, Term]]] = defaultdict(list)
    above: dict[int, list[int]] = defaultdict(list)
    for parent, child, weight in grammar.unary_steps():
        steps[child].append((parent, weight))
        above[child].append(parent)

    ancestors, added = {}, 0
    for owner, owned in sides.items():
        ancestors[owner] = reachable(above, [owner])
        if above[owner]:
            added += sum(len(owned) + len(steps[symbol]) for symbol in ancestors[owner])
        if added > MAX_TERMS:
            raise TooManyRules(
                f"removing the unary and empty rules takes more than {MAX_TERMS:,} terms"
            )

    folded: dict[tuple[int, ...], list[Term]] = defaultdict(list)
    for owner, owned in sides.items():
        closure: dict[int, Term] = {owner: ()}
        if above[owner]:
            closure = {s: (system.add([()] if s == owner else []),) for s in ancestors[owner]}
            for child, factor in closure.items():
                for parent, weight in steps[child]:
                    system.equations[closure[parent][0]].append(weight + factor)
        for ancestor, factor in closure.items():
            for side, weight in owned:
                folded[*side, ancestor].append(weight + factor)

    form = NormalForm(system, {}, {}, range(grammar.rules, grammar.rules + grammar.symbols))
    for key, terms in sorted(folded.items()):
        variable = terms[0][0] if len(terms) == len(terms[0]) == 1 else system.add(terms)
        if len(key) == 2:
            form.words[key[0], key[1]] = variable
        else:
            form.pairs[key[0], key[1], key[2]] = variable
    return form
