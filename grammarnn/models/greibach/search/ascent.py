"""The compiled steps of a mean-field fit: coordinate ascent on the bound of `variational`."""

import math
from typing import NamedTuple

import numpy as np

from grammarnn.charts.forest import Forest, expect_in, forest_cost, plan_for
from grammarnn.charts.fused import Tables
from grammarnn.charts.fused_outside import expect
from grammarnn.charts.matrices import inside_cost
from grammarnn.compiled import inner, kernel
from grammarnn.corpora.corpus import Strings
from grammarnn.models.greibach.collapsed.gibbs import set_arity, tally
from grammarnn.models.greibach.collapsed.hyperparameters import (
    Pins,
    arity_posterior,
    log_concentration,
    log_concentration_prior,
    log_shapes,
)
from grammarnn.models.greibach.collapsed.seating import base_weights
from grammarnn.models.greibach.prior import LOG_CONCENTRATION_SCALE
from grammarnn.models.restaurant import digamma, log_rising

DEAD = 1e-3  # the expected count below which a rule is dropped
RULE_WORK, STEP_WORK = 90, 1000  # of a step, short of its chart


class Evidence(NamedTuple):
    strings: Strings
    forest: Forest
    shaped: bool  # whether the forest holds every derivation that is to count
    walked: Tables  # the rules that derive the forest: the grammar's own, or its stack automaton's
    origins: np.ndarray  # the grammar's slot for each of theirs


class State(NamedTuple):
    counts: np.ndarray
    served: np.ndarray  # expected tables of each rule
    alphas: np.ndarray  # m2 H(rule)
    concentrations: np.ndarray


class Ascent(NamedTuple):
    """The arguments of `ascend`."""

    tables: Tables
    evidence: Evidence
    state: State
    pins: Pins
    steps: tuple[int, int]
    target: float


Outcome = tuple[float, float, bool]


def step_cost(ascent: Ascent) -> float:
    """The work of one step on the CPU."""
    strings, forest, shaped, walked, origins = ascent.evidence
    upkeep = RULE_WORK * len(ascent.tables.rules) + STEP_WORK
    if not shaped:
        return upkeep + 2.5 * inside_cost(walked, strings)
    return upkeep + forest_cost(forest, plan_for(forest, walked, ascent.state.counts[origins]))


@inner
def _newton(value: float, tables: float, sizes: np.ndarray) -> float:
    """A damped step towards a concentration's posterior mode."""
    precision, slope = LOG_CONCENTRATION_SCALE**-2, 0.0
    for size in sizes:
        slope += value * (digamma(value + size) - digamma(value))
    step = (tables - slope - precision * math.log(value)) / (max(slope, tables) + precision)
    return value * math.exp(min(max(step, -1.0), 1.0))


@kernel
def sizes_of(tables: Tables, counts: np.ndarray) -> np.ndarray:
    sizes = np.zeros(len(tables.symbols))
    for slot, count in enumerate(counts):
        sizes[tables.rules[slot].left] += count
    return sizes


@kernel
def _score(tables: Tables, state: State, pins: Pins) -> float:
    """Bound log p(counts), then move the base measure and the concentrations towards them."""
    total = 0.0
    for slot, count in enumerate(state.counts):
        alpha, served = state.alphas[slot], 0.0
        if count > 0:
            served = min(count, alpha * (digamma(alpha + count) - digamma(alpha)))
            total += log_rising(alpha, count) - served * math.log(alpha)
        state.served[slot] = served
    sums, sizes = tally(tables, state.served), sizes_of(tables, state.counts)
    children = np.full(1, sums.mentions.sum())
    atoms, served = np.minimum(sums.mentions, 1.0).sum(), sums.terminals.sum()
    for level, (pinned, opened, customers) in enumerate(
        ((pins.m1, atoms, children), (pins.m2, served, sizes))
    ):
        value = pinned
        if math.isnan(pinned):
            value = _newton(state.concentrations[level], opened, customers)
            total += log_concentration_prior(math.log(value))
        state.concentrations[level] = value
        total += log_concentration(math.log(value), opened, customers)

    m1, m2 = state.concentrations
    base = Tables(
        tables.header.copy(),
        tables.terminals.copy(),
        tables.rules,
        tables.symbols.copy(),
        tables.pairs,
    )
    for symbol, mentions in enumerate(sums.mentions):
        base.symbols[symbol].mass = max(mentions - 0.4, 0.6) / (children[0] + m1)
    first, second = arity_posterior(pins, sums)
    estimate = first / (first + second) if pins.regular else first / second
    set_arity(base, pins.regular, estimate if math.isnan(pins.arity) else pins.arity)
    shares = sums.terminals + min(pins.terminals, 1e12)
    for token, share in enumerate(shares / shares.sum()):
        base.terminals[token].base = m2 * share
        for slot in range(base.terminals[token].first, base.terminals[token].stop):
            state.alphas[slot] = max(base_weights(base, token, base.rules[slot].body)[0], 1e-200)
    return total + log_shapes(pins, sums)


