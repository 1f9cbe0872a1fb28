"""Build trees with counts from a MorphyNet table and a frequency list.

Prints the table that `grammarnn morphology` reads.
"""

from argparse import ArgumentParser, Namespace

from grammarnn.corpora.morphynet import morphynet


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help="MorphyNet's derivational table")
    parser.add_argument("frequencies", metavar="FREQUENCIES", help="a word and its count a line")


def run(arguments: Namespace) -> object:
    return morphynet(arguments.table, arguments.frequencies)
