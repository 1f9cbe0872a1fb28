"""Bidirectional Monte Carlo: bounds on the evidence of a simulated corpus, from both sides.

SMC seats the corpus a few tokens at a time, from nothing: a stochastic lower bound. What generated
the corpus is an exact posterior sample, so the same steps can be taken backwards from it, and SMC
that is held to that path gives a stochastic upper bound. Neither uses a search or an anchor, and
nothing is chosen by looking at the exact sample, which would void the upper bound.
"""

import math
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.compiled import kernel
from grammarnn.inference import smc
from grammarnn.inference.conditional import Conditional
from grammarnn.inference.pooling import pool
from grammarnn.models.greibach.bidirectional.prefixes import WIDEST, Workspace, regrow, workspace
from grammarnn.models.greibach.bidirectional.reversible import move
from grammarnn.models.greibach.collapsed.chain import slot_numbers
from grammarnn.models.greibach.collapsed.gibbs import TINY, open_restaurants, seat_all, set_arity
from grammarnn.models.greibach.collapsed.hyperparameters import pins_of
from grammarnn.models.greibach.collapsed.seating import (
    FRESH,
    OutOfRoom,
    Seating,
    allocate,
    inherit,
    member,
)
from grammarnn.models.greibach.derivations import Derivations
from grammarnn.models.greibach.predictive.urns import Simulated
from grammarnn.models.greibach.prior import Problem

GROWTH = 0.035  # a step adds about this share of the tokens already seated, and at least one
LAG = 3  # seated tokens that are redrawn with them
#: Strings are taken shortest first, the k-th copy of one as if k ** delay times as long. Which
#: order does best varies between corpora, so forward pilots choose.
DELAYS = (0.0, 0.7)
DEPTH = 0.14  # a run with n particles makes n times this many moves on each, for each token
PILOTS, PILOT = 5, 1 / 64  # how many in each order, and each one's share of the most moves
RUNS, SPREAD = 2, 0.3  # how many on each side, and the standard deviation aimed at in each


class Sandwich(NamedTuple):
    """Each bound errs by t nats in the wrong direction with probability at most exp(-t).

    For the upper one that chance includes the draw of the exact sample, which its runs share, so
    `upper_error` leaves that part out.
    """

    lower: float
    lower_error: float
    upper: float
    upper_error: float
    moves: int  # of each run

    def outside(self, log_evidence: float) -> float:
        """How far a figure lies above both bounds or, if negative, below both."""
        low, high = sorted((self.lower, self.upper))  # close bounds cross by chance
        return log_evidence - min(max(log_evidence, low), high)


def sandwich(simulated: Simulated, most_moves: float, rng: Generator) -> Sandwich:
    """Bound the log evidence. Where forward pilots agree, a run makes fewer than `most_moves`."""
    orders = [_ordered(simulated, delay) for delay in DELAYS]
    tried = [[bound(each, PILOT * most_moves, rng) for _ in range(PILOTS)] for each in orders]
    ordered, pilots = max(zip(orders, tried, strict=True), key=lambda pair: sum(pair[1]))
    wanted = PILOT * np.var(pilots, ddof=1) / SPREAD**2 if min(pilots) > -math.inf else 1.0
    moves = most_moves * float(np.clip(wanted, 4 * PILOT, 1))
    lower = pool([bound(ordered, moves, rng) for _ in range(RUNS)])
    negated, error = pool([-bound(ordered, moves, rng, upper=True) for _ in range(RUNS)])
    return Sandwich(*lower, -negated, error, round(moves))


def bound(simulated: Simulated, moves: float, rng: Generator, *, upper: bool = False) -> float:
    """One run's bound, with the strings in their order, for about so many moves in all."""
    problem = simulated.problem
    size = max(round(math.sqrt(moves / DEPTH / problem.corpus.tokens)), 2)
    return run_steps(simulated, schedule(problem, moves / size), size, rng, upper=upper)


def _ordered(simulated: Simulated, delay: float) -> Simulated:
    problem, derivations, urns = simulated
    corpus, keys = problem.corpus, []
    copies: Counter[tuple[str, ...]] = Counter()
    for sequence in corpus.sequences:
        copies[sequence] += 1
        keys.append(len(sequence) * copies[sequence] ** delay)
    order, starts = np.argsort(keys, kind="stable").tolist(), corpus.strings.starts
    places = np.concatenate([np.arange(starts[string], starts[string + 1]) for string in order])
    derivations = Derivations(derivations.symbols[places], derivations.arities[places])
    return Simulated(replace(problem, corpus=corpus.subset(order)), derivations, urns)


class Step(NamedTuple):
    """After so many moves, the derivation of tokens start:old is traded for one of start:new."""

    moves: int
    start: int
    old: int
    new: int


