"""Each estimator's error against particles and time, and the effect of truncating the sticks.

Tiny cases have exact values. A corpus drawn from the prior has the middle of its sandwich.
"""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import product
from math import log
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from experiments.cases import add_drawing, drawn, searched
from experiments.output import Output, Plot, conduct, parser_of
from grammarnn import read_trees
from grammarnn.cli.options import whole_number
from grammarnn.corpora.corpus import Corpus
from grammarnn.corpora.examples import LANGUAGES, RECURSIVE, generate
from grammarnn.inference.exact import exact
from grammarnn.models.greibach.derivations import Derivations, Mode
from grammarnn.models.greibach.prior import Prior, Problem
from grammarnn.models.greibach.sandwich import sandwich
from grammarnn.models.morphology.forest import Bank
from grammarnn.models.morphology.prior import MorphologyPrior
from grammarnn.workflows.jobs import Jobs
from grammarnn.workflows.trials import Trial, fragment_trials, greibach_trials, truncation_trials

TINY = Corpus.of(["ab", "aabb", "ab", "aab"])
WORDS = {"(N (N (N a) -er) -er)": 3, "(N (N a) -er)": 1, "(N a)": 4}
QUICK = {
    "particles": [8, 64],
    "repeats": 2,
    "sticks": [1, 8],
    "languages": ["abn"],
    "strings": 5,
    "moves": 50_000,
    "effort": 0.05,
}


class Case(NamedTuple):
    name: str
    truth: float
    gap: float  # of the sandwich
    trials: list[Trial]


def _greibach(regular: bool, tiny: bool, options: Namespace, rng: Generator) -> tuple[Any, ...]:
    if tiny:
        problem = Problem(TINY, Prior.of(options.prior), regular)
        lower = upper = exact(problem).log_evidence
    else:
        simulated = drawn(options, regular, rng)
        problem, bounds = simulated.problem, sandwich(simulated, options.moves, rng)
        lower, upper = bounds.lower, bounds.upper
    name = "regular" if regular else "context-free"
    mode = searched(problem.corpus, problem.prior, options.effort, rng)[name][0]
    return (
        f"{name}, {'tiny' if tiny else 'drawn'}",
        (lower + upper) / 2,
        upper - lower,
        greibach_trials(problem, mode, options.particles, options.repeats, rng),
    )


def _fragment(options: Namespace, rng: Generator) -> tuple[Any, ...]:
    bank, prior = Bank(read_trees(WORDS)), MorphologyPrior()
    # Only the tests have an enumeration of this model's seatings.
    states = import_module("tests.morphology.oracles").enumerate_states
    truth = log(sum(states(bank.trees, bank.counts, prior).values()))
    trials = fragment_trials(bank, prior, options.particles, options.repeats, rng)
    return "fragment grammar, tiny", truth, 0.0, trials


def _truncated(
    language: str, size: int, options: Namespace, rng: Generator
) -> list[dict[str, Any]]:
    """With the guide at the generating grammar, in that grammar's class."""
    corpus, *derivations = generate(LANGUAGES[language], size, options.seed)
    problem = Problem(corpus, Prior.of(options.prior), language not in RECURSIVE)
    mode, particles = Mode(Derivations(*derivations), 0.0), max(options.particles)
    whole, *trials = truncation_trials(problem, mode, options.sticks, particles, rng)
    return [
        {
            "case": f"{language}, {size} strings",
            "sticks": trial.size,
            "iwelbo, less untruncated": trial.log_evidence - whole.log_evidence,
            "mass left out": trial.left_out,
        }
        for trial in trials
    ]


def _errors(case: Case) -> Iterator[dict[str, Any]]:
    groups = defaultdict(list)
    for trial in case.trials:
        groups[trial.estimator, trial.size].append((trial.log_evidence - case.truth, trial.seconds))
    for (estimator, size), results in sorted(groups.items()):
        errors, seconds = np.transpose(results)
        yield {
            "case": case.name,
            "estimator": estimator,
            "particles": size,
            "mean error": errors.mean(),
            "r.m.s. error": np.sqrt(np.mean(errors**2)),
            "CPU ms": 1000 * seconds.mean(),
        }


def study(options: Namespace, rng: Generator, jobs: Jobs, output: Output) -> None:
    kinds = [(regular, tiny) for tiny in (True, False) for regular in (True, False)]
    calls: list[tuple[Any, ...]] = [
        (*kind, options, own) for kind, own in zip(kinds, rng.spawn(4), strict=True)
    ]
    found = [*jobs.map("greibach", _greibach, calls)]
    found += jobs.map("fragment", _fragment, [(options, rng)], here=True)
    cases = [Case(*each) for each in found]
    output.table("cases", [{"case": c.name, "log evidence": c.truth, "gap": c.gap} for c in cases])
    rows = [each for case in cases for each in _errors(case)]
    output.table("errors", rows)
    plot = Plot("particles", "r.m.s. error", "estimator", "case", ("log", "log"))
    output.figure("error_by_particles", rows, plot)
    output.figure("error_by_time", rows, plot._replace(x="CPU ms"))
    samples = [*product(options.languages, dict.fromkeys((5, options.strings)))]
    streams = rng.spawn(len(samples))
    calls = [(*sample, options, own) for sample, own in zip(samples, streams, strict=True)]
    rows = [each for part in jobs.map("truncations", _truncated, calls) for each in part]
    output.table("truncation", rows)
    plot = Plot("sticks", "iwelbo, less untruncated", "case", scales=("log", "linear"))
    output.figure("truncation", rows, plot)


def main(argv: Sequence[str] | None = None) -> None:
    parser = parser_of(__doc__)
    add, count = parser.add_argument, whole_number(1)
    add("--particles", type=whole_number(8), nargs="+", default=[8, 64, 512, 4096], help="to try")
    add("--repeats", type=count, default=10, help="of each run")
    add("--sticks", type=count, nargs="+", default=[1, 2, 4, 8, 16], help="truncations to try")
    add("--languages", nargs="+", choices=LANGUAGES, default=["anbn", "reber"], help="to try on")
    add("--effort", type=float, default=1.0, help="of the searches; 1 is normal")
    add_drawing(parser)
    conduct("estimators", study, parser, QUICK, argv)


if __name__ == "__main__":
    main()
