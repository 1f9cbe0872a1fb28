"""One Markov chain over the derivations of a whole corpus."""

import numpy as np
from numpy.random import Generator

from grammarnn.charts.fused import empty_chart
from grammarnn.compiled import kernel
from grammarnn.corpora.corpus import Strings
from grammarnn.models.greibach.derivations import Derivations
from grammarnn.models.greibach.gibbs import (
    Scratch,
    open_restaurants,
    refresh,
    resample_string,
    scratch_for,
    seat_all,
)
from grammarnn.models.greibach.hyperparameters import Pins, pins_of
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.seating import Seating, allocate, member, read_out


def slot_numbers(derivations: Derivations) -> np.ndarray:
    """The left sides as a seating numbers them: 0 for the start symbol, then 2, 3, ..."""
    dense = np.unique(derivations.symbols, return_inverse=True)[1]
    return (dense + (dense > 0)).astype(np.int32)


def seated(
    problem: Problem, derivations: Derivations, particles: int, room: int, rng: Generator
) -> Seating:
    """A population whose first member holds the derivations, with weights that suit them."""
    strings, pins = problem.corpus.strings, pins_of(problem)
    population = allocate(strings, len(problem.corpus.alphabet), particles, room)
    open_restaurants(population, pins, rng)
    seat_all(population, strings, slot_numbers(derivations), derivations.arities.astype(np.int32))
    settle(population, 0, pins, 40, rng)
    return population


@kernel
def settle(population: Seating, index: int, pins: Pins, rounds: int, rng: Generator) -> None:
    """Refresh one member's weights and hyperparameters, leaving its derivations alone."""
    for _ in range(rounds):
        refresh(member(population, index), pins, rng)


@kernel
def _sweep(
    population: Seating, strings: Strings, pins: Pins, sweeps: int, scratch: Scratch, rng: Generator
) -> None:
    seating, chart = member(population, 0), empty_chart()
    for _ in range(sweeps):
        for string in rng.permutation(len(strings.counts)):
            chart = resample_string(seating, strings, string, chart, scratch, rng)
        refresh(seating, pins, rng)


class Chain:
    """Samples the posterior over derivations by Metropolis-Hastings, from a given start."""

    def __init__(self, problem: Problem, start: Derivations, rng: Generator) -> None:
        self._strings, self._pins, self._rng = problem.corpus.strings, pins_of(problem), rng
        self._state = seated(problem, start, 1, 2 * problem.corpus.tokens, rng)
        self._scratch = scratch_for(self._strings)

    def sweep(self, sweeps: int = 1) -> Derivations:
        """Move every string so many times, and return the derivations reached."""
        _sweep(self._state, self._strings, self._pins, sweeps, self._scratch, self._rng)
        return Derivations(*read_out(self._state, 0))

    @property
    def work(self) -> float:
        return float(self._scratch.meter["work"][0])
