"""The record of how a corpus was read: its files, the decisions made, and what was left out."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class FileRead:
    """One file, and the columns or tiers that were used, by their role."""

    path: str
    format: str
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

    def to_json(self) -> dict[str, Any]:
        return asdict(self)
