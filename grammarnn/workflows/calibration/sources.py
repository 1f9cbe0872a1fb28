"""The data sets that `calibrate` makes up.

A string that has not ended within `length_limit` tokens is discarded, and another is drawn from the
same grammar: a researcher too has only strings that ended.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from numpy.random import Generator

from grammarnn.corpora.corpus import Corpus, Strings
from grammarnn.corpora.text import MAX_SEQUENCE_TOKENS
from grammarnn.errors import InputError
from grammarnn.grammars.grammar import Grammar
from grammarnn.grammars.sampling import draw
from grammarnn.models.greibach.derivations import Mode
from grammarnn.models.greibach.predictive.posterior import sample_posterior
from grammarnn.models.greibach.predictive.simulation import Restaurants, restaurants_of, simulate
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.rivals.surrogates import surrogates
from grammarnn.workflows.effort import normal_work

MIN_LIMIT = 50
GRAMMARS = 200  # tried for one data set, before giving up
PATIENCE = 20  # strings drawn from a written grammar for each that is wanted


class DataSet(NamedTuple):
    corpus: Corpus
    redrawn: int = 0  # strings that were discarded


def length_limit(corpus: Corpus) -> int:
    return min(max(2 * max(map(len, corpus.sequences)), MIN_LIMIT), MAX_SEQUENCE_TOKENS)


def _decoded(strings: Strings, alphabet: tuple[str, ...]) -> Corpus:
    tokens = [alphabet[token] for token in strings.tokens.tolist()]
    return Corpus(tuple(tuple(tokens[a:b]) for a, b in pairwise(strings.starts)), alphabet)


def regular_draws(
    problem: Problem, modes: Sequence[Mode], count: int, rng: Generator
) -> list[Restaurants]:
    """So many states of the regular posterior, each with hyperparameters of its own."""
    posterior = sample_posterior(problem, modes, normal_work(problem.corpus), rng, most=count)
    draws = (posterior.draws[index % len(posterior.draws)] for index in range(count))
    return [restaurants_of(posterior.seating(draw, rng), regular=True) for draw in draws]


def from_posterior(corpus: Corpus, restaurants: Restaurants, rng: Generator) -> DataSet:
    """As many strings as the corpus has, from one grammar."""
    size, limit = len(corpus.sequences), length_limit(corpus)
    for _ in range(GRAMMARS):
        strings, attempts = simulate(restaurants, size, limit, rng)
        if len(strings.counts) == size:
            return DataSet(_decoded(strings, corpus.alphabet), len(attempts) - size)
    raise InputError(f"under this prior, the fitted automata seldom end within {limit:,} tokens")


def from_markov_chain(corpus: Corpus, order: int, rng: Generator) -> DataSet:
    strings = surrogates(corpus.strings, len(corpus.alphabet), order, rng)
    return DataSet(_decoded(strings, corpus.alphabet))


def from_grammar(grammar: Grammar, size: int, limit: int, rng: Generator) -> DataSet:
    """Empty strings are discarded too, since a corpus has none."""
    kept: list[Sequence[str]] = []
    begun = 0
    while len(kept) < size:
        if begun > PATIENCE * (size + 10):
            raise InputError(f"power: few of the grammar's strings have from 1 to {limit:,} tokens")
        drawn = draw(grammar, size - len(kept), rng)
        kept += [sequence for sequence in drawn.sequences if 0 < len(sequence) <= limit]
        begun += len(drawn.sequences) + drawn.failed + drawn.cut_off
    return DataSet(Corpus.of(kept), begun - size)
