"""Score each line of a file under a kept run's model.

For a run of morphology, a line is a tree or a sequence of morphs; for fit or compare, a string;
for segment, raw text.
"""

from argparse import ArgumentParser, Namespace

from grammarnn.cli import corpus_options, options
lazy from grammarnn.workflows.score import score


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="a folder kept with --out")
    corpus_options.add_sources(parser, "file", "FILE", "a corpus, or a file of trees or morphs")
    parser.add_argument(
        "--model",
        help="which of the run's models (default: its first; for compare, context_free if that "
        "is the verdict, and otherwise regular)",
    )
    corpus_options.add_reading(parser)
    options.add_seed(parser, default=0)
    options.add_device(parser)
    options.add_run_folder(parser)


def run(arguments: Namespace) -> object:
    names = ("model", "seed", "device", "out", "overwrite")
    keywords = {name: vars(arguments)[name] for name in names}
    return score(arguments.folder, arguments.file, **keywords, **corpus_options.reading(arguments))
