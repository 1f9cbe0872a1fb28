"""The kinds of plot that the reports share. A value that is null in the JSON is left out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from grammarnn.reports.sheet import BLUE, FAINT, MUTED, SIZE, Sheet, width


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


def scatter(sheet: Sheet, axes: Axes, points: Sequence[tuple[str, float, float]]) -> None:
    """The first few points are named, unless they would hide each other. Set the scales first."""
    places = floats([point[1:] for point in points]).reshape(-1, 2)
    axes.plot(*places.T, "o", color=BLUE, markersize=3, alpha=0.6, markeredgewidth=0)
    axes.margins(0.08)
    axes.autoscale_view()
    named: list[np.ndarray] = []
    for (label, x, y), place in zip(points[:5], axes.transData.transform(places), strict=False):
        text = sheet.label(label)
        if all((abs(place - other) > (60, SIZE)).any() for other in named):
            sign = -1 if place[0] > axes.bbox.intervalx.mean() else 1
            side: dict[str, Any] = {"ha": "left" if sign > 0 else "right", "va": "center"}
            axes.annotate(text, (x, y), (4 * sign, 0), textcoords="offset points", size=7, **side)
            named.append(place)


def logarithmic(axes: Axes) -> None:
    axes.set(xscale="log", yscale="log")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(plain)
        axis.set_minor_locator(NullLocator())
        axis.get_major_locator().set_params(numticks=5)


def nats(axes: Axes, values: Any) -> None:
    """An x axis through zero. Where differences span powers of ten, it is logarithmic far out."""
    known = np.nan_to_num(floats(values))
    low, high = min(known.min(), 0.0), max(known.max(), 0.0)
    if (reach := max(-low, high)) > 100:
        powers = 10.0 ** np.arange(np.log10(reach) // 1, 0, -2 if reach > 1e4 else -1)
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
