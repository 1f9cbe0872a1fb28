"""Derivations of a corpus under Greibach rules.

Each rule emits one token, so a derivation is a left side and an arity for each token: the tokens
are its tree's nodes in preorder. Symbol 0 is the start symbol; other numbers only tell
non-terminals apart.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from grammarnn.charts.fused_tables import Rule
from grammarnn.corpora.corpus import Strings

ABSENT = -1
Counts = dict[Rule, float]


class Derivations(NamedTuple):
    """One derivation for each of `Corpus.strings`, aligned with its tokens."""

    symbols: np.ndarray  # int32 [tokens]; ABSENT throughout a string that has no derivation yet
    arities: np.ndarray  # int32 [tokens]


def rules_used(strings: Strings, derivations: Derivations) -> list[Rule]:
    """The rule that emits each token."""
    rules: list[Rule] = []
    finished: list[int] = []
    nodes = zip(*(column[::-1].tolist() for column in (*derivations, strings.tokens)), strict=True)
    for symbol, arity, terminal in nodes:
        rules.append((symbol, terminal, tuple(finished.pop() for _ in range(arity))))
        finished.append(symbol)
    return rules[::-1]


def rule_counts(strings: Strings, derivations: Derivations) -> Counts:
    return dict(Counter(rules_used(strings, derivations)))


class Mode(NamedTuple):
    """A grammar that the search found, as derivations typical of it."""

    derivations: Derivations
    score: float  # about the log evidence that lies near it
