"""`segment`: divide raw text into words or morphs, with an adaptor grammar."""

import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from grammarnn.corpora.raw_text import Symbols, Text, TextSource
from grammarnn.corpora.segmented_text import Spelling
from grammarnn.corpora.tables import spreadsheet_text
from grammarnn.devices import resolve_device
from grammarnn.errors import InputError, check_counts, notice
from grammarnn.models.adaptor.extension import choose_units
from grammarnn.models.adaptor.prior import AdaptorPrior
from grammarnn.workflows.grammar_input import some
from grammarnn.workflows.jobs import Jobs
from grammarnn.workflows.monitor import Monitor
from grammarnn.workflows.productivity.settings import listed, one_of
from grammarnn.workflows.run_files import REPORT, RESULT
from grammarnn.workflows.run_folder import Folder, RunFolder, choose_seed, claim, read_run
from grammarnn.workflows.segmentation import grammar as grammars
from grammarnn.workflows.segmentation import settings as options
from grammarnn.workflows.segmentation.gold import evaluate
from grammarnn.workflows.segmentation.inputs import Inputs, read_inputs
from grammarnn.workflows.segmentation.results import Segmentation, SegmentedText, cut
from grammarnn.workflows.segmentation.settings import Schedule
lazy from grammarnn.models.adaptor.model import build_model
lazy from grammarnn.workflows.segmentation import fitting, outputs
lazy from grammarnn.workflows.segmentation.problem import pose
lazy from grammarnn.workflows.segmentation.segmenter import Segmenter

logger = logging.getLogger(__name__)


