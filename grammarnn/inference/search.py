"""Structure search: annealed walks over variational fits, raced against each other.

Budgets are in the landscape's own unit of work and not in time, so a seed repeats its result.
"""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from numpy.random import Generator

ELITE_SIZE = 12
ELITE_MARGIN = 8.0  # nats below the best
DONORS = 8
HEATS = 0.25  # the share of a race that goes on choosing among its starts
#: Temperatures, in nats. A rule costs 5 to 10, so a hot walk carries a few that do not yet pay.
COOLING = (5.0, 4.0, 3.0, 1.5)


class Bounded(Protocol):
    @property
    def bound(self) -> float: ...


class Move(NamedTuple):
    propose: Callable[[], Any]  # for the landscape to call
    share: float = 1.0  # of the work


class Landscape[Fit: Bounded](Protocol):
    @property
    def work(self) -> float:
        """The work done so far."""

    def moves(self, fit: Fit, donors: Sequence[Fit]) -> Mapping[str, Move]:
        """Each kind of move out of a fit. `donors` are good fits to borrow parts from."""

    def attempts(self, fit: Fit, tries: Iterator[tuple[Move, float]]) -> Iterator[Fit | None]:
        """For each move and target in turn, a new fit whose bound is above that, or nothing.

        A landscape may read ahead and fit a batch, but counts a try's work only as it answers it.
        """

    def identity(self, fit: Fit) -> Hashable:
        """Equal for two fits of one structure."""


@dataclass
class Findings[Fit: Bounded]:
    """All that a search remembers, as a plain record from which it can go on."""

    history: list[Fit] = field(default_factory=list)  # each fit that was the best so far
    kept: dict[Hashable, Fit] = field(default_factory=dict)  # the elite, by identity
    donors: list[Fit] = field(default_factory=list)
    spent: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # by move
    wins: dict[str, int] = field(default_factory=lambda: defaultdict(int))

    @property
    def best(self) -> Fit:
        return self.history[-1]

    @property
    def elite(self) -> list[Fit]:
        """Best first."""
        return _ranked(self.kept.values())


class Search[Fit: Bounded]:
    """The best different fits seen so far, and the means to look for better ones."""

    def __init__(self, landscape: Landscape[Fit], rng: Generator) -> None:
        self.landscape, self._rng = landscape, rng
        self.found: Findings[Fit] = Findings()
        self._costs: dict[
            str, float
        ] = {}  # of each kind's last try: a guess at one not yet answered

    @property
    def best(self) -> Fit:
        return self.found.best

    @property
    def elite(self) -> list[Fit]:
        return self.found.elite

    def offer(self, fit: Fit) -> None:
        found = self.found
        if not found.history or fit.bound > self.best.bound + 0.05:
            found.history.append(fit)
        floor = self.best.bound - ELITE_MARGIN
        if fit.bound > floor:
            key = self.landscape.identity(fit)
            if key not in found.kept or fit.bound > found.kept[key].bound:
                found.kept[key] = fit
            kept = sorted(found.kept.items(), key=lambda item: -item[1].bound)[:ELITE_SIZE]
            found.kept = {key: other for key, other in kept if other.bound > floor}

    def walk(
        self, start: Fit, budget: float, temperature: float, donors: Sequence[Fit] = ()
    ) -> Fit:
        """Take random moves, downhill ones by the Metropolis rule; return the best fit passed."""
        best = here = start
        moves, stop = self.landscape.moves(here, donors), self.landscape.work + budget
        while taken := self._step(here, moves, temperature, stop):
            name, here = taken
            self.found.wins[name] += here.bound > best.bound + 0.5
            moves, best = self.landscape.moves(here, donors), max(best, here, key=_bound)
            self.offer(here)
        return best

    def _step(
        self, here: Fit, moves: Mapping[str, Move], temperature: float, stop: float
    ) -> tuple[str, Fit] | None:
        """The first move to succeed before the work reaches `stop`. Tries after it are dropped."""
        landscape, spent, wins = self.landscape, self.found.spent, self.found.wins
        waiting: deque[str] = deque()

        def tries() -> Iterator[tuple[Move, float]]:
            while landscape.work < stop:
                # Each kind of move has its share of the work, and more if it has been paying.
                due = spent.copy() if waiting else spent
                for name in waiting:
                    due[name] += self._costs.get(name, math.inf)
                waiting.append(min(moves, key=lambda key: due[key] / math.sqrt(1 + wins[key])))
                yield moves[waiting[-1]], here.bound - temperature * self._rng.exponential()

        before = landscape.work
        for there in landscape.attempts(here, tries()):
            name = waiting.popleft()
            self._costs[name], before = (
                (landscape.work - before) / moves[name].share,
                landscape.work,
            )
            spent[name] += self._costs[name]
            if there is not None:
                return name, there
            if before >= stop:
                break
        return None

    def race(self, starts: Iterable[Fit], budget: float, heat: float = 1.0) -> Fit:
        """Walk from every start, and again from the better half, and so on; anneal the winner.

        `heat` multiplies the first temperature and leaves the last: a hot end loses what it gains.
        """
        cooling = [t * heat ** (1 - i / (len(COOLING) - 1)) for i, t in enumerate(COOLING)]
        walkers = _ranked(fit for fit in starts if math.isfinite(fit.bound))
        for fit in walkers:
            self.offer(fit)
        walkers = _ranked({self.landscape.identity(fit): fit for fit in walkers[::-1]}.values())
        heats, stop = math.ceil(math.log2(len(walkers))), self.landscape.work + budget
        for _ in range(heats):
            share = HEATS * budget / heats / len(walkers)
            walkers = _ranked([self.walk(fit, share, cooling[-2]) for fit in walkers])
            kept = (len(walkers) + 1) // 2
            self.found.donors = _ranked(self.found.donors + walkers[kept:])[:DONORS]
            del walkers[kept:]
        fit = walkers[0]
        for done, temperature in enumerate(cooling):
            share = (stop - self.landscape.work) / (len(cooling) - done)
            fit = self.walk(fit, share, temperature, self.found.donors)
        return fit


def _bound(fit: Bounded) -> float:
    return fit.bound


def _ranked[Fit: Bounded](fits: Iterable[Fit]) -> list[Fit]:
    return sorted(fits, key=_bound, reverse=True)
