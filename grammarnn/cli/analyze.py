"""Report a grammar's class, termination probability and lengths.

Lengths are given that the derivation ends. Above context-free, termination is bounded by a search.
"""

from argparse import ArgumentParser, Namespace

from grammarnn.cli import grammar_options, options
lazy from grammarnn.workflows.analyze import analyze


def configure(parser: ArgumentParser) -> None:
    grammar_options.add_grammar(parser)
    grammar_options.add_given(parser)
    parser.add_argument(
        "--lengths",
        type=options.whole_number(0),
        metavar="N",
        help="list the probability of each length up to N (default: 20)",
    )
    parser.add_argument(
        "--generating-function",
        action="store_true",
        help="find the equation, closed form and series of the length's generating function",
    )
    parser.add_argument(
        "--rewrite",
        type=lambda form: form.lower().replace("normalized", "normalised"),
        choices=["text", "normalised", "fair-coins", "context-sensitive", "matrices"],
        help="print the grammar in this form in place of the report",
    )
    grammar_options.add_search(parser)
    grammar_options.add_common(parser)


def run(arguments: Namespace) -> object:
    return analyze(**grammar_options.keywords(arguments, "seed"))
