"""Reversible moves on a seating that holds the first so many tokens of a corpus.

A random mixture of reversible moves is its own time reversal, so `move` serves both directions.
Two of the moves change many like tokens at once: one at a time, a rule with n uses would need
n lucky steps in a row to be replaced.
"""

import math

import numpy as np
from numpy.random import Generator

from grammarnn.charts.fused import Tables, empty_chart
from grammarnn.charts.fused_sample import UNLISTED
from grammarnn.compiled import inner, kernel
from grammarnn.models.greibach.bidirectional.prefixes import (
    WIDEST,
    Workspace,
    decide,
    draft_window,
    rederive,
    replay,
)
from grammarnn.models.greibach.bidirectional.windows import Window
from grammarnn.models.greibach.collapsed.gibbs import draw_weights, resample_string, tally
from grammarnn.models.greibach.collapsed.hyperparameters import (
    Pins,
    log_concentration,
    log_concentration_prior,
)
from grammarnn.models.greibach.collapsed.seating import (
    FRESH,
    Seating,
    arity_of,
    base_weights,
    enlist,
    log_frozen,
    member,
    reveal_atoms,
    shift,
)
from grammarnn.models.restaurant import draw_tables

#: A move on like tokens takes a given one, and a Beta(1, STRAY) share of the others.
STRAY = 0.1
#: Cumulative shares of the moves. The rest redraw one window or string.
REFRESHES, RETARGETS, COPIES = 0.03, 0.28, 0.5
RECENT = 0.15  # the share of the moves that is aimed at the tokens seated last


@inner
def _log_subset(size: int, among: float) -> float:
    """The log chance, up to a factor that depends on `size` alone, of taking just these tokens."""
    return math.lgamma(STRAY + among - size) - math.lgamma(STRAY + among)


@inner
def _copies(slots: np.ndarray, start: int, width: int, found: np.ndarray) -> int:
    """List the places at which the same rules follow each other as from `start`."""
    count, first = 0, slots[start]
    for position in range(len(slots) - width + 1):
        if slots[np.uint64(position)] == first:
            offset = 1
            while offset < width and slots[position + offset] == slots[start + offset]:
                offset += 1
            if offset == width:
                found[count], count = position, count + 1
    return count


