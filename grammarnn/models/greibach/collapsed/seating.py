"""The collapsed Greibach model: derivations seated in restaurants, one for each left side.

With each P_B integrated out, the next use of B takes rule r with probability

    (n(B, r) + m2 H(r)) / (n(B) + m2).

The counts live in the chart's own tables, so the predictive grammar is never rebuilt. Nothing is
truncated: the atoms of Q that are in use have slots, and the rest share the slot FRESH, from which
a stick is broken whenever a derivation wants a new one.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.charts.fused import EMPTY, HEADER, PAIR, RULE, START, SYMBOL, TERMINAL, Tables
from grammarnn.charts.fused_sample import UNLISTED
from grammarnn.compiled import inner, kernel
from grammarnn.corpora.corpus import Strings

FRESH = 1  # never seated, so it also marks a free rule slot
HYPER = np.dtype([("m1", "f8"), ("m2", "f8"), ("arity", "f8")])


class OutOfRoom(Exception):
    """The seating needs more slots than were allocated."""


class Seating(NamedTuple):
    """One state of the collapsed model or, with a leading axis on every array, a population."""

    tables: Tables
    hyper: np.ndarray  # HYPER [1]
    slots: np.ndarray  # int32 [tokens]: the rule that emits each token


def allocate(strings: Strings, alphabet: int, particles: int, room: int) -> Seating:
    """Empty seatings, each with up to `room` symbols, pairs, and rules for each terminal."""
    # While a move is weighed, a string's old and new rules both have slots.
    sizes = np.minimum(2 * np.bincount(strings.tokens, minlength=alphabet), room)
    nodes = min(2 * len(strings.tokens), room) + 2
    shapes = (HEADER, 1), (TERMINAL, alphabet), (RULE, sizes.sum()), (SYMBOL, nodes), (PAIR, nodes)
    tables = Tables(*(np.zeros((particles, size), dtype) for dtype, size in shapes))
    tables.header["symbols"] = FRESH + 1
    tables.terminals["first"] = tables.terminals["stop"] = np.cumsum(sizes) - sizes
    tables.symbols["mass"][:, FRESH] = 1
    slots = np.zeros((particles, len(strings.tokens)), np.int32)
    return Seating(tables, np.ones((particles, 1), HYPER), slots)


@kernel
def member(population: Seating, index: int) -> Seating:
    header, terminals, rules, symbols, pairs = population.tables
    tables = Tables(header[index], terminals[index], rules[index], symbols[index], pairs[index])
    return Seating(tables, population.hyper[index], population.slots[index])


@inner
def _copy(source: np.ndarray, target: np.ndarray, start: int, stop: int) -> None:
    for index in range(np.uint64(start), np.uint64(stop)):
        target[index] = source[index]


@kernel
def inherit(population: Seating, parents: np.ndarray) -> None:
    """Overwrite each member with its parent, which must be its own parent."""
    for index, parent in enumerate(parents):
        if index != parent:
            old, new = member(population, parent), member(population, index)
            _copy(old.hyper, new.hyper, 0, 1)
            _copy(old.slots, new.slots, 0, len(old.slots))
            _copy(old.tables.header, new.tables.header, 0, 1)
            _copy(old.tables.terminals, new.tables.terminals, 0, len(old.tables.terminals))
            _copy(old.tables.symbols, new.tables.symbols, 0, old.tables.header[0].symbols)
            _copy(old.tables.pairs, new.tables.pairs, 0, old.tables.header[0].pairs)
            for terminal in old.tables.terminals:
                _copy(old.tables.rules, new.tables.rules, terminal.first, terminal.stop)


@inner
def base_weights(tables: Tables, terminal: int, body: int) -> tuple[float, float]:
    """m2 H(rule), and the chart's stand-in for it, whose tail over arities is geometric."""
    header, base = tables.header[0], tables.terminals[np.uint64(terminal)].base
    if body == EMPTY:
        return base * header.none, base * header.none
    arity, exact, stand_in = 1, base * header.one, base * header.one
    while body < 0:
        pair, arity = tables.pairs[~body], arity + 1
        mass, body = tables.symbols[pair.head].mass, pair.tail
        exact *= mass * header.one / header.none / arity
        stand_in *= mass * (header.two / header.one if arity == 2 else header.more)
    mass = tables.symbols[np.uint64(body)].mass
    return exact * mass, stand_in * mass


