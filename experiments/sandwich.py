"""`smc` against bounds from both sides, on corpora drawn from the prior of each class in turn."""

import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from numpy.random import Generator

from experiments.cases import add_drawing, add_effort, compared, drawn
from experiments.output import Output, Plot, conduct, parser_of
from grammarnn.cli.options import whole_number
from grammarnn.compiled import compile_once
from grammarnn.models.greibach.bidirectional.sandwich import sandwich
from grammarnn.workflows.compare import exercise_kernels
from grammarnn.workflows.jobs import Jobs

QUICK = {"corpora": 1, "strings": 5, "moves": 30_000, "effort": "quick"}


def _corpus(index: int, options: Namespace, rng: Generator) -> dict[str, Any]:
    regular, start = index % 2 == 0, time.process_time()
    simulated = drawn(options, regular, rng)
    bounds = sandwich(simulated, options.moves, rng)
    bounded = time.process_time()
    result = compared(simulated.problem.corpus, options.prior, options.effort, options.seed)
    evidence = result.regular if regular else result.context_free
    return {
        "corpus": index,
        "class": "regular" if regular else "context-free",
        "tokens": simulated.problem.corpus.tokens,
        "non-terminals": len(set(simulated.derivations.symbols)) - 1,
        "m2": simulated.urns.m2,
        "lower": bounds.lower,
        "upper": bounds.upper,
        "gap": bounds.upper - bounds.lower,
        "gap's error": (bounds.lower_error**2 + bounds.upper_error**2) ** 0.5,
        "smc": evidence.log_evidence,
        "smc's error": evidence.error,
        "outside by": bounds.outside(evidence.log_evidence),
        "moves": bounds.moves,
        "CPU s": bounded - start,
        "smc's CPU s": time.process_time() - bounded,
    }


def study(options: Namespace, rng: Generator, jobs: Jobs, output: Output) -> None:
    compile_once(exercise_kernels)
    calls = [(index, options, own) for index, own in enumerate(rng.spawn(options.corpora))]
    rows = []
    for each in jobs.map("corpora", _corpus, calls):
        rows.append(each)
        message = "corpus {corpus}: from {lower:.2f} to {upper:.2f}; smc {smc:.2f}"
        print(message.format_map(each), file=sys.stderr)
    output.table("sandwich", rows)
    points = [
        each | {"figure": name, "nats above the lower bound": each[name] - each["lower"]}
        for each in rows
        for name in ("lower", "upper", "smc")
    ]
    plot = Plot("corpus", "nats above the lower bound", "figure", scales=("linear", "symlog"))
    output.figure("sandwich", points, plot._replace(joined=False))


def main(argv: Sequence[str] | None = None) -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--corpora", type=whole_number(1), default=6, help="to draw")
    add_effort(parser)
    add_drawing(parser, 4_000_000)
    conduct("sandwich", study, parser, QUICK, argv)


if __name__ == "__main__":
    main()
