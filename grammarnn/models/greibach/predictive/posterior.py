"""Draws from a class's posterior, and the probability that they give a string.

A draw is one derivation for each sequence. Given it, the grammar is still integrated out, so a
prediction covers unused rules and unused non-terminals too.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import logsumexp, softmax

from grammarnn.charts.fused import empty_chart, prepare
from grammarnn.compiled import kernel
from grammarnn.corpora.corpus import Corpus, Strings
from grammarnn.models.greibach.collapsed.chain import Chain, seated, settle
from grammarnn.models.greibach.collapsed.gibbs import Scratch, draft, scratch_for
from grammarnn.models.greibach.collapsed.hyperparameters import pins_of
from grammarnn.models.greibach.collapsed.seating import Seating, log_frozen, member, shift, sweep_up
from grammarnn.models.greibach.derivations import ABSENT, Derivations, Mode
from grammarnn.models.greibach.prior import Problem

CHAINS = 4
MIN_DRAWS, MAX_DRAWS = 4, 24
MAX_SWEEPS = 6  # between two draws


class Posterior(NamedTuple):
    """Equally weighted draws."""

    problem: Problem
    draws: Sequence[Derivations]

    def seating(self, draw: Derivations, rng: Generator) -> Seating:
        """A draw's restaurants, with hyperparameters drawn given them."""
        population = seated(self.problem, draw, 1, 2 * self.problem.corpus.tokens, rng)
        settle(population, 0, pins_of(self.problem), 30, rng)
        return member(population, 0)


def sample_posterior(
    problem: Problem, modes: Sequence[Mode], budget: float, rng: Generator, most: int = MAX_DRAWS
) -> Posterior:
    """Run chains from the modes, chosen by their scores, for about this much work."""
    picked = rng.choice(len(modes), CHAINS, p=softmax([mode.score for mode in modes])).tolist()
    chains = {index: Chain(problem, modes[index].derivations, rng) for index in sorted(set(picked))}
    for chain in chains.values():
        chain.sweep()
    # Whoever uses the draws parses the corpus once more for each.
    affordable = budget / max(chain.work for chain in chains.values())
    count = int(min(max(affordable / 2, MIN_DRAWS), most))
    sweeps = int(min(max(affordable / count - 1, 1), MAX_SWEEPS))
    return Posterior(problem, [chains[picked[i % CHAINS]].sweep(sweeps) for i in range(count)])


@kernel
def _weigh(
    seating: Seating,
    strings: Strings,
    asked: np.ndarray,
    present: bool,
    scratch: Scratch,
    rng: Generator,
) -> np.ndarray:
    """For each asked string, the log importance weight of a new derivation given the other strings.

    If the strings are `present` in the seating, it is averaged with that of their own derivation.
    """
    chart, weights = empty_chart(), np.empty(len(asked))
    for index, string in enumerate(asked):
        part = slice(strings.starts[string], strings.starts[string + 1])
        tokens, slots, own = strings.tokens[part], seating.slots[part], 0.0
        if present:
            own = shift(seating, tokens, slots, -1) - log_frozen(seating, tokens, slots)
        chart = prepare(chart, seating.tables, len(tokens))
        total, frozen = draft(seating, tokens, chart, scratch, rng)
        gain = shift(seating, tokens, scratch.slots, 1) - frozen
        shift(seating, tokens, scratch.slots, -1)
        if present:
            shift(seating, tokens, slots, 1)
            gain = np.logaddexp(gain, own) - np.log(2.0)
        sweep_up(seating.tables, tokens, scratch.slots)
        weights[index] = total + gain
    return weights


def _weights(posterior: Posterior, asked: np.ndarray, present: bool, rng: Generator) -> np.ndarray:
    strings = posterior.problem.corpus.strings
    scratch, seatings = scratch_for(strings), (posterior.seating(d, rng) for d in posterior.draws)
    return np.array([_weigh(each, strings, asked, present, scratch, rng) for each in seatings])


def log_predictive(
    posterior: Posterior, sequences: Sequence[tuple[str, ...]], rng: Generator
) -> np.ndarray:
    """log p(sequence | the corpus) for each of some new sequences over its alphabet."""
    (problem, draws), old = posterior, posterior.problem.corpus
    new = {sequence: index for index, sequence in enumerate(dict.fromkeys(sequences))}
    # The new sequences are never seated: they only make room for their rules.
    both = Corpus((*old.sequences, *new), old.alphabet)
    padding = np.full(both.tokens - old.tokens, ABSENT, np.int32)
    padded = [Derivations(*(np.append(column, padding) for column in draw)) for draw in draws]
    extended = Posterior(Problem(both, problem.prior, problem.regular), padded)
    weights = _weights(extended, len(old.sequences) + np.arange(len(new)), False, rng)
    return (logsumexp(weights, axis=0) - np.log(len(draws)))[[new[each] for each in sequences]]


def log_left_out(posterior: Posterior, asked: np.ndarray, rng: Generator) -> np.ndarray:
    """log p(sequence | all the others) for the corpus's sequences at the positions `asked`.

    The draws have seen the sequence, so it is the harmonic mean of the weights that gives this.
    """
    return np.log(len(posterior.draws)) - logsumexp(-_weights(posterior, asked, True, rng), axis=0)