@inner
def log_frozen(seating: Seating, tokens: np.ndarray, slots: np.ndarray) -> float:
    """A derivation's log weight in the chart, where counts do not change within the string."""
    tables, total, product = seating.tables, 0.0, 1.0
    for position in range(len(tokens)):
        rule = tables.rules[np.uint64(slots[position])]
        weight = rule.weight + base_weights(tables, tokens[position], rule.body)[1]
        product *= weight * tables.symbols[np.uint64(rule.left)].scale
        if product < 1e-100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@inner
def shift(seating: Seating, tokens: np.ndarray, slots: np.ndarray, step: int) -> float:
    """Seat a derivation (step 1) or unseat it (-1); return log p(derivation | the others)."""
    tables, m2, total, product = seating.tables, seating.hyper[0].m2, 0.0, 1.0
    for position in range(len(tokens)):
        rule = tables.rules[np.uint64(slots[position])]
        symbol = tables.symbols[np.uint64(rule.left)]
        weight, scale = rule.weight, symbol.scale
        rule.weight += step
        symbol.count += step
        symbol.scale = 1 / (symbol.count + m2)
        if step < 0:
            weight, scale = rule.weight, symbol.scale
        product *= (weight + base_weights(tables, tokens[position], rule.body)[0]) * scale
        if product < 1e-100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@inner
def _hold(tables: Tables, body: int) -> None:
    if body < 0:
        tables.pairs[~body].uses += 1
    elif body != EMPTY:
        tables.symbols[body].uses += 1


@inner
def _drop_symbol(tables: Tables, index: int) -> None:
    symbol = tables.symbols[index]
    symbol.uses -= 1
    if symbol.uses == 0:
        tables.symbols[FRESH].mass += symbol.mass
        symbol.mass = symbol.scale = 0.0


@inner
def _drop(tables: Tables, body: int) -> None:
    while body < 0:
        pair = tables.pairs[~body]
        pair.uses -= 1
        if pair.uses > 0:
            return
        _drop_symbol(tables, pair.head)
        body, pair.head = pair.tail, START
        if body < 0:
            tables.pairs[~body].tail_uses -= 1
    if body != EMPTY:
        _drop_symbol(tables, body)


@inner
def sweep_up(tables: Tables, tokens: np.ndarray, slots: np.ndarray) -> None:
    """Free those of an unseated derivation's rules, pairs and atoms that nothing else uses."""
    header = tables.header[0]
    for position in range(len(tokens)):
        rule = tables.rules[np.uint64(slots[position])]
        if rule.weight == 0 and rule.left != FRESH:
            _drop(tables, rule.body)
            rule.left, rule.body = FRESH, EMPTY
            terminal = tables.terminals[tokens[position]]
            while terminal.stop > terminal.first and tables.rules[terminal.stop - 1].left == FRESH:
                terminal.stop -= 1
    while header.pairs > 0 and tables.pairs[header.pairs - 1].head == START:
        header.pairs -= 1
    while header.symbols > FRESH + 1 and tables.symbols[header.symbols - 1].uses == 0:
        header.symbols -= 1


