"""The search for a context-free grammar that does without centre-embedded recursion.

It starts from a recursive grammar with the recursion unrolled, cut or starved, so that whatever
else that grammar gains by being context-free, such as naming a phrase, is kept.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.corpora.corpus import Corpus
from grammarnn.grammars.lengths import length_distribution
from grammarnn.inference.search import Search
from grammarnn.models.greibach.derivations import Counts, rule_counts
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.search import nesting, seeds
from grammarnn.models.greibach.search.landscape import Grammars
from grammarnn.models.greibach.search.variational import Fit
from grammarnn.models.greibach.search.writing import grammar_of

DEPTHS = (0, 1, 2, 3, 5, 8, 13, 21)
WALKERS = 4
STAGES = (0.1, 0.1, 0.3, 0.5)  # shares of the work
FAR = 30.0  # nats


class FlatGrammars(Grammars):
    def admits(self, counts: Counts) -> bool:
        self.fitter.work += 1_500 * len(counts)
        return nesting.is_flat(counts)


def _flattened(grammars: FlatGrammars, fit: Fit) -> Iterator[Fit]:
    strings = grammars.problem.corpus.strings
    derivations, before = grammars.fitter.derive(fit, grammars.rng), None
    for depth in DEPTHS:
        counts = rule_counts(
            strings, nesting.cut(strings, nesting.unrolled(strings, derivations, depth))
        )
        if counts == before:
            return
        before = counts
        yield grammars.fit(counts, 0)


def _starved(grammars: FlatGrammars, fit: Fit) -> Fit:
    """The fit after other rules have taken over what they can from the recursive ones."""
    inward = nesting.cycles(fit.counts).inward
    counts = {
        (left, a, right): count * (1e-4 if any((left, k) in inward for k in right[:-1]) else 1)
        for (left, a, right), count in fit.counts.items()
    }
    return grammars.fitter.fit(Fit(counts, 0.0))


class Contest(NamedTuple):
    """The bounds of a grammar and of the best flat ones: as they are, and given the lengths."""

    own: tuple[float, float]
    flat: tuple[float, float]
    best_flat: Fit


def _given_lengths(fit: Fit, corpus: Corpus) -> float:
    """The bound, less the log probability that the grammar gives to the sequences' lengths."""
    lengths = np.diff(corpus.strings.starts)
    grammar = grammar_of(fit.counts, corpus.alphabet, figures=17)
    chances = length_distribution(grammar, 1.0, int(lengths.max()))
    return fit.bound - np.log(np.maximum(chances.probabilities, 1e-300))[lengths].sum()


def contest(
    problem: Problem, own: Fit, others: Sequence[Fit], budget: float, rng: Generator
) -> Contest:
    """Set a grammar against the flat ones that can be reached from it, or from `others`.

    The search ends early if it has caught up, or has all but stopped while still far behind.
    """
    bounds = own.bound, _given_lengths(own, problem.corpus)
    if nesting.is_flat(own.counts):
        return Contest(bounds, bounds, own)
    grammars = FlatGrammars(problem, rng)
    starts = [grammars.fit(fit.counts, 0) for fit in others if nesting.is_flat(fit.counts)]
    starts += seeds.markov(grammars)
    for fit in (own, _starved(grammars, own)):
        starts += _flattened(grammars, fit) if math.isfinite(fit.bound) else ()
    different = {grammars.identity(fit): fit for fit in sorted(starts, key=_bound)}.values()
    starts = [fit for fit in sorted(different, key=_bound) if math.isfinite(fit.bound)]
    search, before = Search(grammars, rng), -math.inf
    for share in STAGES:
        search.race([*starts[-WALKERS:], *search.found.history[-1:]], share * budget)
        behind, gain = own.bound - search.best.bound, search.best.bound - before
        if behind < 0 or behind > FAR + 10 * gain:
            break
        before = search.best.bound
    given = max(_given_lengths(fit, problem.corpus) for fit in (*starts, search.best))
    return Contest(bounds, (search.best.bound, given), search.best)


def _bound(fit: Fit) -> float:
    return fit.bound
