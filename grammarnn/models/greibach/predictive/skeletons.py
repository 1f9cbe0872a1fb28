"""Grammars without their terminals, from the prior or a posterior, and their strings' lengths.

A left side's chance of stopping is Beta, and its other rules are again a Dirichlet process, so
only those need sticks. At both levels the last stick takes all that is left, which keeps a grammar
proper and its expected weights right.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.charts.fused import EMPTY
from grammarnn.compiled import inner, kernel
from grammarnn.models.greibach.collapsed.hyperparameters import Pins
from grammarnn.models.greibach.collapsed.seating import FRESH
from grammarnn.models.greibach.predictive.simulation import Restaurants

#: Sticks are broken until this much is left: of Q; of a left side's rules times its weight in Q.
ATOMS_LEFT, RULES_LEFT = 1e-3, 1e-6
SETTLED = 1e-12  # a probability that is taken for 0


class Skeleton(NamedTuple):
    """A *row* is a symbol or, after the symbols, a pair of a symbol and an earlier row."""

    stops: np.ndarray  # for each symbol, the chance of no non-terminal; 0 is the start symbol
    starts: np.ndarray  # symbol B's other rules are starts[B]:starts[B + 1]
    weights: np.ndarray
    bodies: np.ndarray  # rows
    heads: np.ndarray  # for each pair
    tails: np.ndarray


@inner
def _break(
    weights: np.ndarray, start: int, mass: float, concentration: float, least: float, rng: Generator
) -> int:
    """Divide a mass among sticks from `start` on; return where they stop."""
    while mass > least and start + 1 < len(weights):
        kept = mass * math.exp(-rng.standard_exponential() / concentration)
        weights[start], mass, start = mass - kept, kept, start + 1
    weights[start] = mass
    return start + 1


@inner
def _choose(weights: np.ndarray, start: int, stop: int, point: float) -> int:
    while start + 1 < stop and point >= weights[np.uint64(start)]:
        point, start = point - weights[np.uint64(start)], start + 1
    return start


@kernel
def draw_skeleton(pins: Pins, known: np.ndarray, rng: Generator) -> Skeleton:
    """For pinned m1, m2 and arity. Q's first atoms have the `known` weights."""
    masses, rest = np.ones(len(known) + 64 + int(-3 * pins.m1 * math.log(ATOMS_LEFT))), 1.0
    for atom, mass in enumerate(known):
        masses[1 + atom], rest = mass, max(rest - mass, 0.0)
    size = _break(masses, 1 + len(known), rest, pins.m1, ATOMS_LEFT, rng)
    going = pins.arity if pins.regular else -math.expm1(-pins.arity)
    most = 64 + int(-3 * pins.m2 * going * math.log(RULES_LEFT))
    stops, starts, weights = np.empty(size), np.zeros(size + 1, np.int64), np.empty(size * most)
    for symbol in range(size):
        stops[symbol], first = rng.beta(pins.m2 * (1 - going), pins.m2 * going), starts[symbol]
        least, room = RULES_LEFT / masses[symbol], weights[: first + most]
        starts[symbol + 1] = _break(room, first, 1 - stops[symbol], pins.m2 * going, least, rng)
    rules, single = starts[size], pins.arity * (1 - going)
    bodies, pairs = np.ones(rules, np.int64), 0  # first each rule's arity, then its body
    for rule in range(0 if pins.regular else rules):
        chance, point = single, rng.random() * going
        while point > chance > 0:
            bodies[rule], pairs = bodies[rule] + 1, pairs + 1
            point, chance = point - chance, chance * pins.arity / bodies[rule]
    heads, tails, pair = np.empty(pairs, np.int64), np.empty(pairs, np.int64), 0
    for rule in range(rules):
        body = _choose(masses, 1, size, rng.random())
        for _ in range(bodies[rule] - 1):
            heads[pair], tails[pair] = _choose(masses, 1, size, rng.random()), body
            body, pair = size + pair, pair + 1
        bodies[rule] = body
    return Skeleton(stops, starts, weights[:rules], bodies, heads, tails)


def posterior_skeleton(seated: Restaurants, rng: Generator) -> Skeleton:
    """Each left side is a Dirichlet mixture of its rules in use and of a draw from the prior."""
    known = np.diff(seated.atom_edges)
    known[FRESH - 1] = 0  # it stands for the atoms that the draw breaks off
    pins = Pins(seated.regular, seated.m1, seated.m2, seated.arity, math.inf)
    fresh = draw_skeleton(pins, known, rng)
    stops, heads, tails = fresh.stops, fresh.heads.tolist(), fresh.tails.tolist()
    weights, bodies = (np.split(each, fresh.starts[1:-1]) for each in (fresh.weights, fresh.bodies))

    def row(body: int) -> int:
        if body >= 0:
            return body
        tail = row(seated.tails[~body])
        heads.append(seated.heads[~body])
        tails.append(tail)
        return len(stops) + len(heads) - 1

    for left, (start, stop) in enumerate(pairwise(seated.starts)):
        shares, rights = rng.dirichlet(seated.counts[start:stop]), seated.bodies[start : stop - 1]
        used, rest, going = shares[:-1], shares[-1], rights != EMPTY
        stops[left] = used[~going].sum() + rest * stops[left]
        weights[left] = np.append(used[going], rest * weights[left])
        bodies[left] = np.array([*map(row, rights[going]), *bodies[left]], np.int64)
    starts, pairs = np.cumsum([0, *map(len, weights)]), np.array([heads, tails], np.int64)
    return Skeleton(stops, starts, np.concatenate(weights), np.concatenate(bodies), *pairs)


