"""Naming phrases: `B -> a R C`, where the one chain `R` spells the rest of a phrase wherever it is.

An automaton needs a copy of that chain for each place, since its state must remember `C`.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.charts.fused import START
from grammarnn.charts.trees import links, parents_of
from grammarnn.corpora.corpus import Strings
from grammarnn.models.greibach.derivations import Counts, Derivations, distinct_rules
from grammarnn.models.greibach.search.edits import sizes

LONGEST = 10
CALL = 1.5  # what a rule with one more child costs, in rules
NOISE = 0.4
STEP = 0.8  # a symbol is a step if one rule has this share of its uses
WORK = 900  # for each token, to weigh every phrase


class _Phrase(NamedTuple):
    saving: float  # about how many rules fewer the grammar would have
    length: int
    heads: np.ndarray  # where it starts


def _best_phrase(strings: Strings, derivations: Derivations, rng: Generator) -> _Phrase:
    """The phrase that saves most, after some noise is added to every saving."""
    tokens, (symbols, arities) = strings.tokens.astype(np.int64), derivations
    rules = distinct_rules(strings, derivations)[1]
    freed = np.append(0, np.cumsum(1 / np.bincount(rules)[rules]))
    ends = links(arities.astype(np.int32)).ends
    heads, names = np.arange(len(tokens)), tokens
    best = _Phrase(-np.inf, 0, heads)
    for length in range(2, LONGEST + 1):
        room = heads + length <= ends[heads]
        heads = heads[room]
        if not len(heads):
            break
        spelt = names[room] << 32 | tokens[heads + length - 1]
        order = np.argsort(spelt, kind="stable")
        heads, again = heads[order], np.diff(spelt[order], prepend=-1) == 0
        names = np.cumsum(~again) - 1
        apart = ~again | (np.diff(heads, prepend=0) >= length)
        at, name = heads[apart], names[apart]
        after = np.where(at + length < ends[at], symbols.take(at + length, mode="clip"), 0)
        calls = np.unique(name << 32 | symbols[at] << 16 | after)
        savings: np.ndarray = np.bincount(name, freed[at + length] - freed[at]) - (length - 1)
        savings -= np.bincount(calls >> 32, np.where(calls & 0xFFFF, CALL, 1.0))
        savings = np.where(np.bincount(calls >> 32) > 1, savings, -np.inf)
        savings += NOISE * rng.gumbel(size=len(savings))
        if savings.max() > best.saving:
            best = _Phrase(savings.max(), length, at[name == savings.argmax()])
    return best


def _named(derivations: Derivations, phrase: _Phrase) -> Derivations:
    """The derivations with a new chain of symbols for the phrase."""
    symbols, arities = derivations.symbols.copy(), derivations.arities.copy()
    steps = np.arange(1, phrase.length)
    rest = phrase.heads[:, None] + steps
    arities[phrase.heads] += 1 + (arities[rest] - 1).sum(1)
    symbols[rest], arities[rest] = symbols.max() + steps, steps < phrase.length - 1
    return Derivations(symbols, arities)


def name_phrases(
    strings: Strings, derivations: Derivations, most: int, least: float, rng: Generator
) -> tuple[Derivations, int]:
    """Name up to `most` phrases, the best first, while each saves `least` rules; count them too."""
    for count in range(most):
        phrase = _best_phrase(strings, derivations, rng)
        if phrase.saving < least:
            return derivations, count
        derivations = _named(derivations, phrase)
    return derivations, most


def like_steps(counts: Counts) -> list[tuple[int, list[int]]]:
    """Each token that several steps emit, with those steps."""
    totals, steps = sizes(counts), defaultdict(list)
    for (left, token, _), count in counts.items():
        if left != START and count >= STEP * totals[left]:
            steps[token].append(left)
    return [(token, symbols) for token, symbols in steps.items() if len(symbols) > 1]


def name_token(derivations: Derivations, nodes: np.ndarray) -> Derivations:
    """The marked nodes as leaves of one new symbol, their children handed to their parents.

    `B -> a C` and `C -> b D` become `B -> a R D` and `R -> b`. A root is left as it is, and so is a
    node whose parent is marked.
    """
    symbols, arities = derivations.symbols.copy(), derivations.arities.copy()
    parents = parents_of(links(arities.astype(np.int32)))
    nodes = nodes & ~nodes[parents]
    np.add.at(arities, parents[nodes], arities[nodes])
    symbols[nodes], arities[nodes] = symbols.max() + 1, 0
    return Derivations(symbols, arities)