@kernel
def _set_weights(tables: Tables, counts: np.ndarray, state: State, gentle: bool) -> None:
    """exp E[log weight]; or if `gentle` relative frequencies, which let small rules grow."""
    totals = sizes_of(tables, counts)
    for symbol, size in enumerate(totals):
        totals[symbol] = size if gentle else math.exp(digamma(size + state.concentrations[1]))
    for slot, count in enumerate(counts):
        rule = tables.rules[slot]
        if count > 0 and not gentle:
            count = max(math.exp(digamma(count + state.alphas[slot])), 1e-4 * count)
        rule.weight = count / totals[rule.left] if count > 0 else 0.0


@kernel
def ascend(
    tables: Tables,
    evidence: Evidence,
    state: State,
    pins: Pins,
    steps: tuple[int, int],
    target: float,
) -> Outcome:
    """Over-relaxed coordinate ascent: gentle steps, then proper ones, up to `steps` of each.

    Stops when it has converged or will not reach `target`. Returns the bound, the work, and
    whether it stopped.
    """
    counts, trial = state.counts, state.counts.copy()
    strings, forest, shaped, walked, origins = evidence
    expected, log_probabilities = np.empty_like(counts), np.empty(len(strings.counts))
    plan, flows = plan_for(forest, walked, counts[origins]), np.empty(len(origins))
    _score(tables, state, pins)
    bound, stride, work, gain = -np.inf, 1.0, 0.0, np.inf
    step_work = RULE_WORK * len(counts) + STEP_WORK + (forest_cost(forest, plan) if shaped else 0.0)
    for step in range(steps[0] + steps[1]):
        gentle = step < steps[0]
        _set_weights(tables, trial, state, gentle)
        work += step_work
        if shaped:
            for slot, origin in enumerate(origins):
                walked.rules[slot].weight = tables.rules[origin].weight
            reached = expect_in(forest, plan, walked, flows)
            expected[:] = 0.0
            for slot, origin in enumerate(origins):
                expected[origin] += flows[slot]
        else:
            work += expect(tables, strings, expected, log_probabilities)
            reached = (log_probabilities * strings.counts).sum()
        if not np.isfinite(reached):
            return -np.inf, work, True
        for slot, count in enumerate(expected):
            if count > 0:
                reached -= count * math.log(tables.rules[slot].weight)
        reached += _score(
            tables, State(expected, state.served, state.alphas, state.concentrations), pins
        )
        if not np.isfinite(reached):  # an outside weight overflowed
            return -np.inf, work, True
        if reached < bound and stride > 1 and not gentle:
            stride, trial = 1.0, counts.copy()
            continue
        gain = max(reached - bound, 0.5 * gain) if step > 1 else reached - bound
        stride = (
            1.0 if step == 0 or step + 1 == steps[0] else min(stride * 1.5, 2.0 if gentle else 8.0)
        )
        bound = reached
        for slot, count in enumerate(expected):
            counts[slot] = count if count > (DEAD * DEAD if gentle else DEAD) else 0.0
            if counts[slot] > 0:
                trial[slot] = count * min(max(count / trial[slot], 0.5), 2.0) ** (stride - 1)
            else:
                trial[slot] = 0.0
        if step > steps[0] and (gain < 0.02 or bound + 6 * gain < target):
            return bound, work, True
    return bound, work, False
