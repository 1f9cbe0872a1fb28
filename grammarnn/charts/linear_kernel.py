"""The regular chart compiled for the CPU.

Each position's weights are scaled to sum to 1. That is exact unless a product of a weight and a
state's share could underflow; such a string gets NaN here and is left to the log-space chart.
Arcs come singly or in runs of `WIDTH` consecutive parents, which are read as one vector.
"""

import math
from typing import NamedTuple

import numpy as np

from grammarnn.charts.lanes import WIDTH, across, add_product, fill, load, store, times
from grammarnn.charts.layout import Arcs, owners_of, starts_of
from grammarnn.compiled import inner, kernel
from grammarnn.corpora.corpus import Strings

_SAFE = 1e-280


class Runs(NamedTuple):
    """Unsigned, which spares the compiled loops a test for negative indices."""

    states: int
    run_starts: np.ndarray  # by terminal
    arc_starts: np.ndarray  # by run
    children: np.ndarray
    first_parents: np.ndarray


def runs_of(arcs: Arcs) -> Runs:
    terminals = owners_of(arcs.arc_starts)
    opens = np.ones(len(terminals), bool)
    opens[1:] = (np.diff(terminals) != 0) | (np.diff(arcs.children) != 0)
    opens[1:] |= np.diff(arcs.parents) != 1
    firsts, runs = np.flatnonzero(opens), opens.cumsum() - 1
    lengths, offsets = np.bincount(runs)[runs], np.arange(len(opens)) - firsts[runs]
    opens = (offsets % WIDTH == 0) | (offsets >= lengths - lengths % WIDTH)
    arrays = (
        starts_of(terminals[opens], len(arcs.arc_starts) - 1),
        np.append(np.flatnonzero(opens), len(opens)),
        arcs.children[opens],
        arcs.parents[opens],
    )
    return Runs(arcs.states, *(array.astype(np.uint64) for array in arrays))


@inner
def _fill(
    runs: Runs,
    weights: np.ndarray,
    least: float,
    tokens: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
) -> float:
    """Row i of the table is the suffix from token i, divided by `sums[i:]`."""
    length, log_total, total = len(tokens), 0.0, 1.0
    table[length] = 0.0
    table[length, runs.states - 1] = 1.0
    for position in range(length - 1, -1, -1):
        row, after, token = table[position], table[position + 1], tokens[position]
        row[:] = 0.0
        for run in range(runs.run_starts[token], runs.run_starts[token + 1]):
            share = after[runs.children[run]]
            if share == 0:
                continue
            if share * least < _SAFE:
                return math.nan
            first, parent = runs.arc_starts[run], runs.first_parents[run]
            if runs.arc_starts[run + np.uint64(1)] - first == WIDTH:
                store(
                    row, parent, add_product(load(row, parent), fill(share), load(weights, first))
                )
            else:
                row[parent] += share * weights[first]
        mass = 0.0
        for state in range(runs.states):
            mass += row[state]
        if mass == 0:
            return -math.inf
        sums[position] = mass
        inverse = 1 / mass
        for state in range(runs.states):
            row[state] *= inverse
        total *= mass
        if not 1e-20 < total < 1e20:
            log_total, total = log_total + math.log(total), 1.0
    return log_total + math.log(total) + math.log(table[0, 0]) if table[0, 0] else -math.inf


@inner
def _count(
    runs: Runs,
    weights: np.ndarray,
    tokens: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
    outside: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add the gradient of the log weight; `outside[0]` holds that of row 0."""
    for position in range(len(tokens)):
        row, after = outside[position % 2], outside[1 - position % 2]
        token, inverse = tokens[position], 1 / sums[position]
        for state in range(runs.states):
            row[state] *= inverse
            after[state] = 0.0
        for run in range(runs.run_starts[token], runs.run_starts[token + 1]):
            child = runs.children[run]
            share = table[position + 1, child]
            if share == 0:
                continue
            first, parent = runs.arc_starts[run], runs.first_parents[run]
            if runs.arc_starts[run + np.uint64(1)] - first == WIDTH:
                flows = times(load(row, parent), load(weights, first))
                store(counts, first, add_product(load(counts, first), flows, fill(share)))
                after[child] += across(flows)
            else:
                counts[first] += row[parent] * weights[first] * share
                after[child] += row[parent] * weights[first]


@kernel
def inside(
    runs: Runs, log_weights: np.ndarray, strings: Strings, upstream: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Log weights [batch, strings]. Adds to `counts` their gradients, times `upstream`."""
    result = np.empty(upstream.shape)
    longest = np.diff(strings.starts).max()
    table, sums = np.empty((longest + 1, runs.states)), np.empty(longest)
    outside = np.empty((2, runs.states))
    for row in range(len(log_weights)):
        shift, lowest = -math.inf, math.inf
        for log_weight in log_weights[row]:
            if log_weight > -math.inf:
                shift, lowest = max(shift, log_weight), min(lowest, log_weight)
        if shift == -math.inf:
            shift, lowest = 0.0, 0.0
        weights, least = np.exp(log_weights[row] - shift), math.exp(lowest - shift)
        for string in range(upstream.shape[1]):
            tokens = strings.tokens[strings.starts[string] : strings.starts[string + 1]]
            total = _fill(runs, weights, least, tokens, table, sums)
            result[row, string] = total + shift * len(tokens)
            if upstream[row, string] != 0 and total > -math.inf:
                outside[0] = 0.0
                outside[0, 0] = upstream[row, string] / table[0, 0]
                _count(runs, weights, tokens, table, sums, outside, counts[row])
    return result
