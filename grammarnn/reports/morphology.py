"""The content of a report of `morphology`. A figure has a panel for each model."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import groupby, islice

from matplotlib.axes import Axes

from grammarnn.corpora.trees import parse_tree, subtrees
from grammarnn.reports import plots, trees
from grammarnn.reports.content import Content, Json
from grammarnn.reports.plots import Dots
from grammarnn.reports.sheet import MUTED, ORANGE, Drawing, Sheet
from grammarnn.workflows.productivity.fitting import MAX_R_HAT
from grammarnn.workflows.productivity.predictions import MASS
from grammarnn.workflows.productivity.settings import CHAINS

ROWS, TREES = 10, 7
TITLES = {
    "fg": "fragment grammar",
    "ag": "adaptor grammar",
    "mag": "MAP adaptor grammar",
    "mdpcfg": "multinomial-Dirichlet PCFG",
    "dop1": "data-oriented parsing, weighted by tokens",
    "gdmn": "data-oriented parsing, Goodman's estimator",
}

Points = list[tuple[str, float, float]]


def _ranked(model: Json) -> list[Json]:
    return list(model["affixes"] or model["patterns"])


def _close_to_the_first(model: Json) -> int:
    """How many affixes have an interval that reaches the most productive one's."""
    intervals = [row["p_star_interval"] for row in _ranked(model)]
    if not intervals or None in intervals:
        return 0
    return sum(high >= intervals[0][0] for _, high in intervals[1:])


def _column(rows: list[Json], key: str) -> list:
    return [row[key] for row in rows]


def _titled(panels: list[Axes], models: Json) -> list[Axes]:
    for axes, name in zip(panels, models if len(models) > 1 else (), strict=False):
        axes.set_title(name.upper(), loc="left", x=-0.03, y=1, ha="right", size=8, weight="bold")
    return panels


def _rows(
    sheet: Sheet, models: Json, rows: Callable[[Json], list[Json]], label: Callable[[Json], str]
) -> list[tuple[Axes, list[Json]]]:
    tables = [rows(model)[:ROWS] for model in models.values()]
    panels = plots.rows(sheet, [list(map(label, table)) for table in tables])
    return list(zip(_titled(panels, models), tables, strict=True))


def _affixes(models: Json, sheet: Sheet) -> None:
    for axes, rows in _rows(sheet, models, _ranked, lambda row: row["affix"]):
        plots.dots(axes, Dots(_column(rows, "p_star"), _column(rows, "p_star_interval")))
        axes.set_xlim(left=0)
        plots.caption_x(axes, "P*: probability on a novel stem")


def _contest(row: Json) -> str:
    first, second, after = (row[key].rpartition(":")[0] for key in ("first", "second", "after"))
    return f"{first} over {second}, after {after}"


def _competition(models: Json, sheet: Sheet) -> None:
    for axes, rows in _rows(sheet, models, lambda model: model["competition"], _contest):
        means = Dots(_column(rows, "log_odds"), _column(rows, "interval"), name="mean")
        plots.dots(axes, means, Dots(_column(rows, "median"), (), ORANGE, "x", "median"))
        axes.axvline(0, color=MUTED, linewidth=0.5, zorder=0)
        plots.caption_x(axes, "log odds on a novel stem")
        plots.legend(axes)


def _rival_groups(model: Json, each: int) -> list[Json]:
    groups = groupby(model["wug_test"], lambda row: (row["categories"], row["kind"]))
    return [row for _, group in groups for row in islice(group, each)]


def _wug_test(models: Json, sheet: Sheet) -> None:
    for axes, rows in _rows(sheet, models, partial(_rival_groups, each=3), lambda r: r["affix"]):
        chances = Dots(_column(rows, "probability"), _column(rows, "interval"), name="model")
        plots.dots(axes, chances, Dots(_column(rows, "token_share"), (), ORANGE, "x", "tokens"))
        axes.set(xlim=(-0.03, 1.03), xticks=[0, 0.5, 1])
        plots.caption_x(axes, "share among rivals")
        plots.legend(axes)