@kernel
def count_lengths(skeleton: Skeleton, strings: int, counts: np.ndarray, rng: Generator) -> None:
    """Derive strings, and add each to `counts[length - 1]`, or to the last if it is longer."""
    stops, starts, weights, bodies, heads, tails = skeleton
    size, longest, stack = len(stops), len(counts) - 1, np.empty(len(counts) + 1, np.int64)
    at_once = rng.binomial(strings, stops[0])
    counts[0] += at_once
    for _ in range(strings - at_once):
        stack[0] = bodies[_choose(weights, 0, starts[1], rng.random() * (1 - stops[0]))]
        depth, length = 1, 1
        while depth and length < longest:
            depth, length = depth - 1, length + 1
            symbol = stack[depth]
            if symbol >= size:
                stack[depth], symbol, depth = tails[symbol - size], heads[symbol - size], depth + 1
            point = rng.random() - stops[symbol]
            if point >= 0:
                stack[depth] = bodies[_choose(weights, starts[symbol], starts[symbol + 1], point)]
                depth += 1
        counts[longest if depth else length - 1] += 1


@kernel
def length_chances(skeleton: Skeleton, chances: np.ndarray) -> np.ndarray:
    """Write P(length) in the form of `count_lengths`; return each symbol's chance of any of them.

    It is `grammars.lengths` in floats, for grammars by the thousand.
    """
    stops, starts, weights, bodies, heads, tails = skeleton
    size, pairs, longest = len(stops), len(heads), len(chances) - 1
    history = np.empty((2, longest, pairs))  # each pair's head and tail, by length
    row, later, ended = np.zeros(size + pairs), np.zeros(size + pairs), stops.copy()
    for symbol in range(size):
        row[symbol] = stops[symbol]
    chances[0] = stops[0]
    for length in range(1, longest):
        if 1 - ended[0] < SETTLED:
            break
        for symbol in range(size):
            total = 0.0
            for rule in range(np.uint64(starts[symbol]), np.uint64(starts[symbol + 1])):
                total += weights[rule] * row[np.uint64(bodies[rule])]
            later[symbol] = total
            ended[symbol] += total
        joined = later[size:]
        for pair in range(pairs):
            history[0, length - 1, pair] = row[heads[pair]]
            history[1, length - 1, pair] = row[tails[pair]]
            joined[pair] = 0.0
        for split in range(length if pairs else 0):
            for pair in range(pairs):
                joined[pair] += history[0, split, pair] * history[1, length - 1 - split, pair]
        row, later = later, row
        chances[length] = row[0]
    chances[longest] = max(1 - ended[0], 0.0)
    return ended


@inner
def _eliminate(system: np.ndarray) -> None:
    """Reduce [A | b] so that its last column solves it. An M-matrix needs no pivoting."""
    size = len(system)
    for pivot in range(size):
        for row in range(size):
            if row != pivot and system[row, pivot] != 0:
                factor = system[row, pivot] / system[pivot, pivot]
                for column in range(np.uint64(pivot), np.uint64(size + 1)):
                    system[row, column] -= factor * system[pivot, column]
    for row in range(size):
        system[row, size] /= system[row, row]


@kernel
def extinction(skeleton: Skeleton, ended: np.ndarray) -> float:
    """The chance that a string ends, by Newton's method up from the result of `length_chances`.

    In a grammar that branches, a loop left less than once in 1e14 turns counts as endless.
    """
    stops, starts, weights, bodies, heads, tails = skeleton
    size, values = len(stops), np.ones(len(stops) + len(heads))
    if not len(heads):  # a chain that may stop at every step does stop
        return 1.0
    for _ in range(100):
        if 1 - ended[0] < SETTLED:
            break
        system, change = np.zeros((size, size + 1)), 0.0
        for row in range(len(values)):
            pair = row - size
            values[row] = ended[row] if pair < 0 else values[heads[pair]] * values[tails[pair]]
        for symbol in range(size):
            system[symbol, symbol], system[symbol, size] = 1 + 1e-14, stops[symbol] - ended[symbol]
            for rule in range(starts[symbol], starts[symbol + 1]):
                body, weight = bodies[rule], weights[rule]
                system[symbol, size] += weight * values[body]
                while body >= size:
                    head, body = heads[body - size], tails[body - size]
                    system[symbol, head] -= weight * values[body]
                    weight *= values[head]
                system[symbol, body] -= weight
        _eliminate(system)
        for symbol in range(size):
            ended[symbol] = min(ended[symbol] + system[symbol, size], 1.0)
            change = max(change, system[symbol, size])
        if change < SETTLED:
            break
    return ended[0]
