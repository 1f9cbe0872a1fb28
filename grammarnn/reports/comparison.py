"""The content of a report of `compare`."""

from functools import partial
from os.path import basename

import numpy as np
from matplotlib.ticker import MaxNLocator

from grammarnn.corpora.corpus import Corpus
from grammarnn.reports import automaton, plots, railroad, trees
from grammarnn.reports.content import Content, Json
from grammarnn.reports.plots import Dots, floats
from grammarnn.reports.sheet import BLUE, FAINT, INK, MUTED, ORANGE, Drawing, Sheet
from grammarnn.reports.usage import Usage, usage_of
from grammarnn.workflows.effort import THRESHOLD
from grammarnn.workflows.explanation.explain import LEAST_DRIVER, MISFIT, TITLES

NAMES = {"regular": "regular", "context_free": "context-free"}
LOOKS = {"regular": (BLUE, "o"), "context_free": (ORANGE, "s"), "rival": (MUTED, "D")}
BINS, PARSES, LOW_ORDER = 30, 3, 2


def _models(result: Json) -> list[Json]:
    """The classes and their rivals, the best first. Of high Markov orders, the best is `shown`."""
    classes = [result[k] | {"description": TITLES[k], "kind": k, "bound": False} for k in NAMES]
    models = [*classes, *(rival | {"kind": "rival"} for rival in result["rivals"])]
    lead = result["context_free"]["log_evidence"]
    known = [
        m | {"lead": m["log_evidence"] - lead} for m in models if m["log_evidence"] is not None
    ]
    ranked = sorted(known, key=lambda model: -model["log_evidence"])
    chains = [model for model in ranked if model.get("name", "").startswith("markov_")]
    high = [m for m in chains[1:] if int(m["name"].removeprefix("markov_")) > LOW_ORDER]
    return [model | {"shown": model not in high} for model in ranked]


def _ranking(models: list[Json], held_out: bool, sheet: Sheet) -> None:
    models = [model for model in models if model["shown"]]
    names = (model["description"].partition(" (")[0].replace("Markov ", "") for model in models)
    [axes] = plots.rows(sheet, [[name.capitalize() for name in names]], top=4)
    if held_out:
        keys = "difference", "difference_error"
        values, errors = floats([[model["held_out"][key] for model in models] for key in keys])
    else:
        values, errors = floats([[model[key] for model in models] for key in ("lead", "error")])
    ends = np.stack([values - 2 * errors, values + 2 * errors], 1)
    plots.nats(axes, ends)
    for kind, look in LOOKS.items():
        own = np.where([model["kind"] == kind for model in models], 0, np.nan)
        plots.dots(axes, Dots(values + own, ends + own[:, None], *look))
    what = "held-out log likelihood" if held_out else "log evidence"
    plots.caption_x(axes, f"{what}, minus the context-free class's")


def _replicates(runs: list[Json], sheet: Sheet) -> None:
    names = [f"{number}. {run['estimator']}, " for number, run in enumerate(runs, 1)]
    labels = [name * (len(runs) > 1) + title for name in names for title in NAMES.values()]
    [axes] = plots.rows(sheet, [labels], top=4, row=20)
    for row, (run, side) in enumerate((run, side) for run in runs for side in NAMES):
        values, (colour, marker) = floats(run[side]["replicates"]), LOOKS[side]
        places = row + 0.4 * (np.arange(len(values)) + 0.5) / len(values) - 0.2
        axes.plot(values, places, marker, color=colour, markersize=4, fillstyle="none", mew=0.7)
        axes.plot(floats([run[side]["log_evidence"]]), row, "|", color=INK, markersize=11)
    plots.caption_x(axes, "log evidence")


def _depths(shares: list[float], sheet: Sheet) -> None:
    [axes] = sheet.panels(1, 48, 90, top=8)
    axes.bar(range(1, len(shares) + 1), shares, color=ORANGE, width=0.7)
    axes.set_xlim(0.3, max(len(shares), 5) + 0.7)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    plots.shares(axes)
    plots.caption_x(axes, "most symbols on the stack")
    plots.caption_y(axes, "sequences")


