"""The compiled inside pass for Greibach rules, with an optional rank-one base measure.

A rule's right side after its terminal is a *body*: EMPTY, one symbol, or a pair of a symbol and a
shorter body. Rules share bodies, so the chart costs cubic time for each distinct pair, and linear
time when there is none. A rule's probability is

    scale[B] * (weight + base[a] * arity[L] * mass[B1] ... mass[BL])

where `weight` is 0 for a rule that is not listed, and arity[L] is geometric from L = 2 on. The
second term needs only the chart mixed under `mass`, and one product.

The chart is indexed by *level* (tokens from a span's start to the string's end), row, and *column*
(tokens after the span). Each level is rescaled, so that long strings do not underflow.
"""

import math
from typing import NamedTuple

import numpy as np

from grammarnn.charts.lanes import WIDTH, add_product, aligned, fill, load, store, times
from grammarnn.compiled import inner, kernel

START = 0
EMPTY = 0  # the start symbol is in no body, so its number and its row are free for the empty one

RULE = np.dtype([("left", "i4"), ("body", "i4"), ("weight", "f8")])
#: Pair p is the body ~p. `uses` counts the rules and pairs that hold it, `tail_uses` the pairs.
#: A `final` pair or symbol always ends with the string, so only its first columns are filled.
PAIR = np.dtype([(key, "i4") for key in ("head", "tail", "uses", "tail_uses", "final")])
SYMBOL = np.dtype(
    [("scale", "f8"), ("mass", "f8"), ("count", "i8"), ("uses", "i4"), ("final", "i4")]
)
#: Rules are grouped by terminal, in `rules[first:stop]`.
TERMINAL = np.dtype([("first", "i4"), ("stop", "i4"), ("base", "f8")])
#: How many symbols and pairs there are; arity[0], arity[1], arity[2] and arity[L + 1] / arity[L].
HEADER = np.dtype(
    [("symbols", "i8"), ("pairs", "i8")] + [(key, "f8") for key in ("none", "one", "two", "more")]
)

# Rows that follow the symbols': one symbol drawn by mass; the base's bodies of two or more symbols;
# what follows the first symbol of those; and then the pairs.
MIXED, LONG, REST, PAIRS = 0, 1, 2, 3


class Tables(NamedTuple):
    """A grammar in the form that the kernels read."""

    header: np.ndarray  # HEADER [1]
    terminals: np.ndarray
    rules: np.ndarray
    symbols: np.ndarray
    pairs: np.ndarray


class Chart(NamedTuple):
    """Memory for one string's chart, reused from string to string."""

    values: np.ndarray
    gains: np.ndarray  # the factor by which each level was rescaled
    offsets: np.ndarray  # where each level starts in `values`
    widths: np.ndarray  # columns of each level
    filled: np.ndarray  # the last level at which each pair was computed


@inner
def is_linear(tables: Tables) -> bool:
    return tables.header[0].pairs == 0 and tables.header[0].two == 0


@inner
def row_of(body: int, symbols: int) -> int:
    return body if body >= 0 else symbols + PAIRS + ~body


@inner
def cell(chart: Chart, level: int, row: int) -> int:
    """Where column 0 of a row lies."""
    return chart.offsets[np.uint64(level)] + row * chart.widths[np.uint64(level)]


@kernel
def empty_chart() -> Chart:
    indices = np.zeros(0, np.int64)
    return Chart(aligned(0), np.zeros(0), indices, indices, indices)


