"""The chart of a window: some tokens of a string, between the stacks before and after them.

It is the chart of `charts.fused`, by level, row and column, over the tokens and then one position
for each symbol of the stack after. Where the string is only seated as far as the window's end, that
stack is *open*: one position that any symbol can take, and after it any number more, of no width.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.charts.fused import EMPTY, LONG, MIXED, PAIRS, REST, START, Tables, is_linear, row_of
from grammarnn.charts.fused_sample import UNLISTED
from grammarnn.compiled import inner, kernel
from grammarnn.models.greibach.collapsed.seating import OutOfRoom


class Window(NamedTuple):
    """Stacks have their top last."""

    tokens: np.ndarray
    before: np.ndarray
    after: np.ndarray  # empty if open
    open: bool


class Filled(NamedTuple):
    values: np.ndarray  # [level, row, column]
    stacked: np.ndarray  # [n, level]: the lowest n symbols of `before` derive all from the level on


@inner
def _join(values: np.ndarray, level: int, target: int, head: int, tail: int) -> None:
    here, row, first, rest = np.uint64(level), np.uint64(target), np.uint64(head), np.uint64(tail)
    for column in range(here):
        total = 0.0
        for split in range(column, here):
            total += values[here, first, split] * values[split, rest, column]
        values[here, row, column] = total


@inner
def _emit(values: np.ndarray, tables: Tables, level: int, token: int) -> None:
    """Fill the symbols' rows at a token's level. The start symbol has one at the top level only."""
    header, terminal = tables.header[0], tables.terminals[token]
    size, width = header.symbols, np.uint64(min(level, values.shape[2]))
    here, below, first = np.uint64(level), np.uint64(level - 1), int(level < len(values) - 1)
    for column in range(width):
        base = header.none * values[below, EMPTY, column]
        base += header.one * values[below, np.uint64(size + MIXED), column]
        base = (base + values[below, np.uint64(size + LONG), column]) * terminal.base
        for symbol in range(np.uint64(first), np.uint64(size)):
            values[here, symbol, column] = base * tables.symbols[symbol].scale
    for slot in range(np.uint64(terminal.first), np.uint64(terminal.stop)):
        rule = tables.rules[slot]
        if rule.weight == 0 or rule.left < first:
            continue
        left, row = np.uint64(rule.left), np.uint64(row_of(rule.body, size))
        if rule.body < 0 and tables.pairs[~rule.body].tail_uses == 0:
            pair = tables.pairs[~rule.body]
            _join(values, level - 1, row_of(rule.body, size), pair.head, row_of(pair.tail, size))
        weight = rule.weight * tables.symbols[left].scale
        for column in range(width):
            values[here, left, column] += weight * values[below, row, column]


@inner
def _combine(values: np.ndarray, tables: Tables, level: int) -> None:
    """Fill the rows of the base measure, and of the pairs that are the tails of others."""
    header, here = tables.header[0], np.uint64(level)
    size, width = header.symbols, np.uint64(min(level, values.shape[2]))
    for column in range(width):
        mixed = 0.0
        for symbol in range(np.uint64(1), np.uint64(size)):
            mixed += tables.symbols[symbol].mass * values[here, symbol, column]
        values[here, np.uint64(size + MIXED), column] = mixed
    if is_linear(tables):
        return
    values[here, EMPTY, here] = 1.0
    _join(values, level, size + LONG, size + MIXED, size + REST)
    for column in range(width):
        rest = header.two * values[here, np.uint64(size + MIXED), column]
        rest += header.more * values[here, np.uint64(size + LONG), column]
        values[here, np.uint64(size + REST), column] = rest
    for index in range(header.pairs):
        pair = tables.pairs[index]
        if pair.head != START and pair.tail_uses > 0:
            _join(values, level, size + PAIRS + index, pair.head, row_of(pair.tail, size))


@kernel
def fill(tables: Tables, window: Window) -> Filled:
    """With the counts frozen. The window's total weight is `stacked[-1, -1]`."""
    header, ending = tables.header[0], len(window.after) + window.open
    size, top = header.symbols, len(window.tokens) + ending
    rows, width = size + PAIRS + header.pairs, 1 if is_linear(tables) else top + 1
    values, stacked = np.zeros((top + 1, rows, width)), np.zeros((len(window.before) + 1, top + 1))
    values[0, EMPTY, 0] = stacked[0, 0] = 1.0
    if window.open:
        for row in range(1, rows):
            values[0, row, 0], values[1, row, 0] = 1.0, row < size
        values[0, size + LONG, 0] = values[0, size + REST, 0] = header.two / (1 - header.more)
    for level in range(1, top + 1):
        if level > ending:
            _emit(values, tables, level, window.tokens[top - level])
        elif not window.open:
            values[level, window.after[level - 1], level - 1] = 1.0
        if level < top:
            _combine(values, tables, level)
    for depth, symbol in enumerate(window.before):
        for level in range(top if depth + 1 == len(window.before) else 0, top + 1):
            for split in range(min(level + 1, width)):
                stacked[depth + 1, level] += values[level, symbol, split] * stacked[depth, split]
    return Filled(values, stacked)