def segment(
    text: TextSource,
    grammar: grammars.GrammarSource | None = None,
    *,
    model: Folder | Segmentation | None = None,
    tokens: bool = False,
    joiner: str | None = None,
    format: str | None = None,
    counts: str | None = None,
    vowels: str | Iterable[str] | None = None,
    units: str | Iterable[str] | None = None,
    known: TextSource | None = None,
    segmented: TextSource | None = None,
    held_out: TextSource | None = None,
    gold: TextSource | None = None,
    prior: AdaptorPrior | Mapping[str, Any] | str | None = None,
    inference: str | None = None,
    sweeps: int | None = None,
    chains: int | None = None,
    burn_in: int | None = None,
    warm_up: int | None = None,
    label_sweeps: int | None = None,
    anneal: float | None = None,
    anneal_to: float | None = None,
    anneal_sweeps: int | None = None,
    threshold: float = 0.5,
    parses: int | None = None,
    compact: bool = False,
    seed: int | None = None,
    device: str = "auto",
    out: Folder | None = None,
    overwrite: bool = False,
    resume: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Segmentation:
    """Fit a `grammar` to a text and segment it, or segment it with a kept `model`.

    `text` is a file, a list of lines or a mapping from words to counts. `grammar` is unigram,
    colloc, colloc3syll (with `vowels`), morphs, or a grammar in py-cfg's format. `known` units and
    `segmented` lines are supervision; `held_out` lines are segmented but not learned from; `gold`
    is what the result is scored against. A boundary needs more than `threshold` of the samples'
    votes. docs/segment.md describes the rest. Raises InputError for anything that cannot be used.
    """
    check_counts(1, jobs=jobs)
    options.check_number("threshold", threshold, 0, 1)
    sampling: dict[str, Any] = {"burn_in": burn_in, "warm_up": warm_up, "parses": parses}
    sampling |= {"anneal": anneal, "anneal_to": anneal_to, "anneal_sweeps": anneal_sweeps}
    sampling["label_sweeps"] = label_sweeps
    settings: dict[str, Any] = {"threshold": threshold, "compact": compact}
    settings["seed"] = choose_seed(seed, out, resume)
    if model is not None:
        unused: dict[str, object] = {
            "grammar": grammar,
            "counts": counts,
            "vowels": vowels,
            "units": units,
        }
        unused |= {"known": known, "segmented": segmented, "prior": prior, "inference": inference}
        _refuse("a kept model", **unused, **sampling, sweeps=sweeps, chains=chains)
        _device(device, "sampler")
        kept = _kept(model, tokens, out)
        spelling = kept.spelling if joiner is None else kept.spelling._replace(joiner=joiner)
        inputs = read_inputs(text, spelling, format, held_out, gold)
        with claim(out, "segment", settings, overwrite=overwrite, resume=resume) as run:
            return _conclude(run, kept, inputs, spelling, None, {}, settings)
    if grammar is None:
        raise InputError(
            "give --grammar (unigram, colloc, colloc3syll, morphs or a file) or --model"
        )
    name, spelling = grammars.built_in_name(grammar), Spelling(tokens, joiner or "")
    if name != "colloc3syll":
        _refuse("a grammar other than colloc3syll", vowels=vowels)
    inference = one_of("inference", inference or "sampler", options.INFERENCES)
    if inference == "variational":
        _refuse("the variational fit", **sampling)
        sweeps = options.VARIATIONAL_STEPS if sweeps is None else sweeps
    weighing = one_of(
        "counts", counts or ("types" if name == "morphs" else "tokens"), options.COUNTS
    )
    prior = AdaptorPrior.of(prior)
    Schedule.of(options.MAX_SWEEPS if sweeps is None else sweeps, chains, **sampling)
    inputs = read_inputs(text, spelling, format, held_out, gold, segmented, known, name == "morphs")
    if name:
        rules = grammars.make_built_in(name, inputs.alphabet, vowels, tokens)
    else:
        rules = grammars.read_written(grammar)
    design = (
        rules,
        prior,
        choose_units(rules, listed(units)),
        bool(inputs.segmented or inputs.known),
    )

    problem = pose(build_model(*design), inputs.text, weighing, inputs.segmented, inputs.known)
    if weighing == "types" and not counts and max(inputs.text.counts) > 1:
        logger.info("morphs learns from each word once; --counts log or tokens weighs the words")
    usual = options.default_sweeps(problem.symbols, len(problem.model.relabelled))
    schedule = Schedule.of(sweeps or usual, chains, **sampling)
    settings |= {"grammar": name or "written", "units": [rules.categories[u] for u in design[2]]}
    settings |= {"inference": inference, "counts": weighing, "prior": asdict(prior)}
    settings |= asdict(schedule) | spelling._asdict() | {"device": _device(device, inference)}

    data = rules, problem.tokens, problem.distinct, problem.copies
    with claim(out, "segment", settings, overwrite=overwrite, resume=resume, data=data) as run:
        rng = np.random.default_rng(settings["seed"])
        with Jobs(jobs, scheduler, run.checkpoints) as workers, Monitor(run.events) as monitor:
            if inference == "sampler":
                fitted = fitting.sample(problem, schedule, rng, workers, monitor)
            else:
                fitted = fitting.approximate(
                    problem, schedule, rng, workers, monitor, settings["device"]
                )
        seatings = tuple(own[-1] for own in fitted.chains)
        kept = Segmenter(*design, spelling, problem.tokens, seatings, inputs.given)
        if run.staging:
            kept.save(run.staging)
            outputs.keep_fit(run, problem, fitted, inputs.text, schedule.parses > 0, compact, rng)
        votes, summary = outputs.voted(problem, fitted), outputs.summary(problem, fitted, threshold)
        return _conclude(run, kept, inputs, spelling, votes, summary, settings)


def _refuse(what: str, **given: object) -> None:
    if idle := [name for name, value in given.items() if value is not None]:
        raise InputError(f"--{idle[0].replace('_', '-')} does not apply to {what}")


def _device(device: str, inference: str) -> str:
    chosen = resolve_device(device, suits_gpu=False)
    if inference == "sampler" and chosen != "cpu":
        notice(f"only the variational fit uses {device}; this runs on the CPU")
        return "cpu"
    return chosen


def _kept(model: Folder | Segmentation, tokens: bool, out: Folder | None) -> Segmenter:
    if isinstance(model, str | os.PathLike):
        run = read_run(model)
        if out is not None and run.path.resolve() == Path(out).expanduser().resolve():
            raise InputError(f"{run.path}: --out would replace the model; name another folder")
        kept = Segmenter.load(run)
    else:
        kept = model.model
    if tokens and not kept.spelling.tokens:
        raise InputError("--tokens does not apply to a model that was fitted to characters")
    return kept


def _conclude(
    run: RunFolder,
    kept: Segmenter,
    inputs: Inputs,
    spelling: Spelling,
    votes: Mapping[Symbols, np.ndarray] | None,
    diagnostics: dict[str, Any],
    settings: dict[str, Any],
) -> Segmentation:
    """Segment the lines that have no `votes`, score against gold, and keep the result."""
    rng, threshold = np.random.default_rng([settings["seed"], 1]), settings["threshold"]
    new = [line for line in inputs.text.lines if line not in (votes or ())]
    predicted = kept.predict([*new, *(inputs.held_out.lines if inputs.held_out else ())], rng)
    chances = {line: found.boundaries for line, found in predicted.items()}
    chances |= {**(votes or {}), **kept.given}

    def finished(text: Text, parses: str | None) -> SegmentedText:
        if parses is None:
            return SegmentedText.of(text, chances, threshold, spelling.joiner)
        faults = {n: predicted[line].fault for n, line in enumerate(text.lines) if line}
        if failed := [index for index, fault in faults.items() if fault]:
            others = some([str(index + 1) for index in failed[1:]])
            also = f"; so were the lines {others}" if others else ""
            notice(f"{text.place(failed[0])} was left whole, as {faults[failed[0]]}{also}")
        outputs.write_samples(run, parses, kept.parses(text.lines, rng, settings["compact"]))
        scores = {line: found.log_probability for line, found in predicted.items()}
        return SegmentedText.of(text, chances, threshold, spelling.joiner, scores)

    main = finished(inputs.text, "parses.txt" if votes is None else None)
    held_out = finished(inputs.held_out, "held_out_parses.txt") if inputs.held_out else None
    gold, answers = None, [answer for answer in inputs.gold if answer.string not in kept.given]
    if len(answers) < len(inputs.gold):
        notice(
            f"{len(inputs.gold) - len(answers):,} gold lines were supervision, and are not scored"
        )
    if answers:
        strings = [answer.string for answer in answers]
        found = [cut(string, chances[string], threshold) for string in strings]
        gold = evaluate(found, [answer.segments for answer in answers], strings)
        logger.info("%s", gold)
    result = Segmentation(
        **vars(main),
        model=kept,
        gold=gold,
        held_out=held_out,
        diagnostics=diagnostics,
        settings=settings,
    )
    if run.staging:
        run.write_json(RESULT, result.to_json())
        run.write_text(REPORT, f"{result}\n")
        run.write_text(
            "lexicon.tsv", spreadsheet_text(["segment", "count"], result.lexicon.items())
        )
        if held_out:
            run.write_text("held_out.txt", f"{held_out}\n")
    return result
