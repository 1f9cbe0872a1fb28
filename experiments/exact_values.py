"""Every estimator against the exact evidence of tiny corpora: the least and greatest error."""

from argparse import Namespace
from collections.abc import Sequence
from itertools import product
from typing import Any

from numpy.random import Generator

from experiments.cases import add_effort, compared
from experiments.output import Output, Plot, conduct, parser_of
from experiments.reference import reference_values
from grammarnn import Prior, read_corpus
from grammarnn.cli.options import whole_number
from grammarnn.compiled import compile_once
from grammarnn.workflows.compare import exercise_kernels
from grammarnn.workflows.estimators import ESTIMATORS
from grammarnn.workflows.jobs import Jobs

QUICK = {"estimators": ["exact"], "cases": 1, "effort": "quick"}


def _errors(estimator: str, case: tuple[int, Any], options: Namespace) -> list[dict[str, Any]]:
    index, known = case
    corpus, prior = read_corpus(known["corpus"]), Prior.of(known["prior"])
    result = compared(corpus, prior, options.effort, options.seed + index, estimator)
    errors = {
        "regular": result.regular.log_evidence - known["regular"],
        "context-free": result.context_free.log_evidence - known["context_free"],
    }
    return [
        {"estimator": estimator, "case": index, "class": name, "error": error}
        for name, error in errors.items()
    ]


def study(options: Namespace, _: Generator, jobs: Jobs, output: Output) -> None:
    cases = enumerate(reference_values()["exact"][: options.cases])
    compile_once(exercise_kernels)
    calls = [(*each, options) for each in product(options.estimators, cases)]
    rows = [each for part in jobs.map("cases", _errors, calls) for each in part]
    output.table("errors", rows, shown=False)
    output.figure("errors", rows, Plot("case", "error", "class", "estimator", joined=False))
    ranges = []
    for estimator in options.estimators:
        errors = [each["error"] for each in rows if each["estimator"] == estimator]
        extremes = {"least error": min(errors), "greatest error": max(errors)}
        ranges.append({"estimator": estimator, "values": len(errors)} | extremes)
    output.table("ranges", ranges)


def main(argv: Sequence[str] | None = None) -> None:
    parser = parser_of(__doc__)
    add = parser.add_argument
    add("--estimators", nargs="+", choices=ESTIMATORS, default=list(ESTIMATORS), help="to try")
    add("--cases", type=whole_number(1), help="take only the first so many")
    add_effort(parser)
    conduct("exact_values", study, parser, QUICK, argv)


if __name__ == "__main__":
    main()
