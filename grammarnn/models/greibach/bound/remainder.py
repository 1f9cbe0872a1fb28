"""The likelihood of a `Head`, with its remainders integrated out by a particle filter.

A corpus that needs many rare rules is beyond remainders drawn from the prior: none holds them all.
Here a remainder's sticks are instead broken as strings call for them, in a Chinese restaurant. A
listed rule keeps its drawn weight w(r), and any other rule of B has probability

    w(B's remainder) (n(r) + m2 H(r)) / (n(B) + m2 H(B's unlisted rules)),

where n counts earlier uses of unlisted rules. The filter's estimate is unbiased for the mean of
p(corpus | grammar) over the remainders, and nothing is truncated.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.charts.fused import Chart, empty_chart, prepare
from grammarnn.compiled import inner, kernel
from grammarnn.corpora.corpus import Strings
from grammarnn.inference.resampling import effective_size, log_mean, systematic
from grammarnn.models.greibach.collapsed.gibbs import TINY, Scratch, draft, set_arity, tally
from grammarnn.models.greibach.collapsed.seating import (
    FRESH,
    Seating,
    base_weights,
    inherit,
    log_frozen,
    member,
    read_out,
    sweep_up,
)
from grammarnn.models.restaurant import digamma, draw_tables


class Given(NamedTuple):
    """What the filter takes as drawn, as logarithms with the heads on the first axis.

    Symbols are numbered as in a seating: the start symbol, FRESH, and then the named ones.
    """

    concentrations: np.ndarray  # [heads, 2]: m1 and m2
    arity: np.ndarray  # [heads, 2], as in `Base`
    terminals: np.ndarray  # [heads, alphabet]
    masses: np.ndarray  # [heads, symbols]: Q, with its tail at FRESH
    listed: np.ndarray  # [heads, listed rules]
    remainders: np.ndarray  # [heads, symbols]: the weight of each remainder
    unlisted: np.ndarray  # [heads, symbols]: m2 H(the unlisted rules)


class Plan(NamedTuple):
    strings: Strings
    regular: bool
    slots: np.ndarray  # each listed rule's slot
    tokens: np.ndarray  # and its terminal


class _Weights(NamedTuple):
    """One head's weights, as plain numbers."""

    listed: np.ndarray  # for each slot; 0 if its rule is not listed
    remainders: np.ndarray
    unlisted: np.ndarray


@inner
def _restate(seating: Seating, plan: Plan, weights: _Weights) -> None:
    """Make the chart's grammar the predictive one, as nearly as is numerically safe."""
    tables, m2 = seating.tables, seating.hyper[0].m2
    for index in range(len(weights.remainders)):
        symbol = tables.symbols[index]
        total = symbol.count + max(weights.unlisted[index], m2 / 16)
        symbol.scale = max(weights.remainders[index], 1e-30) / total
    for index in range(len(plan.slots)):
        rule = tables.rules[plan.slots[index]]
        wanted = weights.listed[plan.slots[index]] / tables.symbols[rule.left].scale
        rule.weight = max(wanted - base_weights(tables, plan.tokens[index], rule.body)[1], TINY)


@inner
def _shift(
    seating: Seating, weights: _Weights, tokens: np.ndarray, slots: np.ndarray, step: int
) -> float:
    """As `seating.shift`, but only unlisted rules are counted."""
    tables, m2, total, product = seating.tables, seating.hyper[0].m2, 0.0, 1.0
    for position in range(len(tokens)):
        chance = weights.listed[slots[position]]
        if chance == 0:
            rule = tables.rules[slots[position]]
            symbol, row = tables.symbols[rule.left], rule.left
            row = row if row < len(weights.remainders) else FRESH
            chance = (
                rule.weight + min(step, 0) + base_weights(tables, tokens[position], rule.body)[0]
            )
            chance *= weights.remainders[row] / (
                symbol.count + min(step, 0) + weights.unlisted[row]
            )
            rule.weight += step
            symbol.count += step
            if row == FRESH:
                symbol.scale = 1 / (symbol.count + m2)
        product *= chance
        if product < 1e-100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@inner
def _visit(
    seating: Seating,
    plan: Plan,
    weights: _Weights,
    part: tuple[int, int],
    seated: bool,
    chart: Chart,
    scratch: Scratch,
    rng: Generator,
) -> float:
    """Add a string and return its log weight or, if it is seated already, try to move it."""
    tables, tokens = seating.tables, plan.strings.tokens[part[0] : part[1]]
    slots, proposed = seating.slots[part[0] : part[1]], scratch.slots[: len(tokens)]
    old = _shift(seating, weights, tokens, slots, -1) if seated else 0.0
    _restate(seating, plan, weights)
    if seated:
        old -= log_frozen(seating, tokens, slots)
    total, frozen = draft(seating, tokens, chart, scratch, rng)
    new = _shift(seating, weights, tokens, proposed, 1) - frozen
    if seated and not math.log(rng.random()) < new - old:
        _shift(seating, weights, tokens, proposed, -1)
        _shift(seating, weights, tokens, slots, 1)
        sweep_up(tables, tokens, proposed)
        return 0.0
    if seated:
        sweep_up(tables, tokens, slots)
    for position in range(len(tokens)):
        slots[position] = proposed[position]
    return 0.0 if seated else total + new


