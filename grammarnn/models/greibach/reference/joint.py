"""p(corpus, derivations): a floor under the evidence, since the evidence sums it over derivations.

It is a sum over how many tables serve each rule. Where there are few such choices they are all
listed. Otherwise Jensen's inequality bounds the sum from below, under independent table counts;
the expectation is computed exactly, by convolution, so the bound involves no sampling.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import entr, gammaln, logsumexp, softmax

from grammarnn.models.greibach.derivations import Derivations, rule_counts
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.reference.marginals import (
    Concentration,
    Term,
    evaluate,
    log_rising,
    log_stirling,
    shape_terms,
)

MAX_LISTED = 100_000
ITERATIONS = 30
NEGLIGIBLE = 1e-18


def log_joint(problem: Problem, derivations: Derivations, *, listed: int = MAX_LISTED) -> float:
    """log p(corpus, derivations), whatever atoms the non-terminals stand for, or a lower bound.

    It is exact when the product of the rules' counts is at most `listed`.
    """
    _check(problem, derivations)
    if problem.regular and derivations.arities.max() > 1:
        return -math.inf
    counts = rule_counts(problem.corpus.strings, derivations)
    customers = [int(count) for count in counts.values()]
    stirling = log_stirling(customers)
    seatings = [stirling[count] for count in customers]
    terms = _terms(problem, list(counts), Counter(derivations.symbols.tolist()))
    if math.prod(customers) > listed:
        return _mean_field(terms, seatings)
    shared = np.flatnonzero(np.array(customers) > 1)
    extra = np.indices([customers[rule] for rule in shared])
    total = evaluate(terms, lambda count: count.sum() + np.tensordot(count[shared], extra, 1))
    for rule, tables in zip(shared, extra, strict=True):
        total = total + seatings[rule][tables]
    return float(logsumexp(total))


def _check(problem: Problem, derivations: Derivations) -> None:
    starts, (symbols, arities) = problem.corpus.strings.starts, derivations
    if not len(symbols) == len(arities) == starts[-1]:
        raise ValueError("derivations need a left side and an arity for every token")
    # The stack first falls below its starting depth where each string ends.
    lowest = np.minimum.accumulate(np.cumsum(np.append(0, arities - 1)))
    ends = np.flatnonzero(np.diff(lowest)) + 1
    if not np.array_equal(ends, starts[1:]) or arities.min() < 0:
        raise ValueError("the arities do not make one tree of each string")
    if not np.array_equal(np.flatnonzero(symbols == 0), starts[:-1]):
        raise ValueError("the start symbol, 0, must emit the first token of each string only")


def _terms(
    problem: Problem, rules: Sequence[tuple[int, int, tuple[int, ...]]], sizes: Counter[int]
) -> list[Term]:
    """The log weight of table counts t, in terms whose counts are `count @ t`."""
    tokens, atoms = problem.corpus.tokens, np.array(len(sizes) - 1)
    terminals = np.zeros((len(rules), len(problem.corpus.alphabet)), int)
    mentions = {symbol: np.zeros(len(rules), int) for symbol in sizes if symbol}
    for index, (_, terminal, right) in enumerate(rules):
        terminals[index, terminal] = 1
        for symbol in right:
            mentions[symbol][index] += 1
    arities = np.array([len(right) for _, _, right in rules])
    m1 = Concentration.of(problem.prior.m1, int(atoms))
    m2 = Concentration.of(problem.prior.m2, tokens)
    log_sizes = -np.sum([log_rising(m2.values, size) for size in sizes.values()], axis=0)

    def by_tables(tables: np.ndarray) -> np.ndarray:
        distinct, where = np.unique(tables, return_inverse=True)
        return m2.log_moments(distinct, log_sizes)[where]

    def by_children(children: np.ndarray) -> np.ndarray:
        distinct, where = np.unique(children, return_inverse=True)
        return m1.log_moments(atoms, -log_rising(m1.values, distinct[:, None]))[where]

    terms = [Term(np.ones(len(rules), int), by_tables), Term(arities, by_children)]
    terms += [Term(count, gammaln) for count in mentions.values()]
    # L! = 2 * 3 * ... * L: a factor for each table whose rule is at least that long
    terms += [
        Term((arities >= length).astype(int), partial(np.multiply, -math.log(length)))
        for length in range(2, arities.max() + 1)
    ]
    return terms + shape_terms(problem, terminals, arities)


def _mean_field(terms: Sequence[Term], seatings: Sequence[np.ndarray]) -> float:
    """The bound under q(t) proportional to seatings(t) exp(tilt t), which holds for any tilts."""
    tilts = np.zeros(len(seatings))
    for _ in range(ITERATIONS):
        shares = [
            softmax(row + tilt * np.arange(len(row)))
            for row, tilt in zip(seatings, tilts, strict=True)
        ]
        means = np.array([1 + share @ np.arange(len(share)) for share in shares])
        tilts = np.sum([_slope(term, means) for term in terms], axis=0)
    own = sum(q @ row + entr(q).sum() for q, row in zip(shares, seatings, strict=True))
    shares = [share[: np.flatnonzero(share > NEGLIGIBLE)[-1] + 1] for share in shares]
    return float(own + sum(_expectation(term, shares) for term in terms))


def _slope(term: Term, means: np.ndarray) -> np.ndarray:
    """How the term changes with one more table for each rule."""
    below, above = term.function(term.counts @ means + np.array([-0.25, 0.25]))
    slope = term.counts * (above - below) * 2
    if term.times is None:
        return slope
    return slope * (term.times @ means) + term.times * (above + below) / 2


def _expectation(term: Term, shares: Sequence[np.ndarray]) -> float:
    """The term's mean, when rule r has t tables with probability `shares[r][t - 1]`."""
    mass, moment = np.ones(1), np.zeros(1)  # P(count), and E[times; count], from the least count
    for rule in np.flatnonzero(term.counts).tolist():
        share, stride = shares[rule], term.counts[rule]
        spread = np.zeros((2, stride * (len(share) - 1) + 1))
        spread[:, ::stride] = share, share * np.arange(1, len(share) + 1)
        if term.times is not None:
            gained = term.times[rule] * np.convolve(mass, spread[1])
            moment = np.convolve(moment, spread[0]) + gained
        mass = np.convolve(mass, spread[0])
    likely = np.flatnonzero(mass > NEGLIGIBLE)
    weights = mass if term.times is None else moment
    return weights[likely] @ term.function(term.counts.sum() + likely)
