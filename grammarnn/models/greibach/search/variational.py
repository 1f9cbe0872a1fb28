"""Mean-field fitting of a list of rules, which drops the rules that it does not need.

The bound is the entropy of q(derivations) plus the collapsed log probability of their expected
counts, with a mean-field term for the tables. It covers one grammar and none of its neighbours, so
it ranks grammars in the search and is never reported as the evidence.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.charts.forest import Forest, suffix_trie
from grammarnn.charts.fused import START, Tables
from grammarnn.charts.fused_sample import draw_all
from grammarnn.charts.fused_tables import Rule, pack
from grammarnn.charts.stack_automaton import stack_automaton
from grammarnn.models.greibach.collapsed.hyperparameters import (
    pins_of,
)
from grammarnn.models.greibach.derivations import Counts, Derivations
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.search.ascent import (
    Ascent,
    Evidence,
    Outcome,
    State,
    ascend,
    sizes_of,
    step_cost,
)

MAX_PAIR_CELLS = 25_000_000  # pairs times the longest string's length squared: bounds a chart
MAX_STEP = 5e7  # work on a stack automaton, which takes up to 16 bytes for each unit
#: A fit on the cubic chart that has taken this work and these steps ends, converged or not.
MAX_FIT, LEAST_STEPS = 1e10, 3
NESTED = 0.05  # a rule is rare if by chance this few of its uses would lie within another
RARE_SHARE = 0.1  # uses of all the rare rules, for each string


@dataclass(frozen=True)
class Fit:
    """Expected rule counts, their bound, and the concentrations (m1, m2) that suit them."""

    counts: Counts
    bound: float
    concentrations: tuple[float, float] = (1.0, 1.0)


class Request(NamedTuple):
    """Ascend from these counts, giving up early if the bound will stay below `target`."""

    start: Fit
    gentle: int = 1
    target: float = -math.inf


#: A place in a series of requests that takes no work, and whose fit has no bound.
NOTHING = Request(Fit({}, -math.inf))


def _rare(counts: Counts) -> set[int]:
    """The places of the branching rules that would seldom nest, unless together they are common."""
    strings = sum(n for (left, _, _), n in counts.items() if left == START)
    rare = {
        index: n
        for index, ((_, _, right), n) in enumerate(counts.items())
        if len(right) > 1 and n * n <= NESTED * strings
    }
    return set(rare) if sum(rare.values()) <= RARE_SHARE * strings else set()


class Climb:
    """A fit under way. Its rules are packed anew for each `ascent`, which is None at the end."""

    def __init__(self, fitter: Fitter, request: Request) -> None:
        self._fitter, (self.fit, self._gentle, self._target) = fitter, request
        self._concentrations = np.array(self.fit.concentrations)
        self._ascents, self._whole, self._spent = 6 + self._gentle // 10, False, 0.0
        self.ascent = None if request is NOTHING else self._next()

    def _next(self) -> Ascent | None:
        counts, fitter = self.fit.counts, self._fitter
        tables, self._order, values = fitter.pack(counts)
        alphas = np.full_like(values, 0.01)
        state = State(values, np.zeros_like(values), alphas, self._concentrations)
        evidence = fitter.evidence(counts, tables, self._order, self._whole)
        if not evidence.shaped and len(tables.pairs) * fitter.longest**2 > MAX_PAIR_CELLS:
            self.fit = Fit(counts, -math.inf)
            return None
        steps = (10, 0) if self._gentle > 10 else (self._gentle, 20)
        ascent = Ascent(tables, evidence, state, fitter.pins, steps, self._target)
        return ascent if evidence.shaped else self._shortened(ascent)

    def _shortened(self, ascent: Ascent) -> Ascent:
        """The ascent, or as much of it as the fit can afford, which is then its last."""
        most = max(int((MAX_FIT - self._spent) / step_cost(ascent)), LEAST_STEPS)
        if most >= sum(ascent.steps):
            return ascent
        self._ascents, gentle = 1, min(ascent.steps[0], most - 1)
        return ascent._replace(steps=(gentle, most - gentle))

    def advance(self, ascent: Ascent, outcome: Outcome) -> None:
        """Take up the state that the present ascent has reached."""
        (bound, work, stopped), rules = outcome, list(self.fit.counts)
        self._fitter.work += work
        self._spent += work
        if bound == -math.inf and ascent.evidence.walked is not ascent.tables and not self._whole:
            self._whole = True  # the automaton may have left out a string's only derivation
            self.ascent = self._next()
            return
        self._gentle, self._ascents = self._gentle - ascent.steps[0], self._ascents - 1
        values = zip(self._order.tolist(), ascent.state.counts.tolist(), strict=True)
        counts = {rules[i]: n for i, n in values if n > 0}
        self.fit = Fit(counts, bound, (self._concentrations[0], self._concentrations[1]))
        self.ascent = None if stopped or not self._ascents else self._next()

    def finish(self) -> Fit:
        while self.ascent:
            self.advance(self.ascent, ascend(*self.ascent))
        return self.fit


class Fitter:
    """Fits rule lists to one problem, and keeps count of the work.

    Given `shapes`, only derivations of those shapes count, and a fit takes linear time.
    """

    def __init__(self, problem: Problem, shapes: Forest | None = None) -> None:
        self.problem, self.work, self.shaped = problem, 0.0, shapes is not None
        self.longest = max(map(len, problem.corpus.sequences))
        lengths = np.diff(problem.corpus.distinct.starts)
        self._moments = np.array([lengths, lengths**2]) @ (1 + lengths / 16)  # as in `fused.cost`
        self.pins, self.forest = pins_of(problem), shapes or suffix_trie(problem.corpus.distinct)

    def pack(self, counts: Counts) -> tuple[Tables, np.ndarray, np.ndarray]:
        tables, order = pack(list(counts), len(self.problem.corpus.alphabet))
        self.work += 1200 * len(counts) + 70_000
        return tables, order, np.fromiter(counts.values(), float, len(counts))[order]

    def automaton(self, counts: Counts, whole: bool = False) -> tuple[list[Rule], list[int]] | None:
        """The rules' stack automaton, if a step on it takes less work than one on the chart.

        Failing that, unless it must be `whole`, the part of it in which rare rules do not nest.
        """
        alphabet = len(self.problem.corpus.alphabet)
        pairs = {right[k:] for _, _, right in counts for k in range(len(right) - 1)}
        symbols = len({left for left, _, _ in counts})
        chart = self._moments @ (len(counts) / alphabet + 2 * symbols, 0.3 * len(pairs))
        rules, most = list(counts), min(chart, MAX_STEP) / (len(self.forest.nodes) / alphabet + 400)
        found = stack_automaton(rules, most)
        if not (found or whole) and (rare := _rare(counts)):
            found = stack_automaton(rules, most, rare)
        self.work += 300 * len(counts) + (1500 * len(found[0]) if found else 0)
        return found

    def evidence(self, counts: Counts, tables: Tables, order: np.ndarray, whole: bool) -> Evidence:
        corpus, shaped = self.problem.corpus, self.shaped or len(tables.pairs) == 0
        if shaped or not (automaton := self.automaton(counts, whole)):
            return Evidence(corpus.distinct, self.forest, shaped, tables, np.arange(len(order)))
        walked, steps = pack(automaton[0], len(corpus.alphabet))
        origins = np.argsort(order)[np.array(automaton[1], int)[steps]]
        return Evidence(corpus.distinct, self.forest, True, walked, origins)

    def fit(self, start: Fit, gentle: int = 1, target: float = -math.inf) -> Fit:
        return next(self.fits([Request(start, gentle, target)]))

    def fits(self, requests: Iterable[Request], wanted: float = 1.0) -> Iterator[Fit]:
        """Each request's fit in turn, with its work counted as it is handed over.

        `wanted` is the chance that a caller who has one fit asks for the next: a fitter that works
        in batches reads ahead by it.
        """
        return (Climb(self, request).finish() for request in requests)

    def derive(self, fit: Fit, rng: Generator) -> Derivations:
        """A derivation of every sequence, drawn under the fit's relative frequencies."""
        tables, _, values = self.pack(fit.counts)
        tables.rules["weight"] = values / sizes_of(tables, values)[tables.rules["left"]]
        nodes = draw_all(tables, self.problem.corpus.strings, rng)
        self.work += 200 * len(nodes)
        return Derivations(nodes["symbol"].copy(), nodes["arity"].copy())
