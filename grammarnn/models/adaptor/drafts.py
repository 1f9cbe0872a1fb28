"""Drawing a derivation from the chart, as a draft: tables that are filled in but not yet seated.

Every non-terminal node is a table, adapted or not. A draft's tables have size 0, and point at each
other and at seated tables.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.charts.network import CACHED, CALLED, END, TERMINAL
from grammarnn.compiled import inner
from grammarnn.models.adaptor.casts import integer
from grammarnn.models.adaptor.chart import Chart, Predictive, backward, dish_weight
from grammarnn.models.adaptor.yields import ROOT, child

#: Where in the text a table's yield can be read. `uses` is scratch space for a move.
PLACE = np.dtype([("start", "i4"), ("length", "i4"), ("uses", "i4")])
_FRAME = np.dtype([(name, "i4") for name in ("table", "symbols", "branches")])
NO_TABLE = -1


class Drafts(NamedTuple):
    places: np.ndarray  # [tables]
    free: np.ndarray  # [tables]: a stack of the free ones, whose height is the seating's cursor
    symbols: np.ndarray  # [rules]: the length of the right side


class Scratch(NamedTuple):
    """Stacks that no derivation can outgrow. Only the part in use takes memory."""

    frames: np.ndarray  # the nodes that are being expanded, and how far each has come
    stack: np.ndarray
    closed: np.ndarray
    opened: np.ndarray


def empty_scratch(tables: int, width: int) -> Scratch:
    return Scratch(
        np.empty(tables, _FRAME),
        np.empty(tables * (width + 1), np.int64),
        np.empty(2 * tables, np.int32),
        np.empty(tables, np.int32),
    )


@inner
def _part(weight: float, value: float, total: float, logs: bool) -> float:
    """A choice's weight; for logarithms, its share of the total."""
    return math.exp(weight + value - total) if logs else weight * value


@inner
def _pick_table(model: Predictive, number: int, point: float) -> int:
    seating, dish = model.seating, model.yields.dishes[number]
    table, discount = seating.heads[number], seating.discount[dish.slot]
    point *= dish.customers - discount * dish.tables
    while seating.following[table] >= 0:
        point -= seating.size[table] - discount
        if point < 0:
            break
        table = seating.following[table]
    return table


@inner
def _take(model: Predictive, drafts: Drafts, start: int) -> int:
    seating = model.seating
    seating.cursor[0] -= 1
    table = drafts.free[seating.cursor[0]]
    seating.rule[table], drafts.places[table].start = -1, start
    return table


@inner
def draw(
    model: Predictive,
    drafts: Drafts,
    chart: Chart,
    scratch: Scratch,
    category: int,
    origin: int,
    length: int,
    hole: int,
    logs: bool,
    rng: Generator,
) -> int:
    """The top table of a draft of what `fill` has just weighed; NO_TABLE if tables ran out.

    With a `hole`, the string is followed by that table, which is of the same category.
    """
    network, seating, yields, values = model.network, model.seating, model.yields, chart.values
    categories, frames, places = len(network.roots), scratch.frames, drafts.places
    program, state = network.roots[category].program, integer(network.roots[category].state)
    offset, width = network.programs[program].offset, network.programs[program].states
    if seating.cursor[0] == 0:
        return NO_TABLE
    top = named = _take(model, drafts, origin)  # `named` is the next node, if it exists already
    position, last, depth, waiting = 0, length, 0, 0
    while True:
        own, below, end = network.states[offset + state], NO_TABLE, position
        if hole >= 0 and position == last and own.expands == category:
            below, end, hole = hole, position + places[hole].length, NO_TABLE
        else:
            if seating.cursor[0] < 2:
                return NO_TABLE
            if own.expands >= 0:
                frame = frames[depth]
                frame.table = named if named >= 0 else _take(model, drafts, origin + position)
                frame.symbols, frame.branches, depth, named = 0, 0, depth + 1, NO_TABLE
            total = values[position * width + state]
            point = 0.0 if own.slot < 0 and own.last - own.first == 1 else rng.random()
            point, edge, dish = point if logs else point * total, -1, -1
            for index in range(own.first, own.last):
                rest = values[position * width + network.edges[index].target]
                part = _part(chart.weights[index], rest, total, logs)
                if part > 0 and point >= 0:
                    edge, point = index, point - part
            called = CALLED * categories <= own.slot < TERMINAL * categories
            node = ROOT
            for stop in range(position + 1, last + 1 if own.slot >= 0 else 0):
                if point < 0 or (called and stop == last and hole < 0):
                    break
                if called:
                    found = network.roots[own.slot - CALLED * categories].called
                    weight = chart.spans[found, position, stop]
                else:
                    node = child(yields, node, model.tokens[origin + stop - 1])
                    if node < 0:
                        break
                    found = yields.nodes[node].dish
                    while found >= 0 and yields.dishes[found].slot != own.slot:
                        found = yields.dishes[found].next
                    if found < 0:
                        continue
                    weight = dish_weight(model, found, logs)
                part = _part(weight, values[stop * width + own.after], total, logs)
                if part > 0:
                    dish, end, point = found, stop, point - part
            frame = frames[depth - 1]
            if dish < 0:
                state = network.edges[edge].target
                if network.edges[edge].rule >= 0:
                    seating.rule[frame.table] = network.edges[edge].rule
            else:
                state = own.after
                if called:  # its own derivation is drawn once this one is complete
                    below = _take(model, drafts, origin + position)
                    places[below].length = end - position
                    scratch.stack[waiting], scratch.stack[waiting + 1] = below, network.called[dish]
                    waiting += 2
                elif own.slot < (CACHED + 1) * categories:
                    several = yields.dishes[dish].tables > 1
                    below = _pick_table(model, dish, rng.random() if several else 0.0)
                elif yields.dishes[dish].rule >= 0:
                    seating.rule[frame.table] = yields.dishes[dish].rule
                    frame.symbols = end - position
                else:
                    frame.symbols += 1
        position = end
        while depth:  # hand what is complete to its parent, which that may complete
            frame = frames[depth - 1]
            if below >= 0:
                seating.pointers[frame.table, frame.branches] = below
                frame.symbols, frame.branches = frame.symbols + 1, frame.branches + 1
            rule = seating.rule[frame.table]
            if rule < 0 or frame.symbols < drafts.symbols[rule]:
                break
            below, depth = frame.table, depth - 1
            places[below].length = origin + position - places[below].start
        if depth:
            continue
        if not waiting:
            return top
        waiting -= 2
        named, state = scratch.stack[waiting], network.roots[scratch.stack[waiting + 1]].state
        position = places[named].start - origin
        last = position + places[named].length
        backward(model, chart, integer(program), origin, position, last, integer(END), logs)
