"""Generated languages whose class is known, each defined by a weighted Greibach grammar."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from grammarnn.corpora.corpus import Corpus
from grammarnn.errors import InputError

#: For each left side, the weight of each right side "a B1 ... BL". The first left side is the
#: start symbol, and is on no right side. Weights are relative.
WeightedRules = Mapping[str, Mapping[str, float]]

SIZE = 100
SEED = 0
MAX_LENGTH = 100_000

LANGUAGES: Mapping[str, WeightedRules] = {
    # a^n b^n
    "anbn": {
        "S": {"a X B": 0.85, "a B": 0.15},
        "X": {"a X B": 0.72, "a B": 0.28},
        "B": {"b": 1},
    },
    # Properly nested brackets of two kinds
    "dyck": {
        "S": {"( R X": 0.25, "[ Q X": 0.25, "( R": 0.25, "[ Q": 0.25},
        "X": {"( R X": 0.25, "[ Q X": 0.25, "( R": 0.25, "[ Q": 0.25},
        "R": {"( R R": 0.15, "[ Q R": 0.15, ")": 0.7},
        "Q": {"( R Q": 0.15, "[ Q Q": 0.15, "]": 0.7},
    },
    # A string over {a, b}, then its reverse
    "mirror": {
        "S": {"a X A": 0.45, "b X B": 0.45, "a A": 0.05, "b B": 0.05},
        "X": {"a X A": 0.35, "b X B": 0.35, "a A": 0.15, "b B": 0.15},
        "A": {"a": 1},
        "B": {"b": 1},
    },
    # Sums and products of x, with parentheses
    "arithmetic": {
        "S": {"x O E": 0.5, "( E C O E": 0.3, "( E C": 0.2},
        "E": {"x": 0.5, "x O E": 0.28, "( E C": 0.15, "( E C O E": 0.07},
        "O": {"+": 0.6, "*": 0.4},
        "C": {")": 1},
    },
    # Reber's finite-state grammar
    "reber": {
        "S": {"B N1": 1},
        "N1": {"T N2": 0.5, "P N3": 0.5},
        "N2": {"S N2": 0.5, "X N4": 0.5},
        "N3": {"T N3": 0.5, "V N5": 0.5},
        "N4": {"X N3": 0.5, "S N6": 0.5},
        "N5": {"P N4": 0.5, "V N6": 0.5},
        "N6": {"E": 1},
    },
    # (ab)^n
    "abn": {"S": {"a B": 1}, "B": {"b A": 0.75, "b": 0.25}, "A": {"a B": 1}},
    # a^n b^m
    "anbm": {
        "S": {"a A": 0.75, "a B": 0.25},
        "A": {"a A": 0.75, "a B": 0.25},
        "B": {"b B": 0.75, "b": 0.25},
    },
}
RECURSIVE = ("anbn", "dyck", "mirror", "arithmetic")


class Generated(NamedTuple):
    """A corpus and, for each of its tokens in order, the rule that emitted it."""

    corpus: Corpus
    symbols: np.ndarray  # int32 [tokens]: the left side's position in the grammar; 0 is the start
    arities: np.ndarray  # int32 [tokens]: how many non-terminals the right side has


def generate(grammar: WeightedRules, size: int, seed: int) -> Generated:
    """Draw `size` independent strings by leftmost derivation."""
    numbers = {left: number for number, left in enumerate(grammar)}
    rights = [[right.split() for right in rules] for rules in grammar.values()]
    used = {child for rules in rights for right in rules for child in right[1:]}
    if unusable := {child for child in used if not numbers.get(child)}:
        raise InputError(f"{min(unusable)} is on a right side, but is the start or has no rules")
    bounds = [np.cumsum(list(rules.values())) for rules in grammar.values()]
    rng = np.random.default_rng(seed)
    sequences, symbols, arities = [], [], []
    for _ in range(size):
        stack = [0]
        sequence: list[str] = []
        while stack:
            if len(sequence) == MAX_LENGTH:
                raise InputError(f"a derivation had not ended after {MAX_LENGTH:,} tokens")
            symbol = stack.pop()
            rule = bounds[symbol].searchsorted(rng.random() * bounds[symbol][-1], side="right")
            token, *children = rights[symbol][rule]
            stack.extend(numbers[child] for child in reversed(children))
            sequence.append(token)
            symbols.append(symbol)
            arities.append(len(children))
        sequences.append(sequence)
    return Generated(Corpus.of(sequences), np.array(symbols, np.int32), np.array(arities, np.int32))


def example(name: str, size: int = SIZE, seed: int = SEED) -> Corpus:
    """Strings of one of `LANGUAGES`; with the defaults, the corpus `example:NAME`."""
    if name.lower() not in LANGUAGES:
        raise InputError(f"there is no example {name!r}; choose from {', '.join(LANGUAGES)}")
    return generate(LANGUAGES[name.lower()], size, seed).corpus
