"""The record of how a corpus was read: its files, the decisions made, and what was left out."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

FORMATS = {
    "text": "plain text",
    "calls": "a table with a call a row",
    "sequences": "a table with a sequence a row",
    "raven": "a Raven selection table",
    "audacity": "Audacity labels",
    "praat": "a Praat TextGrid",
    "boris": "a BORIS export",
    "boris_sequences": "BORIS's behavioural sequences",
}
MAX_LISTED = 12


@dataclass(frozen=True)
class FileRead:
    """One file, and the columns or tiers that were used, by their role."""

    path: str
    format: str  # a key of FORMATS
    columns: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Dropped:
    """Rows or tokens that were left out for one reason."""

    reason: str
    count: int
    first: str  # the place of the first


@dataclass(frozen=True)
class Reading:
    """What a methods section needs to say of the data."""

    files: tuple[FileRead, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)  # those that were given
    notes: tuple[str, ...] = ()  # each decision, as a sentence
    dropped: tuple[Dropped, ...] = ()
    look_alikes: tuple[dict[str, int], ...] = ()  # labels equal but for case or spacing, counted

    @property
    def is_notable(self) -> bool:
        return bool(self.notes or self.dropped) or any(file.columns for file in self.files)

    @property
    def has_recordings(self) -> bool:
        """Whether sequences were put together from single calls."""
        return any(
            file.format not in ("text", "sequences", "boris_sequences") for file in self.files
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, kept: Mapping[str, Any]) -> Reading:
        files = tuple(FileRead(**file) for file in kept["files"])
        dropped = tuple(Dropped(**each) for each in kept["dropped"])
        return replace(cls(**kept), files=files, dropped=dropped)

    def lines(self) -> Iterator[str]:
        """The record in words. Files that were read alike share a line."""
        alike: dict[str, list[str]] = {}
        for file in self.files:
            used = "".join(f"; {role}: {listed(names)}" for role, names in file.columns.items())
            alike.setdefault(FORMATS[file.format] + used, []).append(file.path)
        for how, paths in alike.items():
            others = f" and {counted(len(paths) - 1, 'more file')}" * (len(paths) > 1)
            yield f"Read {paths[0]}{others} as {how}."
        yield from self.notes
        for dropped in self.dropped:
            yield f"Dropped: {dropped.reason} ({_occasions(dropped.count, dropped.first)})."
        for labels in self.look_alikes:
            uses = ", ".join(f"{label!r} ({count:,})" for label, count in labels.items())
            yield f"Kept apart, though they differ only by case or spacing: {uses}."


class Log:
    """What readers report as they go. The same report from many places is counted."""

    def __init__(self) -> None:
        self.files: list[FileRead] = []
        self._notes: dict[str, tuple[int, str]] = {}
        self._dropped: dict[str, tuple[int, str]] = {}

    def note(self, decision: str, place: str = "") -> None:
        _tally(self._notes, decision, place, 1)

    def drop(self, reason: str, place: str, count: int = 1) -> None:
        _tally(self._dropped, reason, place, count)

    def reading(self, options: dict[str, Any], labels: Mapping[str, int]) -> Reading:
        notes = (
            f"{decision} ({_occasions(count, place)})." if place else f"{decision}."
            for decision, (count, place) in self._notes.items()
        )
        dropped = (Dropped(reason, *tally) for reason, tally in self._dropped.items())
        return Reading(
            tuple(self.files), options, tuple(notes), tuple(dropped), _look_alikes(labels)
        )


def listed(names: list[str]) -> str:
    more = f" and {len(names) - MAX_LISTED:,} more" * (len(names) > MAX_LISTED)
    return ", ".join(repr(name[:60]) for name in names[:MAX_LISTED]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _tally(tallies: dict[str, tuple[int, str]], text: str, place: str, count: int) -> None:
    before, first = tallies.get(text, (0, place))
    tallies[text] = before + count, first


def _occasions(count: int, first: str) -> str:
    return first if count == 1 else f"{count:,} times, first at {first}"


def _look_alikes(labels: Mapping[str, int]) -> tuple[dict[str, int], ...]:
    groups: dict[str, dict[str, int]] = {}
    for label, count in Counter(labels).most_common():
        folded = unicodedata.normalize("NFKC", label).casefold()
        visible = "".join(char for char in folded if char.isprintable() and char != " ")
        groups.setdefault(visible, {})[label] = count
    return tuple(group for group in groups.values() if len(group) > 1)
