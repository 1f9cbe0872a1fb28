"""Write the HTML report and the figures of a kept run again.

compare, calibrate and morphology write them by themselves when they are given --out.
"""

from argparse import ArgumentParser, Namespace

lazy from grammarnn.workflows.report import report


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="a folder kept with --out")
    parser.add_argument(
        "--beside",
        nargs="*",
        action="extend",
        metavar="OTHER",
        help="also show these runs of compare on the same corpus, as with other estimators",
    )


def run(arguments: Namespace) -> object:
    return report(arguments.folder, beside=arguments.beside)
