"""Markov moves on a seating: a string's derivation, and everything above the restaurants."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.charts.fused import EMPTY, Chart, Tables, cost, inside, prepare
from grammarnn.charts.fused_sample import NODE, UNLISTED, draw
from grammarnn.compiled import inner, kernel
from grammarnn.corpora.corpus import Strings
from grammarnn.models.greibach.collapsed.hyperparameters import (
    Pins,
    Tally,
    arity_posterior,
    redraw_concentration,
)
from grammarnn.models.greibach.collapsed.seating import (
    FRESH,
    Seating,
    base_weights,
    enlist,
    log_frozen,
    member,
    reveal_atoms,
    shift,
    sweep_up,
)
from grammarnn.models.greibach.derivations import ABSENT
from grammarnn.models.greibach.prior import LOG_CONCENTRATION_SCALE
from grammarnn.models.restaurant import draw_tables

#: Work done; Metropolis-Hastings moves tried and accepted.
METER = np.dtype([("work", "f8"), ("tried", "f8"), ("accepted", "f8")])
TINY = 1e-100  # keeps a weight that underflowed from making a seated derivation impossible


class Scratch(NamedTuple):
    """Room for one proposed derivation, and a record of the work."""

    nodes: np.ndarray
    slots: np.ndarray
    meter: np.ndarray


def scratch_for(strings: Strings) -> Scratch:
    longest = np.diff(strings.starts).max()
    return Scratch(np.zeros(longest, NODE), np.zeros(longest, np.int32), np.zeros(1, METER))


@inner
def draft(
    seating: Seating, tokens: np.ndarray, chart: Chart, scratch: Scratch, rng: Generator
) -> tuple[float, float]:
    """Draw a derivation with the counts frozen, and leave its slots in `scratch`.

    Returns the logs of the chart's total and of the derivation's weight in it.
    """
    nodes, slots = scratch.nodes[: len(tokens)], scratch.slots[: len(tokens)]
    scratch.meter[0].work += cost(seating.tables, tokens) + 70 * len(tokens)
    total = inside(chart, seating.tables, tokens)
    if not math.isfinite(total):
        raise FloatingPointError("a sequence's probability left the range of floating point")
    draw(chart, seating.tables, tokens, nodes, rng)
    reveal_atoms(seating, nodes, rng)
    enlist(seating.tables, tokens, nodes, slots)
    return total, log_frozen(seating, tokens, slots)


@inner
def _propose(
    seating: Seating, tokens: np.ndarray, chart: Chart, scratch: Scratch, rng: Generator
) -> tuple[float, float]:
    """Draft a derivation and seat it.

    Returns the logs of the chart's total and of the correction for reuse within the string. Their
    product is an unbiased estimate of p(string | the others).
    """
    total, frozen = draft(seating, tokens, chart, scratch, rng)
    return total, shift(seating, tokens, scratch.slots, 1) - frozen


@inner
def _adopt(slots: np.ndarray, scratch: Scratch) -> None:
    for position in range(len(slots)):
        slots[position] = scratch.slots[position]


@kernel
def add_string(
    seating: Seating, strings: Strings, string: int, chart: Chart, scratch: Scratch, rng: Generator
) -> tuple[Chart, float]:
    """Seat a string that has no derivation seated; return its log importance weight too."""
    part = slice(strings.starts[string], strings.starts[string + 1])
    chart = prepare(chart, seating.tables, part.stop - part.start)
    total, correction = _propose(seating, strings.tokens[part], chart, scratch, rng)
    _adopt(seating.slots[part], scratch)
    return chart, total + correction


@kernel
def resample_string(
    seating: Seating, strings: Strings, string: int, chart: Chart, scratch: Scratch, rng: Generator
) -> Chart:
    """One Metropolis-Hastings move on a string's derivation."""
    chart = prepare(chart, seating.tables, strings.starts[string + 1] - strings.starts[string])
    _metropolis(seating, strings, string, chart, scratch, rng)
    return chart


@inner
def _metropolis(
    seating: Seating, strings: Strings, string: int, chart: Chart, scratch: Scratch, rng: Generator
) -> None:
    start, stop = strings.starts[string], strings.starts[string + 1]
    tokens, slots = strings.tokens[start:stop], seating.slots[start:stop]
    old = shift(seating, tokens, slots, -1) - log_frozen(seating, tokens, slots)
    _, new = _propose(seating, tokens, chart, scratch, rng)
    scratch.meter[0].tried += 1
    if math.log(rng.random()) < new - old:
        scratch.meter[0].accepted += 1
        sweep_up(seating.tables, tokens, slots)
        _adopt(slots, scratch)
    else:
        shift(seating, tokens, scratch.slots, -1)
        shift(seating, tokens, slots, 1)
        sweep_up(seating.tables, tokens, scratch.slots)


