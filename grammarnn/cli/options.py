"""Options that mean the same in every command that has them."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable

from grammarnn.cli import corpus_options


def whole_number(least: int) -> Callable[[str], int]:
    """An argument type: a whole number from `least` up."""

    def parse(text: str) -> int:
        if not text.strip().isdecimal() or int(text) < least:
            raise ArgumentTypeError(f"{text!r} is not a whole number from {least} up")
        return int(text)

    return parse


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document")


def add_seed(parser: ArgumentParser, default: int | None = None) -> None:
    parser.add_argument(
        "--seed", type=whole_number(0), default=default, metavar="N", help="make the run repeatable"
    )


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto (the default), cpu, cuda or cuda:N")


def add_jobs(parser: ArgumentParser) -> None:
    """Add --jobs, --scheduler and --resume, for a command that also has a run folder."""
    add = parser.add_argument
    add("--jobs", type=whole_number(1), metavar="N", help="cores to use (default: all)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, as tcp://HOST:8786")
    add("--resume", action="store_true", help="go on with the run in --out, if there is one")


def add_run_folder(parser: ArgumentParser) -> None:
    """Add --out and --overwrite."""
    parser.add_argument(
        "--out", metavar="DIR", help="keep the result, fitted model and TensorBoard events in DIR"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace a run kept in DIR")


def add_corpus(parser: ArgumentParser, metavar: str = "CORPUS") -> None:
    """Add the argument `corpus` and the options of reading it, which `reading` collects."""
    about = "files or folders of sequences or annotations; or example:NAME or public:NAME"
    corpus_options.add_sources(parser, "corpus", metavar, about)
    corpus_options.add_reading(parser)
