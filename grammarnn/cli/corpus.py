"""Show the sequences in annotation files, as the other commands read them.

Prints a sequence a line, and on standard error what was read, decided and dropped.
"""

import sys
from argparse import ArgumentParser, Namespace

from grammarnn.cli import corpus_options, options
lazy from grammarnn.workflows.corpus import corpus


def configure(parser: ArgumentParser) -> None:
    options.add_corpus(parser, metavar="FILE")
    options.add_seed(parser)
    options.add_device(parser)
    options.add_run_folder(parser)


def run(arguments: Namespace) -> object:
    kept = {"out": arguments.out, "overwrite": arguments.overwrite}
    result = corpus(arguments.corpus, **kept, **corpus_options.reading(arguments))
    print(result.summary(), file=sys.stderr)
    return result
