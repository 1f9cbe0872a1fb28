"""Greibach grammars as a landscape for `inference.search`."""

import math
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from numpy.random import Generator

from grammarnn.charts.forest import Forest, forest_of
from grammarnn.charts.fused import START
from grammarnn.devices import Accelerator
from grammarnn.inference.search import Move, Search
from grammarnn.models.greibach.derivations import Counts
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.search import edits
from grammarnn.models.greibach.search.moves import Neighbourhood, Start
from grammarnn.models.greibach.search.variational import NOTHING, Fit, Fitter, Request
lazy from grammarnn.models.greibach.search.batched_fitter import BatchedFitter

#: Shares of the work, for the moves whose share is not 1.
SHARES = {"resplit": 2.0, "graft": 1.5, "delete": 0.5, "peel": 0.7}
SHARES |= dict.fromkeys(("loop", "serialise", "name"), 0.4)
#: The same where a move needs the cubic chart.
BRANCHING_SHARES = dict.fromkeys(("split", "clone", "resplit", "peel", "reroute", "graft"), 0.3)
RELABEL_WORK = 200  # for each temperature, in fits
RELABEL_TEMPERATURES = (4.0, 2.0)


class Grammars:
    """The variational fits of one problem, and the moves between them."""

    def __init__(
        self,
        problem: Problem,
        rng: Generator,
        shapes: Forest | None = None,
        accelerator: Accelerator | None = None,
    ) -> None:
        self.problem, self.rng, self.accelerator = problem, rng, accelerator
        self._refused = 0.8  # the share of recent tries that failed
        if accelerator is None:
            self.fitter = Fitter(problem, shapes)
        else:
            self.fitter = BatchedFitter(problem, shapes, accelerator)

    @property
    def work(self) -> float:
        return self.fitter.work

    def admits(self, counts: Counts) -> bool:
        """Whether a fitted grammar belongs to the landscape."""
        return True

    def fit(self, counts: Counts, gentle: int = 1, target: float = -math.inf) -> Fit:
        return next(self.fits([counts], gentle, target))

    def fits(
        self,
        starts: Iterable[Counts],
        gentle: int = 1,
        target: float = -math.inf,
        wanted: float = 1.0,
    ) -> Iterator[Fit]:
        requests = (Request(Fit(counts, 0.0), gentle, target) for counts in starts)
        for fit in map(_tidied, self.fitter.fits(requests, wanted)):
            yield fit if self.admits(fit.counts) else replace(fit, bound=-math.inf)

    def attempts(self, fit: Fit, tries: Iterator[tuple[Move, float]]) -> Iterator[Fit | None]:
        targets: deque[float] = deque()

        def requests() -> Iterator[Request]:
            for move, target in tries:
                self.fitter.work += 50_000 + 1_000 * len(fit.counts)
                start: Start = move.propose()
                targets.append(target)
                yield Request(replace(fit, counts=start[0]), start[1], target) if start else NOTHING

        for reached in self.fitter.fits(requests(), self._refused):
            same = reached.counts.keys() == fit.counts.keys() and reached.bound < fit.bound + 0.05
            taken = reached.bound > targets.popleft() and not same and self.admits(reached.counts)
            self._refused += (int(not taken) - self._refused) / 50
            yield _tidied(reached) if taken else None

    def moves(self, fit: Fit, donors: Sequence[Fit]) -> dict[str, Move]:
        near = Neighbourhood(self.fitter, fit, donors, self.rng)
        moves, shares = near.moves(), SHARES
        branches = not self.fitter.shaped and any(len(right) > 1 for _, _, right in fit.counts)
        if branches and not self.fitter.automaton(fit.counts):
            shares = {**BRANCHING_SHARES, "relabel": 7.0, "rebracket": 3.0, "reseat": 6.0}
            moves["relabel"] = lambda: self._relabel(fit)
            moves["rebracket"] = lambda: self._rebracket(near)
        return {name: Move(move, shares.get(name, 1.0)) for name, move in moves.items()}

    def _relabel(self, fit: Fit) -> Start:
        """A whole walk over the symbols of fixed trees, where a move costs far less."""
        arities = self.fitter.derive(fit, self.rng).arities
        shapes = forest_of(self.problem.corpus.strings, arities)
        inner = type(self)(self.problem, self.rng, shapes, self.accelerator)
        search, best = Search(inner, self.rng), inner.fit(fit.counts)
        budget = RELABEL_WORK * inner.work
        for temperature in RELABEL_TEMPERATURES if math.isfinite(best.bound) else ():
            best = search.walk(best, budget, temperature)
        self.fitter.work += inner.work + 300 * len(arities)
        return best.counts, 1

    def _rebracket(self, near: Neighbourhood) -> Start:
        """Change the trees, and relabel them before the change is judged."""
        changes = near.straighten, near.repeat, near.fuse, near.lift, near.serialise
        start = changes[self.rng.integers(len(changes))]()
        if start is None or not math.isfinite((fit := self.fit(*start)).bound):
            return None
        return self._relabel(fit)

    def identity(self, fit: Fit) -> Hashable:
        """The rules, with each symbol named by what lies within a few rules of it.

        Rules that emit under a thousandth of the tokens are left out: the sampler varies those.
        """
        self.fitter.work += 3_000 * len(fit.counts)
        least = sum(fit.counts.values()) / 1000
        common = [rule for rule, count in fit.counts.items() if count >= least]
        names: dict[int, int] = defaultdict(int, {START: 1})
        for _ in range(4):
            renamed: dict[int, int] = defaultdict(int)
            for left, a, right in common:
                renamed[left] += hash((names[left], a, *[names[k] for k in right])) ** 2 % 2**61
            names = renamed
        return frozenset(names.values())


def _tidied(fit: Fit) -> Fit:
    return replace(fit, counts=edits.tidy(fit.counts))
