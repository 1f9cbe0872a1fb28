"""Fit a grammar's weights to a corpus.

Prints the fitted grammar, with its figures as comments. Try: fit example:dialogue example:dialogue
"""

from argparse import ArgumentParser, Namespace

from grammarnn.cli import grammar_options, options
lazy from grammarnn.workflows.fit import fit


def configure(parser: ArgumentParser) -> None:
    grammar_options.add_grammar(parser)
    options.add_corpus(parser)
    parser.add_argument(
        "--objective",
        type=str.lower,
        choices=["likelihood", "frequencies"],
        help="maximise the likelihood (the default), or match the tokens' frequencies",
    )
    parser.add_argument(
        "--dirichlet",
        type=float,
        metavar="ALPHA",
        help="put a symmetric Dirichlet prior on each left side; adds intervals and the evidence",
    )
    parser.add_argument("--level", type=float, help="the mass of each interval (default: 0.95)")
    parser.add_argument(
        "--restarts",
        type=options.whole_number(0),
        metavar="N",
        help="random starts beside the given weights (default: until the best peaks recur)",
    )
    parser.add_argument(
        "--particles",
        type=options.whole_number(1),
        metavar="N",
        help="draws from an ambiguous grammar's posterior (default: 1024)",
    )
    grammar_options.add_common(parser)


def run(arguments: Namespace) -> object:
    return fit(**grammar_options.keywords(arguments))
