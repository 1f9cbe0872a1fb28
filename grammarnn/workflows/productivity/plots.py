"""The analyses as SVG figures, a panel for each model. Labels stay text, in any script."""

import io
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grammarnn.workflows.productivity.results import ModelResult, Morphology

_ROWS, _LABELLED = 12, 3
_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "grammarnn",
    "font.size": 8,
}


def _dots(axes: Axes, labels: Sequence[str], values: Sequence[float], intervals: Any) -> None:
    axes.plot(values, range(len(values)), "o", label="model")
    for place, interval in enumerate(intervals):
        axes.plot(interval or [], [place, place] if interval else [], color="C0", linewidth=1)
    axes.set_yticks(range(len(labels)), labels)
    axes.invert_yaxis()


def _cloud(axes: Axes, points: Sequence[tuple[str, float, float]], log: bool = True) -> None:
    """The first few points are named."""
    axes.scatter([x for _, x, _ in points], [y for _, _, y in points], s=10)
    for label, x, y in points[:_LABELLED]:
        axes.annotate(label, (x, y), fontsize=6)
    if log and points:
        axes.set(xscale="log", yscale="log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()


def _affixes(axes: Axes, model: ModelResult) -> None:
    top = (model.affixes or model.patterns)[:_ROWS]
    _dots(axes, [a.affix for a in top], [a.p_star for a in top], [a.p_star_interval for a in top])
    axes.set_xlabel("P*: probability on a novel stem")


def _baayen(axes: Axes, model: ModelResult, key: str, name: str) -> None:
    used = [a for a in model.affixes if a.kind == "suffix" and a.hapaxes and a.p_star]
    _cloud(axes, [(a.affix, getattr(a, f"baayen_{key}"), getattr(a, key)) for a in used])
    axes.set(xlabel=f"Baayen's {name}", ylabel=f"the model's {name}")


def _ordering(axes: Axes, model: ModelResult) -> None:
    rows = sorted(model.ordering["suffixes"], key=lambda row: -abs(row["log_odds"]))
    points = [(row["suffix"], row["mean_rank"], row["log_odds"]) for row in rows]
    _cloud(axes, [point for point in points if abs(point[2]) < float("inf")], log=False)
    axes.set(xlabel="mean rank", ylabel="log odds of second place")


def _competition(axes: Axes, model: ModelResult) -> None:
    rows = model.competition[:_ROWS]
    rivals = [[row[key].rpartition(":")[0] for key in ("first", "second")] for row in rows]
    labels = [
        f"{a} over {b}, after {row['after']}" for (a, b), row in zip(rivals, rows, strict=True)
    ]
    _dots(axes, labels, [row["log_odds"] for row in rows], [row["interval"] for row in rows])
    axes.plot([row["median"] for row in rows], range(len(rows)), "|", color="C1", label="median")
    axes.axvline(0, color="grey", linewidth=0.5)
    axes.set_xlabel("log odds on a novel stem")
    axes.legend()


def _wug_test(axes: Axes, model: ModelResult) -> None:
    rows = [row for row in model.wug_test if row["categories"] == model.wug_test[0]["categories"]]
    rows = rows[:_ROWS]
    _dots(axes, *([row[key] for row in rows] for key in ("affix", "probability", "interval")))
    shares = [row["token_share"] for row in rows]
    axes.plot(shares, range(len(rows)), "x", color="C1", label="share of tokens")
    axes.set_xlabel("probability on a novel stem")
    axes.legend()


def _held_out(axes: Axes, model: ModelResult, test: dict[str, Any]) -> None:
    rows = test["affixes"]
    _cloud(axes, [(row["affix"], row["observed"] + 1, row[model.name] + 1) for row in rows])
    axes.axline((1, 1), (10, 10), color="grey", linewidth=0.5)
    axes.set(xlabel="new words observed, plus 1", ylabel="predicted, plus 1")


def figures(result: Morphology) -> dict[str, str]:
    """Each figure's text by its file name; an analysis with nothing to show has none."""
    first, test = result.model, result.held_out or {}
    wanted: list[tuple[str, Any, Callable[[Axes, ModelResult], None]]] = [
        ("affixes", first.affixes or first.patterns, _affixes),
        ("baayen_p", first.correlations["suffixes"], partial(_baayen, key="p", name="P")),
        (
            "baayen_p_star",
            first.correlations["suffixes"],
            partial(_baayen, key="p_star", name="P*"),
        ),
        ("ordering", first.ordering["suffixes"], _ordering),
        ("competition", first.competition, _competition),
        ("wug_test", first.wug_test, _wug_test),
        ("held_out", test.get("affixes"), partial(_held_out, test=test)),
    ]
    drawn = {}
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph|Matplotlib currently"
        )  # the viewer's fonts draw it
        for name, draw in [(name, draw) for name, shown, draw in wanted if shown]:
            figure, text = (
                Figure((4 * len(result.models), 3.2), layout="constrained"),
                io.StringIO(),
            )
            panels = figure.subplots(1, len(result.models), squeeze=False)[0]
            for axes, model in zip(panels, result.models.values(), strict=True):
                draw(axes, model)
                axes.set_title(model.name.upper())
            figure.savefig(text, format="svg", metadata={"Date": None})
            drawn[f"{name}.svg"] = text.getvalue()
    return drawn
