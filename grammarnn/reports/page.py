"""A kept run's page: its content, drawn and put into a template that escapes every value."""

from base64 import b64encode
from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, UndefinedError

from grammarnn.models.greibach.prior import LOG_CONCENTRATION_SCALE
from grammarnn.reports import automaton
from grammarnn.reports.content import Content, Json, data_as_read
from grammarnn.reports.sheet import draw, visible
from grammarnn.workflows.effort import THRESHOLD
from grammarnn.workflows.kept_corpus import CALIBRATION, kept_corpus
from grammarnn.workflows.run_files import MANIFEST, KeptRun
lazy from grammarnn.reports import calibration, comparison, morphology

#: What JSON of the wrong shape leads to.
FAULTS = (LookupError, TypeError, ValueError, AttributeError, UndefinedError)


def _number(value: float | None, form: str = ",") -> str:
    if value is None:
        return "n/a"
    text = format(value, form).replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")
    if not text.strip("+-0."):
        text = text.lstrip("+-")
    return text.replace("-", "\N{MINUS SIGN}")


def _figures(value: float | None, digits: int = 3) -> str:
    """So many significant figures, or all that come before the point."""
    return _number(value, ",.0f" if abs(value or 0) >= 10**digits - 0.5 else f".{digits}g")


def _pins(prior: Mapping[str, Any]) -> str:
    pinned = {k: v for k, v in prior.items() if v is not None and (k, v) != ("terminals", 1)}
    return ", ".join(f"{key} = {str(value).removesuffix('.0')}" for key, value in pinned.items())


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("grammarnn.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": _number,
        "figures": _figures,
        "percent": lambda share: "n/a" if share is None else automaton.percent(share),
        "visible": visible,
        "pins": _pins,
        "base64": lambda content: b64encode(content).decode(),
    }
    environment.globals |= {"threshold": THRESHOLD, "log_scale": LOG_CONCENTRATION_SCALE}
    return environment


def _content(run: KeptRun, result: Json, record: Json) -> Content:
    if run.command == "morphology":
        return morphology.content(result, run.settings["top"])
    corpus = kept_corpus(run)
    content = Content({"calibration": None}) | data_as_read(corpus, result.get("reading"))
    if run.command == "calibrate":
        return content | calibration.content(result)
    content |= comparison.content(result, corpus, record["others"])
    if CALIBRATION in run.files:
        content |= calibration.content(run.read_json(CALIBRATION))
    return content


def files_of(run: KeptRun, record: Json) -> tuple[bytes, dict[str, bytes]]:
    """The page, and the figures by the names of their files."""
    result = run.result
    content = _content(run, result, record)
    figures = draw(content.drawings)
    versions = {run.command: {"grammarnn": run.read_json(MANIFEST)["grammarnn"]}}
    page = (
        _environment()
        .get_template(f"{run.command}.html")
        .render(
            content.values,
            result=result,
            figures=figures,
            command=run.command,
            name=run.path.resolve().name,
            source=record["source"],
            versions=versions | record["versions"],
        )
    )
    files = {f"{k}.{end}": getattr(v, end) for k, v in figures.items() for end in ("svg", "pdf")}
    return page.encode(errors="backslashreplace"), files
