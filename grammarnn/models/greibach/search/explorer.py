"""One replicate's search within one class of grammars."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from numpy.random import Generator

from grammarnn.devices import Accelerator
from grammarnn.inference.search import Findings, Search
from grammarnn.models.greibach.derivations import Derivations, Mode
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.search import seeds
from grammarnn.models.greibach.search.landscape import Grammars
from grammarnn.models.greibach.search.variational import Fit

WALKERS = 4
COOL_TOKENS, MAX_HEAT = 2_500, 6.0


@dataclass
class Exploration:
    """All that an explorer remembers, as a plain record from which it can go on."""

    rng: Generator
    found: Findings[Fit] = field(default_factory=Findings)
    work: float = 0.0


class Explorer:
    """Searches one class, from its own restarts and from what the other class has found."""

    def __init__(
        self, problem: Problem, rng: Generator, accelerator: Accelerator | None = None
    ) -> None:
        self.problem, self.rng = problem, rng
        self._grammars = Grammars(problem, rng, accelerator=accelerator)
        self.search = Search(self._grammars, rng)

    @classmethod
    def resumed(
        cls, problem: Problem, state: Exploration, accelerator: Accelerator | None = None
    ) -> Explorer:
        explorer = cls(problem, state.rng, accelerator)
        explorer.search.found, explorer._grammars.fitter.work = state.found, state.work
        return explorer

    @property
    def state(self) -> Exploration:
        return Exploration(self.rng, self.search.found, self._grammars.work)

    def restart(self, budget: float, theirs: Sequence[Fit] = ()) -> None:
        """Race fresh starts, and then let the winner meet the best fit so far."""
        earlier = self.search.found.history[-1:]
        share = 0.1 if self.problem.regular else 0.3
        starts = seeds.restarts(self._grammars, share * budget, WALKERS)
        markov = seeds.markov(self._grammars)
        if self.problem.regular:
            starts = [*markov, *_best(starts, 2)]
        else:
            # A good automaton has unrolled its loops. A Markov chain still has them to count.
            counted = seeds.repeating(self._grammars, _best(markov, 1)[0], 0.07 * budget)
            starts = [*starts, *_best(counted, 2)] or markov
        heat = heat_of(self.problem, self.search.found, theirs)
        self.search.race([*starts, *earlier], (1 - share) * budget, heat)

    def learn_from(self, theirs: Sequence[Fit], budget: float) -> None:
        """Go on from the best fit, and from the other class's.

        Every regular grammar is context-free, and a context-free one can be unrolled.
        """
        own, stop = self.search.best, self._grammars.work + budget
        heat = heat_of(self.problem, self.search.found, theirs)
        borrowed, starts = list[Fit](), list[Fit]()
        if self.problem.regular:
            borrowed = seeds.unrolled(self._grammars, self._derive(theirs[0]))
        elif heat == 1:  # or else the automata have nothing left to teach
            borrowed = list(self._grammars.fits(fit.counts for fit in theirs))
            starts = seeds.phrased(self._grammars, _best(borrowed, 1)[0], 0.1 * budget)
        for fit in (*borrowed, *starts):
            self.search.offer(fit)
        if not budget:
            return
        rivals = _best(borrowed, 3 if self.problem.regular else 1)
        if not self.problem.regular:
            # These begin far behind, and so have a race of their own first.
            starts += seeds.repeating(self._grammars, self.search.best, 0.15 * budget)
            rivals += [self.search.race(_best(starts, 2), 0.45 * budget)] if starts else []
        self.search.race([own, *rivals], stop - self._grammars.work, heat)

    def modes(self) -> list[Mode]:
        return [Mode(self._derive(fit), fit.bound) for fit in self.search.elite]

    def _derive(self, fit: Fit) -> Derivations:
        return self._grammars.fitter.derive(fit, self.rng)


def heat_of(problem: Problem, own: Findings[Fit], theirs: Sequence[Fit]) -> float:
    """How much hotter to anneal a context-free grammar that has left every automaton far behind.

    Its walk takes few steps, each of which changes the trees of many strings, so the dips that it
    must cross grow with the corpus.
    """
    if problem.regular or not (theirs and own.history):
        return 1.0
    if theirs[0].bound > own.best.bound * (1 + seeds.HOPELESS):
        return 1.0
    return min(max(problem.corpus.tokens / COOL_TOKENS, 1.0), MAX_HEAT)


def _best(fits: Sequence[Fit], count: int) -> list[Fit]:
    return sorted(fits, key=lambda fit: -fit.bound)[:count]
