"""`compare` on real corpora, under the prior for which their floors are known.

Each run is the command itself, so its time and memory include start-up and all worker processes.
"""

import json
import time
from argparse import ArgumentParser
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np

from experiments.benchmark.timing import Cost, run_command
from experiments.reference import header, reference_values, row, shared
from grammarnn import Prior, read_corpus
from grammarnn.models.greibach.collapsed.filter import particle_filter
from grammarnn.models.greibach.prior import Problem
from grammarnn.workflows.compare import exercise_kernels
from grammarnn.workflows.effort import EFFORTS
from grammarnn.workflows.jobs import Jobs
from grammarnn.workflows.monitor import Monitor
from grammarnn.workflows.replicates import Replicates

CLASSES = ("regular", "context_free")


def compare_command(*arguments: object) -> tuple[Any, Cost]:
    output, cost = run_command("compare", "--json", *arguments)
    return json.loads(output), cost


def race_the_filter(path: Path, prior: Prior) -> None:
    """One quick replicate of `smc`, search included, against the filter with ten times as long."""
    corpus, rng, work = read_corpus(path), np.random.default_rng(0), EFFORTS["quick"].rounds[0]
    start = time.process_time()
    replicate = Replicates(corpus, prior, 1, 0, Jobs(), Monitor())
    replicate.search(work)
    ours = replicate.estimate("smc", work, "cpu")
    allowed = 10 * (time.process_time() - start) / len(CLASSES)
    for name, (estimate,) in zip(CLASSES, ours, strict=True):
        problem, values = Problem(corpus, prior, name == "regular"), []
        start = time.process_time()
        particle_filter(problem, rng, 200)
        particles = int(200 * allowed / (time.process_time() - start))
        start = time.process_time()
        while time.process_time() - start < allowed:  # memory may hold a run to fewer particles
            values.append(particle_filter(problem, rng, particles // 2).log_evidence)
        row(
            path.stem,
            name,
            estimate.log_evidence,
            allowed / 10,
            max(values),
            time.process_time() - start,
        )


def main() -> None:
    floors = reference_values()["floors"]
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=list(floors["corpora"]))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--estimator", default="smc")
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--filter", action="store_true", help="race smc against the filter instead")
    options = parser.parse_args()
    paths = [shared() / "data" / "sequences" / f"{name}.txt" for name in options.corpora]
    prior = ",".join(f"{key}={value}" for key, value in floors["prior"].items())
    if options.filter:
        exercise_kernels()
        header("Corpus", "Class", "smc", "CPU s", "filter, best run", "CPU s")
        for path in paths:
            race_the_filter(path, Prior.of(prior))
        return

    header(
        "Corpus",
        "Seed",
        "Regular",
        "Over floor",
        "Context-free",
        "Over floor",
        "Log Bayes factor",
        "Error",
        "Verdict",
        "Rounds",
        "Seconds",
        "CPU s",
        "GB",
    )
    for path in paths:
        results = []
        for seed in range(options.first, options.first + options.seeds):
            flags = {
                "prior": prior,
                "seed": seed,
                "estimator": options.estimator,
                "effort": options.effort,
            }
            result, cost = compare_command(path, *(f"--{k}={v}" for k, v in flags.items()))
            cells = []
            for name in CLASSES:
                value = result[name]["log_evidence"]
                cells += [value, value - floors["corpora"].get(path.stem, {}).get(name, np.nan)]
            row(
                path.stem,
                seed,
                *cells,
                *(result[key] for key in ("log_bayes_factor", "error", "verdict", "rounds")),
                *cost,
            )
            results.append(result)
        if options.seeds > 1:
            spread = stdev(result["log_bayes_factor"] for result in results)
            typical = fmean(result["error"] ** 2 for result in results) ** 0.5
            row(
                path.stem,
                "all",
                *[""] * 4,
                f"s.d. {spread:.2f}",
                f"r.m.s. {typical:.2f}",
                *[""] * 5,
            )


if __name__ == "__main__":
    main()
