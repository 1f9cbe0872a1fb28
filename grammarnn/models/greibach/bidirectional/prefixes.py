"""A seating that holds the first so many tokens of a corpus: growing it, and redrawing windows.

The last string may be cut short. It then has a stack of symbols that are yet to be expanded, and
its probability is that of starting with these tokens and going on.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.charts.fused import EMPTY, START, Tables
from grammarnn.charts.fused_sample import NODE
from grammarnn.compiled import inner, kernel
from grammarnn.corpora.corpus import Strings
from grammarnn.models.greibach.bidirectional.windows import Window, draw_window, fill
from grammarnn.models.greibach.collapsed.gibbs import METER, Scratch
from grammarnn.models.greibach.collapsed.hyperparameters import Pins
from grammarnn.models.greibach.collapsed.seating import (
    OutOfRoom,
    Seating,
    arity_of,
    enlist,
    log_frozen,
    reveal_atoms,
    shift,
    sweep_up,
)

WIDEST = 32  # tokens of a window, and symbols after it: its chart is not rescaled


class Workspace(NamedTuple):
    """A corpus and its prior, with room to work in."""

    strings: Strings
    owners: np.ndarray  # each token's string
    pins: Pins
    scratch: Scratch
    agenda: np.ndarray  # [depth, 3], for `draw_window`
    stacks: np.ndarray  # [2, depth]
    lists: np.ndarray  # [5, tokens + depth]: `draft_window` uses the first
    marks: np.ndarray  # [tokens + 1], all False between moves


def workspace(strings: Strings, pins: Pins, depth: int) -> Workspace:
    """For stacks up to this deep."""
    lengths, size = np.diff(strings.starts), depth + len(strings.tokens)
    return Workspace(
        strings,
        np.arange(len(lengths)).repeat(lengths),
        pins,
        Scratch(np.zeros(size, NODE), np.zeros(size, np.int32), np.zeros(1, METER)),
        np.zeros((depth, 3), np.int64),
        np.zeros((2, depth), np.int64),
        np.zeros((5, size), np.int32),
        np.zeros(len(strings.tokens) + 1, bool),
    )


@inner
def replay(tables: Tables, slots: np.ndarray, stack: np.ndarray, depth: int) -> int:
    """Apply these rules to a stack; return its new depth."""
    for slot in slots:
        body = tables.rules[np.uint64(slot)].body
        top = depth = depth - 1 + arity_of(tables, body)
        if depth > len(stack):
            raise OutOfRoom
        while body < 0:
            top -= 1
            stack[top], body = tables.pairs[~body].head, tables.pairs[~body].tail
        if body != EMPTY:
            stack[top - 1] = body
    return depth


@kernel
def _stack_at(seating: Seating, work: Workspace, position: int) -> np.ndarray:
    stack, first = work.stacks[0], work.strings.starts[work.owners[position]]
    stack[0] = START
    return stack[: replay(seating.tables, seating.slots[first:position], stack, 1)]


@kernel
def _ending(work: Workspace, start: int, stop: int, before: np.ndarray) -> Window:
    """The window that ends where the seated tokens do. Deeper symbols are out of its reach."""
    is_open = stop < work.strings.starts[work.owners[start] + 1]
    reach = before[max(len(before) - (stop - start) - 1, 0) :]
    return Window(work.strings.tokens[start:stop], reach, before[:0], is_open)


@kernel
def draft_window(
    seating: Seating, work: Workspace, window: Window, rng: Generator
) -> tuple[float, float]:
    """Seat a new derivation, with its slots in the scratch: as `gibbs.draft` does for a string.

    Returns the logs of the chart's total and of the correction. If the total is 0, nothing is done.
    """
    tables, tokens, scratch = seating.tables, window.tokens, work.scratch
    filled = fill(tables, window)
    if filled.stacked[-1, -1] == 0:
        return -math.inf, -math.inf
    count = draw_window(filled, tables, window, scratch.nodes, work.agenda, rng)
    reveal_atoms(seating, scratch.nodes[:count], rng)
    padded = work.lists[0, :count]
    for position, token in enumerate(tokens):
        padded[position] = token
    enlist(tables, padded, scratch.nodes, scratch.slots)
    frozen = log_frozen(seating, tokens, scratch.slots)
    return math.log(filled.stacked[-1, -1]), shift(seating, tokens, scratch.slots, 1) - frozen


@kernel
def regrow(seating: Seating, work: Workspace, span: tuple[int, int, int], rng: Generator) -> float:
    """Trade the derivation of tokens start:old, the last ones seated, for one of start:new.

    Returns the log importance weight, whose backward kernel is this function with the ends
    swapped. If it is -inf the seating is spoilt.
    """
    start, old, new = span
    before, slots = _stack_at(seating, work, start), seating.slots[start:old]
    tokens, log_weight = work.strings.tokens[start:old], 0.0
    if old > start:
        log_weight -= shift(seating, tokens, slots, -1) - log_frozen(seating, tokens, slots)
        sweep_up(seating.tables, tokens, slots)
        log_weight -= math.log(fill(seating.tables, _ending(work, start, old, before))[1][-1, -1])
    if new > start:
        total, correction = draft_window(seating, work, _ending(work, start, new, before), rng)
        for position in range(start, new):
            seating.slots[position] = work.scratch.slots[position - start]
        log_weight += total + correction
    return log_weight


@inner
def decide(
    seating: Seating, tokens: np.ndarray, old: np.ndarray, new: np.ndarray, accept: bool
) -> None:
    """With the new slots seated in place of the old, keep one of the two, and leave it in `old`."""
    if not accept:
        shift(seating, tokens, new, -1)
        shift(seating, tokens, old, 1)
    sweep_up(seating.tables, tokens, old if accept else new)
    for position in range(len(tokens) if accept else 0):
        old[position] = new[position]


@kernel
def rederive(seating: Seating, work: Workspace, span: tuple[int, int, int], rng: Generator) -> None:
    """A Metropolis-Hastings move on tokens start:stop, of the first `seated`."""
    start, stop, seated = span
    before, slots = _stack_at(seating, work, start), seating.slots[start:stop]
    window = _ending(work, start, stop, before)
    if stop < seated:
        after = work.stacks[1]
        for depth, symbol in enumerate(window.before):
            after[depth] = symbol
        depth = replay(seating.tables, slots, after, len(window.before))
        if depth > WIDEST:
            return
        window = Window(window.tokens, window.before, after[:depth], False)
    old = shift(seating, window.tokens, slots, -1) - log_frozen(seating, window.tokens, slots)
    total, new = draft_window(seating, work, window, rng)
    if total == -math.inf:
        raise FloatingPointError("a window's probability left the range of floating point")
    accept = new - old > -rng.standard_exponential()
    work.scratch.meter[0].tried += 1
    work.scratch.meter[0].accepted += accept
    decide(seating, window.tokens, slots, work.scratch.slots, accept)