@kernel
def _open(seating: Seating, plan: Plan, given: Given, head: int) -> _Weights:
    """Write one head into a seating that holds only the listed rules."""
    tables, hyper = seating.tables, seating.hyper[0]
    hyper.m1, hyper.m2 = np.exp(given.concentrations[head])
    log_none, log_ratio = given.arity[head]
    set_arity(tables, plan.regular, math.exp(log_ratio + plan.regular * log_none))
    for token, terminal in enumerate(tables.terminals):
        terminal.base = hyper.m2 * max(math.exp(given.terminals[head, token]), TINY)
    for symbol, log_mass in enumerate(given.masses[head]):
        tables.symbols[symbol].mass = max(math.exp(log_mass), TINY) if symbol else 0.0
    listed = np.zeros(len(tables.rules))
    listed[plan.slots] = np.maximum(np.exp(given.listed[head]), TINY)
    return _Weights(listed, np.exp(given.remainders[head]), np.exp(given.unlisted[head]))


@kernel
def _filter(
    population: Seating, plan: Plan, weights: _Weights, scratch: Scratch, rng: Generator
) -> np.ndarray:
    """The log weights of copies of member 0 that take in the strings, with a move before each."""
    starts, chart = plan.strings.starts, empty_chart()
    parents, log_weights = (
        np.zeros(len(population.slots), np.int64),
        np.zeros(len(population.slots) - 1),
    )
    # With no rule listed the grammar is built from nothing, which short strings make easier.
    ranks = rng.random(len(starts) - 1) + (len(plan.slots) == 0) * np.diff(starts)
    order, done = np.argsort(ranks), 0
    inherit(population, parents)
    while done < len(order):
        if 0 < effective_size(log_weights) < len(log_weights) * 2 / 3:
            parents[1:] = 1 + systematic(log_weights, rng.random())
            inherit(population, parents)
            log_weights[:] = log_mean(log_weights)
        stop = min(done + 1 + done // 32, len(order))
        for index in range(len(log_weights)):
            seating = member(population, 1 + index)
            for visit in range(max(2 * done, 1), 2 * stop):
                step, seated = visit // 2, visit % 2 == 0
                string = order[int(rng.random() * step) if seated else step]
                part = starts[string], starts[string + 1]
                chart = prepare(chart, seating.tables, part[1] - part[0])
                log_weights[index] += _visit(
                    seating, plan, weights, part, seated, chart, scratch, rng
                )
        done = stop
    return log_weights


@inner
def _slope(concentration: float, customers: float) -> float:
    """The derivative of log Gamma(c) - log Gamma(c + customers) in log c."""
    return concentration * (digamma(concentration) - digamma(concentration + customers))


@kernel
def _score(
    seating: Seating, plan: Plan, weights: _Weights, slopes: Given, head: int, rng: Generator
) -> None:
    """Write the gradient of log p(corpus, derivations, tables | head), for a draw of the tables."""
    tables, hyper, named = seating.tables, seating.hyper[0], len(weights.remainders)
    served = np.zeros(len(tables.rules))
    for token, terminal in enumerate(tables.terminals):
        for slot in range(terminal.first, terminal.stop):
            rule = tables.rules[slot]
            if weights.listed[slot] == 0:
                alpha = base_weights(tables, token, rule.body)[0]
                served[slot] = draw_tables(rule.weight, alpha, rng)
    sums = tally(tables, served)
    uses = np.bincount(seating.slots[: len(plan.strings.tokens)], minlength=len(served))
    further = sums.mentions[named:]
    slopes.concentrations[head, 0] = np.count_nonzero(further) + _slope(hyper.m1, further.sum())
    slopes.concentrations[head, 1] = slopes.arity[head, 0] = sums.terminals.sum()
    slopes.arity[head, 1] = sums.mentions.sum()
    slopes.terminals[head] = sums.terminals
    slopes.masses[head] = sums.mentions[:named]
    slopes.masses[head, FRESH] = further.sum()
    slopes.listed[head] = uses[plan.slots]
    for symbol in range(len(sums.mentions)):
        row, count = symbol if symbol < named else FRESH, tables.symbols[symbol].count
        if count > 0:
            slopes.remainders[head, row] += count
            slopes.unlisted[head, row] += _slope(weights.unlisted[row], count)


@kernel
def integrate(
    population: Seating, plan: Plan, given: Given, slopes: Given, scratch: Scratch, rng: Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each head's log likelihood, and the left sides and arities of a draw of the derivations.

    Member 0 of the population holds only the listed rules; the others are the filter's particles.
    The gradient at the draw, whose posterior mean is the log likelihood's, is added to `slopes`.
    """
    heads, size = len(given.listed), len(plan.strings.tokens)
    results = np.empty(heads)
    symbols, arities = np.empty((heads, size), np.int32), np.empty((heads, size), np.int32)
    for head in range(heads):
        weights = _open(member(population, 0), plan, given, head)
        log_weights = _filter(population, plan, weights, scratch, rng)
        results[head] = log_mean(log_weights)
        chosen = 1 + int(
            np.argmax(log_weights - np.log(rng.standard_exponential(len(log_weights))))
        )
        lefts, lengths = read_out(population, chosen)
        for position in range(size):
            symbols[head, position], arities[head, position] = lefts[position], lengths[position]
        _score(member(population, chosen), plan, weights, slopes, head, rng)
    return results, symbols, arities
