"""Score each line of a file under a kept run's model.

For a run of morphology, a line is a tree or a sequence of morphs; for fit or compare, a string.
"""

from argparse import ArgumentParser, Namespace

from grammarnn.cli import options


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="a folder kept with --out")
    parser.add_argument(
        "file", metavar="FILE", help="one tree or sequence a line, or a table of trees"
    )
    parser.add_argument(
        "--model",
        help="which of the run's models (default: its first; for compare, context_free if that "
        "is the verdict, and otherwise regular)",
    )
    parser.add_argument("--chars", action="store_true", help="make each character a token")
    options.add_seed(parser, default=0)
    options.add_device(parser)
    options.add_run_folder(parser)


def run(arguments: Namespace) -> object:
    from grammarnn.workflows.score import score

    names = ("model", "chars", "seed", "device", "out", "overwrite")
    return score(
        arguments.folder, arguments.file, **{name: vars(arguments)[name] for name in names}
    )
