"""The collapsed Greibach model as a population of particles that takes in one string a step.

The anchor's strings start seated on their anchored derivations, and a step *releases* one: it
trades that derivation for a sum over all of them. Strings that the anchor lacks are then added.

When a step removes the anchor's last use of a non-terminal, the state before it knew which atom
that was and the state after it does not. The weight then carries a normalised guess at the atom,
made from the state after: any such guess is unbiased, and a good one adds no variance.

A new derivation is drawn with the other strings' counts frozen. That cannot find a grammar which a
long string mostly teaches itself, so such a string is drawn while its anchored counts are seated.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.charts.fused import START, Chart, empty_chart
from grammarnn.compiled import kernel
from grammarnn.corpora.corpus import Strings
from grammarnn.inference import smc
from grammarnn.models.greibach.collapsed.anchor import log_anchor_weight
from grammarnn.models.greibach.collapsed.chain import absent_strings, seated, slot_numbers
from grammarnn.models.greibach.collapsed.gibbs import (
    Scratch,
    add_string,
    open_restaurants,
    refresh,
    resample_string,
    scratch_for,
)
from grammarnn.models.greibach.collapsed.hyperparameters import Pins, pins_of
from grammarnn.models.greibach.collapsed.seating import (
    FRESH,
    OutOfRoom,
    Seating,
    allocate,
    inherit,
    log_frozen,
    member,
    read_out,
    shift,
    sweep_up,
)
from grammarnn.models.greibach.derivations import ABSENT, Derivations
from grammarnn.models.greibach.prior import Problem

#: A longer string that is added with no grammar to follow invents more rules than a chart can hold.
PLAIN_LENGTH = 300
REFRESH_EVERY = 150  # moves
SELF_TAUGHT = 5.0  # nats gained by reuse within the string


class Plan(NamedTuple):
    strings: Strings
    order: np.ndarray  # the string that each step takes
    pins: Pins
    moves: float  # Metropolis-Hastings moves after each step
    anchor: np.ndarray  # the anchor's left side for each token, or ABSENT
    last: np.ndarray  # for each of the anchor's symbols, the step that releases its last use
    self_taught: np.ndarray  # for each string, whether it is drawn before its anchor is unseated


@kernel
def log_guess(seating: Seating, plan: Plan, step: int, released: int) -> float:
    """The log probability of guessing the atoms whose last anchored use this step has unseated.

    An atom is likely if the released strings use it where the anchor used the non-terminal.
    """
    symbols, size = seating.tables.symbols, seating.tables.header[0].symbols
    open_ = np.array(
        [k > FRESH and (k >= len(plan.last) or plan.last[k] <= step) for k in range(size)]
    )
    counts = np.array([float(symbols[k].count) for k in range(size)])
    masses = np.array([symbols[k].mass for k in range(size)])
    total = 0.0
    for leaving in np.flatnonzero(plan.last == step):
        overlap = np.zeros(size)
        for string in plan.order[:released]:
            for at in range(plan.strings.starts[string], plan.strings.starts[string + 1]):
                if plan.anchor[at] == leaving:
                    overlap[seating.tables.rules[seating.slots[at]].left] += 1
        used = open_ & (counts > 0)
        purity = used * overlap / (counts + 2)
        sharpness = 2 + math.log1p(overlap.sum())
        scores = 4 * overlap * (purity / max(purity.max(), 1e-9)) ** sharpness
        scores += used * 0.8 / (1 + counts**2)
        if counts[leaving] > 0:
            total += math.log(scores[leaving])
        else:
            total += math.log(masses[leaving] / (masses[FRESH] + masses[open_ & ~used].sum()))
        total -= math.log1p(scores.sum())
        open_[leaving] = False
    return total


@kernel
def _take(
    seating: Seating, plan: Plan, step: int, chart: Chart, scratch: Scratch, rng: Generator
) -> tuple[Chart, float]:
    """Release or add one string; return its log weight too."""
    strings, string = plan.strings, plan.order[step]
    part = slice(strings.starts[string], strings.starts[string + 1])
    log_weight, early = 0.0, plan.self_taught[string]
    if plan.anchor[part.start] != ABSENT:
        tokens, old = strings.tokens[part], seating.slots[part].copy()
        if early:
            chart, log_weight = add_string(seating, strings, string, chart, scratch, rng)
        log_weight -= shift(seating, tokens, old, -1)
        if step in plan.last:
            log_weight += log_guess(seating, plan, step, step + early)
        sweep_up(seating.tables, tokens, old)
        if early:
            return chart, log_weight
    chart, added = add_string(seating, strings, string, chart, scratch, rng)
    return chart, log_weight + added


@kernel
def _reuse(population: Seating, strings: Strings, held: np.ndarray) -> np.ndarray:
    """How many nats each held string gains by using its own rules again."""
    seating, gains = member(population, 0), np.zeros(len(strings.counts))
    for string in held:
        part = slice(strings.starts[string], strings.starts[string + 1])
        tokens, slots = strings.tokens[part], seating.slots[part]
        gains[string] = shift(seating, tokens, slots, -1) - log_frozen(seating, tokens, slots)
        shift(seating, tokens, slots, 1)
    return gains


@kernel
def _advance(
    population: Seating, plan: Plan, steps: tuple[int, int], scratch: Scratch, rng: Generator
) -> np.ndarray:
    chart, strings = empty_chart(), plan.strings
    log_weights = np.zeros(len(population.slots))
    for index in range(len(log_weights)):
        seating = member(population, index)
        for step in range(steps[0], steps[1]):
            # Moves come first, so that copies made by resampling part before they are weighed.
            if step == steps[0] and (step < 8 or steps[1] > step + 1 or step % 3 == 0):
                refresh(seating, plan.pins, rng)
            for _ in range(int(plan.moves + rng.random()) if step else 0):
                string = plan.order[int(rng.random() * step)]
                if scratch.meter[0].tried % REFRESH_EVERY == 0:
                    refresh(seating, plan.pins, rng)
                chart = resample_string(seating, strings, string, chart, scratch, rng)
            chart, log_weight = _take(seating, plan, step, chart, scratch, rng)
            log_weights[index] += log_weight
    return log_weights


@kernel
def _spread(population: Seating, pins: Pins, rng: Generator) -> None:
    """Turn the first member into independent draws of the weights given its derivations."""
    inherit(population, np.zeros(len(population.slots), np.int64))
    for index in range(len(population.slots)):
        for _ in range(15):
            refresh(member(population, index), pins, rng)


class Particles:
    """Seatings of the strings taken in so far, offered to `inference.smc.run`."""

    def __init__(
        self,
        problem: Problem,
        anchor: Derivations | None,
        size: int,
        moves: float,
        room: int,
        rng: Generator,
    ) -> None:
        strings, pins = problem.corpus.strings, pins_of(problem)
        labels = slot_numbers(anchor) if anchor else np.full(len(strings.tokens), ABSENT, np.int32)
        # A string of one token has one derivation, and so is as good as released.
        single = np.diff(strings.starts) == 1
        labels[strings.starts[:-1][single]] = START
        held = np.flatnonzero((labels[strings.starts[:-1]] != ABSENT) & ~single)
        order = np.append(rng.permutation(held), absent_strings(strings, labels, rng))
        steps = np.zeros(len(single), int)
        steps[order] = np.arange(len(order))
        steps = steps.repeat(np.diff(strings.starts))
        last = np.full(max(labels.max(), FRESH) + 1, -1)
        np.maximum.at(last, labels[labels > FRESH], steps[labels > FRESH])
        self.size, self.steps, self.log_start = size, len(order), 0.0
        self._rng, self._scratch = rng, scratch_for(strings)
        reuse = np.zeros(len(single))
        if (labels != ABSENT).any():
            anchor = Derivations(labels, anchor.arities if anchor else np.zeros_like(labels))
            self._state = seated(problem, anchor, size, room, rng)
            reuse = _reuse(self._state, strings, held)
            _spread(self._state, pins, rng)
            self.log_start = log_anchor_weight(problem, anchor, rng)
        else:
            self._state = allocate(strings, len(problem.corpus.alphabet), size, room)
            open_restaurants(self._state, pins, rng)
        self._plan = Plan(strings, order, pins, float(moves), labels, last, reuse > SELF_TAUGHT)

    def advance(self, start: int, stop: int) -> np.ndarray:
        return _advance(self._state, self._plan, (start, stop), self._scratch, self._rng)

    def inherit(self, parents: np.ndarray) -> None:
        inherit(self._state, parents)

    def moves(self) -> tuple[float, float]:
        meter = self._scratch.meter[0]
        return float(meter["tried"]), float(meter["accepted"])

    def derivations(self, index: int) -> Derivations:
        return Derivations(*read_out(self._state, index))

    @property
    def work(self) -> float:
        refreshes = self.size * min(self.steps / 3 + 20, 200)
        return float(self._scratch.meter["work"][0]) + 3e3 * refreshes + 7e6 * (self.log_start < 0)


Kind = Callable[..., Particles]


def sample(
    problem: Problem,
    anchor: Derivations | None,
    size: int,
    moves: float,
    rng: Generator,
    kind: Kind = Particles,
) -> tuple[Particles, smc.Run]:
    """Run SMC. If a particle outgrows its memory, the same run is repeated with more."""
    room = 2 * int(np.diff(problem.corpus.strings.starts).max()) + 64
    if anchor:
        room += 2 * int(anchor.symbols.max())
    seed = rng.integers(2**63)
    while True:
        stream = np.random.default_rng(seed)
        try:
            population = kind(problem, anchor, size, moves, room, stream)
            return population, smc.run(population, stream)
        except OutOfRoom:
            room *= 3
