"""Adaptor grammars over strings, and py-cfg's text for them.

    [theta [a [b]]] Parent --> Child ...

A symbol is a non-terminal if it is some rule's parent. Every non-terminal is adapted unless its a
is 1. The first parent is the start.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from grammarnn.errors import InputError

LEAST, MOST = 1e-20, 1e15  # of theta and b
MAX_CATEGORIES, MAX_BRANCHES = 1_000, 64

_ARROW = re.compile(r"(?:^|\s)-->")

#: A non-terminal is its number; a terminal is its text.
Symbol = int | str


class Rule(NamedTuple):
    parent: int
    right: tuple[Symbol, ...]
    weight: float | None = None  # theta; None for the default

    @property
    def branches(self) -> tuple[int, ...]:
        return tuple(symbol for symbol in self.right if isinstance(symbol, int))


@dataclass(frozen=True)
class AdaptorGrammar:
    """Category 0 is the start. The two mappings hold only what the grammar states."""

    categories: tuple[str, ...]
    rules: tuple[Rule, ...]
    discounts: Mapping[int, float] = field(default_factory=dict)
    concentrations: Mapping[int, float] = field(default_factory=dict)
    fallback: int | None = None  # a second start, for the lines that the first cannot derive

    @cached_property
    def terminals(self) -> tuple[str, ...]:
        symbols = (symbol for rule in self.rules for symbol in rule.right)
        return tuple(dict.fromkeys(symbol for symbol in symbols if isinstance(symbol, str)))

    @cached_property
    def alternatives(self) -> list[list[int]]:
        """The numbers of each category's rules."""
        found: list[list[int]] = [[] for _ in self.categories]
        for number, rule in enumerate(self.rules):
            found[rule.parent].append(number)
        return found

    @cached_property
    def children(self) -> list[list[int]]:
        return [
            sorted({child for rule in rules for child in self.rules[rule].branches})
            for rules in self.alternatives
        ]

    def adapted(self, category: int) -> bool:
        return self.discounts.get(category) != 1


def parse_adaptor_grammar(lines: Iterable[str], name: str = "grammar") -> AdaptorGrammar:
    """Of two values for a parent's a or b, the later holds. A theta of 0 is the default."""
    written: list[tuple[str, str, list[str], list[float]]] = []
    for number, line in enumerate(lines, 1):
        place, parts = f"{name}, line {number}", _ARROW.split(unicodedata.normalize("NFC", line), 1)
        if len(parts) == 1 and line.lstrip()[:1] in ("", "#"):
            continue
        if len(parts) == 1 or not 1 <= len(parts[0].split()) <= 4:
            raise InputError(f"{place}: a rule is written [theta [a [b]]] Parent --> Child ...")
        *numbers, parent = parts[0].split()
        if not parts[1].split():
            raise InputError(f"{place}: the right side is empty; a rule needs a child")
        written.append((place, parent, parts[1].split(), _numbers(numbers, place)))
    if not written:
        raise InputError(f"{name}, line 1: empty, with no rules to read")
    categories = tuple(dict.fromkeys(parent for _, parent, _, _ in written))
    if len(categories) > MAX_CATEGORIES:
        raise InputError(f"{name}: past the limit of {MAX_CATEGORIES:,} non-terminals")
    index = {category: number for number, category in enumerate(categories)}
    rules, discounts, concentrations = [], {}, {}
    for place, parent, right, values in written:
        symbols = tuple(index.get(symbol, symbol) for symbol in right)
        rules.append(Rule(index[parent], symbols, values[0] if values and values[0] else None))
        if len(rules[-1].branches) > MAX_BRANCHES:
            raise InputError(f"{place}: past the limit of {MAX_BRANCHES} non-terminals in a rule")
        if len(values) > 1:
            discounts[index[parent]] = values[1]
        if len(values) > 2:
            concentrations[index[parent]] = values[2]
    return AdaptorGrammar(categories, tuple(rules), discounts, concentrations)


def _numbers(texts: Sequence[str], place: str) -> list[float]:
    values = []
    for name, text in zip(("theta", "a", "b"), texts, strict=False):
        try:
            value = float(text)
        except ValueError:
            raise InputError(f"{place}: {name} is {text!r}, which is not a number") from None
        least, most = (0, 1) if name == "a" else (LEAST, MOST)
        if not least <= value <= most and (name, value) != ("theta", 0):
            raise InputError(f"{place}: {name} must be from {least:g} to {most:g}, not {text}")
        values.append(value)
    return values
