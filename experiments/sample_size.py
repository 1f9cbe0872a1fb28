"""The log Bayes factor against the number of strings, for each generated language.

Within one sample of a language, each size extends the one before.
"""

from argparse import Namespace
from collections.abc import Sequence
from itertools import product
from typing import Any

from numpy.random import Generator

from experiments.cases import add_effort, add_prior, compared
from experiments.output import Output, Plot, conduct, parser_of
from grammarnn.cli.options import whole_number
from grammarnn.compiled import compile_once
from grammarnn.corpora.examples import LANGUAGES, example
from grammarnn.workflows.compare import exercise_kernels
from grammarnn.workflows.jobs import Jobs

QUICK = {"languages": ["anbn"], "sizes": [15], "samples": 1, "effort": "quick"}


def _compared(language: str, seed: int, size: int, options: Namespace) -> dict[str, Any]:
    result = compared(example(language, size, seed), options.prior, options.effort, seed)
    return {
        "language": language,
        "seed": seed,
        "strings": size,
        "log Bayes factor": result.log_bayes_factor,
        "error": result.error,
        "verdict": result.verdict,
        "recursion": result.recursion,
    }


def study(options: Namespace, _: Generator, jobs: Jobs, output: Output) -> None:
    compile_once(exercise_kernels)
    seeds = range(options.seed, options.seed + options.samples)
    samples = list(product(options.languages, seeds, options.sizes))
    calls, costs = [(*each, options) for each in samples], [size for *_, size in samples]
    rows = list(jobs.map("samples", _compared, calls, costs=costs))
    output.table("sample_size", rows)
    for each in rows:
        factor, error = each["log Bayes factor"], each["error"]
        each.update(low=factor - 2 * error, high=factor + 2 * error, sample=f"seed {each['seed']}")
    scales, interval = ("log", "linear"), ("low", "high")
    plot = Plot("strings", "log Bayes factor", "sample", "language", scales, interval)
    output.figure("sample_size", rows, plot)


def main(argv: Sequence[str] | None = None) -> None:
    parser = parser_of(__doc__)
    add, count = parser.add_argument, whole_number(1)
    add("--languages", nargs="+", choices=LANGUAGES, default=list(LANGUAGES), help="to sample")
    add("--sizes", type=count, nargs="+", default=[5, 10, 20, 50, 100, 200], help="strings")
    add("--samples", type=count, default=3, help="of each language")
    add_prior(parser)
    add_effort(parser)
    conduct("sample_size", study, parser, QUICK, argv)


if __name__ == "__main__":
    main()
