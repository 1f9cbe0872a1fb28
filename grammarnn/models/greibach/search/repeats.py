"""Rebracketing runs of one token as `B -> a X X ... X`, with `X -> a X | a`.

One long rule then gives the run a peaked, negative binomial length, for which an automaton needs
a chain of states. Song is full of such runs, and no path of small edits leads from one form to the
other.
"""

import numpy as np
from numpy.random import Generator

from grammarnn.compiled import kernel
from grammarnn.corpora.corpus import Strings
from grammarnn.models.greibach.derivations import Derivations

MAX_PARTS = 12


@kernel
def _ends(tokens: np.ndarray, arities: np.ndarray, heads: np.ndarray, token: int) -> np.ndarray:
    """How far the token goes on repeating after each head, within the head's own subtree."""
    ends = heads.copy()
    for index, head in enumerate(heads):
        pending = arities[head]
        while pending > 0 and tokens[ends[index] + 1] == token:
            ends[index] += 1
            pending += arities[ends[index]] - 1
    return ends


@kernel
def _divide(
    derivations: Derivations, heads: np.ndarray, ends: np.ndarray, parts: int, rng: Generator
) -> None:
    symbols, arities = derivations
    repeated = symbols.max() + 1
    for index, head in enumerate(heads):
        end, left = ends[index], min(parts, ends[index] - head)
        arities[head] = left + arities[head : end + 1].sum() - (end - head)
        for position in range(head + 1, end + 1):
            closes = position == end or rng.random() * (end - position) < left - 1
            symbols[position], arities[position] = repeated, not closes
            left -= closes


def _again(strings: Strings) -> np.ndarray:
    again = strings.tokens == np.roll(strings.tokens, 1)
    again[strings.starts[:-1]] = False
    return again


def repeated_token(strings: Strings, rng: Generator) -> int | None:
    """A token, drawn by how often it comes at least four times running."""
    again = _again(strings)
    places = np.flatnonzero(again & np.roll(again, 1) & np.roll(again, 2))
    return int(strings.tokens[rng.choice(places)]) if len(places) else None


def repeat_runs(
    strings: Strings, derivations: Derivations, token: int, rng: Generator
) -> Derivations | None:
    """Derivations with a token's runs rebracketed, in a number of parts that suits them."""
    symbols, arities = derivations
    firsts = np.flatnonzero((strings.tokens == token) & ~_again(strings))
    ends = _ends(strings.tokens, arities, firsts, token)
    heads = firsts - (rng.random() < 0.25)  # the long rule emits the first token, or the one before
    lengths = np.where((heads == firsts) | (arities[heads] > 0), ends - heads, 0)
    if lengths.max() < 2:
        return None
    example, usable = rng.choice(len(heads), p=lengths / lengths.sum()), lengths > 0
    if rng.random() < 0.25:  # only where the grammar is in one state
        usable &= symbols[firsts] == symbols[firsts[example]]
    if rng.random() < 0.25:  # only the longer runs
        usable &= lengths >= lengths[example] * rng.random()
    mean, variance = lengths[usable].mean(), lengths[usable].var()
    parts = int(np.clip(mean**2 / (mean + variance) + rng.normal(0.3, 0.7), 2, MAX_PARTS))
    edited = Derivations(symbols.copy(), arities.copy())
    _divide(edited, heads[usable], ends[usable], parts, rng)
    if rng.random() < 0.7:  # X gets a second state, so that its own length need not be geometric
        inside = (edited.symbols > symbols.max()) & (edited.arities == 1)
        edited.symbols[1:] += inside[:-1]
    return edited