@inner
def _lay_out(chart: Chart, tables: Tables, length: int) -> bool:
    """Set the offsets for a string, and say whether the chart is large enough."""
    header = tables.header[0]
    if len(chart.offsets) < length + 2 or len(chart.filled) < header.pairs:
        return False
    linear = is_linear(tables)
    rows = header.symbols + (1 if linear else PAIRS + header.pairs)
    chart.offsets[0] = 0
    for level in range(length + 1):
        chart.widths[level] = 1 if linear else (level // WIDTH + 1) * WIDTH
        chart.offsets[level + 1] = chart.offsets[level] + rows * chart.widths[level]
    return chart.offsets[length + 1] <= len(chart.values)


@kernel
def prepare(chart: Chart, tables: Tables, length: int) -> Chart:
    """The chart, or a larger one, laid out for a string of this length."""
    if _lay_out(chart, tables, length):
        return chart
    levels = max(length + 2, len(chart.offsets))
    offsets, widths = np.zeros(levels, np.int64), np.zeros(levels, np.int64)
    filled = np.zeros(2 * tables.header[0].pairs + 8, np.int64)
    chart = Chart(chart.values, np.ones(levels), offsets, widths, filled)
    if _lay_out(chart, tables, length):
        return chart
    return Chart(aligned(offsets[length + 1] * 5 // 4), chart.gains, offsets, widths, filled)


@inner
def _linear_level(chart: Chart, tables: Tables, level: int, token: int) -> float:
    """Fill a level when every span runs to the string's end; return the symbols' sum."""
    header, terminal, values = tables.header[0], tables.terminals[token], chart.values
    size = np.uint64(header.symbols)
    below, here = np.uint64(chart.offsets[level - 1]), np.uint64(chart.offsets[level])
    base = terminal.base * (header.none * values[below] + header.one * values[below + size])
    for symbol in range(size):
        values[here + symbol] = base
    for slot in range(np.uint64(terminal.first), np.uint64(terminal.stop)):
        rule = tables.rules[slot]
        values[here + np.uint64(rule.left)] += rule.weight * values[below + np.uint64(rule.body)]
    gain, total, mixed = chart.gains[level], 0.0, 0.0
    values[here] *= gain * tables.symbols[START].scale
    for symbol in range(np.uint64(1), size):
        value = values[here + symbol] * gain * tables.symbols[symbol].scale
        values[here + symbol] = value
        total += value
        mixed += value * tables.symbols[symbol].mass
    values[here + size] = mixed
    return total


@inner
def _concatenate(chart: Chart, level: int, target: int, head: int, tail: int, final: int) -> None:
    """target[level, c] = sum over k of head[level, k] * tail[k, c]."""
    values, out, heads = chart.values, cell(chart, level, target), cell(chart, level, head)
    for column in range(0, WIDTH if final else chart.widths[level], WIDTH):
        total = fill(0.0)
        for split in range(column + 1, level):
            factor = fill(values[np.uint64(heads + split)])
            total = add_product(total, factor, load(values, cell(chart, split, tail) + column))
        store(values, out + column, total)


@inner
def _fill_pair(chart: Chart, tables: Tables, level: int, pair: int) -> None:
    if chart.filled[pair] != level:
        chart.filled[pair] = level
        size, entry = tables.header[0].symbols, tables.pairs[pair]
        row, tail = size + PAIRS + pair, row_of(entry.tail, size)
        _concatenate(chart, level, row, entry.head, tail, entry.final)


@inner
def _cubic_level(chart: Chart, tables: Tables, level: int, token: int) -> float:
    """Fill a level for every end point; return the symbols' sum over their longest span."""
    header, terminal, values = tables.header[0], tables.terminals[token], chart.values
    size, width, span = header.symbols, chart.widths[level], chart.widths[level - 1]
    below, here = chart.offsets[level - 1], chart.offsets[level]
    for column in range(0, width, WIDTH):
        base = fill(0.0)
        if column < span and terminal.base > 0:
            base = load(values, below + (size + LONG) * span + column)
            mixed = load(values, below + (size + MIXED) * span + column)
            base = add_product(base, fill(header.one), mixed)
            base = add_product(base, fill(header.none), load(values, below + column))
            base = times(base, fill(terminal.base))
        for symbol in range(size):
            if column == 0 or not tables.symbols[np.uint64(symbol)].final:
                store(values, here + symbol * width + column, base)
    for slot in range(terminal.first, terminal.stop):
        rule = tables.rules[np.uint64(slot)]
        if rule.body < 0:
            _fill_pair(chart, tables, level - 1, ~rule.body)
        source, target = below + row_of(rule.body, size) * span, here + rule.left * width
        weight = fill(rule.weight)
        for column in range(
            0, WIDTH if tables.symbols[np.uint64(rule.left)].final else span, WIDTH
        ):
            total = add_product(
                load(values, target + column), weight, load(values, source + column)
            )
            store(values, target + column, total)
    gain = chart.gains[level]
    for column in range(0, width, WIDTH):
        mixed = fill(0.0)
        for symbol in range(size):
            entry, at = tables.symbols[np.uint64(symbol)], here + symbol * width + column
            if column == 0 or not entry.final:
                value = times(load(values, at), fill(gain * entry.scale))
                store(values, at, value)
                mixed = add_product(mixed, value, fill(entry.mass))
        store(values, here + (size + MIXED) * width + column, mixed)
    if header.two > 0:
        _concatenate(chart, level, size + LONG, size + MIXED, size + REST, 0)
    for column in range(0, width, WIDTH):
        at = here + size * width + column
        long = load(values, at + LONG * width) if header.two > 0 else fill(0.0)
        rest = add_product(times(long, fill(header.more)), fill(header.two), load(values, at))
        store(values, at + LONG * width, long)
        store(values, at + REST * width, rest)
    for pair in range(header.pairs):
        if tables.pairs[pair].tail_uses > 0:
            _fill_pair(chart, tables, level, pair)
    for column in range(level):
        total = 0.0
        for symbol in range(1, size):
            if column == 0 or not tables.symbols[symbol].final:
                total += values[np.uint64(here + symbol * width + column)]
        if total > 0:
            return total
    return 0.0


@inner
def inside(chart: Chart, tables: Tables, tokens: np.ndarray) -> float:
    """Fill a prepared chart, and return the string's log probability."""
    length, linear, values = len(tokens), is_linear(tables), chart.values
    for index in range(chart.offsets[1]):
        values[index] = 0.0
    values[EMPTY] = 1.0
    for pair in range(tables.header[0].pairs):
        chart.filled[pair] = 0
    suffix, gain, log_gain = 1.0, 1.0, 0.0
    for level in range(1, length + 1):
        chart.gains[level] = 1 / suffix if suffix > 1e-150 else 1.0
        gain *= chart.gains[level]
        if not 1e-100 < gain < 1e100:
            gain, log_gain = 1.0, log_gain + math.log(gain)
        here, token = chart.offsets[level], tokens[length - level]
        if linear:
            suffix = _linear_level(chart, tables, level, token)
            if level < length:
                values[here] = 0.0
        else:
            suffix = _cubic_level(chart, tables, level, token)
            if level < length:
                for column in range(0, chart.widths[level], WIDTH):
                    store(values, here + column, fill(0.0))
                values[here + level] = 1.0
    return math.log(values[chart.offsets[length]]) - log_gain - math.log(gain)


@inner
def cost(tables: Tables, tokens: np.ndarray) -> float:
    """The work of one inside pass, in about nanoseconds of a current core.

    Budgets are counted in this unit and not in time, so that a seed repeats its result.
    """
    header, length = tables.header[0], len(tokens)
    steps = 0.0
    for token in tokens:
        steps += tables.terminals[token].stop - tables.terminals[token].first + 2 * header.symbols
    if is_linear(tables):
        return 0.6 * steps + 15 * length
    groups = 1 + length / (2 * WIDTH)
    products = header.pairs * 0.6 + (header.two > 0)
    return (0.45 * steps + 0.22 * products * length**2) * groups + 25 * length