@inner
def _pick(first: np.ndarray, second: np.ndarray, total: float, rng: Generator) -> int:
    """An index, in proportion to `first * second`, which sums to the total."""
    left, chosen = rng.random() * total, 0
    for index in range(len(first)):
        share = first[index] * second[index]
        if share > 0:
            left, chosen = left - share, index
            if left < 0:
                break
    return chosen


@inner
def _push(agenda: np.ndarray, size: int, symbol: int, level: int, column: int) -> int:
    if size == len(agenda):
        raise OutOfRoom
    agenda[size, 0], agenda[size, 1], agenda[size, 2] = symbol, level, column
    return size + 1


@inner
def _any_symbol(values: np.ndarray, tables: Tables, level: int, column: int, rng: Generator) -> int:
    size = tables.header[0].symbols
    left, chosen = rng.random() * values[level, size + MIXED, column], 1
    for symbol in range(1, size):
        share = tables.symbols[symbol].mass * values[level, symbol, column]
        if share > 0:
            left, chosen = left - share, symbol
            if left < 0:
                break
    return chosen


@inner
def _expand(
    values: np.ndarray, tables: Tables, slot: int, agenda: np.ndarray, size: int, rng: Generator
) -> int:
    """Replace the entry at `size` with the children of its rule, in order; return the new size."""
    header, level, column = tables.header[0], agenda[size, 1] - 1, agenda[size, 2]
    rows = header.symbols
    if slot != UNLISTED:
        body = tables.rules[slot].body
        while body < 0:
            pair, total = tables.pairs[~body], values[level, row_of(body, rows), column]
            tail = values[:, row_of(pair.tail, rows), column]
            split = _pick(values[level, pair.head], tail, total, rng)
            size, level, body = _push(agenda, size, pair.head, level, split), split, pair.tail
        return size if body == EMPTY else _push(agenda, size, body, level, column)
    if level == column:
        return size
    last, further = header.one, 1.0
    while True:
        stop, total = last * values[level, rows + MIXED, column], values[level, rows + LONG, column]
        if rng.random() * (stop + further * total) <= stop:
            return _push(
                agenda, size, _any_symbol(values, tables, level, column, rng), level, column
            )
        split = _pick(values[level, rows + MIXED], values[:, rows + REST, column], total, rng)
        size = _push(agenda, size, _any_symbol(values, tables, level, split, rng), level, split)
        level, last, further = split, header.two, header.more


@inner
def _reverse(agenda: np.ndarray, start: int, stop: int) -> None:
    for offset in range((stop - start) // 2):
        for field in range(3):
            low, high = agenda[start + offset, field], agenda[stop - 1 - offset, field]
            agenda[start + offset, field], agenda[stop - 1 - offset, field] = high, low


@inner
def draw_window(
    filled: Filled,
    tables: Tables,
    window: Window,
    nodes: np.ndarray,
    agenda: np.ndarray,
    rng: Generator,
) -> int:
    """Write a NODE for each token, and a leaf for each symbol left on the stack; return how many.

    `agenda` is room for the symbols still to expand, each with its level and column.
    """
    values, stacked = filled
    size, level, rows = 0, len(values) - 1, tables.header[0].symbols
    for depth in range(len(window.before) - 1, -1, -1):
        symbol = window.before[depth]
        split = _pick(values[level, symbol], stacked[depth], stacked[depth + 1, level], rng)
        size, level = _push(agenda, size, symbol, level, split), split
    _reverse(agenda, 0, size)
    for position, token in enumerate(window.tokens):
        size, node, terminal = size - 1, nodes[position], tables.terminals[token]
        symbol, level, column = agenda[size, 0], agenda[size, 1], agenda[size, 2]
        left = rng.random() * values[level, symbol, column] / tables.symbols[symbol].scale
        node.symbol, node.slot = symbol, UNLISTED
        for slot in range(terminal.first, terminal.stop):
            rule = tables.rules[np.uint64(slot)]
            if rule.left == symbol:
                left -= rule.weight * values[level - 1, row_of(rule.body, rows), column]
                if left < 0:
                    node.slot = slot
                    break
        grown = _expand(values, tables, node.slot, agenda, size, rng)
        _reverse(agenda, size, grown)
        node.arity, size = grown - size, grown
    for depth in range(size):
        leaf = nodes[len(window.tokens) + depth]
        leaf.symbol, leaf.arity, leaf.slot = agenda[size - 1 - depth, 0], 0, 0
    return len(window.tokens) + size
