"""The options of reading a corpus, as callers give them and as readers use them."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, TypedDict

from grammarnn.errors import InputError

Names = str | int | Sequence[str | int]

NONE = "none"  # in place of a column: do without one
WORDS = {"format": ("text", "table"), "order": ("time", "rows")}


class ReadOptions(TypedDict, total=False):
    """The keywords of every function that takes a corpus; docs/corpora.md describes each."""

    label: Names
    sequence: Names
    time: Names
    end: Names
    count: Names
    individual: Names
    recording: Names
    group: Names
    sheet: Names
    where: str | Sequence[str]
    drop: Names
    gap: float
    collapse: bool
    chars: bool
    separator: str
    order: str
    format: str
    encoding: str


@dataclass(frozen=True)
class Choices:
    """Checked `ReadOptions`. What is empty is left to the reader."""

    label: tuple[str, ...] = ()
    sequence: tuple[str, ...] = ()
    time: tuple[str, ...] = ()
    end: tuple[str, ...] = ()
    count: tuple[str, ...] = ()
    individual: tuple[str, ...] = ()
    recording: tuple[str, ...] = ()
    group: tuple[str, ...] = ()
    sheet: tuple[str, ...] = ()
    where: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    gap: float | None = None
    collapse: bool = False
    chars: bool = False
    separator: str | None = None
    order: str | None = None
    format: str | None = None
    encoding: str | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Choices:
        if unknown := options.keys() - DEFAULTS.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        choices = cls(**{k: _checked(k, v) for k, v in options.items() if v is not None})
        if choices.label and choices.sequence:
            raise InputError("give --label for a call a row or --sequence for a sequence a row")
        if unparsed := [condition for condition in choices.where if "=" not in condition]:
            raise InputError(f"--where takes COLUMN=VALUE or COLUMN!=VALUE, not {unparsed[0]!r}")
        return choices

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value != DEFAULTS[name]}

    def conditions(self) -> dict[tuple[str, bool], set[str]]:
        """The values of `where`, by their column and whether rows with them are kept."""
        values: dict[tuple[str, bool], set[str]] = {}
        for condition in self.where:
            column, sign, value = re.split("(!?=)", condition, maxsplit=1)
            values.setdefault((column.strip(), sign == "="), set()).add(value.strip())
        return values

    def refuse(self, name: str, what: str, *options: str) -> None:
        """Raise if any of these options, which mean nothing for `what`, was given."""
        given = self.given()
        if idle := [option for option in options if given.get(option, (NONE,)) != (NONE,)]:
            raise InputError(f"{name}: --{idle[0]} does not apply to {what}")


DEFAULTS = {field.name: field.default for field in fields(Choices)}


def _checked(name: str, value: Any) -> Any:
    if DEFAULTS[name] == ():
        values = list(value) if isinstance(value, list | tuple | set | frozenset) else [value]
        if all(isinstance(item, str | Integral) for item in values):
            return tuple(map(str, values))
        raise InputError(f"{name} takes a name or a list of names, not {value!r}")
    if DEFAULTS[name] is False:
        return bool(value)
    if name == "gap":
        if isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < math.inf:
            return float(value)
        raise InputError(f"the gap is a number of seconds from 0 up, not {value!r}")
    if name in WORDS and value not in WORDS[name]:
        raise InputError(f"the {name} is {' or '.join(WORDS[name])}, not {value!r}")
    if not isinstance(value, str) or not value:
        raise InputError(f"the {name} is text, not {value!r}")
    return value
