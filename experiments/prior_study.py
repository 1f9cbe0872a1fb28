"""Thin's study of the prior (his Figures 2 to 6), simulated and exact, and the same after data."""

import time
from argparse import Namespace
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator

from experiments.cases import add_search, searched
from experiments.output import Output, Plot, conduct, parser_of
from grammarnn.cli.options import whole_number
from grammarnn.corpora.corpus import Corpus
from grammarnn.corpora.sources import read_corpus
from grammarnn.models.greibach.predictive import census
from grammarnn.models.greibach.predictive.arities import posterior_all_pass, prior_all_pass
from grammarnn.models.greibach.prior import Prior, Problem
from grammarnn.workflows.explanation.predictions import posterior_of
from grammarnn.workflows.jobs import Jobs

CONCENTRATIONS = (1, 5, 10)
ARITIES = {"context-free": (0.2, 0.3, 0.4), "regular": (0.3, 0.4, 0.5)}
CELLS = [
    (name, m1, m2, arity)
    for name, arities in ARITIES.items()
    for m1, m2, arity in product(CONCENTRATIONS, CONCENTRATIONS, arities)
]
MODELS = [(Prior(m1, m2, arity, arity), name == "regular") for name, m1, m2, arity in CELLS]
TRUNCATIONS = [2**power for power in range(11)]
CORPORA = ["example:anbn", "example:reber", "example:abn"]
SCATTERED = 20  # grammars of each cell, in the figure of agreement
QUICK = {"grammars": 10, "strings": 200, "plain": 1, "posterior": ["example:anbn"], "search": 0.05}

Row = dict[str, Any]


def _figures(taken: census.Census) -> Row:
    """Means over the grammars, exact unless they are called simulated."""
    simulated, exact = census.summarise(taken.counts), census.summarise(taken.chances)
    errors = np.sqrt(exact.variance / np.maximum(taken.counts[:, :-1].sum(1), 1))
    low, high = np.nanquantile(exact.mean, [0.025, 0.975])
    return {
        "mean length": np.nanmean(exact.mean),
        "2.5%": low,
        "97.5%": high,
        "median length": np.nanmean(exact.median),
        "ends by 100": exact.ended.mean(),
        "extinction": taken.extinction.mean(),
        "simulated mean": np.nanmean(simulated.mean),
        "simulated median": np.nanmean(simulated.median),
        "simulated ends": simulated.ended.mean(),
        "means within 2 errors": np.mean(abs(simulated.mean - exact.mean) <= 2 * errors),
        "least p-value": census.agreement(taken).min(),
    }


def _cell(
    model: tuple[Prior, bool], grammars: int, strings: int, rng: Generator
) -> tuple[Row, np.ndarray]:
    """Its figures, and some grammars' exact and simulated mean lengths."""
    taken = census.prior_census(*model, grammars, strings, rng)
    means = [census.summarise(table[:SCATTERED]).mean for table in (taken.chances, taken.counts)]
    return _figures(taken), np.transpose(means)


def _prior(options: Namespace, rng: Generator, jobs: Jobs, output: Output) -> None:
    census.prior_census(*MODELS[0], 1, 1, rng.spawn(1)[0])  # loads the kernels
    sizes, start = (options.grammars, options.strings), (time.perf_counter(), time.process_time())
    calls = [(model, *sizes, own) for model, own in zip(MODELS, rng.spawn(len(CELLS)), strict=True)]
    results = list(jobs.map("cells", _cell, calls, threads=True))
    wall, processor = time.perf_counter() - start[0], time.process_time() - start[1]
    rows: list[Row] = []
    points = []
    for (name, m1, m2, arity), (found, means) in zip(CELLS, results, strict=True):
        rows.append({"class": name, "m1": m1, "m2": m2, "rate or p": arity} | found)
        points += [{"class": name, "exact mean": x, "simulated mean": y} for x, y in means]
    output.table("prior", rows)
    lines = [dict(each) for each in rows]
    for each in lines:
        each["panel"] = f"{each['class']}, m2 = {each['m2']}"
        each["line"] = f"rate or p = {each['rate or p']}"
    plot = Plot("m1", "mean length", "line", "panel", one_scale=True)
    spread = plot._replace(scales=("linear", "log"), interval=("2.5%", "97.5%"))
    output.figure("mean_length", lines, spread)
    output.figure("median_length", lines, plot._replace(y="median length"))
    branching = [each for each in lines if each["class"] != "regular"]
    output.figure("extinction", branching, plot._replace(y="extinction"))
    plot = Plot("exact mean", "simulated mean", "class", scales=("log", "log"), joined=False)
    output.figure("agreement", points, plot)
    count = len(CELLS) * options.grammars
    agreement = {
        "grammars": count,
        "means within 2 errors": np.mean([each["means within 2 errors"] for each in rows]),
        "least p-value x grammars": min(count * min(each["least p-value"] for each in rows), 1.0),
    }
    output.table("agreement", [agreement])
    if options.plain:
        output.table("speed", [_speed(options, wall, processor, rng)])