@inner
def _find_pair(tables: Tables, head: int, tail: int) -> int:
    header = tables.header[0]
    free = header.pairs
    for index in range(header.pairs - 1, -1, -1):
        if tables.pairs[index].head == head and tables.pairs[index].tail == tail:
            return ~index
        if tables.pairs[index].head == START:
            free = index
    if free == len(tables.pairs):
        raise OutOfRoom
    header.pairs = max(header.pairs, free + 1)
    pair = tables.pairs[free]
    pair.head, pair.tail, pair.uses, pair.tail_uses = head, tail, 0, 0
    _hold(tables, head)
    _hold(tables, tail)
    if tail < 0:
        tables.pairs[~tail].tail_uses += 1
    return ~free


@inner
def _find_rule(tables: Tables, left: int, token: int, body: int) -> int:
    terminal = tables.terminals[token]
    free = terminal.stop
    for slot in range(terminal.stop - 1, terminal.first - 1, -1):
        if tables.rules[slot].left == left and tables.rules[slot].body == body:
            return slot
        if tables.rules[slot].left == FRESH:
            free = slot
    last = token + 1 == len(tables.terminals)
    if free == (len(tables.rules) if last else tables.terminals[token + 1].first):
        raise OutOfRoom
    terminal.stop = max(terminal.stop, free + 1)
    rule = tables.rules[free]
    rule.left, rule.body, rule.weight = left, body, 0.0
    _hold(tables, body)
    return free


@inner
def reveal_atoms(seating: Seating, nodes: np.ndarray, rng: Generator) -> None:
    """Give each FRESH node an atom drawn from the remainder of Q, breaking sticks as needed."""
    header, symbols, hyper = seating.tables.header[0], seating.tables.symbols, seating.hyper[0]
    remainder = symbols[FRESH].mass
    for node in nodes:
        if node.symbol != FRESH:
            continue
        left, atom = rng.random() * remainder, FRESH + 1
        # A slot with no uses is free, or was revealed earlier in this loop and has a scale.
        while atom < header.symbols:
            if symbols[atom].uses == 0:
                left -= symbols[atom].mass
                if symbols[atom].scale == 0 or left < 0:
                    break
            atom += 1
        if atom == len(symbols):
            raise OutOfRoom
        symbol = symbols[atom]
        if atom == header.symbols or symbol.scale == 0:
            header.symbols = max(header.symbols, atom + 1)
            log_kept = math.log1p(-rng.random()) / hyper.m1
            symbol.mass = -math.expm1(log_kept) * symbols[FRESH].mass
            symbol.scale, symbol.count, symbol.uses = 1 / hyper.m2, 0, 0
            symbols[FRESH].mass *= math.exp(log_kept)
        node.symbol = atom


@inner
def enlist(tables: Tables, tokens: np.ndarray, nodes: np.ndarray, slots: np.ndarray) -> None:
    """Write each node's rule slot to `slots`, listing the rules that came from the base measure."""
    depth = 0  # the symbols of finished subtrees are stacked in the nodes' spent `column` fields
    for position in range(len(tokens) - 1, -1, -1):
        node = nodes[position]
        depth -= node.arity
        slots[position] = node.slot
        if node.slot == UNLISTED:
            body = nodes[depth].column if node.arity else EMPTY
            for child in range(1, node.arity):
                body = _find_pair(tables, nodes[depth + child].column, body)
            slots[position] = _find_rule(tables, node.symbol, tokens[position], body)
        nodes[depth].column = node.symbol
        depth += 1


@inner
def arity_of(tables: Tables, body: int) -> int:
    arity = 0
    while body < 0:
        arity, body = arity + 1, tables.pairs[~body].tail
    return arity + (body != EMPTY)


@kernel
def read_out(population: Seating, index: int) -> tuple[np.ndarray, np.ndarray]:
    """One member's left side and arity for every token."""
    tables, _, slots = member(population, index)
    symbols, arities = np.empty_like(slots), np.empty_like(slots)
    for position, slot in enumerate(slots):
        symbols[position] = tables.rules[slot].left
        arities[position] = arity_of(tables, tables.rules[slot].body)
    return symbols, arities
