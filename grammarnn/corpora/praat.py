"""Praat TextGrids, in the long, the short and the chronological text format.

To Praat each is one stream of numbers and quoted strings, and all else is comment.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from grammarnn.corpora.names import select
from grammarnn.corpora.options import Choices
from grammarnn.corpora.reading import FileRead, Log, listed
from grammarnn.corpora.tracks import Call, Track, labelled
from grammarnn.errors import InputError

_VALUE = re.compile(
    r'"((?:[^"]|"")*+)"|(?<![^\s=])([+-]?\.?\d[\d.]*+(?:[eE][+-]?\d+)?)(?!\S)|![^\n]*'
)
CHRONOLOGICAL = "Praat chronological TextGrid text file"


class Tier(NamedTuple):
    name: str
    calls: list[Call]  # with those that have no label


class Values:
    """The strings and numbers of a file, in order."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.line = name, 1
        self._found = self._scan(text)
        self._ahead: re.Match[str] | None = None

    def _scan(self, text: str) -> Iterator[re.Match[str]]:
        position = 0
        for found in _VALUE.finditer(text):
            self.line += text.count("\n", position, found.start())
            position = found.start()
            if found.lastindex:
                yield found

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.name}, line {self.line}: {cause}")

    def _next(self, group: int, what: str) -> str:
        found, self._ahead = self._ahead or next(self._found, None), None
        if found is None:
            raise self.error("the TextGrid is cut short")
        if found[group] is None:
            raise self.error(f"the TextGrid has {found[0][:40]} in place of {what}")
        return found[group]

    def string(self) -> str:
        return self._next(1, "a text in quotation marks").replace('""', '"')

    def number(self) -> float:
        text = self._next(2, "a number")
        if text.count(".") > 1 or abs(float(text)) > 1e15:
            raise self.error(f"{text[:40]} is not a time or a size")
        return float(text)

    def more(self) -> bool:
        self._ahead = self._ahead or next(self._found, None)
        return self._ahead is not None

    def tier(self) -> tuple[str, Tier]:
        """A tier's kind, and the tier without its calls."""
        kind, title = self.string(), self.string()
        if kind not in ("IntervalTier", "TextTier"):
            raise self.error(f"{kind[:40]!r} is not a kind of tier")
        self.number(), self.number()
        return kind, Tier(title.strip(), [])

    def call(self, kind: str) -> Call:
        start = self.number()
        end = self.number() if kind == "IntervalTier" else start
        label = self.string()
        return Call(self.line, label, start, end)


def is_textgrid(lines: Sequence[str]) -> bool:
    return any(re.search(f"File type.*ooTextFile|{CHRONOLOGICAL}", line[:80]) for line in lines[:5])


def read_tiers(name: str, lines: Sequence[str]) -> list[Tier]:
    values = Values(name, "\n".join(lines))
    if values.string() == CHRONOLOGICAL:
        return _chronological_tiers(values)
    if (kind := values.string()) != "TextGrid":
        raise values.error(f"this is Praat's {kind[:40]}, not a TextGrid")
    values.number(), values.number()
    tiers = []
    for _ in range(int(values.number())):
        kind, tier = values.tier()
        tier.calls.extend(values.call(kind) for _ in range(int(values.number())))
        tiers.append(tier)
    if values.more():
        raise values.error("the TextGrid holds more than its sizes say")
    return tiers


def _chronological_tiers(values: Values) -> list[Tier]:
    """The tiers are declared first, and each call begins with the number of its own."""
    values.number(), values.number()
    tiers = [values.tier() for _ in range(int(values.number()))]
    while values.more():
        if not 1 <= (number := int(values.number())) <= len(tiers):
            raise values.error(f"the TextGrid has no tier {number}")
        kind, tier = tiers[number - 1]
        tier.calls.append(values.call(kind))
    return [tier for _, tier in tiers]


def textgrid_tracks(name: str, lines: Sequence[str], choices: Choices, log: Log) -> list[Track]:
    """The chosen tiers, merged by time, or apart if each is an individual."""
    options = ("sequence", "time", "end", "count", "recording", "group", "where", "separator")
    choices.refuse(name, "a TextGrid", *options)
    tiers, source = read_tiers(name, lines), f"{name}, line"
    if choices.label:
        chosen = select([tier.name for tier in tiers], choices.label, "tier", name)
        tiers = [tiers[position] for position in chosen]
    else:
        tiers = [tier for tier in tiers if any(call.label.strip() for call in tier.calls)]
        if len(tiers) > 1 and choices.individual != ("tier",):
            shown = listed([tier.name for tier in tiers])
            raise InputError(f"{name}: which tier holds the labels? Give --label, one of {shown}")
    log.files.append(FileRead(name, "praat", {"label": [tier.name for tier in tiers]}))
    if choices.individual != ("tier",):
        tiers = [Tier("", [call for tier in tiers for call in tier.calls])]
    tracks = [
        Track(source, sorted(calls, key=lambda call: call.start), title or None)
        for title, calls in tiers
    ]
    return [labelled(track, "an interval or point without a label", log) for track in tracks]
