"""Mean-field fitting of a list of rules, which drops the rules that it does not need.

The bound is the entropy of q(derivations) plus the collapsed log probability of their expected
counts, with a mean-field term for the tables. It covers one grammar and none of its neighbours, so
it ranks grammars in the search and is never reported as the evidence.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.charts.forest import Forest, expect_in, forest_cost, plan_for, suffix_trie
from grammarnn.charts.fused import Tables
from grammarnn.charts.fused_outside import expect
from grammarnn.charts.fused_sample import draw_all
from grammarnn.charts.fused_tables import Rule, pack
from grammarnn.charts.stack_automaton import stack_automaton
from grammarnn.compiled import inner, kernel
from grammarnn.corpora.corpus import Strings
from grammarnn.models.greibach.derivations import Counts, Derivations
from grammarnn.models.greibach.gibbs import set_arity, tally
from grammarnn.models.greibach.hyperparameters import (
    Pins,
    arity_posterior,
    log_concentration,
    log_concentration_prior,
    log_shapes,
    pins_of,
)
from grammarnn.models.greibach.prior import LOG_CONCENTRATION_SCALE, Problem
from grammarnn.models.greibach.seating import base_weights
from grammarnn.models.restaurant import digamma, log_rising

DEAD = 1e-3  # the expected count below which a rule is dropped
MAX_PAIR_CELLS = 25_000_000  # pairs times the longest string's length squared: bounds a chart


@dataclass(frozen=True)
class Fit:
    """Expected rule counts, their bound, and the concentrations (m1, m2) that suit them."""

    counts: Counts
    bound: float
    concentrations: tuple[float, float] = (1.0, 1.0)


class _Evidence(NamedTuple):
    strings: Strings
    forest: Forest
    shaped: bool  # whether the forest holds every derivation that is to count
    walked: Tables  # the rules that derive the forest: the grammar's own, or its stack automaton's
    origins: np.ndarray  # the grammar's slot for each of theirs


class _State(NamedTuple):
    counts: np.ndarray
    served: np.ndarray  # expected tables of each rule
    alphas: np.ndarray  # m2 H(rule)
    concentrations: np.ndarray


@inner
def _newton(value: float, tables: float, sizes: np.ndarray) -> float:
    """A damped step towards a concentration's posterior mode."""
    precision, slope = LOG_CONCENTRATION_SCALE**-2, 0.0
    for size in sizes:
        slope += value * (digamma(value + size) - digamma(value))
    step = (tables - slope - precision * math.log(value)) / (max(slope, tables) + precision)
    return value * math.exp(min(max(step, -1.0), 1.0))


@kernel
def _sizes(tables: Tables, counts: np.ndarray) -> np.ndarray:
    sizes = np.zeros(len(tables.symbols))
    for slot, count in enumerate(counts):
        sizes[tables.rules[slot].left] += count
    return sizes


@kernel
def _score(tables: Tables, state: _State, pins: Pins) -> float:
    """Bound log p(counts), then move the base measure and the concentrations towards them."""
    total = 0.0
    for slot, count in enumerate(state.counts):
        alpha, served = state.alphas[slot], 0.0
        if count > 0:
            served = min(count, alpha * (digamma(alpha + count) - digamma(alpha)))
            total += log_rising(alpha, count) - served * math.log(alpha)
        state.served[slot] = served
    sums, sizes = tally(tables, state.served), _sizes(tables, state.counts)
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
def _set_weights(tables: Tables, counts: np.ndarray, state: _State, gentle: bool) -> None:
    """exp E[log weight]; or if `gentle` relative frequencies, which let small rules grow."""
    totals = _sizes(tables, counts)
    for symbol, size in enumerate(totals):
        totals[symbol] = size if gentle else math.exp(digamma(size + state.concentrations[1]))
    for slot, count in enumerate(counts):
        rule = tables.rules[slot]
        if count > 0 and not gentle:
            count = max(math.exp(digamma(count + state.alphas[slot])), 1e-4 * count)
        rule.weight = count / totals[rule.left] if count > 0 else 0.0