def _speed(options: Namespace, wall: float, processor: float, rng: Generator) -> Row:
    """The two simulations are timed on fewer grammars, and scaled up."""
    times, fast = [time.process_time()], min(20 * options.plain, options.grammars)
    for model in MODELS:
        census.plain_counts(*model, options.plain, options.strings, rng)
    times.append(time.process_time())
    for model in MODELS:
        census.prior_census(*model, fast, options.strings, rng, exact=False)
    plain, alone = np.diff([*times, time.process_time()]) * options.grammars / (options.plain, fast)
    return {
        "plain simulation, CPU s": plain,
        "simulation, CPU s": alone,
        "ratio": plain / alone,
        "with exact figures, CPU s": processor,
        "wall s": wall,
    }


def _posterior(corpus: Corpus, options: Namespace, rng: Generator) -> tuple[list[Row], np.ndarray]:
    rows = []
    for name, modes in searched(corpus, Prior(), options.search, rng).items():
        posterior = posterior_of(Problem(corpus, Prior(), name == "regular"), modes, 1.0, rng)
        taken = census.posterior_census(posterior, options.grammars, options.strings, rng)
        rows.append({"class": name} | _figures(taken))
    return rows, posterior_all_pass(posterior, TRUNCATIONS, rng)


def study(options: Namespace, rng: Generator, jobs: Jobs, output: Output) -> None:
    streams = rng.spawn(len(options.posterior))
    calls = [
        (read_corpus(source), options, own)
        for source, own in zip(options.posterior, streams, strict=True)
    ]
    _prior(options, rng, jobs, output)
    curves = {
        ("prior", f"m2 = {m2}, rate = {rate}"): prior_all_pass(m2, rate, TRUNCATIONS)
        for m2, rate in product(CONCENTRATIONS, ARITIES["context-free"][::2])
    }
    rows = []
    results = jobs.map("posteriors", _posterior, calls, here=len(calls) < 4)
    for source, (found, curve) in zip(options.posterior, results, strict=True):
        rows += [{"corpus": source} | each for each in found]
        curves["posterior", source] = curve
    if rows:
        output.table("posterior", rows)
    chances = [
        {"under": under, "case": case, "non-terminals": size, "all mean arities at most 1": chance}
        for (under, case), curve in curves.items()
        for size, chance in zip(TRUNCATIONS, curve, strict=True)
    ]
    output.table("mean_arity", chances, shown=False)
    plot = Plot("non-terminals", "all mean arities at most 1", "case", "under", ("log", "linear"))
    output.figure("mean_arity", chances, plot._replace(one_scale=True))


def main(argv: Sequence[str] | None = None) -> None:
    parser = parser_of(__doc__)
    add, count = parser.add_argument, whole_number(1)
    add("--grammars", type=count, default=500, help="in each cell")
    add("--strings", type=count, default=3000, help="from each grammar")
    add("--plain", type=whole_number(0), default=4, help="grammars a cell to time plainly")
    add("--posterior", nargs="*", default=CORPORA, help="corpora")
    add_search(parser)
    conduct("prior_study", study, parser, QUICK, argv)


if __name__ == "__main__":
    main()
