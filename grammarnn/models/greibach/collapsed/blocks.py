"""`particles` with its charts on an accelerator: all the particles times a block of strings.

Seating is sequential and stays on the CPU. To give the device more than one string at a time, a
whole block's derivations are drawn with the counts frozen, and then seated one after another.

- To take a block in, its anchored derivations are all released first. The weight corrects for
  reuse within the block, as it otherwise does within a string.
- To move a block, it is unseated while the proposals are drawn. They then depend only on the rest
  of the corpus, so each can be accepted or refused in turn by its own Hastings ratio.

Whether a block is taken whole depends on the anchor and not on the particles, so the estimate
stays unbiased. Which processor draws it changes no probability.
"""

import math
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.random import Generator

from grammarnn.charts import population as charts
from grammarnn.charts.fused import Tables, empty_chart, inside, prepare
from grammarnn.charts.fused_sample import NODE, UNLISTED, draw
from grammarnn.charts.layout import select
from grammarnn.charts.matrices import Shape, inside_cost, matrices_of
from grammarnn.compiled import kernel
from grammarnn.corpora.corpus import Strings
from grammarnn.devices import Accelerator
from grammarnn.models.greibach.collapsed.chain import settle
from grammarnn.models.greibach.collapsed.particles import Particles, log_guess
from grammarnn.models.greibach.collapsed.seating import (
    Seating,
    enlist,
    log_frozen,
    member,
    reveal_atoms,
    shift,
    sweep_up,
)
from grammarnn.models.greibach.derivations import ABSENT

HANDLING = 8  # the host's work on one particle for each batch, in launches


@kernel
def _seat(
    population: Seating,
    block: Strings,
    nodes: np.ndarray,
    slots: np.ndarray,
    moving: bool,
    rng: Generator,
) -> np.ndarray:
    """Seat drawn derivations, and leave their slots in `slots`; return each one's log correction.

    If `moving`, `slots` holds unseated rivals, and the result is 1 where a rival is replaced.
    """
    tokens, starts = block.tokens, block.starts
    results, new = np.empty((len(slots), len(block.counts))), np.empty_like(tokens)
    for index in range(len(slots)):
        seating, old = member(population, index), slots[index]
        reveal_atoms(seating, nodes[index], rng)
        enlist(seating.tables, tokens, nodes[index], new)
        for string in range(len(block.counts)):
            part = slice(starts[string], starts[string + 1])
            results[index, string] = -log_frozen(seating, tokens[part], new[part])
            if moving:
                results[index, string] += log_frozen(seating, tokens[part], old[part])
        if moving:
            shift(seating, tokens, old, 1)
        for string in range(len(block.counts)):
            part, taken = slice(starts[string], starts[string + 1]), True
            if moving:
                results[index, string] -= shift(seating, tokens[part], old[part], -1)
            results[index, string] += shift(seating, tokens[part], new[part], 1)
            if moving:
                results[index, string] = taken = math.log(rng.random()) < results[index, string]
            if not taken:
                shift(seating, tokens[part], new[part], -1)
                shift(seating, tokens[part], old[part], 1)
            for position in range(part.start, part.stop if taken else 0):
                old[position], new[position] = new[position], old[position]
        if moving:
            sweep_up(seating.tables, tokens, new)
    return results


