"""Expected rule counts: the inside pass of `fused` run backwards, without a base measure."""

import numpy as np

from grammarnn.charts.fused import (
    PAIRS,
    Chart,
    Tables,
    cell,
    cost,
    empty_chart,
    inside,
    is_linear,
    prepare,
    row_of,
)
from grammarnn.charts.lanes import WIDTH, across, add_product, aligned, fill, load, store
from grammarnn.compiled import inner, kernel
from grammarnn.corpora.corpus import Strings


@inner
def _linear(
    chart: Chart, outer: np.ndarray, tables: Tables, tokens: np.ndarray, counts: np.ndarray
) -> None:
    for level in range(len(tokens), 0, -1):
        terminal, gain = tables.terminals[tokens[len(tokens) - level]], chart.gains[level]
        below, here = np.uint64(chart.offsets[level - 1]), np.uint64(chart.offsets[level])
        for slot in range(np.uint64(terminal.first), np.uint64(terminal.stop)):
            rule = tables.rules[slot]
            flow = gain * rule.weight * outer[here + np.uint64(rule.left)]
            outer[below + np.uint64(rule.body)] += flow
            counts[slot] += flow * chart.values[below + np.uint64(rule.body)]
        outer[below] = 0.0  # the empty body's row is not the start symbol's


@inner
def _pass_down(
    chart: Chart, outer: np.ndarray, source: int, target: int, factor: float, span: int
) -> float:
    """Add `factor` times a row of `outer` to another; return its product with that one's inside."""
    total = fill(0.0)
    for column in range(0, span, WIDTH):
        flow = load(outer, source + column)
        store(outer, target + column, add_product(load(outer, target + column), fill(factor), flow))
        total = add_product(total, flow, load(chart.values, target + column))
    return across(total)


@inner
def _cubic(
    chart: Chart, outer: np.ndarray, tables: Tables, tokens: np.ndarray, counts: np.ndarray
) -> None:
    size, length = tables.header[0].symbols, len(tokens)
    for level in range(length, 0, -1):
        for pair in range(tables.header[0].pairs if level < length else 0):
            entry = tables.pairs[pair]
            if entry.tail_uses == 0 and chart.filled[pair] != -level:
                continue
            source, heads = cell(chart, level, size + PAIRS + pair), cell(chart, level, entry.head)
            for split in range(1, level):
                head = chart.values[np.uint64(heads + split)]
                if head > 0:
                    tail = cell(chart, split, row_of(entry.tail, size))
                    flow = _pass_down(chart, outer, source, tail, head, 1 if entry.final else split)
                    outer[np.uint64(heads + split)] += flow
        terminal = tables.terminals[tokens[length - level]]
        for slot in range(terminal.first, terminal.stop):
            rule = tables.rules[np.uint64(slot)]
            if rule.left == 0 and level < length:
                continue
            if rule.body < 0:
                chart.filled[~rule.body] = 1 - level
            factor = chart.gains[level] * rule.weight
            source, body = (
                cell(chart, level, rule.left),
                cell(chart, level - 1, row_of(rule.body, size)),
            )
            counts[np.uint64(slot)] += factor * _pass_down(
                chart,
                outer,
                source,
                body,
                factor,
                1 if tables.symbols[np.uint64(rule.left)].final else level,
            )


@inner
def _clear(chart: Chart, outer: np.ndarray, tables: Tables, length: int) -> None:
    if is_linear(tables):
        for index in range(np.uint64(chart.offsets[length + 1])):
            outer[index] = 0.0
        return
    size = tables.header[0].symbols
    for level in range(length + 1):
        width = chart.widths[level]
        for row in range(size + PAIRS + tables.header[0].pairs):
            start = chart.offsets[level] + row * width
            final = 0 < row < size and tables.symbols[np.uint64(row)].final
            for column in range(0, WIDTH if final else width, WIDTH):
                store(outer, start + column, fill(0.0))


@kernel
def expect(
    tables: Tables, strings: Strings, counts: np.ndarray, log_probabilities: np.ndarray
) -> float:
    """Write each string's log probability and each rule's expected count; return the work done.

    String s counts `strings.counts[s]` times, so `counts` is the gradient of the log likelihood in
    the log weights. Impossible strings add nothing. Every symbol's scale must be 1.
    """
    chart, outer, work = empty_chart(), aligned(0), 0.0
    counts[:] = 0.0
    for string in range(len(strings.counts)):
        tokens = strings.tokens[strings.starts[string] : strings.starts[string + 1]]
        chart = prepare(chart, tables, len(tokens))
        log_probabilities[string] = inside(chart, tables, tokens)
        work += 2.5 * cost(tables, tokens)
        if not np.isfinite(log_probabilities[string]):
            continue
        if len(outer) < len(chart.values):
            outer = aligned(len(chart.values))
        top = chart.offsets[len(tokens)]
        _clear(chart, outer, tables, len(tokens))
        outer[top] = strings.counts[string] / chart.values[top]
        if is_linear(tables):
            _linear(chart, outer, tables, tokens, counts)
        else:
            _cubic(chart, outer, tables, tokens, counts)
    return work
