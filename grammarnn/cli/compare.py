"""Weigh regular against context-free grammars for a corpus.

Prints the log Bayes factor, its error, a verdict, and each class's best grammar.
"""

from argparse import ArgumentParser, Namespace

from grammarnn.cli import corpus_options, options
from grammarnn.corpora.sources import read_corpus
from grammarnn.devices import resolve_device
from grammarnn.models.greibach.prior import Prior
lazy from grammarnn.workflows.compare import compare


def configure(parser: ArgumentParser) -> None:
    options.add_corpus(parser)
    parser.add_argument(
        "--estimator",
        type=str.lower,
        choices=["smc", "iwelbo", "filter", "exact"],
        default="smc",
        help="how the evidence is computed (default: smc); only smc and exact give a verdict",
    )
    parser.add_argument(
        "--prior",
        action="append",
        default=[],
        metavar="K=V,...",
        help="pin m1, m2, p or rate, which are otherwise integrated over; "
        "set terminals to 'uniform' or a Dirichlet weight",
    )
    parser.add_argument(
        "--effort",
        type=str.lower,
        choices=["quick", "normal", "thorough"],
        default="normal",
        help="how long to search and sample (default: normal)",
    )
    options.add_seed(parser)
    options.add_device(parser)
    options.add_run_folder(parser)
    options.add_jobs(parser)


def run(arguments: Namespace) -> object:
    prior = Prior.of(",".join(arguments.prior))
    corpus = read_corpus(arguments.corpus, **corpus_options.reading(arguments))
    if arguments.device != "auto":
        resolve_device(arguments.device)

    return compare(
        corpus,
        estimator=arguments.estimator,
        prior=prior,
        effort=arguments.effort,
        seed=arguments.seed,
        device=arguments.device,
        out=arguments.out,
        overwrite=arguments.overwrite,
        resume=arguments.resume,
        jobs=arguments.jobs,
        scheduler=arguments.scheduler,
    )