@kernel
def tally(tables: Tables, served: np.ndarray) -> Tally:
    """Sum the tables that serve each rule slot."""
    mentions, terminals = np.zeros(tables.header[0].symbols), np.zeros(len(tables.terminals))
    log_factorials = 0.0
    for token, terminal in enumerate(tables.terminals):
        for slot in range(terminal.first, terminal.stop):
            body, arity = tables.rules[slot].body, 1
            terminals[token] += served[slot]
            while body < 0:
                mentions[tables.pairs[~body].head] += served[slot]
                body, arity = tables.pairs[~body].tail, arity + 1
                log_factorials += served[slot] * math.log(arity)
            if body != EMPTY:
                mentions[body] += served[slot]
    return Tally(mentions, terminals, log_factorials)


@inner
def set_arity(tables: Tables, regular: bool, parameter: float) -> None:
    header = tables.header[0]
    if regular:
        header.none, header.one, header.two, header.more = 1 - parameter, parameter, 0.0, 0.0
    else:
        header.none = math.exp(-parameter)
        header.one = header.none * parameter
        header.two, header.more = header.one * parameter / 2, min(parameter / 3, 0.8)


@kernel
def draw_weights(seating: Seating, pins: Pins, sums: Tally, rng: Generator) -> None:
    """Draw Q, mu and the arity's parameter given the tables, and restate the predictive grammar."""
    tables, hyper = seating.tables, seating.hyper[0]
    masses = np.zeros(len(sums.mentions))
    for symbol, mentions in enumerate(sums.mentions):
        if mentions > 0 or symbol == FRESH:
            masses[symbol] = rng.standard_gamma(mentions if mentions > 0 else hyper.m1) + TINY
    for symbol, mass in enumerate(masses / masses.sum()):
        entry = tables.symbols[symbol]
        entry.mass = mass
        entry.scale = 1 / (entry.count + hyper.m2) if symbol <= FRESH or entry.uses > 0 else 0.0
    logs = np.zeros(len(sums.terminals))
    if not math.isinf(pins.terminals):
        for token, shape in enumerate(sums.terminals + pins.terminals):
            # In logs, since at a small shape every draw may underflow.
            logs[token] = (
                math.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential() / shape
            )
    shares = np.exp(logs - logs.max()) + TINY
    for token, share in enumerate(shares / shares.sum()):
        tables.terminals[token].base = hyper.m2 * share
    hyper.arity = pins.arity
    if math.isnan(pins.arity):
        first, second = arity_posterior(pins, sums)
        hyper.arity = rng.beta(first, second) if pins.regular else rng.gamma(first, 1 / second)
    set_arity(tables, pins.regular, hyper.arity)


@kernel
def refresh(seating: Seating, pins: Pins, rng: Generator) -> None:
    """Redraw the tables, and given them the concentrations and the base measure."""
    tables, hyper = seating.tables, seating.hyper[0]
    served = np.empty(len(tables.rules))
    for token, terminal in enumerate(tables.terminals):
        for slot in range(terminal.first, terminal.stop):
            rule = tables.rules[slot]
            served[slot] = draw_tables(rule.weight, base_weights(tables, token, rule.body)[0], rng)
    sums = tally(tables, served)
    if math.isnan(pins.m1):
        atoms = float(np.count_nonzero(sums.mentions))
        hyper.m1 = redraw_concentration(hyper.m1, atoms, np.full(1, sums.mentions.sum()), rng)
    if math.isnan(pins.m2):
        sizes = np.array([float(tables.symbols[k].count) for k in range(len(sums.mentions))])
        hyper.m2 = redraw_concentration(hyper.m2, sums.terminals.sum(), sizes, rng)
    draw_weights(seating, pins, sums, rng)


@kernel
def open_restaurants(population: Seating, pins: Pins, rng: Generator) -> None:
    """Draw each empty seating's hyperparameters from the prior."""
    for index in range(len(population.slots)):
        seating = member(population, index)
        hyper, drawn = seating.hyper[0], np.exp(LOG_CONCENTRATION_SCALE * rng.standard_normal(2))
        hyper.m1 = drawn[0] if math.isnan(pins.m1) else pins.m1
        hyper.m2 = drawn[1] if math.isnan(pins.m2) else pins.m2
        draw_weights(seating, pins, tally(seating.tables, np.empty(0)), rng)


@kernel
def seat_all(
    population: Seating, strings: Strings, symbols: np.ndarray, arities: np.ndarray
) -> None:
    """Seat given derivations in the first member, which is empty and must then be refreshed.

    Their non-terminals are numbered from FRESH + 1, without gaps.
    """
    seating = member(population, 0)
    nodes: np.ndarray = np.zeros(len(symbols), NODE)
    seating.tables.header[0].symbols = max(symbols.max(), FRESH) + 1
    for position, node in enumerate(nodes):
        node.symbol, node.arity, node.slot = symbols[position], arities[position], UNLISTED
    for string in range(len(strings.counts)):
        part = slice(strings.starts[string], strings.starts[string + 1])
        if symbols[strings.starts[string]] != ABSENT:
            enlist(seating.tables, strings.tokens[part], nodes[part], seating.slots[part])
            shift(seating, strings.tokens[part], seating.slots[part], 1)
