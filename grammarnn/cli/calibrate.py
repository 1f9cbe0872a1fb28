"""Repeat the comparison on finite-state data like a corpus, for a p-value and error rates.

Also compares under a grid of priors and by individual, and measures the power for a grammar.
CORPUS may be the folder of a kept run of compare, to which the result is then added.
"""

from argparse import ArgumentParser, Namespace

from grammarnn.cli import corpus_options, options
from grammarnn.corpora.sources import read_corpus
from grammarnn.devices import resolve_device
from grammarnn.models.greibach.prior import Prior
from grammarnn.workflows.calibration import settings
from grammarnn.workflows.kept_corpus import is_run
lazy from grammarnn.workflows.calibrate import calibrate


def _sizes(text: str) -> list[int]:
    return list(map(options.whole_number(1), text.split(",")))


def configure(parser: ArgumentParser) -> None:
    options.add_corpus(parser)
    add, count = parser.add_argument, options.whole_number(1)
    add("--prior", action="append", default=[], metavar="K=V,...", help="as in compare")
    add(
        "--effort",
        type=str.lower,
        choices=["quick", "normal", "thorough"],
        default="quick",
        help="of every comparison, the corpus's own included (default: quick)",
    )
    add(
        "--sets",
        type=count,
        default=settings.SETS,
        metavar="N",
        help="data sets from each of the two sources (default: %(default)s)",
    )
    add(
        "--markov-order",
        type=options.whole_number(0),
        default=1,
        metavar="N",
        help="of the Markov surrogates (default: 1)",
    )
    grid = parser.add_mutually_exclusive_group().add_argument
    grid(
        "--grid",
        action="append",
        metavar="K=V,V,...",
        help="values of a hyperparameter to try; repeat it for every combination "
        f"(default: {len(settings.DEFAULT_GRID)} priors)",
    )
    grid("--no-grid", dest="grid", action="store_const", const=[], help="try no other prior")
    add("--power", metavar="GRAMMAR", help="measure the power on samples of this grammar")
    add(
        "--sizes",
        type=_sizes,
        metavar="N,N,...",
        help=f"sequences in those samples (default: {','.join(map(str, settings.SIZES))})",
    )
    add(
        "--power-sets",
        type=count,
        metavar="N",
        help=f"samples of each size (default: {settings.POWER_SETS})",
    )
    options.add_jobs(parser)
    options.add_seed(parser)
    options.add_device(parser)
    options.add_run_folder(parser)


def run(arguments: Namespace) -> object:
    given = {key: value for key, value in vars(arguments).items() if key not in ("run", "json")}
    given["prior"] = ",".join(arguments.prior) or None
    # Checked here as well, so that bad input need not wait for the workflow's imports.
    settings.priors_of(arguments.grid, Prior.of(given["prior"]))
    numbers = "sets", "markov_order", "power", "sizes", "power_sets"
    settings.check_numbers(*(given[key] for key in numbers))
    if not is_run(arguments.corpus):
        reading = {key: given.pop(key) for key in corpus_options.reading(arguments)}
        given["corpus"] = read_corpus(arguments.corpus, **reading)
    if arguments.device != "auto":
        resolve_device(arguments.device)

    return calibrate(**given)
