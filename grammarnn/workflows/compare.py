"""`compare`: does a corpus need a context-free grammar, or will a regular one do?"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from statistics import fmean
from typing import Any, Unpack

import numpy as np

from grammarnn.compiled import compile_once
from grammarnn.corpora.corpus import Corpus
from grammarnn.corpora.options import ReadOptions
from grammarnn.corpora.sources import CorpusSource, read_corpus
from grammarnn.errors import check_counts
from grammarnn.grammars.grammar import Grammar
from grammarnn.grammars.text import format_grammar
from grammarnn.inference.estimate import Estimate
from grammarnn.inference.pooling import pool
from grammarnn.models.greibach.prior import Prior, Problem
from grammarnn.models.greibach.reference.exact import check_size
from grammarnn.workflows.comparison import (
    WITH_VERDICT,
    Comparison,
    CorpusSize,
    Evidence,
    bayes_factor,
)
from grammarnn.workflows.effort import EFFORTS, normal_work
from grammarnn.workflows.explanation.explain import explain
from grammarnn.workflows.explanation.rivals import weigh_rivals
from grammarnn.workflows.jobs import Jobs, stream
from grammarnn.workflows.kept_corpus import CORPUS, corpus_json
from grammarnn.workflows.monitor import Monitor
from grammarnn.workflows.recursion import examine
from grammarnn.workflows.replicates import Replicates
from grammarnn.workflows.report import add_report
from grammarnn.workflows.run_folder import Folder, choose_seed, claim
from grammarnn.workflows.settings import Settings, checked_settings


def compare(
    corpus: CorpusSource,
    *,
    estimator: str = "smc",
    prior: Prior | Mapping[str, Any] | str | None = None,
    effort: str = "normal",
    seed: int | None = None,
    device: str = "auto",
    out: Folder | None = None,
    overwrite: bool = False,
    resume: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Comparison:
    """Estimate the evidence for regular and for context-free grammars, and compare them.

    `corpus` and `reading` are as `read_corpus` takes them. `prior` pins hyperparameters that
    are otherwise integrated over. While the replicates disagree the run goes on to another round,
    as far as `effort` allows. `out` keeps the result, the grammars, TensorBoard events and the
    checkpoints from which `resume` goes on. `jobs` limits the cores used; `scheduler` is the
    address of a Dask cluster to use in their place. Raises InputError for anything that cannot be
    used.
    """
    check_counts(1, jobs=jobs)
    settings = checked_settings(estimator, prior, effort, choose_seed(seed, out, resume), device)
    sequences = read_corpus(corpus, **reading)
    if settings.estimator == "exact":
        for regular in (True, False):
            check_size(Problem(sequences, settings.prior, regular))
        jobs, scheduler = 1, None
    data = sequences.sequences, sequences.alphabet, sequences.individuals
    with claim(
        out, "compare", asdict(settings), overwrite=overwrite, resume=resume, data=data
    ) as run:
        with Jobs(jobs, scheduler, run.checkpoints) as workers, Monitor(run.events) as monitor:
            compile_once(exercise_kernels)
            result = _explained(sequences, settings, workers, monitor)
        run.write_result(result)
        run.write_json(CORPUS, corpus_json(sequences))
        run.write_text("regular.pcfg", format_grammar(result.regular.grammar))
        run.write_text("context_free.pcfg", format_grammar(result.context_free.grammar))
    add_report(out, "compare")
    return result


def weigh(corpus: Corpus, settings: Settings) -> Comparison:
    """The verdict and `recursion` alone, on one core: a job for `calibrate`."""
    return run_comparison(corpus, settings, Jobs(), Monitor(silent=True))[0]


def run_comparison(
    corpus: Corpus, settings: Settings, jobs: Jobs, monitor: Monitor
) -> tuple[Comparison, Replicates]:
    """The comparison, short of its explanation, for settings that have been checked."""
    effort, estimator = EFFORTS[settings.effort], settings.estimator
    rounds = effort.rounds_for(corpus)
    if estimator != "smc":  # agreement among biased replicates is not worth waiting for
        rounds = rounds[:1]
    count = 1 if estimator == "exact" else effort.replicates
    search = Replicates(corpus, settings.prior, count, settings.seed, jobs, monitor)
    errors, spent = (0.0, 0.0), 0.0
    for work in rounds:
        search.search(_search_effort(estimator, work), errors, settings.device)
        spent += _search_effort(estimator, work) * normal_work(corpus)
        regular, context_free = (
            _pooled(estimates, search.best_grammar(side))
            for side, estimates in enumerate(search.estimate(estimator, work, settings.device))
        )
        factor, errors = bayes_factor(regular, context_free), (regular.error, context_free.error)
        monitor.scalar("log_bayes_factor", factor.value, search.rounds)
        monitor.scalar("log_bayes_factor_error", factor.error, search.rounds)
        if factor.error <= effort.tolerance(search.rounds, factor.value):
            break
    monitor.stage("recursion and rivals")
    won, rng = factor.clear and estimator in WITH_VERDICT, stream(settings.seed, "recursion")
    nesting = examine(Problem(corpus, settings.prior, False), search, won, spent, rng, jobs)
    rivals = jobs.once("rivals", lambda: weigh_rivals(corpus, stream(settings.seed, "rivals")))
    size = CorpusSize(len(corpus.sequences), corpus.tokens, len(corpus.alphabet))
    return Comparison(regular, context_free, size, settings, search.rounds, nesting, rivals), search


def _explained(corpus: Corpus, settings: Settings, jobs: Jobs, monitor: Monitor) -> Comparison:
    result, search = run_comparison(corpus, settings, jobs, monitor)
    monitor.stage("predictions")
    effort = _search_effort(settings.estimator, EFFORTS[settings.effort].rounds[0])
    rng = stream(settings.seed, "explanation")
    explanation = explain(corpus, settings.prior, search, result.rivals, effort, rng, jobs)
    return replace(result, explanation=explanation, reading=corpus.reading)


def _search_effort(estimator: str, effort: float) -> float:
    """`exact` and `filter` want a search only for the grammars that the result shows."""
    return effort if estimator in ("smc", "iwelbo") else min(effort, 0.1)


def exercise_kernels() -> None:
    """Call every kernel in this process, so that workers do not all compile them at once."""
    corpus, rng = Corpus.of(["ab", "aabb", "a"]), np.random.default_rng(0)
    search = Replicates(corpus, Prior(), 1, 0, Jobs(), Monitor(silent=True))
    search.search(0.1)
    for estimator in ("smc", "filter"):
        search.estimate(estimator, 0.01, "cpu")
    explain(corpus, Prior(), search, weigh_rivals(corpus, rng), 0.0, rng, Jobs())


def _pooled(estimates: Sequence[Estimate], grammar: Grammar) -> Evidence:
    values = tuple(float(estimate.log_evidence) for estimate in estimates)
    left_out = fmean(estimate.truncated_mass for estimate in estimates)
    return Evidence(*pool(values), values, left_out, grammar)
