"""The collapsed Greibach model, one token at a time, for a population of particles.

A particle holds the restaurants' tables and the stack of the sequence in hand. A new table's rule
has a slot for each non-terminal of its right side, and which non-terminal fills it is left open
until the slot is first expanded, when the next token can guide the choice. Draws from Q are
exchangeable, so the delay changes no probability. Q, mu and the arity's parameter are integrated
out; the two concentrations are drawn from their hyperprior and refreshed.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.compiled import inner, kernel
from grammarnn.models.greibach.collapsed.hyperparameters import Pins, redraw_concentration
from grammarnn.models.greibach.prior import LOG_CONCENTRATION_SCALE

START, OPEN, NEW = 0, -1, -1  # a symbol, an unfilled slot, and a table not yet laid

_COUNTS = [(name, "i4") for name in ("tables", "slots", "symbols", "depth")]
HEAD = np.dtype([("m1", "f8"), ("m2", "f8"), *_COUNTS])
TABLE = np.dtype([(name, "i4") for name in ("terminal", "arity", "slot", "customers", "previous")])
SYMBOL = np.dtype([("mentions", "i4"), ("customers", "i4"), ("last", "i4")])


class Particles(NamedTuple):
    """A row of each array is a particle. Table 0 ends every list; slot 0 holds the start symbol."""

    heads: np.ndarray  # HEAD: the concentrations, and how much of each row is in use
    tables: np.ndarray  # TABLE: its right side is `arity` slots from `slot`
    symbols: np.ndarray  # SYMBOL: its tables are linked from `last` through `previous`
    slots: np.ndarray  # int32: a symbol, or OPEN
    stacks: np.ndarray  # int32: slots
    terminals: np.ndarray  # int32 [alphabet]: tables that emit each terminal


def allocate(size: int, room: int, longest: int, alphabet: int) -> Particles:
    """Zeroed particles that can take another token while `has_room`."""
    shapes = (TABLE, room + 1), (SYMBOL, room + 1), ("i4", room + longest), ("i4", longest)
    rows = [np.zeros((size, width), dtype) for dtype, width in (*shapes, ("i4", alphabet))]
    return Particles(np.zeros(size, HEAD), *rows)


def initialise(particles: Particles, pins: Pins, rng: Generator) -> None:
    for name, pinned in (("m1", pins.m1), ("m2", pins.m2)):
        drawn = rng.lognormal(0, LOG_CONCENTRATION_SCALE, len(particles.heads))
        particles.heads[name] = drawn if math.isnan(pinned) else pinned
    for name in ("tables", "slots", "symbols"):
        particles.heads[name] = 1


@inner
def has_room(particles: Particles) -> bool:
    fullest = 0
    for head in particles.heads:
        fullest = max(fullest, head.tables, head.slots)  # Every symbol is in some slot.
    return fullest < particles.tables.shape[1] - 1


@inner
def _copy_row(source: np.ndarray, parent: int, target: np.ndarray, child: int, used: int) -> None:
    old, new = source[parent], target[child]
    for index in range(np.uint64(used)):
        new[index] = old[index]


@inner
def copy_particle(source: Particles, parent: int, target: Particles, child: int) -> None:
    head = source.heads[parent]
    target.heads[child] = head
    _copy_row(source.tables, parent, target.tables, child, head.tables)
    _copy_row(source.symbols, parent, target.symbols, child, head.symbols + 1)
    _copy_row(source.slots, parent, target.slots, child, head.slots)
    _copy_row(source.stacks, parent, target.stacks, child, head.depth)
    _copy_row(source.terminals, parent, target.terminals, child, source.terminals.shape[1])


@inner
def _walk_arities(
    pins: Pins, tables: int, children: int, least: int, most: int, stop: float
) -> tuple[float, int]:
    """Sum a new table's chances of the arities in a range, up to the one that passes `stop`."""
    free = math.isnan(pins.arity)
    if pins.regular:  # The stack is one deep, so the range holds one arity.
        p = (1 + children) / (2 + tables) if free else pins.arity
        return (p if least else 1 - p), least
    # Negative binomial or Poisson: P(L + 1) / P(L) = (first + growth L) / (L + 1).
    growth = 1 / (2 + tables) if free else 0.0
    first = (1 + children) * growth if free else pins.arity
    chance = math.exp((1 + children) * math.log1p(-growth) if free else -first)
    total, arity = 0.0, 0
    while True:
        if arity >= least:
            total += chance
            if total > stop or arity == most or chance < 1e-16 * total:
                return total, arity
        chance *= (first + growth * arity) / (arity + 1)
        arity += 1


@inner
def _arity_range(depth: int, remaining: int) -> tuple[int, int]:
    """The arities that leave the stack able to emit exactly `remaining` more tokens."""
    below = max(depth - 1, 0)
    return int(below == 0 and remaining > 0), remaining - below


