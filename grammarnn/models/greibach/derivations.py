"""Derivations of a corpus under Greibach rules.

Each rule emits one token, so a derivation is a left side and an arity for each token: the tokens
are its tree's nodes in preorder. Symbol 0 is the start symbol; other numbers only tell
non-terminals apart.
"""

from typing import NamedTuple

import numpy as np

from grammarnn.charts.fused_tables import Rule
from grammarnn.charts.trees import links, number
from grammarnn.corpora.corpus import Strings

ABSENT = -1
Counts = dict[Rule, float]


class Derivations(NamedTuple):
    """One derivation for each of `Corpus.strings`, aligned with its tokens."""

    symbols: np.ndarray  # int32 [tokens]; ABSENT throughout a string that has no derivation yet
    arities: np.ndarray  # int32 [tokens]


class Mode(NamedTuple):
    """A grammar that the search found, as derivations typical of it."""

    derivations: Derivations
    score: float  # about the log evidence that lies near it


def distinct_rules(strings: Strings, derivations: Derivations) -> tuple[list[Rule], np.ndarray]:
    """The different rules, and which of them emits each token."""
    tree, symbols = (
        links(derivations.arities.astype(np.int32)),
        derivations.symbols.astype(np.int64),
    )
    numbers = number(tree, symbols << 32 | strings.tokens, symbols, False)
    _, firsts, which = np.unique(numbers, return_index=True, return_inverse=True)
    rights = (symbols[tree.children[tree.starts[i] : tree.starts[i + 1]]].tolist() for i in firsts)
    columns = symbols[firsts].tolist(), strings.tokens[firsts].tolist(), map(tuple, rights)
    return list(zip(*columns, strict=True)), which


def rules_used(strings: Strings, derivations: Derivations) -> list[Rule]:
    """The rule that emits each token."""
    rules, which = distinct_rules(strings, derivations)
    return [rules[index] for index in which.tolist()]


def rule_counts(strings: Strings, derivations: Derivations) -> Counts:
    rules, which = distinct_rules(strings, derivations)
    return dict(zip(rules, np.bincount(which).tolist(), strict=True))
