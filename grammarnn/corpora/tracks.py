"""Tracks, which every reader gives, and cutting them into sequences."""

import unicodedata
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from grammarnn.corpora.options import Choices
from grammarnn.corpora.reading import Log


class Call(NamedTuple):
    line: int
    label: str  # as typed, with any space around it
    start: float = 0.0  # in seconds
    end: float = 0.0


class Track(NamedTuple):
    """Calls that may follow each other in a sequence: one individual's, in one recording."""

    source: str  # what goes before a line's number, as "calls.txt, line"
    calls: Sequence[Call]
    individual: str | None = None
    copies: int = 1


def row_track(
    source: str, line: int, labels: Sequence[str], individual: str | None = None, copies: int = 1
) -> Track:
    """A sequence that stands on one line."""
    return Track(source, [Call(line, label) for label in labels], individual, copies)


def labelled(track: Track, reason: str, log: Log) -> Track:
    """The track without its blank labels."""
    for call in track.calls:
        if not call.label.strip():
            log.drop(reason, f"{track.source} {call.line}")
    return track._replace(calls=[call for call in track.calls if call.label.strip()])


def in_characters(track: Track) -> Track:
    calls = [
        Call(line, char, start, end)
        for line, label, start, end in track.calls
        for char in unicodedata.normalize("NFC", "".join(label.split()))
    ]
    return track._replace(calls=calls)


def bouts(
    track: Track, names: dict[str, str], dropped: Collection[str], choices: Choices, log: Log
) -> Iterator[tuple[int, tuple[str, ...]]]:
    """The first line and the tokens of each sequence. `names` gives each label's token."""
    kept = []
    for call in track.calls:
        if names[call.label] in dropped:
            place = f"{track.source} {call.line}"
            log.drop(f"the label {names[call.label]!r}", place, track.copies)
        else:
            kept.append(call)
    for calls in _between_pauses(kept, choices.gap):
        tokens = tuple(names[call.label] for call in calls)
        if choices.collapse:
            tokens = tuple(token for token, _ in groupby(tokens))
            if repeats := (len(calls) - len(tokens)) * track.copies:
                log.drop("a repeat of the call before", f"{track.source} {calls[0].line}", repeats)
        yield calls[0].line, tokens


def _between_pauses(calls: list[Call], gap: float | None) -> Iterator[list[Call]]:
    """A pause runs from the latest end so far, since a long call may outlast the next."""
    first = 0
    if calls and gap is not None:
        silent_from = calls[0].end
        for index, call in enumerate(calls):
            if round(call.start - silent_from, 6) > gap:  # so that 1.3 - 1.0 is not above 0.3
                yield calls[first:index]
                first = index
            silent_from = max(silent_from, call.end)
    if calls:
        yield calls[first:]
