"""Drawing a derivation from a chart that `fused.inside` has filled."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.charts.fused import (
    EMPTY,
    LONG,
    MIXED,
    REST,
    START,
    Chart,
    Tables,
    cell,
    empty_chart,
    inside,
    prepare,
    row_of,
)
from grammarnn.compiled import inner, kernel
from grammarnn.corpora.corpus import Strings

UNLISTED = -1

#: For each token: its rule's left side, arity and slot in `Tables.rules` (UNLISTED if it came
#: from the base measure), and the column at which its constituent ends.
NODE = np.dtype([("symbol", "i4"), ("arity", "i4"), ("slot", "i8"), ("column", "i8")])


class _Span(NamedTuple):
    level: int
    column: int


@inner
def _value(chart: Chart, row: int, span: _Span) -> float:
    return chart.values[np.uint64(cell(chart, span.level, row) + span.column)]


@inner
def _split(chart: Chart, whole: int, head: int, tail: int, span: _Span, rng: Generator) -> int:
    """The level at which the head of a concatenation ends."""
    left, chosen = rng.random() * _value(chart, whole, span), span.level - 1
    for split in range(span.level - 1, span.column, -1):
        share = _value(chart, head, _Span(span.level, split))
        share *= _value(chart, tail, _Span(split, span.column))
        if share > 0:
            left, chosen = left - share, split
            if left < 0:
                break
    return chosen


@inner
def _place(nodes: np.ndarray, symbol: int, span: _Span) -> None:
    child = nodes[len(nodes) - span.level]
    child.symbol, child.column = symbol, span.column


@inner
def _place_any(
    chart: Chart, tables: Tables, nodes: np.ndarray, span: _Span, rng: Generator
) -> None:
    size = tables.header[0].symbols
    left = rng.random() * _value(chart, size + MIXED, span)
    for symbol in range(1, size):
        share = tables.symbols[symbol].mass * _value(chart, symbol, span)
        if share > 0:
            _place(nodes, symbol, span)
            left -= share
            if left < 0:
                break


@inner
def _expand_base(
    chart: Chart, tables: Tables, nodes: np.ndarray, span: _Span, rng: Generator
) -> int:
    """Draw a body from the base measure; return its arity."""
    if span.level == span.column:
        return 0
    header = tables.header[0]
    size, arity, last, further = header.symbols, 1, header.one, 1.0
    while header.two > 0:
        stop = last * _value(chart, size + MIXED, span)
        if rng.random() * (stop + further * _value(chart, size + LONG, span)) <= stop:
            break
        split = _split(chart, size + LONG, size + MIXED, size + REST, span, rng)
        _place_any(chart, tables, nodes, _Span(span.level, split), rng)
        span, arity, last, further = _Span(split, span.column), arity + 1, header.two, header.more
    _place_any(chart, tables, nodes, span, rng)
    return arity


@inner
def _expand_body(
    chart: Chart, tables: Tables, nodes: np.ndarray, body: int, span: _Span, rng: Generator
) -> int:
    """Divide a span among a listed body's symbols; return its arity."""
    if body == EMPTY:
        return 0
    size, arity = tables.header[0].symbols, 1
    while body < 0:
        pair = tables.pairs[~body]
        split = _split(chart, row_of(body, size), pair.head, row_of(pair.tail, size), span, rng)
        _place(nodes, pair.head, _Span(span.level, split))
        span, body, arity = _Span(split, span.column), pair.tail, arity + 1
    _place(nodes, body, span)
    return arity


@inner
def draw(
    chart: Chart, tables: Tables, tokens: np.ndarray, nodes: np.ndarray, rng: Generator
) -> None:
    """Fill `nodes`, one NODE a token, in proportion to the derivation's probability."""
    size, length = tables.header[0].symbols, len(tokens)
    _place(nodes, START, _Span(length, 0))
    for position in range(length):
        node, terminal = nodes[position], tables.terminals[tokens[position]]
        level, column = length - position, node.column
        rest = _Span(level - 1, column)
        left = rng.random() * _value(chart, node.symbol, _Span(level, column))
        left /= chart.gains[level] * tables.symbols[node.symbol].scale
        node.slot = UNLISTED
        for slot in range(terminal.first, terminal.stop):
            rule = tables.rules[np.uint64(slot)]
            if rule.left == node.symbol:
                share = rule.weight * _value(chart, row_of(rule.body, size), rest)
                if share > 0:
                    node.slot, left = slot, left - share
                    if left < 0:
                        break
        if left >= 0 and terminal.base > 0:
            node.slot = UNLISTED
            node.arity = _expand_base(chart, tables, nodes, rest, rng)
        else:
            node.arity = _expand_body(chart, tables, nodes, tables.rules[node.slot].body, rest, rng)


@kernel
def draw_all(tables: Tables, strings: Strings, rng: Generator) -> np.ndarray:
    """A NODE for every token. The nodes of an impossible string have symbol -1."""
    nodes, chart = np.zeros(len(strings.tokens), NODE), empty_chart()
    for string in range(len(strings.counts)):
        start, stop = strings.starts[string], strings.starts[string + 1]
        chart = prepare(chart, tables, stop - start)
        if np.isfinite(inside(chart, tables, strings.tokens[start:stop])):
            draw(chart, tables, strings.tokens[start:stop], nodes[start:stop], rng)
        else:
            for position in range(start, stop):
                nodes[position].symbol = -1
    return nodes
