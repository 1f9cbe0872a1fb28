"""The options of reading a corpus, named as the keywords of `ReadOptions`."""

from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from pathlib import PurePath
from typing import Any

from grammarnn.corpora.options import DEFAULTS, WORDS

_COLUMNS = {
    "sequence": "the column that holds a sequence a row, or columns FIRST:LAST with a token each",
    "time": "the column of start times, or none",
    "end": "the column of end times, or none",
    "count": "the column that says how often each row was observed, or none",
    "individual": "the column that says who called; or file, folder, tier or none",
    "recording": "the column that names the recording, or none",
    "group": "a further column whose values no sequence spans, such as a bout's number; or none",
}


class Sources(Action):
    """Keeps one name as it is, and several as paths, which a list of strings would not be."""

    def __call__(self, _: ArgumentParser, namespace: Namespace, values: Any, *__: Any) -> None:
        paths = values[0] if len(values) == 1 else list(map(PurePath, values))
        setattr(namespace, self.dest, paths)


def add_sources(parser: ArgumentParser, name: str, metavar: str, about: str) -> None:
    parser.add_argument(name, metavar=metavar, nargs="+", type=_name, action=Sources, help=about)


def add_reading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "reading a corpus", "Columns are found by their names; these options overrule that."
    ).add_argument
    add(
        "--label",
        "--tier",
        action="append",
        metavar="COLUMN",
        help="the column or tier of the labels, by name or number; several columns are joined",
    )
    add("--gap", type=_seconds, metavar="SECONDS", help="a longer pause ends a sequence")
    add("--drop", action="append", metavar="LABEL,...", help="leave these labels out")
    add("--collapse", action="store_true", help="make each run of one label a single token")
    add("--chars", action="store_true", help="make each character a token")
    for name, about in _COLUMNS.items():
        add(f"--{name}", action="append", metavar="COLUMN", help=about)
    add("--where", action="append", metavar="COLUMN=VALUE", help="keep these rows; != drops them")
    add("--separator", metavar="TEXT", help="what stands between the tokens in a cell")
    add(
        "--order",
        type=str.lower,
        choices=WORDS["order"],
        help="where the time goes back, sort by time, or keep the rows and start a new recording",
    )
    add("--sheet", action="append", metavar="NAME", help="the workbook's sheet, or '*' for all")
    add("--format", type=str.lower, choices=WORDS["format"], help="if the content leaves it open")
    add("--encoding", metavar="NAME", help="such as cp1252 (default: UTF-8 or UTF-16)")


def reading(arguments: Namespace) -> dict[str, Any]:
    """The keywords for `read_corpus`."""
    return {name: value for name, value in vars(arguments).items() if name in DEFAULTS}


def _name(text: str) -> str:
    if not text:
        raise ArgumentTypeError("the name is empty")
    return text


def _seconds(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a number of seconds") from None
