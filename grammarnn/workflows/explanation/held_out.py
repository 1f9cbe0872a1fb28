"""Every model's log likelihood for a fifth of the sequences, having learnt from the rest alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from grammarnn.corpora.corpus import Corpus
from grammarnn.models.greibach.derivations import Mode
from grammarnn.models.greibach.predictive.posterior import log_predictive
from grammarnn.models.greibach.prior import Prior, Problem
from grammarnn.workflows.explanation.predictions import posterior_of
from grammarnn.workflows.explanation.rivals import Rival, rival_predictions
from grammarnn.workflows.jobs import Jobs
from grammarnn.workflows.monitor import Monitor
from grammarnn.workflows.replicates import CLASSES, Replicates

MIN_SEQUENCES = 10


@dataclass(frozen=True)
class HeldOutScore:
    """A sum over the held-out sequences, and the same less the context-free class's.

    The errors are standard errors over sequences. The second is of the paired differences.
    """

    log_likelihood: float
    error: float
    difference: float
    difference_error: float

    @classmethod
    def of(cls, logs: np.ndarray, context_free: np.ndarray) -> HeldOutScore:
        def summed(values: np.ndarray) -> tuple[float, float]:
            return float(values.sum()), float(values.std(ddof=1) * np.sqrt(len(values)))

        return cls(*summed(logs), *summed(logs - context_free))


@dataclass(frozen=True)
class HeldOut:
    sequences: int
    tokens: int
    scores: Mapping[str, HeldOutScore]  # by the name of a class or a rival


def split(corpus: Corpus, rng: Generator) -> tuple[Corpus, Corpus]:
    """The sequences to learn from and those held out, both over the whole alphabet."""
    order, count = rng.permutation(len(corpus.sequences)), round(len(corpus.sequences) / 5)
    return corpus.subset(np.sort(order[count:])), corpus.subset(np.sort(order[:count]))


def _class_predictions(
    problem: Problem, modes: Sequence[Mode], effort: float, held: Corpus, rng: Generator
) -> np.ndarray:
    return log_predictive(posterior_of(problem, modes, effort, rng), held.sequences, rng)


def hold_out(
    corpus: Corpus,
    prior: Prior,
    rivals: tuple[Rival, ...],
    effort: float,
    rng: Generator,
    jobs: Jobs,
) -> HeldOut | None:
    """None if the corpus is too small to split. The classes get a search of their own."""
    if len(corpus.sequences) < MIN_SEQUENCES:
        return None
    training, held = split(corpus, rng)
    search = Replicates(training, prior, 1, int(rng.integers(2**63)), jobs, Monitor(silent=True))
    search.search(effort)
    calls = [
        (Problem(training, prior, side == 0), search.modes(side), effort, held, stream)
        for side, stream in enumerate(rng.spawn(2))
    ]
    logs = dict(zip(CLASSES, jobs.map("held out", _class_predictions, calls), strict=True))
    logs |= jobs.once("held-out rivals", lambda: rival_predictions(training, held, rivals, rng))
    scores = {name: HeldOutScore.of(each, logs["context_free"]) for name, each in logs.items()}
    return HeldOut(len(held.sequences), held.tokens, scores)