@inner
def _top_slot(particles: Particles, index: int) -> int:
    depth = particles.heads[index].depth
    return particles.stacks[index, depth - 1] if depth else 0


@inner
def fresh_chance(particles: Particles, index: int, pins: Pins, token: int, remaining: int) -> float:
    """The chance that a new table emits the token, with an arity that the length allows."""
    head, alphabet = particles.heads[index], particles.terminals.shape[1]
    least, most = _arity_range(head.depth, remaining)
    chance = _walk_arities(pins, head.tables - 1, head.slots - 1, least, most, math.inf)[0]
    if math.isinf(pins.terminals):
        return chance / alphabet
    share = particles.terminals[index, token] + pins.terminals
    return chance * share / (head.tables - 1 + alphabet * pins.terminals)


@inner
def walk_choices(
    particles: Particles, index: int, token: int, remaining: int, fresh: float, stop: float
) -> tuple[float, int, int]:
    """Sum the ways to emit the token, up to the symbol and table that pass `stop`.

    With `stop` infinite, the sum is the particle's predictive probability. `fresh` is its
    `fresh_chance`.
    """
    head, tables, symbols = (
        particles.heads[index],
        particles.tables[index],
        particles.symbols[index],
    )
    least, most = _arity_range(head.depth, remaining)
    filled = particles.slots[index, _top_slot(particles, index)]
    first, last, mentions = filled, filled, 0.0
    if filled == OPEN:  # any symbol in use, or the next one
        first, last, mentions = START + 1, head.symbols, head.m1
        for symbol in range(first, last):
            mentions += symbols[symbol].mentions
    total = 0.0
    for symbol in range(first, last + 1):
        entry = symbols[symbol]
        scale = 1 / (entry.customers + head.m2)
        if filled == OPEN:
            scale *= (entry.mentions if symbol < last else head.m1) / mentions
        at = entry.last
        while at:
            table = tables[np.uint64(at)]
            if table.terminal == token and least <= table.arity <= most:
                total += scale * table.customers
                if total > stop:
                    return total, symbol, at
            at = table.previous
        total += scale * head.m2 * fresh
        if total > stop:
            return total, symbol, NEW
    return total, last, NEW


@inner
def _lay_table(particles: Particles, index: int, symbol: int, token: int, arity: int) -> int:
    head, entry = particles.heads[index], particles.symbols[index, symbol]
    table = particles.tables[index, head.tables]
    table.terminal, table.arity, table.slot, table.customers = token, arity, head.slots, 0
    table.previous, entry.last = entry.last, head.tables
    for slot in range(head.slots, head.slots + arity):
        particles.slots[index, slot] = OPEN
    particles.terminals[index, token] += 1
    head.slots += arity
    head.tables += 1
    return entry.last


@inner
def emit(
    particles: Particles,
    index: int,
    pins: Pins,
    token: int,
    remaining: int,
    choice: tuple[int, int],
    rng: Generator,
) -> None:
    """Expand the top of the stack by the symbol and table that `walk_choices` stopped at."""
    head, symbols, (symbol, at) = particles.heads[index], particles.symbols[index], choice
    slot = _top_slot(particles, index)
    if particles.slots[index, slot] == OPEN:
        particles.slots[index, slot] = symbol
        symbols[symbol].mentions += 1
        if symbol == head.symbols:
            head.symbols += 1
            unused = symbols[head.symbols]
            unused.mentions = unused.customers = unused.last = 0
    if at == NEW:
        least, most = _arity_range(head.depth, remaining)
        counts = head.tables - 1, head.slots - 1
        stop = rng.random() * _walk_arities(pins, *counts, least, most, math.inf)[0]
        arity = _walk_arities(pins, *counts, least, most, stop)[1]
        at = _lay_table(particles, index, symbol, token, arity)
    table = particles.tables[index, at]
    table.customers += 1
    symbols[symbol].customers += 1
    head.depth = max(head.depth - 1, 0)
    for child in range(table.slot + table.arity - 1, table.slot - 1, -1):
        particles.stacks[index, head.depth] = child
        head.depth += 1


@kernel
def refresh(particles: Particles, pins: Pins, rng: Generator) -> None:
    """Move each particle's unpinned concentrations, leaving their posterior unchanged."""
    sizes, mentions = np.empty(particles.symbols.shape[1]), np.empty(1)
    for index, head in enumerate(particles.heads):
        mentions[0] = 0
        for symbol in range(head.symbols):
            sizes[symbol] = particles.symbols[index, symbol].customers
            mentions[0] += particles.symbols[index, symbol].mentions
        if math.isnan(pins.m1):
            head.m1 = redraw_concentration(head.m1, head.symbols - 1.0, mentions, rng)
        if math.isnan(pins.m2):
            head.m2 = redraw_concentration(head.m2, head.tables - 1.0, sizes[: head.symbols], rng)
