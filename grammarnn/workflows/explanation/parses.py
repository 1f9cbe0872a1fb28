"""Example parses under a class's best grammar."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from grammarnn.charts.fused_sample import draw_all
from grammarnn.charts.fused_tables import pack
from grammarnn.corpora.corpus import Corpus
from grammarnn.grammars.grammar import Grammar

EXAMPLES = 4
LEGIBLE = 24  # tokens
TRIES = 16


@dataclass(frozen=True)
class Parse:
    """A tree in preorder: for each token, the left side of its rule and its number of children."""

    tokens: tuple[str, ...]
    symbols: tuple[str, ...]
    arities: tuple[int, ...]


def _examples(corpus: Corpus) -> list[tuple[str, ...]]:
    """Different sequences, from short ones to the longest that can be read at a glance."""
    different = sorted(dict.fromkeys(corpus.sequences), key=len)
    legible = [sequence for sequence in different if len(sequence) <= LEGIBLE] or different[:1]
    places = np.ceil(np.arange(1, EXAMPLES + 1) / EXAMPLES * len(legible)).astype(int)
    return [legible[place - 1] for place in np.unique(places)]


def parses(grammar: Grammar, corpus: Corpus, rng: Generator) -> tuple[Parse, ...]:
    """For a few sequences, the likeliest of some drawn parses. The rules are in Greibach form."""
    names = grammar.nonterminals
    numbers = {name: number for number, name in enumerate(names)}
    terminals = {token: number for number, token in enumerate(corpus.alphabet)}
    rules = [
        (numbers[left.name], terminals[token.name], tuple(numbers[s.name] for s in children))
        for (left,), (token, *children), _ in grammar.rules
    ]
    tables, order = pack(rules, len(corpus.alphabet))
    tables.rules["weight"] = np.array([float(rule.weight) for rule in grammar.rules])[order]
    found = []
    for sequence in _examples(corpus):
        copies = Corpus((sequence,) * TRIES, corpus.alphabet).strings
        nodes = draw_all(tables, copies, rng).reshape(TRIES, -1)
        if nodes["symbol"].min() >= 0:
            best = nodes[np.log(tables.rules["weight"][nodes["slot"]]).sum(axis=1).argmax()]
            symbols = tuple(names[symbol] for symbol in best["symbol"])
            found.append(Parse(sequence, symbols, tuple(best["arity"].tolist())))
    return tuple(found)