def schedule(problem: Problem, moves: float, growth: float = GROWTH) -> list[Step]:
    """Steps that share about so many moves, with somewhat more for the later ones."""
    spans, shares = [], []
    for first, last in pairwise(problem.corpus.strings.starts.tolist()):
        old = first
        while old < last:
            size = min(1 + growth * old, WIDEST - LAG - 1)
            new = old + math.ceil((last - old) / math.ceil((last - old) / size))
            spans.append((max(old - min(LAG, int(size) - 1), first), old, new))
            shares.append(old**0.3 * min((new - old) / size, 1))
            old = new
    each = moves / max(sum(shares), 1)
    return [Step(math.ceil(each * share), *span) for share, span in zip(shares, spans, strict=True)]


def run_steps(
    simulated: Simulated, steps: list[Step], size: int, rng: Generator, *, upper: bool
) -> float:
    """If a particle outgrows its memory, the same run is repeated with more."""
    seed, room = rng.integers(2**63), 256
    while True:
        stream = np.random.default_rng(seed)
        try:
            if upper:
                held = Conditional(_Retraced(simulated, steps, size, room, stream), stream)
                return smc.run(held, stream).log_evidence
            free = _Forward(simulated.problem, steps, size, room, stream)
            return smc.run(free, stream).log_evidence
        except OutOfRoom:
            room *= 3


@kernel
def _grow(
    population: Seating,
    members: np.ndarray,
    work: Workspace,
    span: tuple[int, int, int],
    rng: Generator,
) -> np.ndarray:
    log_weights = np.empty(len(members))
    for place, index in enumerate(members):
        log_weights[place] = regrow(member(population, index), work, span, rng)
    return log_weights


class _Forward:
    """A population for `smc.run`. A particle dies if its stack cannot end with its string."""

    def __init__(
        self, problem: Problem, steps: list[Step], size: int, room: int, rng: Generator
    ) -> None:
        self.size, self.steps, self.log_start = size, len(steps), 0.0
        self._steps, self._rng, self._alive = steps, rng, np.ones(size, bool)
        self._work = workspace(problem.corpus.strings, pins_of(problem), 16 * room)
        self._state = _opened(problem, size, room, rng)

    def advance(self, start: int, stop: int) -> np.ndarray:
        log_weights = np.zeros(self.size)
        for step in self._steps[start:stop]:
            alive = np.flatnonzero(self._alive)
            move(self._state, alive, self._work, step.old, step.moves, self._rng)
            log_weights[alive] += _grow(self._state, alive, self._work, step[1:], self._rng)
            self._alive &= log_weights > -np.inf
        return log_weights

    def inherit(self, parents: np.ndarray) -> None:
        inherit(self._state, parents)
        self._alive = self._alive[parents]

    def moves(self) -> tuple[float, float]:
        meter = self._work.scratch.meter[0]
        return float(meter["tried"]), float(meter["accepted"])


class _Retraced(_Forward):
    """The same, with a path drawn backwards from the exact sample: for `inference.conditional`."""

    def __init__(
        self, simulated: Simulated, steps: list[Step], size: int, room: int, rng: Generator
    ) -> None:
        super().__init__(simulated.problem, steps, size, room, rng)
        walker, only = exact_seating(simulated, room, rng), np.zeros(1, np.int64)
        self._path: list[list[np.ndarray]] = []  # the state after each step
        self._log_weights: list[float] = []
        for moves, start, old, new in reversed(steps):
            self._path.insert(0, [array[0].copy() for array in _arrays(walker)])
            self._log_weights.insert(0, -_grow(walker, only, self._work, (start, new, old), rng)[0])
            move(walker, only, self._work, old, moves, rng)

    def retrace(self, start: int, stop: int) -> float:
        for array, kept in zip(_arrays(self._state), self._path[stop - 1], strict=True):
            array[0] = kept
        self._alive[0] = True
        return sum(self._log_weights[start:stop])


def _opened(problem: Problem, size: int, room: int, rng: Generator) -> Seating:
    """Empty seatings. A string cut short may hold more symbols than the corpus has tokens."""
    strings = problem.corpus.strings
    roomy = strings._replace(tokens=np.pad(strings.tokens, (0, room)))
    population = allocate(roomy, len(problem.corpus.alphabet), size, room)
    open_restaurants(population, pins_of(problem), rng)
    return population


def _arrays(population: Seating) -> tuple[np.ndarray, ...]:
    return (*population.tables, population.hyper, population.slots)


def exact_seating(simulated: Simulated, room: int, rng: Generator) -> Seating:
    """A population of one: the generating derivations, weights and hyperparameters."""
    problem, derivations, urns = simulated
    population = _opened(problem, 1, room, rng)
    seat_all(population, problem.corpus.strings, slot_numbers(derivations), derivations.arities)
    population.hyper[0, 0] = urns.m1, urns.m2, urns.arity
    tables = member(population, 0).tables
    masses = np.diff(urns.edges)[np.unique(derivations.symbols)[1:] - 1]
    symbols = tables.symbols[: FRESH + 1 + len(masses)]
    symbols["mass"][FRESH:] = max(1 - masses.sum(), TINY), *masses
    symbols["scale"] = 1 / (symbols["count"] + urns.m2)
    tables.terminals["base"] = urns.m2 * (urns.terminals + TINY)
    set_arity(tables, problem.regular, urns.arity)
    return population
