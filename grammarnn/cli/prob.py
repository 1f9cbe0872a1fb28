"""Give the probability of strings under a grammar.

It is an exact fraction where one exists, and a lower and an upper bound where a search cannot end.
"""

from argparse import ArgumentParser, Namespace

from grammarnn.cli import grammar_options, options
from grammarnn.corpora.files import read_lines
from grammarnn.errors import InputError
lazy from grammarnn.workflows.prob import prob


def configure(parser: ArgumentParser) -> None:
    grammar_options.add_grammar(parser)
    parser.add_argument(
        "strings",
        nargs="+",
        metavar="STRING",
        help="tokens separated by spaces, in one argument; '' is the empty string",
    )
    parser.add_argument(
        "--files", action="store_true", help="take each STRING as a file of strings, one a line"
    )
    parser.add_argument("--chars", action="store_true", help="make each character a token")
    parser.add_argument(
        "--prefix", action="store_true", help="sum over all the strings that begin with STRING"
    )
    grammar_options.add_given(parser)
    parser.add_argument("--best", action="store_true", help="add the likeliest parse")
    parser.add_argument(
        "--parses", type=options.whole_number(0), metavar="N", help="add N sampled parses"
    )
    grammar_options.add_search(parser)
    grammar_options.add_common(parser)


def run(arguments: Namespace) -> object:
    keywords = grammar_options.keywords(arguments, "files")
    if arguments.files:
        lines = [line for path in arguments.strings for line in read_lines(path) if line.split()]
        if not lines:
            raise InputError(f"{arguments.strings[0]}: empty, with no strings to read")
        keywords["strings"] = lines
    return prob(**keywords)