def _clouds(clouds: dict[str, Points], x: str, y: str, scale: str, sheet: Sheet) -> None:
    """`scale` is linear, log, or diagonal: logarithmic, with the line on which x equals y."""
    panels = _titled(sheet.panels(len(clouds), 56, 140), clouds)
    for axes, points in zip(panels, clouds.values(), strict=True):
        if points and scale == "diagonal":
            ends = 1, max(max(point[1:]) for point in points)
            axes.plot(ends, ends, color=MUTED, linewidth=0.5)
        plots.scatter(sheet, axes, points, logarithmic=scale != "linear")
        plots.caption_x(axes, x)
        plots.caption_y(axes, y, 45)


def _baayen(model: Json, key: str) -> Points:
    used = (a for a in model["affixes"] if a["kind"] == "suffix" and a["hapaxes"] and a[key])
    return [(a["affix"].rpartition(":")[0], a[f"baayen_{key}"], a[key]) for a in used]


def _ordering(model: Json) -> Points:
    rows = [row for row in model["ordering"]["suffixes"] if row["log_odds"] is not None]
    rows.sort(key=lambda row: -abs(row["log_odds"]))
    return [(row["suffix"], row["mean_rank"], row["log_odds"]) for row in rows]


def _forecasts(test: Json, name: str) -> Points:
    rows = sorted(test["affixes"], key=lambda row: -row["observed"])
    return [(r["affix"].rpartition(":")[0], r["observed"] + 1, r[name] + 1) for r in rows]


def _trees(noted: list[tuple[str, str]]) -> list[trees.Shown]:
    shown = (trees.Shown(parse_tree(text), note=note) for text, note in noted)
    small = (each for each in shown if len(list(subtrees(each.tree))) <= trees.LEAVES)
    return list(islice(small, TREES))


def content(result: Json, top: int) -> Content:
    models, test = result["models"], result["held_out"]
    first, drawings = models[result["model"]], dict[str, Drawing]()
    for name, rows, drawing in (
        ("affixes", _ranked(first), _affixes),
        ("competition", first["competition"], _competition),
        ("wug_test", first["wug_test"], _wug_test),
    ):
        if rows:
            drawings[name] = partial(drawing, models)

    def add(name: str, clouds: list[Points], x: str, y: str, scale: str) -> None:
        if any(clouds):
            drawings[name] = partial(_clouds, dict(zip(models, clouds, strict=True)), x, y, scale)

    for key, symbol in (("p", "P"), ("p_star", "P*")):
        clouds = [_baayen(model, key) for model in models.values()]
        add(f"baayen_{key}", clouds, f"Baayen's {symbol}", f"the model's {symbol}", "log")
    clouds = list(map(_ordering, models.values()))
    add("ordering", clouds, "mean rank", "log odds of second place", "linear")
    clouds = [_forecasts(test, name) for name in models if test]
    add("held_out", clouds, "new words observed, plus 1", "forecast, plus 1", "diagonal")
    examples = [(a["example"], "") for a in _ranked(first)[: 2 * TREES] if a["example"]]
    stored = [
        (fragment["fragment"], f"weight {fragment['weight']:,.1f}")
        for fragment in first["fragments"]
        if fragment["open_slots"]
    ]
    for name, shown in (("words", _trees(examples)), ("fragments", _trees(stored))):
        if shown:
            drawings[name] = partial(trees.diagram, shown)
    values = {"titles": TITLES, "mass": MASS, "top": top, "chains": CHAINS, "first": first}
    values["kinds"] = Counter(affix["kind"] for affix in first["affixes"] + first["patterns"])
    return Content(values | {"close": _close_to_the_first(first), "max_r_hat": MAX_R_HAT}, drawings)
