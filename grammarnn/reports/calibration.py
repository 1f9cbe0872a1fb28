"""The content of a report of `calibrate`, alone or within that of a comparison.

Both figures are always drawn, so that a new calibration leaves none of an earlier one behind.
"""

from functools import partial

import numpy as np
from matplotlib.ticker import NullLocator

from grammarnn.reports import plots
from grammarnn.reports.content import Content, Json
from grammarnn.reports.plots import Dots, floats
from grammarnn.reports.sheet import BLUE, FAINT, INK, ORANGE, Sheet
from grammarnn.workflows.effort import THRESHOLD

FACTOR = "log Bayes factor, context-free over regular"
ROWS = 30


def _nulls(calibration: Json, sheet: Sheet) -> None:
    nulls, power = calibration["nulls"], calibration["power"]
    observed = calibration["observed"]["log_bayes_factor"]
    axes, *more = sheet.panels(2 if power else 1, 48, 110)
    for row, null in enumerate(nulls):
        values = floats(null["log_bayes_factors"])
        scattered = row + 0.4 * (np.arange(len(values)) * 0.618 % 1)
        axes.plot(values, scattered, "o", color=BLUE, markersize=3, alpha=0.6, markeredgewidth=0)
        name = null["name"].replace("_", " ").capitalize()
        axes.text(0.01, row - 0.2, name, transform=axes.get_yaxis_transform(), backgroundcolor="w")
    axes.axvline(observed, color=ORANGE, linewidth=1.2, label="the corpus", zorder=4)
    axes.set(yticks=[], ylim=(len(nulls) - 0.35, -0.5))
    axes.spines.left.set_visible(False)
    plots.nats(axes, [observed, *(value for null in nulls for value in null["log_bayes_factors"])])
    plots.caption_x(axes, FACTOR)
    plots.legend(axes)
    for axes in more:
        sizes = floats([size["sequences"] for size in power["sizes"]])
        for key, name, colour, style, shift in (
            ("context_free", "context-free", INK, "s--", 0.98),
            ("recursion", "recursion supported", ORANGE, "o-", 1.02),
        ):
            rate, low, high = ([s[key][k] for s in power["sizes"]] for k in ("rate", "low", "high"))
            axes.vlines(sizes * shift, low, high, colors=colour, linewidth=0.6)
            axes.plot(sizes * shift, rate, style, color=colour, markersize=4, lw=1, label=name)
        axes.set(xscale="log", xlim=(sizes.min() / 1.3, sizes.max() * 1.3), ylim=(-0.05, 1.05))
        axes.set_xticks(sizes, list(map(plots.plain, sizes)))
        axes.xaxis.set_minor_locator(NullLocator())
        plots.shares(axes)
        plots.caption_x(axes, "sequences in a sample")
        plots.caption_y(axes, "power")
        plots.legend(axes)


def _robustness(calibration: Json, sheet: Sheet) -> None:
    whole = [("The corpus", calibration["observed"])]
    groups = [
        whole + [(outcome[key], outcome) for outcome in calibration[part][:ROWS]]
        for part, key in (("sensitivity", "prior"), ("individuals", "name"))
        if calibration[part]
    ] or [whole]
    panels = plots.rows(sheet, [[name for name, _ in group] for group in groups], top=4)
    for axes, group in zip(panels, groups, strict=True):
        values, errors = floats([(each["log_bayes_factor"], each["error"]) for _, each in group]).T
        ends = np.stack([values - 2 * errors, values + 2 * errors], 1)
        plots.nats(axes, ends)
        axes.axvspan(-THRESHOLD, THRESHOLD, color=FAINT, linewidth=0, zorder=-1)
        plots.dots(axes, Dots(values, ends, INK))
        plots.caption_x(axes, FACTOR)


def content(calibration: Json) -> Content:
    drawings = {"calibration": _nulls, "robustness": _robustness}
    return Content(
        {"calibration": calibration, "plotted": ROWS},
        {name: partial(drawing, calibration) for name, drawing in drawings.items()},
    )
