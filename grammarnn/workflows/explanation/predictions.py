"""What one class's posterior predicts: whether strings end, their lengths, and whole corpora."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.corpora.corpus import Corpus
from grammarnn.grammars.grammar import Grammar
from grammarnn.models.greibach.derivations import Mode
from grammarnn.models.greibach.predictive.posterior import Posterior, log_left_out, sample_posterior
from grammarnn.models.greibach.predictive.simulation import restaurants_of, simulate
from grammarnn.models.greibach.prior import Problem
from grammarnn.workflows.effort import normal_work
from grammarnn.workflows.explanation.checks import STATISTICS, statistics
from grammarnn.workflows.explanation.parses import Parse, parses

CORPORA = 120
SHARE = 0.1  # of one search's work, for the posterior's chains
MIN_HORIZON = 2_000
DRIVERS = 5  # for each class


@dataclass(frozen=True)
class Lengths:
    """Of a new string, given that it ends. `distribution` begins at length 1."""

    mean: float
    median: float
    distribution: tuple[float, ...]


@dataclass(frozen=True)
class Predictions:
    """`termination_probability` is the chance that a new string ends within `horizon` tokens."""

    termination_probability: float
    termination_error: float
    horizon: int
    lengths: Lengths
    parses: tuple[Parse, ...]


@dataclass(frozen=True)
class Driver:
    """Without one copy of this sequence the log Bayes factor would be lower by `log_ratio`."""

    index: int
    tokens: tuple[str, ...]
    count: int
    log_ratio: float
    place: str | None = field(default=None, compare=False)  # where the first copy was read


class Predicted(NamedTuple):
    predictions: Predictions
    statistics: np.ndarray  # [simulated corpora, statistics]
    left_out: np.ndarray  # log p(sequence | the others), for each different sequence


def posterior_of(
    problem: Problem, modes: Sequence[Mode], effort: float, rng: Generator
) -> Posterior:
    """Draws that cost little beside a search at this effort."""
    return sample_posterior(problem, modes, SHARE * effort * normal_work(problem.corpus), rng)


def _firsts(corpus: Corpus) -> list[int]:
    """Where each different sequence first occurs."""
    places: dict[tuple[str, ...], int] = {}
    for index, sequence in enumerate(corpus.sequences):
        places.setdefault(sequence, index)
    return list(places.values())


def _lengths(lengths: np.ndarray, shown: int) -> Lengths:
    if not len(lengths):
        return Lengths(np.nan, np.nan, ())
    shares = np.bincount(lengths, minlength=shown + 1)[1 : shown + 1] / len(lengths)
    return Lengths(float(lengths.mean()), float(np.median(lengths)), tuple(shares.tolist()))


def predict(
    posterior: Posterior, grammar: Grammar, rng: Generator, corpora: int = CORPORA
) -> Predicted:
    """Simulate about so many corpora of the observed size, and leave each sequence out."""
    problem, draws = posterior
    corpus, attempts, rows = problem.corpus, [], []
    size, longest = len(corpus.sequences), max(map(len, corpus.sequences))
    horizon = max(MIN_HORIZON, 10 * longest)
    for draw in draws:
        restaurants = restaurants_of(posterior.seating(draw, rng), problem.regular)
        for _ in range(-(-corpora // len(draws))):
            simulation = simulate(restaurants, size, horizon, rng)
            # A fixed number from each grammar, or those that seldom end would count for more.
            attempts.append(simulation.attempts[:size])
            if len(simulation.strings.counts) == size:
                rows.append(statistics(simulation.strings))
    lengths, ended = np.concatenate(attempts), np.array([(each > 0).mean() for each in attempts])
    predictions = Predictions(
        float(ended.mean()),
        float(ended.std(ddof=1) / np.sqrt(len(ended))),
        horizon,
        _lengths(lengths[lengths > 0], 2 * longest),
        parses(grammar, corpus, rng),
    )
    left_out = log_left_out(posterior, np.array(_firsts(corpus)), rng)
    return Predicted(predictions, np.reshape(rows, (-1, len(STATISTICS))), left_out)


def drivers(corpus: Corpus, regular: Predicted, context_free: Predicted) -> tuple[Driver, ...]:
    """The sequences that most favour each class, from the most context-free to the most regular."""
    ratios, firsts = context_free.left_out - regular.left_out, _firsts(corpus)
    order, counts = np.argsort(-ratios, kind="stable"), Counter(corpus.sequences)
    chosen = (*order[ratios[order] > 0][:DRIVERS], *order[ratios[order] < 0][-DRIVERS:])
    sequences, places = list(counts), corpus.places or [None] * len(corpus.sequences)
    return tuple(
        Driver(firsts[i], sequences[i], counts[sequences[i]], float(ratios[i]), places[firsts[i]])
        for i in chosen
    )
