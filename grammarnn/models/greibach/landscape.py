"""Greibach grammars as a landscape for `inference.search`."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial

from numpy.random import Generator

from grammarnn.charts.forest import Forest, forest_of
from grammarnn.charts.fused import START
from grammarnn.inference.search import Search
from grammarnn.models.greibach import edits
from grammarnn.models.greibach.derivations import Counts
from grammarnn.models.greibach.moves import Neighbourhood, Start
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.variational import Fit, Fitter


RELABELLINGS = {'split', 'clone', 'resplit', 'graft', 'peel', 'reroute', 'absorb'}


class Grammars:
    """The variational fits of one problem, and the moves between them."""

    def __init__(self, problem: Problem, rng: Generator, shapes: Forest | None = None) -> None:
        self.problem, self.fitter, self.rng = problem, Fitter(problem, shapes), rng

    @property
    def work(self) -> float:
        return self.fitter.work

    def fit(self, counts: Counts, gentle: int = 1) -> Fit:
        return _tidied(self.fitter.fit(Fit(counts, 0.0), gentle))

    def moves(self, fit: Fit, donors: Sequence[Fit]) -> dict[str, Callable[[float], Fit | None]]:
        def attempt(move: Callable[[], Start], target: float) -> Fit | None:
            self.fitter.work += 50_000 + 1_000 * len(fit.counts)
            if (start := move()) is None:
                return None
            reached = self.fitter.fit(replace(fit, counts=start[0]), start[1], target)
            same = reached.counts.keys() == fit.counts.keys() and reached.bound < fit.bound + 0.05
            return _tidied(reached) if reached.bound > target and not same else None

        moves = Neighbourhood(self.fitter, fit, donors, self.rng).moves()
        if not self.fitter.shaped and any(len(right) > 1 for _, _, right in fit.counts):
            moves = {name: move for name, move in moves.items() if name not in RELABELLINGS}
            for k in range(5): moves[f"relabel{k}"] = partial(self._relabel, fit)
        return {name: partial(attempt, move) for name, move in moves.items()}

    def _relabel(self, fit: Fit) -> Start:
        """A whole walk over the symbols of fixed trees, where a move costs far less."""
        arities = self.fitter.derive(fit, self.rng).arities
        inner = Grammars(self.problem, self.rng, forest_of(self.problem.corpus.strings, arities))
        start = inner.fit(fit.counts)
        best = Search(inner, self.rng).walk(start, 100 * inner.work)
        self.fitter.work += inner.work + 300 * len(arities)
        return (best.counts, 1) if best.bound > start.bound + 0.05 else None

    def identity(self, fit: Fit) -> Hashable:
        """The rules, with each symbol named by what lies within a few rules of it."""
        self.fitter.work += 3_000 * len(fit.counts)
        names: dict[int, int] = defaultdict(int, {START: 1})
        for _ in range(4):
            renamed: dict[int, int] = defaultdict(int)
            for left, a, right in fit.counts:
                renamed[left] += hash((names[left], a, *[names[k] for k in right])) ** 2 % 2**61
            names = renamed
        return frozenset(names.values())


def _tidied(fit: Fit) -> Fit:
    return replace(fit, counts=edits.tidy(fit.counts))