class Blocks(Particles):
    """Takes the arguments of `Particles` after the accelerator."""

    def __init__(self, accelerator: Accelerator, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._accelerator = accelerator
        self._members = [member(self._state, index) for index in range(self.size)]
        #: Views of each particle's predictive grammar.
        self.grammars = [seating.tables for seating in self._members]
        self._usual = Tables(*(array.copy() for array in self.grammars[0]))

    def _pays(self, block: Strings, shape: Shape) -> bool:
        handling = HANDLING * self._accelerator.launch
        on_cpu = self.size * (inside_cost(self._usual, block) - handling)
        if self._accelerator.launch * 10 * np.diff(block.starts).max() >= on_cpu:
            return False
        load = partial(charts.with_upload, shape, block, charts.SAMPLE)
        return self._accelerator.pays(load, on_cpu)

    def advance(self, start: int, stop: int) -> np.ndarray:
        plan, steps = self._plan, np.arange(start, stop)
        shape = Shape.of([self._usual])._replace(grammars=self.size)
        if not self._pays(select(plan.strings, plan.order[steps]), shape):
            return super().advance(start, stop)
        for index in range(self.size):
            settle(self._state, index, plan.pins, 1, self._rng)
        if moves := min(int(plan.moves * len(steps) + self._rng.random()), start):
            self.move(self._rng.choice(plan.order[:start], moves, replace=False))
        chosen = plan.order[steps]
        early, held = plan.self_taught[chosen], plan.anchor[plan.strings.starts[chosen]] != ABSENT
        anchored = self._state.slots.take(self._block(chosen[held])[1], 1)
        log_weights = self._add(chosen[early])
        released = np.append(plan.order[:start], chosen[early])
        log_weights += self._release(steps[held], anchored, released)
        return log_weights + self._add(chosen[~early])

    def _release(self, steps: np.ndarray, slots: np.ndarray, released: np.ndarray) -> np.ndarray:
        """Unseat these steps' anchored derivations, pausing to guess after an atom's last use."""
        plan, log_weights = self._plan._replace(order=released), np.zeros(self.size)
        tokens, starts, _ = select(plan.strings, self._plan.order[steps])
        ends = np.flatnonzero(np.isin(steps, plan.last) | (steps == steps.max(initial=0))) + 1
        for first, stop in pairwise([0, *ends]):
            part, step = slice(starts[first], starts[stop]), steps[stop - 1]
            guesses = step in plan.last
            for index, seating in enumerate(self._members):
                log_weights[index] -= shift(seating, tokens[part], slots[index, part], -1)
                if guesses:
                    log_weights[index] += log_guess(seating, plan, step, len(released))
                sweep_up(seating.tables, tokens[part], slots[index, part])
        return log_weights

    def _block(self, chosen: np.ndarray) -> tuple[Strings, np.ndarray]:
        """These strings, and where their tokens lie in the corpus."""
        strings = self._plan.strings
        block = select(strings, chosen)
        offsets = (strings.starts[chosen] - block.starts[:-1]).repeat(np.diff(block.starts))
        return block, offsets + np.arange(len(offsets))

    def _add(self, chosen: np.ndarray) -> np.ndarray:
        if not len(chosen):
            return np.zeros(self.size)
        block, places = self._block(chosen)
        (totals, nodes), slots = self.draw(block), self._state.slots.take(places, 1)
        corrections = _seat(self._state, block, nodes, slots, False, self._rng)
        self._state.slots[:, places] = slots
        return (totals + corrections).sum(1)

    def move(self, chosen: np.ndarray) -> None:
        """One Metropolis-Hastings move on each of these different strings."""
        block, places = self._block(chosen)
        slots, meter = self._state.slots.take(places, 1), self._scratch.meter[0]
        for seating, own in zip(self._members, slots, strict=True):
            shift(seating, block.tokens, own, -1)
        taken = _seat(self._state, block, self.draw(block)[1], slots, True, self._rng)
        self._state.slots[:, places] = slots
        meter["tried"] += taken.size
        meter["accepted"] += taken.sum()

    def draw(self, block: Strings) -> tuple[np.ndarray, np.ndarray]:
        """The log of each chart's total [particles, strings], and nodes [particles, tokens]."""
        totals = np.full((self.size, len(block.counts)), math.nan)
        nodes = np.zeros((self.size, len(block.tokens)), NODE)
        shape = Shape.of_headers(self._state.tables.header[:, 0], len(self._usual.terminals))
        if self._pays(block, shape):
            with self._accelerator.attempt():
                matrices = charts.sent(matrices_of(self.grammars), self._accelerator.device)
                parser = charts.Parser(shape, block, self._accelerator.device)
                (totals, _), nodes["symbol"], nodes["arity"] = parser.sample(matrices, self._rng)
                nodes["slot"] = UNLISTED
        chart = empty_chart()
        for index, string in np.argwhere(~np.isfinite(totals)):
            part, tables = slice(*block.starts[string : string + 2]), self.grammars[index]
            chart = prepare(chart, tables, part.stop - part.start)
            totals[index, string] = inside(chart, tables, block.tokens[part])
            if not math.isfinite(totals[index, string]):
                raise FloatingPointError(
                    "a sequence's probability left the range of floating point"
                )
            draw(chart, tables, block.tokens[part], nodes[index, part], self._rng)
        return totals, nodes
