"""The chart of a string under the predictive grammar: the seating with its counts frozen.

`values[position, state]` is the weight of the rest of the string from that state of the network.
Weights are plain numbers, or logarithms where those would leave the range of a float.
"""

import math
from typing import NamedTuple

import numpy as np

from grammarnn.charts.network import CALLED, END, Network
from grammarnn.compiled import inner
from grammarnn.models.adaptor.casts import integer
from grammarnn.models.adaptor.yields import ROOT, Yields, child
from grammarnn.models.seating import Base, Seating, crowd, rule_weight, rules_total, tail_weight

_LONG = 400  # symbols, past which plain numbers are not worth a try
_LEAST, _MOST = 1e-250, 1e250
_NEGLIGIBLE = 40.0  # nats
_MAX_ROUNDS = 100_000


class Predictive(NamedTuple):
    """All that a string's weights depend on."""

    network: Network
    base: Base
    seating: Seating
    yields: Yields
    tokens: np.ndarray
    power: float  # of each weight: one over the temperature


class Chart(NamedTuple):
    values: np.ndarray  # [(longest + 1) x states], by position from the start of the string
    weights: np.ndarray  # [edges]
    spans: np.ndarray  # [called, longest, longest + 1]
    direct: np.ndarray  # [states]: a row before its edges, where they have cycles


def empty_chart(network: Network, longest: int) -> Chart:
    states = int(network.programs["states"].max())
    return Chart(
        np.empty((longest + 1) * states),
        np.empty(len(network.edges)),
        np.empty((len(network.called), longest, longest + 1)),
        np.empty(states),
    )


@inner
def _tempered(weight: float, power: float, logs: bool) -> float:
    if logs:
        return power * math.log(weight) if weight > 0 else -math.inf
    return weight if power == 1 else weight**power


@inner
def dish_weight(model: Predictive, number: int, logs: bool) -> float:
    dish, seating, weight = model.yields.dishes[number], model.seating, 1.0
    if dish.slot < len(seating.discount):
        weight = dish.customers - seating.discount[dish.slot] * dish.tables
        weight /= crowd(seating, dish.slot)
    elif dish.rule >= 0:
        weight = rule_weight(seating, model.base, dish.rule)
        weight /= rules_total(seating, model.base, model.base.category[dish.rule])
    return _tempered(weight, model.power, logs)


@inner
def _added(total: float, weight: float, value: float, logs: bool) -> float:
    """total + weight x value."""
    if not logs:
        return total + weight * value
    high, low = max(total, weight + value), min(total, weight + value)
    return high + math.log1p(math.exp(low - high)) if low > high - _NEGLIGIBLE else high


@inner
def _close_cycles(network: Network, chart: Chart, program: int, row: int, logs: bool) -> None:
    """Follow the edges again and again, until the weights, which only grow, stand still."""
    offset, states = network.programs[program].offset, network.programs[program].states
    for state in range(states):
        chart.direct[state] = chart.values[row + state]
    for _ in range(_MAX_ROUNDS):
        grew = False
        for state in range(states):
            total, own = chart.direct[state], network.states[offset + state]
            for edge in range(own.first, own.last):
                value = chart.values[row + network.edges[edge].target]
                total = _added(total, chart.weights[edge], value, logs)
            if total > chart.values[row + state]:
                chart.values[row + state], grew = total, True
        if not grew:
            break


@inner
def backward(
    model: Predictive,
    chart: Chart,
    program: int,
    origin: int,
    first: int,
    last: int,
    goal: int,
    logs: bool,
) -> None:
    """Fill the rows from `last` down to `first`, counted from `origin`, for an end in `goal`."""
    network, yields, values = model.network, model.yields, chart.values
    own, starts = network.programs[program], network.reader_starts
    width, calls = np.uint64(own.states), CALLED * len(network.roots)
    for position in range(last, first - 1, -1):
        row = np.uint64(position) * width
        for state in range(width):
            values[row + state] = -math.inf if logs else 0.0
        if position == last:
            values[row + np.uint64(goal)] = 0.0 if logs else 1.0
        node = ROOT
        for end in range(position + 1, last + 1):
            node = child(yields, node, model.tokens[origin + end - 1])
            if node < 0:
                break
            dish, there = yields.nodes[node].dish, np.uint64(end) * width
            while dish >= 0:
                slot = yields.dishes[dish].slot
                served = yields.dishes[dish].tables > 0 or slot >= len(network.roots)
                if served and starts[program, slot] < starts[program, slot + 1]:
                    weight = dish_weight(model, dish, logs)
                    for number in range(starts[program, slot], starts[program, slot + 1]):
                        reader = network.readers[np.uint64(number)]
                        here, rest = row + reader.state, values[there + reader.after]
                        values[here] = _added(values[here], weight, rest, logs)
                dish = yields.dishes[dish].next
        for number in range(starts[program, calls], starts[program, calls + len(network.roots)]):
            reader = network.readers[number]
            called, total = network.roots[reader.slot - calls].called, values[row + reader.state]
            for end in range(position + 1, last + (goal != END)):  # a call never ends its rule
                rest = values[np.uint64(end) * width + reader.after]
                total = _added(total, chart.spans[called, position, end], rest, logs)
            values[row + reader.state] = total
        if own.cyclic:
            _close_cycles(network, chart, program, integer(row), logs)
            continue
        for index in range(np.uint64(own.first), np.uint64(own.last)):
            edge = network.edges[index]
            here, rest = row + edge.source, values[row + edge.target]
            values[here] = _added(values[here], chart.weights[index], rest, logs)


@inner
def fill(
    model: Predictive, chart: Chart, category: int, start: int, length: int, goal: int
) -> tuple[float, bool]:
    """The weight of expanding a category by a rule into a string, and whether it is a logarithm."""
    network, seating, base = model.network, model.seating, model.base
    program, root = network.roots[category].program, network.roots[category].state
    own, logs = network.programs[program], length > _LONG
    calling = program == 0 and len(network.called) > 0
    while True:
        for index in range(own.first, own.last):
            edge, weight = network.edges[index], 1.0
            if edge.opens >= 0:
                weight = tail_weight(seating, edge.opens) / crowd(seating, edge.opens)
            elif edge.rule >= 0:
                weight = rule_weight(seating, base, edge.rule)
                weight /= rules_total(seating, base, base.category[edge.rule])
            chart.weights[index] = _tempered(weight, model.power, logs)
        for last in range(1, length + (goal != END) if calling else 0):
            backward(model, chart, program, start, integer(0), last, integer(END), logs)
            for called in range(len(network.called)):
                state = network.roots[network.called[called]].state
                for first in range(last):
                    chart.spans[called, first, last] = chart.values[first * own.states + state]
        backward(model, chart, program, start, integer(0), length, goal, logs)
        if logs or _LEAST < chart.values[root] < _MOST:
            return chart.values[root], logs
        logs = True
