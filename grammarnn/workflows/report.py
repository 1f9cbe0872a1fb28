"""`report`: a kept run as one HTML page, with its figures as SVG and PDF.

A report is made from the run's JSON alone, and only once the run is safely in its folder.
"""

import platform
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import Any

from grammarnn.errors import InputError, notice
from grammarnn.json_text import to_json_text
from grammarnn.workflows.kept_corpus import kept_corpus
from grammarnn.workflows.run_files import KeptRun
from grammarnn.workflows.run_folder import Folder, add_to_run, read_run
lazy from grammarnn.reports.page import FAULTS, files_of

PAGE = "report.html"
RECORD = "report.json"  # what the page needs that the result lacks
REPORTED = ("compare", "calibrate", "morphology")
LIBRARIES = ("grammarnn", "numpy", "scipy", "numba", "torch", "pyro-ppl")


@dataclass(frozen=True)
class Report:
    path: Path
    figures: tuple[Path, ...]

    def to_json(self) -> dict[str, Any]:
        return {"path": str(self.path), "figures": list(map(str, self.figures))}

    def __str__(self) -> str:
        return str(self.path)


def report(run: Folder, *, beside: Folder | Iterable[Folder] | None = None) -> Report:
    """Write `report.html` and the figures again, in a run of compare, calibrate or morphology.

    `beside` names runs of `compare` on the same corpus, with other estimators, seeds or priors.
    Their figures are shown beside this run's, and in its later reports until others are named.
    """
    kept = read_run(run)
    if kept.command not in REPORTED:
        raise InputError(
            f"{kept.path}: a run of {kept.command}; only {', '.join(REPORTED)} have a report"
        )
    record = _record(kept)
    try:
        if beside is not None:
            folders = [beside] if isinstance(beside, str | PathLike) else beside
            record["others"] = [_figures(read_run(folder), kept) for folder in folders]
        page, figures = files_of(kept, record)
    except InputError:
        raise
    except FAULTS as error:
        raise InputError(
            f"{kept.path}: cannot be reported; its JSON may be damaged, or from another version "
            f"({type(error).__name__}: {error})"
        ) from error
    add_to_run(run, {RECORD: to_json_text(record), **figures, PAGE: page})
    return Report(kept.path / PAGE, tuple(kept.path / name for name in figures))


def add_report(folder: Folder | None, command: str, source: object = None) -> None:
    """What `command` does last. A fault is only a warning, since the result is kept by then.

    `source` is the command's input, which the page names if it is a file.
    """
    if folder is None:
        return
    try:
        kept = read_run(folder)
        if command == kept.command and PAGE in kept.files and (kept.path / PAGE).exists():
            return  # a finished run, resumed
        record = _record(kept)
        record["versions"][command] = {"python": platform.python_version()} | {
            name: metadata.version(name) for name in LIBRARIES
        }
        if isinstance(source, str | PathLike):
            record["source"] = Path(source).name
        add_to_run(folder, {RECORD: to_json_text(record)})
        report(folder)
    except Exception as error:
        message = f"the run is kept, but has no new report ({error}); 'grammarnn report' makes one"
        notice(message, RuntimeWarning)


def _record(run: KeptRun) -> dict[str, Any]:
    kept = RECORD in run.files and (run.path / RECORD).exists()
    match run.read_json(RECORD) if kept else {}:
        case dict(record):
            return {"versions": {}, "source": None, "others": []} | record
    raise InputError(f"{run.path / RECORD}: not as grammarnn writes it")


def _figures(other: KeptRun, run: KeptRun) -> dict[str, Any]:
    """What the report of `run` shows of another."""
    for each in (run, other):
        if each.command != "compare":
            raise InputError(f"{each.path}: a run of {each.command}; --beside is for compare")
    if other.path.samefile(run.path):
        raise InputError(f"{other.path}: a run cannot be set beside itself")
    if kept_corpus(other).sequences != kept_corpus(run).sequences:
        raise InputError(f"{other.path}: its corpus is not that of {run.path}")
    result = other.result
    whole = "estimator", "effort", "seed", "prior", "log_bayes_factor", "error", "verdict"
    return {key: result[key] for key in whole} | {
        side: {key: result[side][key] for key in ("log_evidence", "error", "replicates")}
        for side in ("regular", "context_free")
    }