@kernel
def _rederive_copies(
    seating: Seating, work: Workspace, span: tuple[int, int, int], rng: Generator
) -> None:
    """Give one new derivation to the top of a subtree and to a share of its copies."""
    start, limit, seated = span
    tables, slots = seating.tables, seating.slots[:seated]
    before, after, stop, depth = work.stacks[0, :1], work.stacks[1], start, 1
    before[0] = tables.rules[slots[start]].left
    while depth and stop < limit:
        stop, depth = stop + 1, replay(tables, slots[stop : stop + 1], after, depth)
    if depth > WIDEST:
        return
    width, places = stop - start, work.lists[1]
    among, share, size = _copies(slots, start, width, places), 1 - rng.random() ** (1 / STRAY), 0
    for position in places[:among]:
        if position == start or rng.random() < share:
            if size and position < places[size - 1] + width:
                return
            places[size], size = position, size + 1
    tokens, old, new = work.lists[2, : size * width], work.lists[3], work.lists[4]
    window = Window(work.strings.tokens[start:stop], before, after[:depth], False)
    for index in range(size * width):
        tokens[index], old[index] = window.tokens[index % width], slots[start + index % width]
    gain = -_log_subset(size, among) - shift(seating, tokens, old, -1)
    gain += log_frozen(seating, window.tokens, old)
    gain += draft_window(seating, work, window, rng)[1]
    for index in range(size * width):
        new[index] = work.scratch.slots[index % width]
        slots[places[index // width] + index % width] = new[index]
    gain += shift(seating, tokens[width:], new[width:], 1)
    gain += _log_subset(size, _copies(slots, start, width, work.lists[0]))
    decide(seating, tokens, old, new, gain > -rng.standard_exponential())
    for index in range(size * width):
        slots[places[index // width] + index % width] = old[index]


@inner
def _child(tables: Tables, body: int, place: int) -> int:
    for _ in range(place):
        body = tables.pairs[~body].tail
    return tables.pairs[~body].head if body < 0 else body


@inner
def _alike(tables: Tables, slot: int, model: int, place: int, same_rule: bool) -> bool:
    """Whether two rules of one terminal have the same symbol in this place of their right sides."""
    if same_rule or slot == model:
        return slot == model
    body = tables.rules[slot].body
    wanted = _child(tables, tables.rules[model].body, place)
    return arity_of(tables, body) > place and _child(tables, body, place) == wanted


@inner
def _log_choice(tables: Tables, token: int, model: int, kind: tuple[int, bool], size: int) -> float:
    """`_log_subset` among the tokens whose rules are like the model."""
    alike = 0.0
    for slot in range(tables.terminals[token].first, tables.terminals[token].stop):
        if _alike(tables, slot, model, kind[0], kind[1]):
            alike += tables.rules[slot].weight
    return _log_subset(size, alike)


@inner
def _retarget(seating: Seating, work: Workspace, first: int, seated: int, rng: Generator) -> None:
    """Give one child of many like tokens another symbol at once, which splits and merges symbols.

    The symbol is drawn from Q. The parents' rules change on the right, the children's on the left.
    """
    tables, slots, tokens = seating.tables, seating.slots, work.strings.tokens
    model, nodes = slots[first], work.scratch.nodes
    arity = arity_of(tables, tables.rules[model].body)
    if arity == 0:
        return
    place, same_rule = int(rng.random() * arity), rng.random() < 0.6
    source, target, left = _child(tables, tables.rules[model].body, place), FRESH, rng.random()
    for symbol in range(FRESH + 1, tables.header[0].symbols):
        left -= tables.symbols[symbol].mass
        if left < 0:
            target = symbol
            break
    if target == source:
        return
    nodes[0].symbol = target
    reveal_atoms(seating, nodes[:1], rng)
    target = nodes[0].symbol
    gain = math.log(tables.symbols[source].mass) - math.log(tables.symbols[target].mass)

    padded, marks, positions = work.lists[0], work.marks, work.lists[1]
    changed, old, new = work.lists[2], work.lists[3], work.lists[4]
    share, count, size, own = 1 - rng.random() ** (1 / STRAY), 0, 0, 0
    for position in range(seated):
        slot, token = slots[position], tokens[position]
        parent = token == tokens[first] and _alike(tables, slot, model, place, same_rule)
        parent = parent and (position == first or rng.random() < share)
        if not parent and not marks[position]:
            continue
        rule, arity = tables.rules[slot], arity_of(tables, tables.rules[slot].body)
        nodes[0].symbol, nodes[0].arity = target if marks[position] else rule.left, arity
        nodes[0].slot, padded[0], marks[position] = UNLISTED, token, False
        for index in range(arity):
            leaf = nodes[1 + index]
            leaf.symbol = target if parent and index == place else _child(tables, rule.body, index)
            leaf.arity = leaf.slot = 0
        enlist(tables, padded[: 1 + arity], nodes, work.scratch.slots)
        own = count if position == first else own
        positions[count] = ~position if parent else position
        changed[count], old[count], new[count] = token, slot, work.scratch.slots[0]
        count, size = count + 1, size + parent
        if parent:
            child, skipped = position + 1, place
            while skipped and child < seated:
                skipped += arity_of(tables, tables.rules[slots[child]].body) - 1
                child += 1
            marks[child] = child < seated

    gain -= _log_choice(tables, tokens[first], model, (place, same_rule), size)
    gain -= shift(seating, changed[:count], old, -1)
    gain += shift(seating, changed[:count], new, 1)
    accept = True
    for index in range(count):
        if positions[index] < 0:  # the way back must be able to take the same tokens
            accept &= _alike(tables, new[index], new[own], place, same_rule)
    if accept:
        gain += _log_choice(tables, tokens[first], new[own], (place, same_rule), size)
        accept = gain > -rng.standard_exponential()
    decide(seating, changed[:count], old, new, accept)
    for index in range(count):
        slots[max(positions[index], ~positions[index])] = old[index]


@inner
def _walk(value: float, tables: float, sizes: np.ndarray, rng: Generator) -> float:
    """One Metropolis step on a concentration, with a stride of random size."""
    here = math.log(value)
    there = here + 2 * rng.standard_normal() / (1 + tables) ** (rng.random() / 2)
    gain = log_concentration(there, tables, sizes) - log_concentration(here, tables, sizes)
    gain += log_concentration_prior(there) - log_concentration_prior(here)
    return math.exp(there) if gain > -rng.standard_exponential() else value


@kernel
def _refresh(seating: Seating, pins: Pins, rng: Generator) -> None:
    """`gibbs.refresh` takes a long stride and then a short one, which is not reversible."""
    tables, hyper = seating.tables, seating.hyper[0]
    served = np.empty(len(tables.rules))
    for token in range(len(tables.terminals)):
        for slot in range(tables.terminals[token].first, tables.terminals[token].stop):
            weight = base_weights(tables, token, tables.rules[slot].body)[0]
            served[slot] = draw_tables(tables.rules[slot].weight, weight, rng)
    sums = tally(tables, served)
    sizes, children, atoms = np.empty(len(sums.mentions)), np.zeros(1), 0.0
    for symbol, mentions in enumerate(sums.mentions):
        sizes[symbol] = tables.symbols[symbol].count
        children[0] += mentions
        atoms += mentions > 0
    if math.isnan(pins.m1):
        hyper.m1 = _walk(hyper.m1, atoms, children, rng)
    if math.isnan(pins.m2):
        hyper.m2 = _walk(hyper.m2, sums.terminals.sum(), sizes, rng)
    draw_weights(seating, pins, sums, rng)


@kernel
def move(
    population: Seating,
    members: np.ndarray,
    work: Workspace,
    seated: int,
    moves: int,
    rng: Generator,
) -> None:
    """Make so many moves on each of these members."""
    chart, starts = empty_chart(), work.strings.starts
    for index in members:
        seating = member(population, index)
        for _ in range(moves):
            reach = min(seated, 4 + seated // 20) if rng.random() < RECENT else seated
            choice, centre = rng.random(), seated - 1 - int(rng.random() * reach)
            half = min(1 + int(3 * rng.standard_exponential()), WIDEST // 2)
            string = work.owners[centre]
            first, last = starts[string], starts[string + 1]
            if choice < REFRESHES:
                _refresh(seating, work.pins, rng)
            elif choice < RETARGETS:
                _retarget(seating, work, centre, seated, rng)
            elif choice < COPIES:
                span = centre, min(centre + half + 1, seated), seated
                _rederive_copies(seating, work, span, rng)
            elif last <= seated and last - first <= 3 * half:
                chart = resample_string(seating, work.strings, string, chart, work.scratch, rng)
            else:
                span = max(centre - half + 1, first), min(centre + half + 1, last, seated), seated
                rederive(seating, work, span, rng)
