"""Options of the commands that take a grammar."""

from argparse import ArgumentParser, Namespace
from typing import Any

from grammarnn.cli import options


def add_grammar(parser: ArgumentParser) -> None:
    parser.add_argument(
        "grammar", metavar="GRAMMAR", help="a grammar or machine file, its text, or example:NAME"
    )


def add_given(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--given",
        metavar="REGEX",
        help="condition on a regular expression over tokens, as 'a (a|b)*'",
    )


def add_search(parser: ArgumentParser) -> None:
    """Add --exact and --budget."""
    parser.add_argument(
        "--exact", action="store_true", help="keep fractions, however long they get"
    )
    parser.add_argument(
        "--budget",
        type=options.whole_number(1),
        metavar="N",
        help="above context-free, how many sentential forms to expand (default: 20000, "
        "or 500000 for a string of a context-sensitive grammar)",
    )


def add_common(parser: ArgumentParser) -> None:
    options.add_seed(parser)
    options.add_device(parser)
    options.add_run_folder(parser)


def keywords(arguments: Namespace, *left_out: str) -> dict[str, Any]:
    """The arguments that were given, which are named as in the command's Python function."""
    skipped = {"run", "json", *left_out}
    return {k: v for k, v in vars(arguments).items() if k not in skipped and v is not None}
