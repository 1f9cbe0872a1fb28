"""`smc` on strings of each generated language, checked from below and from above.

Each seed draws new strings. From below: the evidence cannot be less than the joint probability of
the generating derivations, or for the regular class of those derivations with the stack as the
state. From above, on the first seed: long SMC runs with no anchor, wherever they agree.
"""

from argparse import Namespace
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator

from experiments.cases import add_effort, add_prior, compared
from experiments.output import Output, Plot, conduct, parser_of
from grammarnn.cli.options import whole_number
from grammarnn.compiled import compile_once
from grammarnn.corpora.examples import LANGUAGES, Generated, WeightedRules, generate
from grammarnn.inference.pooling import pool
from grammarnn.models.greibach.collapsed.particles import sample
from grammarnn.models.greibach.derivations import Derivations
from grammarnn.models.greibach.prior import Prior, Problem
from grammarnn.models.greibach.reference.joint import log_joint
from grammarnn.models.greibach.search.seeds import stacks, through
from grammarnn.workflows.compare import exercise_kernels
from grammarnn.workflows.jobs import Jobs

#: Languages with rules of four and five non-terminals.
LONG_RULES: Mapping[str, WeightedRules] = {
    "conditional": {
        "S": {"if X T X F": 0.6, "if X T X E X": 0.4},
        "X": {"x": 0.5, "y": 0.22, "if X T X F": 0.18, "if X T X E X": 0.1},
        "T": {"then": 1},
        "E": {"else": 1},
        "F": {"end": 1},
    },
    "tails": {
        "S": {"a X B C D": 1},
        "X": {"a X B C D": 0.4, "b X D C B B": 0.2, "e": 0.4},
        "B": {"b": 1},
        "C": {"c": 0.7, "a": 0.3},
        "D": {"d": 1},
    },
}
ALL = {**LANGUAGES, **LONG_RULES}
CLASSES = ("regular", "context-free")
PLAIN_RUNS, PLAIN_MOVES = 4, 4.0
QUICK = {"languages": ["abn"], "strings": 8, "seeds": 1, "particles": 50, "effort": "quick"}

Row = dict[str, Any]


def floors(generated: Generated, prior: Prior) -> tuple[float, float]:
    """Proven lower bounds on the regular and the context-free log evidence."""
    corpus, derivations = generated.corpus, Derivations(generated.symbols, generated.arities)
    numbers: dict[tuple[int, ...], int] = {}
    states = [numbers.setdefault(s, len(numbers)) for s in stacks(corpus.strings, derivations)]
    return (
        log_joint(Problem(corpus, prior, True), through(corpus.strings, np.array(states))),
        log_joint(Problem(corpus, prior, False), derivations),
    )


def _sample(language: str, seed: int, estimator: str, options: Namespace) -> Row:
    generated, prior = generate(ALL[language], options.strings, seed), Prior.of(options.prior)
    result = compared(generated.corpus, prior, options.effort, seed, estimator)
    found = result.regular.log_evidence, result.context_free.log_evidence
    row = {"language": language, "seed": seed, "verdict": result.verdict}
    row |= {"log Bayes factor": result.log_bayes_factor, "error": result.error}
    for name, evidence, floor in zip(CLASSES, found, floors(generated, prior), strict=True):
        row |= {name: evidence, f"{name}, over floor": evidence - floor}
    return row


def _summary(rows: Sequence[Row]) -> Row:
    verdicts = Counter(each["verdict"] for each in rows).most_common()
    factors = [each["log Bayes factor"] for each in rows]
    margins = (f"{name}, over floor" for name in CLASSES)
    return {
        "language": rows[0]["language"],
        "verdicts": ", ".join(f"{count} {verdict}" for verdict, count in verdicts),
        "log Bayes factors": f"{min(factors):.1f} to {max(factors):.1f}",
        "greatest error": max(each["error"] for each in rows),
    } | {f"least: {margin}": min(each[margin] for each in rows) for margin in margins}


def _unanchored(first: Row, name: str, options: Namespace) -> Row:
    corpus = generate(ALL[first["language"]], options.strings, first["seed"]).corpus
    problem = Problem(corpus, Prior.of(options.prior), name == "regular")
    streams = (np.random.default_rng(options.seed + run) for run in range(PLAIN_RUNS))
    runs = (sample(problem, None, options.particles, PLAIN_MOVES, rng)[1] for rng in streams)
    plain = [run.log_evidence for run in runs]
    return {
        "language": first["language"],
        "class": name,
        "smc": first[name],
        "no anchor, less smc": pool(plain)[0] - first[name],
        "range of its runs": np.ptp(plain),
    }


def study(options: Namespace, _: Generator, jobs: Jobs, output: Output) -> None:
    compile_once(exercise_kernels)
    seeds = range(options.seed, options.seed + options.seeds)
    calls = [(*each, "smc", options) for each in product(options.languages, seeds)]
    rows = list(jobs.map("samples", _sample, calls))
    output.table("samples", rows, shown=False)
    plot = Plot("seed", "log Bayes factor", "verdict", "language", joined=False)
    output.figure("samples", rows, plot)
    groups = [rows[start : start + len(seeds)] for start in range(0, len(rows), len(seeds))]
    output.table("languages", [*map(_summary, groups)])
    sides = [(group[0], name, options) for group, name in product(groups, CLASSES)]
    checks = list(jobs.map("no anchor", _unanchored, sides))
    if options.iwelbo:
        calls = [(language, options.seed, "iwelbo", options) for language in options.languages]
        bounds = jobs.map("iwelbo", _sample, calls)
        for check, (bound, name) in zip(checks, product(bounds, CLASSES), strict=True):
            check["iwelbo, less smc"] = bound[name] - check["smc"]
    output.table("from_above", checks)


def main(argv: Sequence[str] | None = None) -> None:
    parser = parser_of(__doc__)
    add, count = parser.add_argument, whole_number(1)
    add("--languages", nargs="+", choices=ALL, default=list(ALL), help="to sample")
    add("--strings", type=count, default=100, help="in a sample")
    add("--seeds", type=count, default=10, help="samples of each language")
    add("--particles", type=count, default=2000, help="of each run with no anchor")
    add("--iwelbo", action="store_true", help="run it too, on the first seed")
    add_prior(parser)
    add_effort(parser)
    conduct("languages", study, parser, QUICK, argv)


if __name__ == "__main__":
    main()