@kernel
def _ascend(
    tables: Tables,
    evidence: _Evidence,
    state: _State,
    pins: Pins,
    steps: tuple[int, int],
    target: float,
) -> tuple[float, float, bool]:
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
    step_work = 90 * len(counts) + 1000 + (forest_cost(forest, plan) if shaped else 0.0)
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
            tables, _State(expected, state.served, state.alphas, state.concentrations), pins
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


class Fitter:
    """Fits rule lists to one problem, and keeps count of the work.

    Given `shapes`, only derivations of those shapes count, and a fit takes linear time.
    """

    def __init__(self, problem: Problem, shapes: Forest | None = None) -> None:
        self.problem, self.work, self.shaped = problem, 0.0, shapes is not None
        self._longest = max(map(len, problem.corpus.sequences))
        lengths = np.diff(problem.corpus.distinct.starts)
        self._moments = np.array([lengths, lengths**2]) @ (1 + lengths / 16)  # as in `fused.cost`
        self._pins, self._forest = pins_of(problem), shapes or suffix_trie(problem.corpus.distinct)

    def _pack(self, counts: Counts) -> tuple[Tables, np.ndarray, np.ndarray]:
        tables, order = pack(list(counts), len(self.problem.corpus.alphabet))
        self.work += 1200 * len(counts) + 70_000
        return tables, order, np.fromiter(counts.values(), float, len(counts))[order]

    def automaton(self, counts: Counts) -> tuple[list[Rule], list[int]] | None:
        """The rules' stack automaton, if a step on it takes less work than one on the chart."""
        alphabet = len(self.problem.corpus.alphabet)
        pairs = {right[k:] for _, _, right in counts for k in range(len(right) - 1)}
        symbols = len({left for left, _, _ in counts})
        chart = self._moments @ (len(counts) / alphabet + 2 * symbols, 0.3 * len(pairs))
        found = stack_automaton(list(counts), chart / (len(self._forest.nodes) / alphabet + 400))
        self.work += 300 * len(counts) + (1500 * len(found[0]) if found else 0)
        return found

    def _evidence(self, counts: Counts, tables: Tables, order: np.ndarray) -> _Evidence:
        corpus, shaped = self.problem.corpus, self.shaped or len(tables.pairs) == 0
        if shaped or not (automaton := self.automaton(counts)):
            return _Evidence(corpus.distinct, self._forest, shaped, tables, np.arange(len(order)))
        walked, steps = pack(automaton[0], len(corpus.alphabet))
        origins = np.argsort(order)[np.array(automaton[1], int)[steps]]
        return _Evidence(corpus.distinct, self._forest, True, walked, origins)

    def fit(self, start: Fit, gentle: int = 1, target: float = -math.inf) -> Fit:
        """Ascend from these counts, giving up early if the bound will stay below `target`."""
        counts, concentrations = start.counts, np.array(start.concentrations)
        for _ in range(6 + gentle // 10):
            tables, order, values = self._pack(counts)
            state = _State(
                values, np.zeros_like(values), np.full_like(values, 0.01), concentrations
            )
            steps = (10, 0) if gentle > 10 else (gentle, 20)
            evidence = self._evidence(counts, tables, order)
            if not evidence.shaped and len(tables.pairs) * self._longest**2 > MAX_PAIR_CELLS:
                return Fit(counts, -math.inf)
            bound, work, stopped = _ascend(tables, evidence, state, self._pins, steps, target)
            self.work, gentle = self.work + work, gentle - steps[0]
            rules = list(counts)
            counts = {
                rules[i]: n for i, n in zip(order.tolist(), values.tolist(), strict=True) if n > 0
            }
            if stopped:
                break
        return Fit(counts, bound, (concentrations[0], concentrations[1]))

    def derive(self, fit: Fit, rng: Generator) -> Derivations:
        """A derivation of every sequence, drawn under the fit's relative frequencies."""
        tables, _, values = self._pack(fit.counts)
        tables.rules["weight"] = values / _sizes(tables, values)[tables.rules["left"]]
        nodes = draw_all(tables, self.problem.corpus.strings, rng)
        self.work += 200 * len(nodes)
        return Derivations(nodes["symbol"].copy(), nodes["arity"].copy())
