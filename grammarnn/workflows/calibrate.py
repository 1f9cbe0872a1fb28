"""`calibrate`: what does the comparison say about data whose source is known?"""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from typing import Any, Unpack

import numpy as np

from grammarnn.compiled import compile_once
from grammarnn.corpora.corpus import Corpus
from grammarnn.corpora.options import Choices, ReadOptions
from grammarnn.corpora.reading import Reading
from grammarnn.corpora.sources import CorpusSource, read_corpus
from grammarnn.errors import InputError, check_counts
from grammarnn.grammars.text import format_grammar
from grammarnn.json_text import to_json_text
from grammarnn.models.greibach.prior import Prior
from grammarnn.workflows.calibration import settings
from grammarnn.workflows.calibration.results import Calibration
from grammarnn.workflows.calibration.settings import Design, Grid
from grammarnn.workflows.calibration.sources import from_grammar, length_limit
from grammarnn.workflows.calibration.trials import run_trials
from grammarnn.workflows.compare import exercise_kernels
from grammarnn.workflows.grammar_input import GrammarSource, read_grammar
from grammarnn.workflows.jobs import Jobs
from grammarnn.workflows.kept_corpus import CALIBRATION, CORPUS, corpus_json, is_run, kept_corpus
from grammarnn.workflows.monitor import Monitor
from grammarnn.workflows.report import add_report
from grammarnn.workflows.run_files import KeptRun
from grammarnn.workflows.run_folder import (
    Folder,
    add_to_run,
    choose_seed,
    claim,
    read_run,
    within_run,
)
from grammarnn.workflows.settings import checked_settings

TABLE = "calibration.tsv"
FOLDER = "calibration"  # within a kept comparison, for the checkpoints


def calibrate(
    corpus: CorpusSource,
    *,
    prior: Prior | Mapping[str, Any] | str | None = None,
    effort: str = "quick",
    sets: int = settings.SETS,
    markov_order: int = 1,
    grid: Grid | None = None,
    power: GrammarSource | None = None,
    sizes: Sequence[int] | None = None,
    power_sets: int | None = None,
    seed: int | None = None,
    device: str = "auto",
    out: Folder | None = None,
    overwrite: bool = False,
    resume: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Calibration:
    """Repeat the comparison on finite-state data like the corpus, for a p-value and error rates.

    There are `sets` data sets from the regular class's posterior, and as many Markov surrogates.
    The corpus is also compared under each prior of `grid` (`{}` for none), and individual by
    individual. Given the grammar `power`, so are `power_sets` samples of it at each of `sizes`.
    `corpus` may be the folder of a kept comparison, to which the result is then added, and which
    keeps the checkpoints unless `out` does. The other arguments are as in `compare`.
    """
    check_counts(1, jobs=jobs)
    sizes, power_sets = settings.check_numbers(sets, markov_order, power, sizes, power_sets)
    kept = _comparison(corpus, prior, reading, out, overwrite or resume) if is_run(corpus) else None
    if kept:
        corpus, prior = _as_read(kept), kept.settings.get("prior")
    folder = kept.path / FOLDER if kept and out is None else out
    chosen = checked_settings("smc", prior, effort, choose_seed(seed, folder, resume), device)
    priors = settings.priors_of(grid, chosen.prior)
    for other in priors.values():
        checked_settings("smc", other, effort, chosen.seed, "auto")
    sequences, rng = read_corpus(corpus, **reading), np.random.default_rng([chosen.seed, 1])
    text, samples = None, []
    if power is not None:
        grammar, limit, stream = read_grammar(power), length_limit(sequences), rng.spawn(1)[0]
        text = format_grammar(grammar)
        samples = [
            from_grammar(grammar, n, limit, stream) for n in sizes for _ in range(power_sets)
        ]
    design = Design(
        chosen.prior,
        chosen.effort,
        chosen.seed,
        sets,
        markov_order,
        tuple(priors),
        text,
        sizes,
        power_sets,
    )
    data = sequences.sequences, sequences.alphabet, sequences.individuals
    with (
        within_run(kept.path, FOLDER) if kept and out is None else nullcontext(),
        claim(
            folder, "calibrate", asdict(design), overwrite=overwrite, resume=resume, data=data
        ) as run,
    ):
        with Jobs(jobs, scheduler, run.checkpoints) as workers, Monitor(run.events) as monitor:
            compile_once(exercise_kernels)
            result = run_trials(sequences, design, priors, samples, rng, workers, monitor)
        run.write_result(result)
        run.write_text(TABLE, result.table())
        run.write_json(CORPUS, corpus_json(sequences))
    if kept:
        _add(kept, sequences, result)
        add_report(kept.path, "calibrate")
    add_report(out, "calibrate", None if kept else corpus)
    return result


def _comparison(
    folder: Any, prior: object, reading: Mapping[str, Any], out: Folder | None, anew: bool
) -> KeptRun:
    """A kept comparison, if a calibration can be added to it."""
    run = read_run(folder)
    if run.command != "compare":
        raise InputError(f"{run.path}: a run of {run.command}; calibrate takes one of compare")
    if given := [*(["prior"] if prior else []), *Choices.of(reading).given()]:
        raise InputError(f"{run.path}: a kept run has its own corpus and prior; drop --{given[0]}")
    if out is not None and os.path.realpath(os.path.expanduser(out)) == os.path.realpath(run.path):
        raise InputError(f"{run.path}: the result is added to this run; --out must be elsewhere")
    if CALIBRATION in run.files and not anew:
        raise InputError(f"{run.path}: already holds a calibration; --overwrite replaces it")
    add_to_run(run.path, {})  # better to find now that it cannot be written
    return run


def _as_read(kept: KeptRun) -> Corpus:
    reading = kept.result.get("reading")
    return replace(kept_corpus(kept), reading=reading and Reading.from_json(reading))


def _add(kept: KeptRun, corpus: Corpus, result: Calibration) -> None:
    now = read_run(kept.path)
    if now.settings != kept.settings or kept_corpus(now) != corpus:
        raise InputError(f"{kept.path}: the run was replaced while it was being calibrated")
    add_to_run(kept.path, {CALIBRATION: to_json_text(result.to_json()), TABLE: result.table()})
