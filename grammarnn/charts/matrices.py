"""A population of Greibach grammars as matrices, the form that the charts on a device read.

Rows are as in `fused`: the empty body, the symbols, then the pairs. A pair's head and tail are
weighted sums of rows. A listed pair gives one row weight 1; the base measure's bodies of two or
more symbols are one more pair, whose head is mixed under `mass` and whose tail may be itself.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from grammarnn.charts.fused import EMPTY, START, Tables, cost
from grammarnn.compiled import inner, kernel
from grammarnn.corpora.corpus import Strings


class Shape(NamedTuple):
    """Every grammar is padded to the largest."""

    grammars: int
    alphabet: int
    symbols: int
    pairs: int

    @property
    def rows(self) -> int:
        return self.symbols + self.pairs

    @property
    def size(self) -> int:
        """The elements of one grammar's matrices."""
        return (self.alphabet * self.symbols + 2 * self.pairs) * self.rows

    @classmethod
    def of_headers(cls, headers: np.ndarray, alphabet: int) -> Shape:
        pairs = headers["pairs"] + (headers["two"] > 0)
        return cls(len(headers), alphabet, int(headers["symbols"].max()), int(pairs.max()))

    @classmethod
    def of(cls, population: Sequence[Tables]) -> Shape:
        headers = np.concatenate([tables.header for tables in population])
        return cls.of_headers(headers, len(population[0].terminals))


class Matrices(NamedTuple):
    """Arrays, or tensors."""

    rules: Any  # [grammars, terminal, left side, rows]
    heads: Any  # [grammars, pairs, symbols]
    tails: Any  # [grammars, pairs, rows]

    @property
    def shape(self) -> Shape:
        grammars, alphabet, symbols, rows = self.rules.shape
        return Shape(grammars, alphabet, symbols, rows - symbols)


def blank(shape: Shape) -> Matrices:
    return Matrices(
        np.zeros((*shape[:3], shape.rows)),
        np.zeros((shape.grammars, shape.pairs, shape.symbols)),
        np.zeros((shape.grammars, shape.pairs, shape.rows)),
    )


@inner
def _row(body: int, symbols: int) -> int:
    return body if body >= 0 else symbols + ~body


@kernel
def write(tables: Tables, matrices: Matrices, index: int) -> None:
    """Fill one grammar's blank matrices."""
    header, rules = tables.header[0], matrices.rules[index]
    heads, tails, size = matrices.heads[index], matrices.tails[index], rules.shape[1]
    for pair in range(header.pairs):
        if tables.pairs[pair].head != START:  # which marks a free slot
            heads[pair, tables.pairs[pair].head] = 1.0
            tails[pair, _row(tables.pairs[pair].tail, size)] = 1.0
    base = np.zeros(rules.shape[2])
    base[EMPTY] = header.none
    for symbol in range(1, header.symbols):
        mass = tables.symbols[symbol].mass
        base[symbol] = header.one * mass
        if header.two > 0:
            heads[header.pairs, symbol], tails[header.pairs, symbol] = mass, header.two * mass
    if header.two > 0:
        base[size + header.pairs], tails[header.pairs, size + header.pairs] = 1.0, header.more
    for token, terminal in enumerate(tables.terminals):
        for symbol in range(header.symbols if terminal.base > 0 else 0):
            for row in range(len(base)):
                rules[token, symbol, row] = terminal.base * tables.symbols[symbol].scale * base[row]
        for slot in range(terminal.first, terminal.stop):
            rule = tables.rules[slot]
            weight = rule.weight * tables.symbols[rule.left].scale
            rules[token, rule.left, _row(rule.body, size)] += weight


def matrices_of(population: Sequence[Tables]) -> Matrices:
    matrices = blank(Shape.of(population))
    for index, tables in enumerate(population):
        write(tables, matrices, index)
    return matrices


def terminals_of(tables: Tables) -> np.ndarray:
    """The terminal of each slot of packed tables."""
    sizes = tables.terminals["stop"] - tables.terminals["first"]
    return np.arange(len(sizes)).repeat(sizes)


def cells_of(tables: Tables, shape: Shape) -> np.ndarray:
    """Where each slot of packed tables lies in its grammar's flattened `rules`."""
    bodies = tables.rules["body"]
    rows = np.where(bodies >= 0, bodies, shape.symbols + ~bodies)
    return (terminals_of(tables) * shape.symbols + tables.rules["left"]) * shape.rows + rows


@kernel
def inside_cost(tables: Tables, strings: Strings) -> float:
    """The work of the CPU's inside pass over all the strings."""
    total = 0.0
    for string in range(len(strings.counts)):
        total += cost(tables, strings.tokens[strings.starts[string] : strings.starts[string + 1]])
    return total


@kernel
def arities_of(lengths: np.ndarray) -> np.ndarray:
    """Each token's number of children, from the lengths [grammars, tokens] of the constituents."""
    arities = np.zeros(lengths.shape, np.int32)
    for row in range(len(lengths)):
        for parent in range(lengths.shape[1]):
            child = parent + 1
            while child < min(parent + lengths[row, parent], lengths.shape[1]):
                arities[row, parent] += 1
                child += max(lengths[row, child], 1)
    return arities
