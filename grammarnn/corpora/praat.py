"""Praat TextGrids, in the long and the short text format.

To Praat both are one stream of numbers and quoted strings, and all else is comment.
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


class Tier(NamedTuple):
    name: str
    calls: list[Call]  # with those that have no label


class Values:
    """The strings and numbers of a file, in order."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.line = name, 1
        self._found = self._scan(text)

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
        found = next(self._found, None)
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

    def end(self) -> None:
        if next(self._found, None):
            raise self.error("the TextGrid holds more than its sizes say")


def is_textgrid(lines: Sequence[str]) -> bool:
    return any("File type" in line and "ooTextFile" in line for line in lines[:5])


def read_tiers(name: str, lines: Sequence[str]) -> list[Tier]:
    values = Values(name, "\n".join(lines))
    values.string()
    if (kind := values.string()) != "TextGrid":
        raise values.error(f"this is Praat's {kind[:40]}, not a TextGrid")
    values.number(), values.number()
    tiers = []
    for _ in range(int(values.number())):
        kind, title = values.string(), values.string()
        if kind not in ("IntervalTier", "TextTier"):
            raise values.error(f"{kind[:40]!r} is not a kind of tier")
        values.number(), values.number()
        calls = []
        for _ in range(int(values.number())):
            start = values.number()
            end = values.number() if kind == "IntervalTier" else start
            label = values.string()
            calls.append(Call(values.line, label, start, end))
        tiers.append(Tier(title.strip(), calls))
    values.end()
    return tiers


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
