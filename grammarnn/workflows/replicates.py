"""Independent replicates of a comparison, run stage by stage as jobs.

A replicate searches both classes, lets each learn from the other, and estimates both evidences.
Replicates never see each other's work, so their spread covers the search as well as the sampling.
Each class of each replicate has its own random stream: the number of cores changes nothing.
With a GPU the jobs still run on all the cores, and each sends it the batches that pay.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from grammarnn.corpora.corpus import Corpus
from grammarnn.devices import Accelerator
from grammarnn.grammars.grammar import Grammar
from grammarnn.grammars.text import format_grammar
from grammarnn.inference.estimate import Estimate
from grammarnn.models.greibach.derivations import Mode
from grammarnn.models.greibach.prior import Prior, Problem
from grammarnn.models.greibach.search.edits import sizes
from grammarnn.models.greibach.search.explorer import Exploration, Explorer, heat_of
from grammarnn.models.greibach.search.variational import Fit
from grammarnn.models.greibach.search.writing import grammar_of
from grammarnn.workflows.effort import normal_work
from grammarnn.workflows.estimators import ESTIMATORS, Task
from grammarnn.workflows.jobs import Jobs
from grammarnn.workflows.monitor import Monitor

CLASSES = ("regular", "context_free")
#: Shares of a round's work.
RESTARTS, EXCHANGES, SAMPLING = 0.32, (0.26, 0.20), 0.22
PLAIN_SAMPLING = 0.2e9  # more work, which on a small corpus lets a run with no anchor succeed


def _restart(explorer: Explorer, theirs: Sequence[Fit], budget: float) -> None:
    explorer.restart(budget, theirs)


def _exchange(explorer: Explorer, theirs: Sequence[Fit], budget: float) -> None:
    explorer.learn_from(theirs, budget)


def _estimate(
    explorer: Explorer, theirs: Sequence[Fit], estimator: str, effort: float, device: str
) -> Estimate:
    explorer.learn_from(theirs, 0.0)
    budget = effort * (SAMPLING * normal_work(explorer.problem.corpus) + PLAIN_SAMPLING)
    task = Task(explorer.problem, explorer.modes(), effort, budget, device, explorer.rng)
    return ESTIMATORS[estimator](task)


class _Outcome(NamedTuple):
    state: Exploration
    gains: list[tuple[float, int, int]]  # each new best fit's bound, non-terminals and rules
    result: Any


def _job(
    stage: Callable[..., Any], device: str, problem: Problem, state: Exploration, *given: Any
) -> _Outcome:
    """Run a stage. Of the fits that were once best only figures are kept, to keep states small."""
    explorer = Explorer.resumed(problem, state, Accelerator.of(device))
    history = state.found.history
    known = len(history)
    result = stage(explorer, *given)
    gains = [(fit.bound, len(sizes(fit.counts)), len(fit.counts)) for fit in history[known:]]
    del history[:-1]
    return _Outcome(explorer.state, gains, result)


class Replicates:
    """Explorer 2 r is replicate r's regular one, and 2 r + 1 its context-free one."""

    def __init__(
        self, corpus: Corpus, prior: Prior, count: int, seed: int, jobs: Jobs, monitor: Monitor
    ) -> None:
        streams = np.random.default_rng(seed).spawn(2 * count)
        self._states = [Exploration(stream) for stream in streams]
        self._problems = [Problem(corpus, prior, regular) for regular in (True, False)]
        self._corpus, self._jobs, self._monitor = corpus, jobs, monitor
        self._shown = [0] * (2 * count)
        self.rounds = 0

    def search(
        self, effort: float, errors: tuple[float, float] = (0.0, 0.0), device: str = "cpu"
    ) -> None:
        """One more round of search, with more of it for the class whose error so far is larger.

        A context-free grammar that is far ahead keeps half, since `recursion` then rests on it.
        """
        pairs = zip(self._states[1::2], self.fits(0), strict=True)
        ahead = any(heat_of(self._problems[1], own.found, theirs) > 1 for own, theirs in pairs)
        lean = min(max((errors[1] + 0.2) / (sum(errors) + 0.4), 0.5 if ahead else 0.2), 0.8)
        self.rounds += 1
        work, stages = effort * normal_work(self._corpus), 2 + len(EXCHANGES)
        self._monitor.stage(f"round {self.rounds}: search", stages * len(self._states))
        for stage, share in ((_restart, RESTARTS), *((_exchange, share) for share in EXCHANGES)):
            budgets = [2 * part * share * work for part in (1 - lean, lean)]
            self._each(stage, device, [(budget,) for budget in budgets], costs=budgets)

    def estimate(self, estimator: str, effort: float, device: str) -> list[list[Estimate]]:
        """Each class's estimates, by replicate."""
        self._monitor.stage(f"round {self.rounds}: {estimator}")
        here = estimator == "iwelbo" and device != "cpu"  # it cannot fall back on the CPU
        estimates = self._each(_estimate, device, [(estimator, effort, device)] * 2, here=here)
        for index, estimate in enumerate(estimates):
            self._monitor.scalar(_tag("log_evidence", index), estimate.log_evidence, self.rounds)
            for name, curve in estimate.traces.items():
                self._monitor.curve(
                    f"{_tag(f'{estimator}_{name}', index)}/round_{self.rounds}", curve
                )
        return [estimates[0::2], estimates[1::2]]

    def fits(self, side: int) -> list[list[Fit]]:
        """Each replicate's best fits in one class, best first."""
        return [state.found.elite for state in self._states[side::2]]

    def modes(self, side: int) -> list[Mode]:
        """The best fits of all replicates in one class, as derivations."""
        explorers = (Explorer.resumed(self._problems[side], s) for s in self._states[side::2])
        return [mode for explorer in explorers for mode in explorer.modes()]

    def best_grammar(self, side: int) -> Grammar:
        fits = [state.found.best for state in self._states[side::2]]
        return grammar_of(max(fits, key=lambda fit: fit.bound).counts, self._corpus.alphabet)

    def _each(
        self,
        stage: Callable[..., Any],
        device: str,
        arguments: Sequence[tuple[Any, ...]],
        costs: Sequence[float] = (0, 1),
        here: bool = False,
    ) -> list[Any]:
        """Run a stage on every explorer, with its partner's best fits and its class's arguments."""
        states, results = self._states, []
        calls = [
            (
                stage,
                device,
                self._problems[i % 2],
                state,
                states[i ^ 1].found.elite,
                *arguments[i % 2],
            )
            for i, state in enumerate(states)
        ]
        name, costs = f"round {self.rounds} {stage.__name__}", [*costs] * (len(calls) // 2)
        for index, outcome in enumerate(self._jobs.map(name, _job, calls, costs=costs, here=here)):
            states[index] = outcome.state
            self._show(index, outcome.gains)
            results.append(outcome.result)
        return results

    def _show(self, index: int, gains: Sequence[tuple[float, int, int]]) -> None:
        """Report an explorer's new best fits."""
        monitor, start = self._monitor, self._shown[index]
        self._shown[index] += len(gains)
        if gains:
            for column, name in enumerate(("bound", "non_terminals", "rules")):
                monitor.curve(_tag(name, index), (gain[column] for gain in gains), start)
            best = grammar_of(self._states[index].found.best.counts, self._corpus.alphabet)
            monitor.text(_tag("grammar", index), format_grammar(best), self._shown[index] - 1)
        monitor.advance()


def _tag(name: str, index: int) -> str:
    return f"{name}/{CLASSES[index % 2]}/replicate_{index // 2 + 1}"
