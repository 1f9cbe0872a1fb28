"""Each estimator's error against particles and time, and the effect of truncating the sticks.

Tiny cases have exact values. A corpus drawn from the prior has the middle of its sandwich. A
lexicon has neither, since words whose tokens share one analysis cannot be drawn forwards, and is
judged by its largest `smc` runs, pooled.
"""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from math import log
from typing import Any

import numpy as np
from numpy.random import Generator

from experiments.cases import add_drawing, add_search, drawn, searched
from experiments.fragment_enumeration import enumerate_states
from experiments.output import Output, Plot, conduct, parser_of
from grammarnn import read_trees
from grammarnn.cli.options import whole_number
from grammarnn.corpora.corpus import Corpus
from grammarnn.corpora.example_lexicon import example_lexicon
from grammarnn.corpora.examples import LANGUAGES, RECURSIVE, generate
from grammarnn.corpora.trees import Lexicon
from grammarnn.inference.pooling import pool
from grammarnn.models.greibach.bidirectional.sandwich import sandwich
from grammarnn.models.greibach.derivations import Derivations, Mode
from grammarnn.models.greibach.prior import Prior, Problem
from grammarnn.models.greibach.reference.exact import exact
from grammarnn.models.morphology.forest import Bank
from grammarnn.models.morphology.prior import MorphologyPrior
from grammarnn.workflows.jobs import Jobs
from grammarnn.workflows.trials import Case, fragment_trials, greibach_trials, truncation_trials

TINY = Corpus.of(["ab", "aabb", "ab", "aab"])
WORDS = {"(N (N (N a) -er) -er)": 3, "(N (N a) -er)": 1, "(N a)": 4}
MOST_POOLED = 8  # runs: `pool` sums over every resample
QUICK = {
    "particles": [8, 32],
    "repeats": 1,
    "words": 4,
    "sticks": [1, 8],
    "languages": ["abn"],
    "strings": 5,
    "moves": 20_000,
    "search": 0.05,
}


def _greibach(regular: bool, tiny: bool, options: Namespace, rng: Generator) -> Case:
    name = "regular" if regular else "context-free"
    if tiny:
        problem = Problem(TINY, Prior.of(options.prior), regular)
        known = f"{name}, tiny", "exact", exact(problem).log_evidence, 0.0
    else:
        simulated = drawn(options, regular, rng)
        problem, (lower, _, upper, *_) = simulated.problem, sandwich(simulated, options.moves, rng)
        known = f"{name}, drawn", "sandwich", (lower + upper) / 2, upper - lower
    mode = searched(problem.corpus, problem.prior, options.search, rng)[name][0]
    return Case(*known, greibach_trials(problem, mode, options.particles, options.repeats, rng))


def _enumerated(*, truncated: bool) -> float:
    """The log evidence of WORDS; `truncated` as the guide is, to one table for each fragment."""
    bank = Bank(read_trees(WORDS))
    states = enumerate_states(bank.trees, bank.counts, MorphologyPrior(), truncated)
    return log(sum(states.values()))


def _fragment(tiny: bool, options: Namespace, rng: Generator) -> Case:
    words, prior = [*example_lexicon().counts.items()], MorphologyPrior()
    some = Lexicon(dict(words[index] for index in rng.permutation(len(words))[: options.words]))
    bank = Bank(read_trees(WORDS) if tiny else some)
    trials = fragment_trials(bank, prior, options.particles, options.repeats, rng)
    if tiny:
        return Case("fragment grammar, tiny", "exact", _enumerated(truncated=False), 0.0, trials)
    best = "smc", max(options.particles)
    runs = [each.log_evidence for each in trials if (each.estimator, each.size) == best]
    return Case("fragment grammar, lexicon", "smc", *pool(runs[:MOST_POOLED]), trials)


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
        error = trial.log_evidence - case.log_evidence
        groups[trial.estimator, trial.size].append((error, trial.seconds))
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
    cases = [*jobs.map("greibach", _greibach, calls)]
    calls = [(tiny, options, *rng.spawn(1)) for tiny in (True, False)]
    cases += jobs.map("fragment", _fragment, calls)
    columns = "case", "reference", "log evidence", "gap or error"
    output.table("cases", [dict(zip(columns, case[:-1], strict=True)) for case in cases])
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
    plot = Plot("sticks", "iwelbo, less untruncated", "case", "case", ("log", "linear"))
    output.figure("truncation", rows, plot)
    loss = _enumerated(truncated=True) - _enumerated(truncated=False)
    output.table("fragment_truncation", [{"one table a fragment, less untruncated": loss}])


def main(argv: Sequence[str] | None = None) -> None:
    parser = parser_of(__doc__)
    add, count = parser.add_argument, whole_number(1)
    add("--particles", type=whole_number(8), nargs="+", default=[8, 32, 128, 512], help="to try")
    add("--repeats", type=count, default=4, help="of each run")
    add("--sticks", type=count, nargs="+", default=[1, 2, 4, 8, 16], help="truncations to try")
    add("--languages", nargs="+", choices=LANGUAGES, default=["anbn", "reber"], help="to try on")
    add("--words", type=count, default=60, help="taken from the example lexicon")
    add_search(parser)
    add_drawing(parser, 1_000_000)
    conduct("estimators", study, parser, QUICK, argv)


if __name__ == "__main__":
    main()
