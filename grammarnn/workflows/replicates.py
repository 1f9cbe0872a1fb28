"""Independent replicates of a comparison, run stage by stage on all cores.

A replicate searches both classes, lets each learn from the other, and estimates both evidences.
Replicates never see each other's work, so their spread covers the search as well as the sampling.
Each class of each replicate has its own random stream: the number of cores changes nothing.
"""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from grammarnn.corpora.corpus import Corpus
from grammarnn.grammars.grammar import Grammar
from grammarnn.grammars.text import format_grammar
from grammarnn.inference.estimate import Estimate
from grammarnn.models.greibach.edits import sizes
from grammarnn.models.greibach.explorer import Explorer
from grammarnn.models.greibach.prior import Prior, Problem
from grammarnn.models.greibach.variational import Fit
from grammarnn.models.greibach.writing import grammar_of
from grammarnn.workflows.effort import normal_work
from grammarnn.workflows.estimators import ESTIMATORS, Task
from grammarnn.workflows.monitor import Monitor

CLASSES = ("regular", "context_free")
#: Shares of a round's work.
RESTARTS, EXCHANGES, SAMPLING = 0.32, (0.26, 0.20), 0.22
PLAIN_SAMPLING = 0.2e9  # more work, which on a small corpus lets a run with no anchor succeed


def _restart(explorer: Explorer, _: Sequence[Fit], budget: float) -> tuple[Explorer, None]:
    explorer.restart(budget)
    return explorer, None


def _exchange(explorer: Explorer, theirs: Sequence[Fit], budget: float) -> tuple[Explorer, None]:
    explorer.learn_from(theirs, budget)
    return explorer, None


def _estimate(
    explorer: Explorer, theirs: Sequence[Fit], estimator: str, effort: float, device: str
) -> tuple[Explorer, Estimate]:
    explorer.learn_from(theirs, 0.0)
    budget = effort * (SAMPLING * normal_work(explorer.problem.corpus) + PLAIN_SAMPLING)
    task = Task(explorer.problem, explorer.modes(), effort, budget, device, explorer.rng)
    return explorer, ESTIMATORS[estimator](task)


class Replicates:
    """Explorer 2 r is replicate r's regular one, and 2 r + 1 its context-free one."""

    def __init__(
        self, corpus: Corpus, prior: Prior, count: int, seed: int, jobs: int, monitor: Monitor
    ) -> None:
        streams = np.random.default_rng(seed).spawn(2 * count)
        self._explorers = [
            Explorer(Problem(corpus, prior, index % 2 == 0), stream)
            for index, stream in enumerate(streams)
        ]
        self._corpus, self._jobs, self._monitor = corpus, min(jobs, 2 * count), monitor
        self._shown = [0] * (2 * count)
        self.rounds = 0

    def search(self, effort: float, errors: tuple[float, float] = (0.0, 0.0)) -> None:
        """One more round of search, with more of it for the class whose error so far is larger."""
        lean = min(max((errors[1] + 0.2) / (sum(errors) + 0.4), 0.2), 0.8)
        self.rounds += 1
        work, stages = effort * normal_work(self._corpus), 2 + len(EXCHANGES)
        self._monitor.stage(f"round {self.rounds}: search", stages * len(self._explorers))
        for stage, share in ((_restart, RESTARTS), *((_exchange, share) for share in EXCHANGES)):
            self._each(stage, [(2 * part * share * work,) for part in (1 - lean, lean)])

    def estimate(self, estimator: str, effort: float, device: str) -> list[list[Estimate]]:
        """Each class's estimates, by replicate."""
        self._monitor.stage(f"round {self.rounds}: {estimator}")
        estimates = self._each(_estimate, [(estimator, effort, device)] * 2, alone=device != "cpu")
        for index, estimate in enumerate(estimates):
            self._monitor.scalar(_tag("log_evidence", index), estimate.log_evidence, self.rounds)
            for name, curve in estimate.traces.items():
                self._monitor.curve(
                    f"{_tag(f'{estimator}_{name}', index)}/round_{self.rounds}", curve
                )
        return [estimates[0::2], estimates[1::2]]

    def best_grammar(self, side: int) -> Grammar:
        fits = [explorer.search.best for explorer in self._explorers[side::2]]
        return grammar_of(max(fits, key=lambda fit: fit.bound).counts, self._corpus.alphabet)

    def _each(
        self, stage: Callable[..., Any], arguments: Sequence[tuple[Any, ...]], alone: bool = False
    ) -> list[Any]:
        """Run a stage on every explorer, with its partner's best fits and its class's arguments."""
        calls = [
            delayed(stage)(explorer, self._explorers[index ^ 1].search.elite, *arguments[index % 2])
            for index, explorer in enumerate(self._explorers)
        ]
        finished: Iterable[Any] = Parallel(1 if alone else self._jobs, return_as="generator")(calls)
        results = []
        with warnings.catch_warnings():
            # joblib takes a worker's loading of PyTorch for a leak, and harmlessly replaces it.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            for index, (explorer, result) in enumerate(finished):
                self._explorers[index] = explorer
                self._show(index)
                results.append(result)
        return results

    def _show(self, index: int) -> None:
        """Report an explorer's new best fits."""
        monitor, start = self._monitor, self._shown[index]
        history = self._explorers[index].search.history
        if fits := history[start:]:
            monitor.curve(_tag("bound", index), (fit.bound for fit in fits), start)
            monitor.curve(_tag("non_terminals", index), (len(sizes(f.counts)) for f in fits), start)
            monitor.curve(_tag("rules", index), (len(fit.counts) for fit in fits), start)
            text = format_grammar(grammar_of(fits[-1].counts, self._corpus.alphabet))
            monitor.text(_tag("grammar", index), text, len(history) - 1)
        self._shown[index] = len(history)
        monitor.advance()


def _tag(name: str, index: int) -> str:
    return f"{name}/{CLASSES[index % 2]}/replicate_{index // 2 + 1}"


def exercise_kernels() -> None:
    """Call every kernel in this process, so that workers do not all compile them at once."""
    replicates = Replicates(Corpus.of(["ab", "aabb", "a"]), Prior(), 1, 0, 1, Monitor())
    replicates.search(0.1)
    for estimator in ("smc", "filter"):
        replicates.estimate(estimator, 0.01, "cpu")
