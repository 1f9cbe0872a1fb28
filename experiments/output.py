"""What an experiment is made of: its common options, and a run folder of tables and figures."""

import math
from argparse import ArgumentDefaultsHelpFormatter, ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.transforms import Affine2D

from experiments.reference import header, row
from grammarnn.cli.options import add_jobs, add_run_folder, add_seed
from grammarnn.corpora.tables import spreadsheet_text
from grammarnn.errors import InputError
from grammarnn.reports.sheet import Sheet, draw
from grammarnn.workflows.jobs import Jobs
from grammarnn.workflows.monitor import Monitor
from grammarnn.workflows.run_folder import RunFolder, claim

Rows = Sequence[Mapping[str, Any]]
_PLACE = ("out", "overwrite", "resume", "jobs", "scheduler")  # these change no result


class Plot(NamedTuple):
    """Columns of a table: `y` against `x`, a line for each `line` and axes for each `panel`."""

    x: str
    y: str
    line: str
    panel: str | None = None
    scales: tuple[str, str] = ("linear", "linear")
    interval: tuple[str, str] | None = None
    joined: bool = True
    one_scale: bool = False  # for the y axes of all panels


class Output:
    def __init__(self, run: RunFolder, monitor: Monitor) -> None:
        self._run, self._monitor = run, monitor

    def table(self, name: str, rows: Rows, *, shown: bool = True) -> None:
        """Keep `name.tsv` in full precision, and print it as Markdown."""
        text = spreadsheet_text(list(rows[0]), (list(each.values()) for each in rows))
        self._run.write_text(f"{name}.tsv", text)
        if shown:
            self._monitor.text(name, text)
            header(*rows[0])
            for each in rows:
                row(*map(_cell, each.values()))

    def figure(self, name: str, rows: Rows, plot: Plot) -> None:
        """Keep `name.svg`, and send each line to TensorBoard, with `x` rounded as the step.

        Points that are not joined are sent only if `x` is a count.
        """
        panels: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
        for each in sorted(rows, key=lambda each: each[plot.x]):
            if math.isfinite(each[plot.y]):
                panel, line = str(each[plot.panel]) if plot.panel else "", str(each[plot.line])
                panels[panel][line].append(each)
                if plot.joined or isinstance(each[plot.x], int):
                    tag = "/".join(filter(None, (name, panel, line)))
                    self._monitor.scalar(tag, each[plot.y], round(each[plot.x]))
        lines = list(dict.fromkeys(str(each[plot.line]) for each in rows))
        titles = dict.fromkeys(str(each[plot.panel]) if plot.panel else "" for each in rows)
        ordered = {title: panels[title] for title in titles}
        drawn = draw({name: partial(_draw, ordered, lines, plot)})[name]
        self._run.write_text(f"{name}.svg", drawn.svg.decode())


def _cell(value: object) -> object:
    """Two decimals, unless they would show a number as 0 or 1 that is not."""
    if isinstance(value, float) and 0 < abs(value) < 0.1:
        return f"{value:.2g}"
    return f"{value:.5f}" if isinstance(value, float) and 0.99 < value < 1 else value


def _draw(
    panels: Mapping[str, Mapping[str, Rows]], names: list[str], plot: Plot, sheet: Sheet
) -> None:
    count = max(len(panels), 1)
    *places, key = sheet.panels(count + 1, left=52, height=130)
    handles = {}
    for axes, (title, lines) in zip(places, panels.items(), strict=False):
        axes.set(title=title, xlabel=plot.x, ylabel=plot.y)
        if plot.one_scale:
            axes.sharey(places[0])
        for place, (name, points) in enumerate(lines.items()):
            x, y = ([each[column] for each in points] for column in (plot.x, plot.y))
            colour, line = f"C{names.index(name)}", "-" if plot.joined else ""
            (handles[name],) = axes.plot(x, y, f"o{line}", color=colour, ms=2.5, lw=1)
            if plot.interval:
                low, high = ([each[column] for each in points] for column in plot.interval)
                bars = axes.vlines(x, low, high, color=colour, lw=0.8)
                aside = 2 * place + 1 - len(lines)  # so that no bar hides another
                bars.set_transform(axes.transData + Affine2D().translate(aside, 0))
        for letter, axis, scale in zip("xy", (axes.xaxis, axes.yaxis), plot.scales, strict=True):
            if scale != "linear":
                axes.set(**{f"{letter}scale": scale})
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")
    key.set_axis_off()
    key.legend(handles.values(), handles, loc="upper left", ncols=1 + len(handles) // 10)


def parser_of(description: str | None) -> ArgumentParser:
    parser = ArgumentParser(description=description, formatter_class=ArgumentDefaultsHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="default to sizes that take seconds")
    add_seed(parser, 0)
    add_run_folder(parser)
    add_jobs(parser)
    return parser


def conduct(
    name: str,
    study: Callable[[Namespace, np.random.Generator, Jobs, Output], None],
    parser: ArgumentParser,
    quick: Mapping[str, Any],
    argv: Sequence[str] | None,
) -> None:
    """Run a study into `--out`, by default runs/NAME. `quick` holds the defaults of `--quick`."""
    parser.set_defaults(out=f"runs/{name}", **(quick if parser.parse_args(argv).quick else {}))
    options = parser.parse_args(argv)
    settings = {key: value for key, value in vars(options).items() if key not in _PLACE}
    again = {"overwrite": options.overwrite, "resume": options.resume}
    try:
        with (
            claim(options.out, name, settings, data=name, **again) as run,
            Jobs(options.jobs, options.scheduler, run.checkpoints) as jobs,
            Monitor(run.events, silent=True) as monitor,
        ):
            study(options, np.random.default_rng(options.seed), jobs, Output(run, monitor))
    except InputError as error:
        parser.exit(2, f"{name}: {error}\n")