def _lengths(result: Json, corpus: Corpus, sheet: Sheet) -> None:
    seen = np.bincount(list(map(len, corpus.sequences)))[1:] / len(corpus.sequences)
    step = -(-len(seen) // BINS)
    shown = len(seen) + 1 + len(seen) // 5  # the predictions stop at twice the longest
    count = -(-shown // step)
    edges = 0.5 + step * np.arange(count + 1)

    def binned(shares: np.ndarray) -> np.ndarray:
        return np.histogram(np.arange(len(shares)) + 1, edges, weights=shares)[0]

    [axes] = sheet.panels(1, 48, 130)
    axes.stairs(binned(seen), edges, fill=True, color=FAINT, label="observed")
    for side, name in NAMES.items():
        shares, (colour, marker) = floats(result[side]["lengths"]["distribution"]), LOOKS[side]
        centres = edges[1:] - step / 2
        axes.plot(centres, binned(shares), color=colour, marker=marker, ms=2, lw=0.7, label=name)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    plots.shares(axes)
    plots.caption_x(axes, "length in tokens" + f", in bins of {step}" * (step > 1))
    plots.caption_y(axes, "sequences")
    plots.legend(axes)


def _checks(checks: list[Json], sheet: Sheet) -> None:
    [axes] = plots.rows(sheet, [[check["name"].replace("_", " ") for check in checks]], row=16.25)
    keys = "median", "low", "high"
    spreads = floats([[[c[side][key] for key in keys] for c in checks] for side in NAMES])
    gaps = spreads - floats([check["observed"] for check in checks])[:, None]
    scaled = gaps / np.maximum(abs(np.nan_to_num(gaps)).max((0, 2)), 1e-9)[:, None]
    for rows, (side, name), shift in zip(scaled, NAMES.items(), (-0.19, 0.19), strict=True):
        plots.dots(axes, Dots(rows[:, 0], rows[:, 1:], *LOOKS[side], name, shift))
    axes.axvline(0, color=INK, linewidth=0.7, zorder=0)
    axes.set_xticks([-0.8, 0, 0.8], ["lower", "observed", "higher"])
    axes.set_xlim(-1.1, 1.1)
    plots.caption_x(axes, "simulated corpora, each row on its own scale")
    plots.legend(axes)


def _grammar(usage: Usage, side: str, sequences: int) -> tuple[Json, dict[str, Drawing]]:
    drawings, inward = dict[str, Drawing](), set()
    if usage.is_automaton:
        arrows = automaton.busiest(usage)
        shown = [rule for rules in arrows.values() for rule in rules]
        drawings[f"{side}_grammar"] = partial(automaton.diagram, usage, arrows)
        if len(shown) < len(usage.rules):
            drawings[f"{side}_matrix"] = partial(automaton.matrix, usage)
    else:
        blocks = railroad.busiest(usage)
        inward = railroad.embedding(usage, sequences)
        shown = [rule for rules in blocks.values() for rule in rules]
        drawings[f"{side}_grammar"] = partial(railroad.diagram, usage, blocks, inward)
    about = {"automaton": usage.is_automaton, "shown": len(shown), "share": usage.share(shown)}
    return about | {"embeds": bool(inward)}, drawings


def _parses(result: Json) -> list[trees.Shown]:
    states = {tuple(parse["tokens"]): parse["symbols"] for parse in result["regular"]["parses"]}
    return [
        trees.Shown(
            trees.greibach_tree(parse["tokens"], parse["symbols"], parse["arities"]),
            states.get(tuple(parse["tokens"]), ()),
            f"The first {trees.LEAVES} of {size} tokens" * (size > trees.LEAVES),
        )
        for parse in result["context_free"]["parses"][:PARSES]
        for size in [len(parse["tokens"])]
    ]


def _drivers(result: Json) -> list[Json]:
    """Those that matter, with the name of the file but not its folder."""
    return [
        driver | {"place": basename(driver.get("place") or "")}
        for driver in result["drivers"]
        if abs(driver["log_ratio"] or 0) >= LEAST_DRIVER
    ]


def content(result: Json, corpus: Corpus, others: list[Json]) -> Content:
    models, runs, grammars = _models(result), [result, *others], {}
    drawings: dict[str, Drawing] = {
        "evidence": partial(_ranking, models, False),
        "replicates": partial(_replicates, runs),
        "stack_depths": partial(_depths, result["nesting"]["stack_depths"]),
        "lengths": partial(_lengths, result, corpus),
        "checks": partial(_checks, result["checks"]),
    }
    if result["held_out"]:
        drawings["held_out"] = partial(_ranking, models, True)
    if parses := _parses(result):
        drawings["parses"] = partial(trees.diagram, parses)
    regular, context_free = (usage_of(result[side]["grammar"]) for side in NAMES)
    for side, usage in (("regular", regular), ("context_free", context_free)):
        grammars[side], drawn = _grammar(usage, side, len(corpus.sequences))
        if usage is regular or not usage.resembles(regular):
            drawings |= drawn
    best = max(NAMES, key=lambda side: result[side]["log_evidence"])
    ahead = models[0]["log_evidence"] - result[best]["log_evidence"]
    misfits = {
        side: [c["name"] for c in result["checks"] if (c[side]["p_value"] or 1) < MISFIT]
        for side in NAMES
    }
    values: Json = {"names": NAMES, "models": models, "runs": runs, "grammars": grammars}
    beaten = ahead - 2 * result[best]["error"] > THRESHOLD
    values |= {"best": best, "rival_ahead": ahead if beaten else None}
    values |= {"drivers": _drivers(result), "least_driver": LEAST_DRIVER}
    return Content(values | {"misfits": misfits, "misfit": MISFIT}, drawings)
