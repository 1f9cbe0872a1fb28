"""The lengths of the strings of many grammars, from the prior or from a posterior.

A table of lengths has a row for each grammar, a column for each length from 1 to LONGEST, and a
last column for the strings that are longer or never end. Means and medians are given a length of
at most LONGEST: the prior has grammars that are nearly critical, so its uncut mean is infinite.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.compiled import kernel
from grammarnn.corpora.corpus import Corpus
from grammarnn.models.greibach.collapsed.hyperparameters import Pins, pins_of
from grammarnn.models.greibach.predictive.posterior import Posterior
from grammarnn.models.greibach.predictive.simulation import restaurants_of
from grammarnn.models.greibach.predictive.skeletons import (
    Skeleton,
    count_lengths,
    draw_skeleton,
    extinction,
    length_chances,
    posterior_skeleton,
)
from grammarnn.models.greibach.predictive.urns import Urns
from grammarnn.models.greibach.prior import Prior, Problem

LONGEST = 100


class Census(NamedTuple):
    counts: np.ndarray  # a table of simulated lengths
    chances: np.ndarray  # a table of their exact probabilities
    extinction: np.ndarray  # each grammar's chance that a string ends at all


class Summary(NamedTuple):
    """For each grammar; the first three are nan if none of its strings is short enough."""

    mean: np.ndarray
    variance: np.ndarray
    median: np.ndarray
    ended: np.ndarray  # the share of strings of at most LONGEST tokens


def _blank(grammars: int) -> Census:
    shape = grammars, LONGEST + 1
    return Census(np.zeros(shape, np.int64), np.zeros(shape), np.zeros(grammars))


@kernel
def _enter(
    census: Census, grammar: int, skeleton: Skeleton, strings: int, exact: bool, rng: Generator
) -> None:
    count_lengths(skeleton, strings, census.counts[grammar], rng)
    if exact:
        ended = length_chances(skeleton, census.chances[grammar])
        census.extinction[grammar] = extinction(skeleton, ended)


@kernel
def _take(census: Census, pins: Pins, strings: int, exact: bool, rng: Generator) -> None:
    for grammar in range(len(census.counts)):
        _enter(census, grammar, draw_skeleton(pins, np.zeros(0), rng), strings, exact, rng)


def prior_census(
    prior: Prior, regular: bool, grammars: int, strings: int, rng: Generator, exact: bool = True
) -> Census:
    """For a prior that pins m1, m2 and the arity. Without `exact`, all but the counts is 0."""
    pins, census = pins_of(Problem(Corpus((), ()), prior, regular)), _blank(grammars)
    if np.isnan([pins.m1, pins.m2, pins.arity]).any():
        raise ValueError("a census needs m1, m2 and the arity's parameter pinned")
    _take(census, pins, strings, exact, rng)
    return census


def posterior_census(posterior: Posterior, grammars: int, strings: int, rng: Generator) -> Census:
    """For grammars from each of the draws in turn."""
    seatings, census = (posterior.seating(draw, rng) for draw in posterior.draws), _blank(grammars)
    draws = [restaurants_of(seating, posterior.problem.regular) for seating in seatings]
    for grammar in range(grammars):
        skeleton = posterior_skeleton(draws[grammar % len(draws)], rng)
        _enter(census, grammar, skeleton, strings, True, rng)
    return census


def plain_counts(
    prior: Prior, regular: bool, grammars: int, strings: int, rng: Generator
) -> np.ndarray:
    """A table of simulated lengths by the urn process itself, one token at a time."""
    urns = (Urns(prior, 1, regular, rng) for _ in range(grammars))
    lengths = ([len(each.derive(LONGEST) or ()) for _ in range(strings)] for each in urns)
    return np.roll([np.bincount(each, minlength=LONGEST + 1) for each in lengths], -1, axis=1)


def _given_short(table: np.ndarray) -> np.ndarray:
    totals = table[:, :-1].sum(1, keepdims=True)
    return table[:, :-1] / np.where(totals > 0, totals, np.nan)


def summarise(table: np.ndarray) -> Summary:
    shares, lengths = _given_short(table), np.arange(1, table.shape[1])
    mean = shares @ lengths
    variance = (shares * (lengths - mean[:, None]) ** 2).sum(1)
    median = np.where(np.isnan(mean), np.nan, 1 + (shares.cumsum(1) < 0.5).sum(1))
    return Summary(mean, variance, median, 1 - table[:, -1] / table.sum(1))


def agreement(census: Census) -> np.ndarray:
    """Each grammar's p-value for its simulated lengths under its exact ones, given that they end.

    It is Massart's bound on the largest gap between the distribution functions, so it is never
    too small.
    """
    gaps = (_given_short(census.counts) - _given_short(census.chances)).cumsum(1)
    exponent = 2 * census.counts[:, :-1].sum(1) * np.nan_to_num(gaps**2).max(1)
    return np.minimum(2 * np.exp(-exponent), 1)
