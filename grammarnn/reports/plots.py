"""The kinds of plot that the reports share. A value that is null in the JSON is left out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from grammarnn.reports.sheet import BLUE, FAINT, MUTED, Sheet, width

NAMED = 6


class Dots(NamedTuple):
    """A value for each row, and perhaps an interval. Those with a `name` are in the legend."""

    values: Sequence[float | None] | np.ndarray
    intervals: Sequence[Sequence[float | None] | None] | np.ndarray = ()
    colour: str = BLUE
    marker: str = "o"
    name: str | None = None
    shift: float = 0.0  # rows


def floats(values: Any) -> np.ndarray:
    return np.array(values, float)


def plain(value: float, _: object = None) -> str:
    """A tick's label, without the markup for formulae that matplotlib would use."""
    return (f"{value:,.0f}" if abs(value) >= 1000 else f"{value:g}").replace("-", "\N{MINUS SIGN}")


def rows(
    sheet: Sheet, labels: Sequence[Sequence[str]], top: float = 18, row: float = 13
) -> list[Axes]:
    """For each list of labels, a panel with a row for each."""
    shown = [[sheet.label(label, 44) for label in panel] for panel in labels]
    left = max((width(label) for panel in shown for label in panel), default=0) + 10
    count = max(2, *map(len, shown))
    panels = sheet.panels(len(shown), left, row * count, top)
    for axes, panel in zip(panels, shown, strict=True):
        across = axes.get_yaxis_transform()
        for place, label in enumerate(panel):
            axes.text(-0.03, place, label, ha="right", va="center", transform=across)
        axes.hlines(range(len(panel)), 0, 1, colors=FAINT, lw=0.4, transform=across, zorder=0)
        axes.set(yticks=[], ylim=(count - 0.4, -0.6))
        axes.spines.left.set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.xaxis.set_major_formatter(plain)
    return panels


def dots(axes: Axes, *series: Dots) -> None:
    for values, intervals, colour, marker, name, shift in series:
        places = np.arange(len(values)) + shift
        if len(intervals):
            low, high = floats([(None, None) if each is None else each for each in intervals]).T
            axes.hlines(places, low, high, colors=colour, linewidth=1.1)
        axes.plot(floats(values), places, marker, color=colour, markersize=4, label=name)


def scatter(
    sheet: Sheet, axes: Axes, points: Sequence[tuple[str, float, float]], logarithmic: bool
) -> None:
    """The first few points that have room beside them are named."""
    values = floats([point[1:] for point in points]).reshape(-1, 2)
    axes.plot(*values.T, "o", color=BLUE, markersize=3, alpha=0.6, markeredgewidth=0)
    if logarithmic and points:
        axes.set(xscale="log", yscale="log")
        for axis, limit in ((axes.xaxis, axes.set_xlim), (axes.yaxis, axes.set_ylim)):
            low, high = np.log10(axis.get_data_interval())
            if high - low < 2:  # so that two powers of ten are marked
                low, high = np.floor(low), np.floor(high) + 1
            limit(10 ** (low - 0.15), 10 ** (high + 0.15))
            axis.set(major_locator=LogLocator(numticks=5), minor_locator=NullLocator())
            axis.set_major_formatter(plain)
    axes.autoscale_view()
    places, named = axes.transData.transform(values), 0
    for (label, x, y), place in zip(points[: 5 * NAMED], places, strict=False):
        text, sign = sheet.label(label), 1 if place[0] < axes.bbox.intervalx.mean() else -1
        centre = place + np.array([sign * (4 + width(text, 7) / 2), 0])
        if named < NAMED and (abs(places - centre) > (width(text, 7) / 2 + 2, 5)).any(1).all():
            side: dict[str, Any] = {"ha": "left" if sign > 0 else "right", "va": "center"}
            axes.annotate(text, (x, y), (4 * sign, 0), textcoords="offset points", size=7, **side)
            lift = np.array([0, 3])
            covered = centre + np.outer(np.linspace(-0.5, 0.5, 9), (width(text, 7), 0))
            places, named = np.vstack([places, covered - lift, covered + lift]), named + 1


def nats(axes: Axes, values: Any) -> None:
    """An x axis through zero. Where differences span powers of ten, it is logarithmic far out."""
    known = np.nan_to_num(floats(values))
    low, high = min(known.min(), 0.0), max(known.max(), 0.0)
    if (reach := max(-low, high)) > 100:
        decades = np.log10(np.maximum([-low, high], 1)).sum()
        powers = 10.0 ** np.arange(np.log10(reach) // 1, 0, -2 if decades > 4 else -1)
        axes.set_xscale("symlog", linthresh=10)
        axes.set_xticks([tick for tick in (*-powers, 0, *powers) if low <= tick <= high])
        axes.xaxis.set_major_formatter(plain)
        axes.xaxis.set_minor_locator(NullLocator())
    axes.axvline(0, color=MUTED, linewidth=0.5, zorder=0)


def shares(axes: Axes) -> None:
    """A y axis of percentages."""
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")


def caption_x(axes: Axes, text: str) -> None:
    """The x axis's label, set against its right end so that a long one stays on the sheet."""
    axes.set_xlabel(text, loc="right")
    axes.xaxis.set_label_coords(1, -19 / axes.bbox.height)


def caption_y(axes: Axes, text: str, away: float = 35) -> None:
    axes.set_ylabel(text)
    axes.yaxis.set_label_coords(-away / axes.bbox.width, 0.5)


def legend(axes: Axes) -> None:
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0, borderpad=0.2)
