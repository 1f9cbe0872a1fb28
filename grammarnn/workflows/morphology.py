"""`morphology`: which affixes are productive, and which combinations are stored?"""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

from grammarnn.collector import uncollected
from grammarnn.corpora.tree_table import Trees, read_trees
from grammarnn.devices import resolve_device
from grammarnn.errors import InputError, check_counts, notice
from grammarnn.models.morphology.forest import Bank
from grammarnn.models.morphology.prior import MorphologyPrior
from grammarnn.workflows.jobs import Jobs, stream
from grammarnn.workflows.monitor import Monitor
from grammarnn.workflows.productivity import settings as options
from grammarnn.workflows.productivity.affixes import (
    correlate_with_baayen,
    find_processes,
    rank_affixes,
)
from grammarnn.workflows.productivity.competition import find_contests, judge, wug_test
from grammarnn.workflows.productivity.fitting import Fitted, estimate_evidence, fit_model
from grammarnn.workflows.productivity.held_out import Split
from grammarnn.workflows.productivity.ordering import Ordering
from grammarnn.workflows.productivity.predictions import Predictor
from grammarnn.workflows.productivity.report import spreadsheets
from grammarnn.workflows.productivity.results import ModelResult, Morphology
from grammarnn.workflows.productivity.settings import Settings
from grammarnn.workflows.report import add_report
from grammarnn.workflows.run_folder import Folder, RunFolder, choose_seed, claim

Names = str | Iterable[str]


def morphology(
    trees: Trees,
    *,
    model: Names = "fg",
    inference: str = "sampler",
    estimator: Names | None = None,
    prior: MorphologyPrior | Mapping[str, Any] | str | None = None,
    held_out: bool = False,
    rivals: Names | None = None,
    after: Names | None = None,
    generate: int = 0,
    top: int = 10,
    effort: str = "normal",
    seed: int | None = None,
    device: str = "auto",
    out: Folder | None = None,
    overwrite: bool = False,
    resume: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Morphology:
    """Fit models of productivity to trees with counts, and analyse each.

    `trees` is a file, `example:lexicon`, a mapping from trees to counts, or a list. `model` names
    one or several of fg, mdpcfg, mag, dop1, gdmn and ag, or `all` for the first five. `inference`
    and `estimator` (smc, iwelbo) apply to fg and ag. `held_out` adds the test on a tenth of the
    tokens. `rivals` names two affixes to set against each other `after` others. `generate` draws
    that many new words. `resume` goes on with the run in `out`. Chains and replicates use `jobs`
    cores, or the Dask cluster at `scheduler`. Raises InputError for anything that cannot be used.
    """
    check_counts(0, generate=generate)
    check_counts(1, jobs=jobs, top=top)
    settings = Settings(
        options.chosen_models(model),
        options.one_of("inference", inference, options.INFERENCES),
        options.chosen("estimator", estimator, options.ESTIMATORS),
        MorphologyPrior.of(prior),
        options.one_of("effort", effort, tuple(options.EFFORTS)),
        choose_seed(seed, out, resume),
        device,
    )
    _check(settings, generate)
    with uncollected():
        lexicon = read_trees(trees)
        bank = Bank(lexicon)
    processes = find_processes(bank)
    contests = find_contests(bank, processes, options.listed(rivals), options.listed(after))
    split = Split(lexicon, stream(settings.seed, "split")) if held_out else None
    settings = replace(settings, device=_device(settings))
    asked: dict[str, Any] = {"held_out": held_out, "generate": generate, "top": top}
    asked |= {"rivals": options.listed(rivals), "after": options.listed(after)}
    with claim(
        out,
        "morphology",
        asdict(settings) | asked,
        overwrite=overwrite,
        resume=resume,
        data=lexicon.counts,
    ) as run:
        ordering, models, tests = Ordering(bank, processes, stream(settings.seed, "ranks")), {}, {}
        with Jobs(jobs, scheduler, run.checkpoints) as workers, Monitor(run.events) as monitor:
            for name in settings.models:
                fitted = _fit(name, name, bank, settings, workers, monitor)
                predictor = Predictor(fitted.memory, stream(settings.seed, f"{name} intervals"))
                ranked = rank_affixes(predictor, processes, lexicon.hapaxes)
                models[name] = ModelResult(
                    name,
                    fitted.memory,
                    lexicon,
                    [affix for affix in ranked if affix.kind != "pattern"],
                    [affix for affix in ranked if affix.kind == "pattern"],
                    correlate_with_baayen(ranked),
                    ordering.under(predictor),
                    judge(predictor, contests),
                    wug_test(predictor, processes),
                    fitted.diagnostics,
                    _evidence(name, bank, settings, workers, monitor),
                )
                del predictor
                if generate and not fitted.memory.optional:
                    models[name].generated.extend(
                        models[name].generate(generate, seed=settings.seed)
                    )
                if split:
                    with Monitor() as unrecorded:
                        tenth = _fit(
                            name, f"{name} on a tenth", split.bank, settings, workers, unrecorded
                        )
                    tests[name] = split.test(tenth.memory)
            result = Morphology(models, split.summary(tests) if split else None, settings, top)
            _keep(result, run, monitor)
    add_report(out, "morphology", trees)
    return result


def _check(settings: Settings, generate: int) -> None:
    """Refuse options that no chosen model would use."""
    prior = settings.prior
    if not set(options.INFERRED) & set(settings.models):
        if settings.estimators or settings.inference != "sampler":
            raise InputError("inference and estimator apply only to the models fg and ag")
        if prior.discount is None or prior.concentration is None:
            raise InputError("only the models fg and ag infer hyperparameters")
    if generate and {"dop1", "gdmn"}.issuperset(settings.models):
        raise InputError("dop1 and gdmn generate no words; use fg, ag, mag or mdpcfg")
    if generate > options.MAX_GENERATED:
        raise InputError(f"generate is limited to {options.MAX_GENERATED:,} words")


def _device(settings: Settings) -> str:
    if settings.inference == "variational" or "iwelbo" in settings.estimators:
        return resolve_device(settings.device, suits_gpu=False)  # a core takes seconds
    if settings.device != "auto" and resolve_device(settings.device) != "cpu":
        notice(f"only variational inference and iwelbo use {settings.device}; this runs on the CPU")
    return "cpu"


def _fit(
    model: str, title: str, bank: Bank, settings: Settings, jobs: Jobs, monitor: Monitor
) -> Fitted:
    fitted = fit_model(model, bank, settings, stream(settings.seed, title), jobs, monitor)
    if not fitted.diagnostics.get("converged", True):
        notice(f"{title} has not converged; a higher effort may help")
    return fitted


def _evidence(
    model: str, bank: Bank, settings: Settings, jobs: Jobs, monitor: Monitor
) -> dict[str, Any]:
    return {
        name: estimate_evidence(
            model, name, bank, settings, stream(settings.seed, model + name), jobs, monitor
        )
        for name in settings.estimators
        if model in options.INFERRED
    }


def _keep(result: Morphology, run: RunFolder, monitor: Monitor) -> None:
    if run.staging is None:
        return
    run.write_result(result)
    monitor.text("report", str(result))
    for name, text in spreadsheets(result).items():
        run.write_text(name, text)
    for name, model in result.models.items():
        model.memory.save(run.staging / f"{name}.npz")
