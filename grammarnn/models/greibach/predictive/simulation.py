"""Corpora simulated from a posterior draw, each by one grammar.

Given a seating, P_B is a Dirichlet over the rules in use and a remainder. The Dirichlet is drawn
outright. The remainder is again a DP(m2, H), and Q's a DP(m1), so both go on as urns.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.charts.fused import EMPTY, START
from grammarnn.compiled import inner, kernel
from grammarnn.corpora.corpus import Strings
from grammarnn.models.greibach.collapsed.seating import FRESH, Seating

#: A grammar is given up after so many strings that are too long, and more for the tokens it gives.
PATIENCE, WASTE = 50, 5


class Restaurants(NamedTuple):
    """A seating's rules by left side: B's are `starts[B]:starts[B + 1]`, the remainder last."""

    starts: np.ndarray
    counts: np.ndarray  # m2 for a remainder
    terminals: np.ndarray  # -1 for a remainder
    bodies: np.ndarray
    heads: np.ndarray  # of the pairs
    tails: np.ndarray
    atom_edges: np.ndarray  # cumulative Q
    terminal_edges: np.ndarray  # cumulative mu
    m1: float
    m2: float
    arity: float  # p or rate
    regular: bool


class Simulation(NamedTuple):
    strings: Strings  # fewer than were wanted if too many of the grammar's strings are too long
    attempts: np.ndarray  # the length of each string that was begun, or 0 if it was too long


def restaurants_of(seating: Seating, regular: bool) -> Restaurants:
    (header, terminals, rules, symbols, pairs), hyper = seating.tables, seating.hyper[0]
    size, slots = int(header[0]["symbols"]), np.flatnonzero(rules["weight"] > 0)
    tokens = np.searchsorted(terminals["first"], slots, side="right") - 1
    lefts = np.append(rules["left"][slots], np.arange(size))
    order = np.argsort(lefts, kind="stable")
    listed = (rules["weight"][slots], hyper["m2"]), (tokens, -1), (rules["body"][slots], EMPTY)
    counts, emitted, bodies = (np.append(old, np.full(size, new))[order] for old, new in listed)
    return Restaurants(
        np.searchsorted(lefts[order], np.arange(size + 1)),
        counts,
        emitted,
        bodies,
        pairs["head"][: header[0]["pairs"]].astype(np.int64),
        pairs["tail"][: header[0]["pairs"]].astype(np.int64),
        np.cumsum(symbols["mass"][:size]),
        np.cumsum(terminals["base"]),
        float(hyper["m1"]),
        float(hyper["m2"]),
        float(hyper["arity"]),
        regular,
    )


@inner
def _pick(edges: np.ndarray, start: int, stop: int, uniform: float) -> int:
    """An index from `start` to `stop`, by the weights whose cumulative sum is `edges`."""
    floor, last = edges[start - 1] if start else 0.0, stop - 1
    point = floor + uniform * (edges[last] - floor)
    while start < last:
        middle = (start + last) // 2
        start, last = (middle + 1, last) if edges[middle] <= point else (start, middle)
    return start


@kernel
def _derive(
    old: Restaurants, edges: np.ndarray, wanted: int, longest: int, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The tokens of the strings that ended, and each attempt's length."""
    size, stack = len(old.atom_edges), np.empty(longest + 1, np.int64)
    tokens, attempts, ended = [0][:0], [0][:0], 0
    # A new rule is stored in `dishes` as its terminal, its arity and its non-terminals.
    dishes, served, customers, mentions = [0][:0], [0] * size, {-1: 0}, [0][:0]
    while ended < wanted and len(attempts) - ended < PATIENCE + WASTE * len(tokens) / longest:
        stack[0], depth, length = START, 1, 0
        while depth and length + depth <= longest:
            depth, length, terminal = depth - 1, length + 1, -1
            left, floor = stack[depth], depth
            if left < size:
                rule = _pick(edges, old.starts[left], old.starts[left + 1], rng.random())
                terminal, body = old.terminals[rule], old.bodies[rule]
                while body != EMPTY and depth <= longest:
                    stack[depth], depth = old.heads[~body] if body < 0 else body, depth + 1
                    body = old.tails[~body] if body < 0 else EMPTY
            if terminal < 0:
                customer, dish = int(rng.random() * (served[left] + old.m2)), len(dishes)
                if customer < served[left]:
                    dish = customers[left << 32 | customer]
                else:
                    arity = int(rng.random() < old.arity) if old.regular else rng.poisson(old.arity)
                    dishes.append(
                        _pick(old.terminal_edges, 0, len(old.terminal_edges), rng.random())
                    )
                    dishes.append(arity)
                    for _ in range(arity):
                        atom = _pick(old.atom_edges, FRESH, size, rng.random())
                        if atom == FRESH:
                            mention = int(rng.random() * (len(mentions) + old.m1))
                            atom = mentions[mention] if mention < len(mentions) else len(served)
                            mentions.append(atom)
                            if atom == len(served):
                                served.append(0)
                        dishes.append(atom)
                customers[left << 32 | served[left]] = dish
                served[left] += 1
                terminal = dishes[dish]
                for child in range(min(dishes[dish + 1], longest + 1 - depth)):
                    stack[depth], depth = dishes[dish + 2 + child], depth + 1
            for low in range(floor, (floor + depth) // 2):  # the leftmost child goes on top
                high = floor + depth - 1 - low
                stack[low], stack[high] = stack[high], stack[low]
            tokens.append(terminal)
        for _ in range(length if depth else 0):
            tokens.pop()
        attempts.append(0 if depth else length)
        ended += depth == 0
    return np.array(tokens, np.int32), np.array(attempts)


def simulate(restaurants: Restaurants, wanted: int, longest: int, rng: Generator) -> Simulation:
    """Draw a grammar, and strings from it until `wanted` have ended within `longest` tokens."""
    weights = rng.standard_gamma(restaurants.counts)
    weights[restaurants.starts[1:][np.diff(restaurants.starts) == 1] - 1] = 1  # nothing is seated
    totals = np.add.reduceat(weights, restaurants.starts[:-1])
    edges = np.cumsum(weights / totals.repeat(np.diff(restaurants.starts)))
    tokens, attempts = _derive(restaurants, edges, wanted, longest, rng)
    lengths = attempts[attempts > 0]
    starts = np.append(0, np.cumsum(lengths))
    return Simulation(Strings(tokens, starts, np.ones(len(lengths))), attempts)
