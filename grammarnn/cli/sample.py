"""Draw strings from a grammar.

They are given that the derivation ends: draws that fail or pass the step limit are made again,
and a warning counts them.
"""

from argparse import ArgumentParser, Namespace

from grammarnn.cli import grammar_options, options
lazy from grammarnn.workflows.sample import sample


def configure(parser: ArgumentParser) -> None:
    grammar_options.add_grammar(parser)
    parser.add_argument("-n", type=options.whole_number(0), help="how many strings (default: 10)")
    grammar_options.add_given(parser)
    parser.add_argument(
        "--max-steps",
        type=options.whole_number(1),
        metavar="N",
        help="the most rules in a derivation (default: 100000, or 10000 above context-free)",
    )
    grammar_options.add_common(parser)


def run(arguments: Namespace) -> object:
    return sample(**grammar_options.keywords(arguments))
