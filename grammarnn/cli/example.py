"""Print strings of a built-in language.

With no options, these are the strings that example:NAME stands for.
"""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass

from grammarnn.cli import options
from grammarnn.corpora import examples
from grammarnn.corpora.example_tables import write_raven_tables
from grammarnn.corpora.text import EXAMPLE_PREFIX


@dataclass(frozen=True)
class Lines:
    lines: list[str]

    def to_json(self) -> list[str]:
        return self.lines

    def __str__(self) -> str:
        return "\n".join(self.lines)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help=", ".join(examples.LANGUAGES))
    parser.add_argument(
        "-n",
        type=options.whole_number(1),
        default=examples.SIZE,
        help="how many strings (default: %(default)s)",
    )
    parser.add_argument(
        "--raven",
        metavar="DIR",
        help="write the strings as bouts in Raven selection tables, and print the files' names",
    )
    options.add_seed(parser, default=examples.SEED)


def run(arguments: Namespace) -> Lines:
    name = arguments.name.removeprefix(EXAMPLE_PREFIX)
    corpus = examples.example(name, arguments.n, arguments.seed)
    if arguments.raven is not None:
        return Lines(list(map(str, write_raven_tables(corpus, arguments.raven, arguments.seed))))
    return Lines([" ".join(sequence) for sequence in corpus.sequences])
