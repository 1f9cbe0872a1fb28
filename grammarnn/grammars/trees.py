"""Parse trees, from the rules of a leftmost derivation."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from grammarnn.grammars.grammar import Grammar, Nonterminal, Symbol
from grammarnn.grammars.numbers import log


class Parse(NamedTuple):
    tree: str  # bracketed, as `nltk.Tree.fromstring` reads it
    log_probability: float  # of this derivation, not divided by the string's probability
    rules: tuple[int, ...]  # positions in `Grammar.rules`, in leftmost order


_BRACKETS = str.maketrans({"(": "-LRB-", ")": "-RRB-", " ": "\N{OPEN BOX}"})


def parse_of(grammar: Grammar, rules: Sequence[int]) -> Parse:
    remaining, parts = iter(rules), []
    pending: list[Symbol | None] = [grammar.start]
    while pending:
        symbol = pending.pop()
        if symbol is None:
            parts.append(")")
        elif isinstance(symbol, Nonterminal):
            parts.append(" (" + symbol.name.translate(_BRACKETS))
            pending += [None, *reversed(grammar.rules[next(remaining)].right)]
        else:
            parts.append(" " + symbol.name.translate(_BRACKETS))
    total = math.fsum(log(grammar.weights[rule]) for rule in rules)
    return Parse("".join(parts)[1:], total, tuple(rules))
