"""One Markov chain over the derivations of a whole corpus."""

import numpy as np
from numpy.random import Generator

from grammarnn.charts.fused import empty_chart
from grammarnn.compiled import kernel
from grammarnn.corpora.corpus import Strings
from grammarnn.models.greibach.collapsed.gibbs import (
    Scratch,
    add_string,
    open_restaurants,
    refresh,
    resample_string,
    scratch_for,
    seat_all,
)
from grammarnn.models.greibach.collapsed.hyperparameters import Pins, pins_of
from grammarnn.models.greibach.collapsed.seating import FRESH, Seating, allocate, member, read_out
from grammarnn.models.greibach.derivations import ABSENT, Derivations
from grammarnn.models.greibach.prior import Problem


def slot_numbers(derivations: Derivations) -> np.ndarray:
    """The left sides as a seating numbers them: 0 for the start symbol, then 2, 3, ..."""
    symbols = derivations.symbols
    dense = np.searchsorted(np.unique(symbols[symbols > 0]), symbols) + FRESH + 1
    return np.where(symbols > 0, dense, symbols).astype(np.int32)


def seated(
    problem: Problem, derivations: Derivations, particles: int, room: int, rng: Generator
) -> Seating:
    """A population whose first member holds the derivations, with weights that suit them."""
    strings, pins = problem.corpus.strings, pins_of(problem)
    population = allocate(strings, len(problem.corpus.alphabet), particles, room)
    open_restaurants(population, pins, rng)
    for name, pinned in (("m1", pins.m1), ("m2", pins.m2)):
        population.hyper[name] = np.nan_to_num(pinned, nan=1.0)  # never start far out in a tail
    seat_all(population, strings, slot_numbers(derivations), derivations.arities.astype(np.int32))
    settle(population, 0, pins, 30, rng)
    return population


@kernel
def settle(population: Seating, index: int, pins: Pins, rounds: int, rng: Generator) -> None:
    """Refresh one member's weights and hyperparameters, leaving its derivations alone."""
    for _ in range(rounds):
        refresh(member(population, index), pins, rng)


@kernel
def _sweep(
    population: Seating,
    strings: Strings,
    order: np.ndarray,
    absent: bool,
    pins: Pins,
    scratch: Scratch,
    rng: Generator,
) -> None:
    seating, chart = member(population, 0), empty_chart()
    for index, string in enumerate(order):
        if absent:
            chart, _ = add_string(seating, strings, string, chart, scratch, rng)
        else:
            chart = resample_string(seating, strings, string, chart, scratch, rng)
        if (len(order) - index) % 100 == 1:
            refresh(seating, pins, rng)


def absent_strings(strings: Strings, symbols: np.ndarray, rng: Generator) -> np.ndarray:
    """The strings that have no derivation, shortest first."""
    absent = rng.permutation(np.flatnonzero(symbols[strings.starts[:-1]] == ABSENT))
    return absent[np.argsort(np.diff(strings.starts)[absent], kind="stable")]


class Chain:
    """Samples the posterior over derivations by Metropolis-Hastings.

    Strings that are absent from the start are first added one by one.
    """

    def __init__(self, problem: Problem, start: Derivations, rng: Generator) -> None:
        self._strings, self._pins, self._rng = problem.corpus.strings, pins_of(problem), rng
        self._state = seated(problem, start, 1, 2 * problem.corpus.tokens, rng)
        self._scratch = scratch_for(self._strings)
        self._visit(absent_strings(self._strings, start.symbols, rng), absent=True)

    def _visit(self, order: np.ndarray, absent: bool) -> None:
        _sweep(self._state, self._strings, order, absent, self._pins, self._scratch, self._rng)

    def sweep(self, sweeps: int = 1, among: np.ndarray | None = None) -> Derivations:
        """Move every string, or those `among`, so many times; return the derivations reached."""
        for _ in range(sweeps):
            self._visit(
                self._rng.permutation(len(self._strings.counts) if among is None else among),
                absent=False,
            )
        return Derivations(*read_out(self._state, 0))

    @property
    def seating(self) -> Seating:
        """A view of the present state, which the next sweep overwrites."""
        return member(self._state, 0)

    @property
    def work(self) -> float:
        return float(self._scratch.meter["work"][0])
