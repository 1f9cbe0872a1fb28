"""`compare`: does a corpus need a context-free grammar, or will a regular one do?"""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict
from os import PathLike
from statistics import fmean
from typing import Any

from grammarnn.compiled import compile_once
from grammarnn.corpora.corpus import Corpus
from grammarnn.corpora.text import read_corpus
from grammarnn.devices import resolve_device
from grammarnn.errors import InputError, InputWarning, check_counts
from grammarnn.grammars.grammar import Grammar
from grammarnn.grammars.text import format_grammar
from grammarnn.inference.estimate import Estimate
from grammarnn.inference.exact import check_size
from grammarnn.inference.pooling import pool
from grammarnn.models.greibach.prior import Prior, Problem
from grammarnn.workflows.comparison import Comparison, CorpusSize, Evidence, Settings
from grammarnn.workflows.effort import EFFORTS
from grammarnn.workflows.estimators import ESTIMATORS
from grammarnn.workflows.jobs import Jobs
from grammarnn.workflows.monitor import Monitor
from grammarnn.workflows.replicates import Replicates, exercise_kernels
from grammarnn.workflows.run_folder import Folder, choose_seed, claim

#: Beyond these, proposals so seldom reach what the posterior needs that all replicates err alike.
SAMPLED_PINS = {
    "m1": (0.01, 1e6),
    "m2": (0.01, 1e6),
    "p": (0.01, 0.99),
    "rate": (0.01, 10.0),
    "terminals": (1e-3, 1e6),
}


def compare(
    corpus: Corpus | str | PathLike[str] | Iterable[str | Sequence[str]],
    *,
    estimator: str = "smc",
    prior: Prior | Mapping[str, Any] | str | None = None,
    effort: str = "normal",
    chars: bool = False,
    seed: int | None = None,
    device: str = "auto",
    out: Folder | None = None,
    overwrite: bool = False,
    resume: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Comparison:
    """Estimate the evidence for regular and for context-free grammars, and compare them.

    `corpus` is a file, `example:NAME`, or a list of sequences. `prior` pins hyperparameters that
    are otherwise integrated over. While the replicates disagree the run goes on to another round,
    as far as `effort` allows. `out` keeps the result, the grammars, TensorBoard events and the
    checkpoints from which `resume` goes on. `jobs` limits the cores used; `scheduler` is the
    address of a Dask cluster to use in their place. Raises InputError for anything that cannot be
    used.
    """
    estimator, effort = (
        _choice("estimator", estimator, ESTIMATORS),
        _choice("effort", effort, EFFORTS),
    )
    check_counts(1, jobs=jobs)
    seed = choose_seed(seed, out, resume)
    settings = Settings(estimator, Prior.of(prior), effort, seed, _device(device, estimator))
    sequences = read_corpus(corpus, chars=chars)
    if estimator == "exact":
        for regular in (True, False):
            check_size(Problem(sequences, settings.prior, regular))
    else:
        _check_pins(settings.prior)
    data = sequences.sequences, sequences.alphabet, sequences.individuals
    with claim(
        out, "compare", asdict(settings), overwrite=overwrite, resume=resume, data=data
    ) as run:
        with Jobs(jobs, scheduler, run.checkpoints) as workers, Monitor(run.events) as monitor:
            compile_once(exercise_kernels)
            result = run_comparison(sequences, settings, workers, monitor)
        run.write_result(result)
        run.write_text("regular.pcfg", format_grammar(result.regular.grammar))
        run.write_text("context_free.pcfg", format_grammar(result.context_free.grammar))
    return result


def run_comparison(corpus: Corpus, settings: Settings, jobs: Jobs, monitor: Monitor) -> Comparison:
    """The comparison itself, for settings that have been checked."""
    effort, estimator = EFFORTS[settings.effort], settings.estimator
    count, rounds = effort.replicates, effort.rounds_for(corpus)
    if estimator != "smc":  # agreement among biased replicates is not worth waiting for
        rounds = rounds[:1]
    if estimator == "exact":
        count, jobs = 1, Jobs()
    size = CorpusSize(len(corpus.sequences), corpus.tokens, len(corpus.alphabet))
    replicates = Replicates(corpus, settings.prior, count, settings.seed, jobs, monitor)
    errors = (0.0, 0.0)
    for work in rounds:
        # The other two estimators want a search only for the grammars that the result shows.
        replicates.search(work if estimator in ("smc", "iwelbo") else min(work, 0.1), errors)
        estimates = replicates.estimate(estimator, work, settings.device)
        regular, context_free = (
            _pooled(side, replicates.best_grammar(index)) for index, side in enumerate(estimates)
        )
        result = Comparison(regular, context_free, size, settings, replicates.rounds)
        errors = (regular.error, context_free.error)
        monitor.scalar("log_bayes_factor", result.log_bayes_factor, result.rounds)
        monitor.scalar("log_bayes_factor_error", result.error, result.rounds)
        if result.error <= effort.tolerance(result.rounds, result.log_bayes_factor):
            break
    return result


def _pooled(estimates: Sequence[Estimate], grammar: Grammar) -> Evidence:
    values = tuple(float(estimate.log_evidence) for estimate in estimates)
    left_out = fmean(estimate.truncated_mass for estimate in estimates)
    return Evidence(*pool(values), values, left_out, grammar)


def _check_pins(prior: Prior) -> None:
    for key, (least, greatest) in SAMPLED_PINS.items():
        value = getattr(prior, key)
        if isinstance(value, float) and not least <= value <= greatest:
            raise InputError(
                f"prior: only the exact estimator is reliable at {key}={value:g}; "
                f"the others take {least:g} to {greatest:g}"
            )


def _device(name: str, estimator: str) -> str:
    """Only `iwelbo` holds tensors; the others seat customers one by one, on the CPU's cores."""
    if estimator == "iwelbo":
        return resolve_device(name)
    if name != "auto" and resolve_device(name) != "cpu":
        message = f"the {estimator} estimator runs on the CPU; only iwelbo uses the device {name}"
        warnings.warn(message, InputWarning, stacklevel=3)
    return "cpu"


def _choice(option: str, value: str, choices: Collection[str]) -> str:
    if str(value).lower() not in choices:
        raise InputError(f"{option} {value!r} is not one of {', '.join(choices)}")
    return value.lower()
