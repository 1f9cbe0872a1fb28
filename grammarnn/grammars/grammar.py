"""One type for the grammars of every class, from regular to unrestricted.

The rules of a left side share a unit of probability. What they leave of it is the chance that a
derivation fails there, as it does at a non-terminal that has no rules.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from grammarnn.errors import InputError, notice

#: Rounded weights whose sum is this near to 1 are taken to mean 1.
ROUNDING = Fraction(1, 100)
#: A gap this small, for each weight, comes from binary floating point and is not worth a notice.
FLOAT_ROUNDING = Fraction(1, 2**52)


class Terminal(NamedTuple):
    name: str


class Nonterminal(NamedTuple):
    """A non-terminal, with its indices (top first) in an indexed grammar.

    On a left side, `indices` is the one index that the rule pops, or () for a rule of the empty
    stack, or None for a rule that serves every other stack. On a right side it is what is pushed.
    """

    name: str
    indices: tuple[str, ...] | None = None


Symbol = Terminal | Nonterminal
Form = tuple[Symbol, ...]


class Rule(NamedTuple):
    """A `Fraction` weight is exact; a float is taken as a rounded decimal."""

    left: Form
    right: Form
    weight: Fraction | float


def exact_sum(weights: Sequence[Fraction]) -> Fraction:
    """Much faster than `sum`, which reduces after every term."""
    scale = math.lcm(*(weight.denominator for weight in weights))
    return Fraction(sum(w.numerator * (scale // w.denominator) for w in weights), scale)


def settle(weights: Sequence[Fraction], rounded: bool, name: str) -> tuple[list[Fraction], str]:
    """The weights of the left side `name`, renormalised if rounding hid a sum of 1; a notice."""
    total, settled = exact_sum(weights), list(weights)
    if total == 1:
        return settled, ""
    if rounded and abs(total - 1) <= FLOAT_ROUNDING * len(weights):
        settled[settled.index(max(settled))] += 1 - total
        return settled, ""
    stated = f"the weights of {name} sum to {float(total):.15g}"
    if rounded and abs(total - 1) <= ROUNDING:
        remark = f"{stated} and were renormalised; write fractions to keep a sum below 1"
        return [weight / total for weight in weights], remark
    if total > 1:
        raise InputError(f"{stated}, which is more than 1")
    return settled, ""


@dataclass(frozen=True, init=False)
class Grammar:
    """Weighted rules. The start symbol is the first rule's left side unless it is given."""

    rules: tuple[Rule, ...]
    start: Nonterminal
    #: What reading the grammar changed or found doubtful.
    notices: tuple[str, ...] = field(compare=False, repr=False)

    def __init__(
        self, rules: Iterable[Rule], start: Nonterminal | None = None, notices: Iterable[str] = ()
    ) -> None:
        kept = tuple(rules)
        if start is None:
            if not kept:
                raise InputError("the grammar has no rules")
            if len(kept[0].left) != 1 or not isinstance(kept[0].left[0], Nonterminal):
                raise InputError("the first rule's left side must be the start symbol alone")
            start = Nonterminal(kept[0].left[0].name)
        vars(self).update(rules=kept, start=start, notices=tuple(notices))

    @cached_property
    def alternatives(self) -> dict[Form, list[int]]:
        """The positions in `rules` of each left side's rules."""
        positions: dict[Form, list[int]] = {}
        for position, rule in enumerate(self.rules):
            positions.setdefault(rule.left, []).append(position)
        return positions

    @cached_property
    def weights(self) -> tuple[Fraction, ...]:
        """Each rule's exact probability. Those of a left side sum to at most 1."""
        exact = [Fraction(0)] * len(self.rules)
        for left, positions in self.alternatives.items():
            name = " ".join(symbol.name for symbol in left)
            given = [self.rules[position].weight for position in positions]
            if not all(0 <= weight < math.inf for weight in given):
                raise InputError(f"a weight of {name} is negative or not finite")
            rounded = not all(isinstance(weight, Fraction | int) for weight in given)
            fractions = [w if isinstance(w, Fraction) else Fraction(str(w)) for w in given]
            settled, remark = settle(fractions, rounded, name)
            if remark:
                notice(remark)
            for position, weight in zip(positions, settled, strict=True):
                exact[position] = weight
        return tuple(exact)

    @cached_property
    def symbols(self) -> tuple[Symbol, ...]:
        """Every symbol as it is written, indices included, in order of first appearance."""
        written = (symbol for rule in self.rules for side in rule[:2] for symbol in side)
        return tuple(dict.fromkeys((self.start, *written)))

    @cached_property
    def terminals(self) -> tuple[str, ...]:
        return tuple(symbol.name for symbol in self.symbols if isinstance(symbol, Terminal))

    @cached_property
    def nonterminals(self) -> tuple[str, ...]:
        """Their names, the start symbol's first."""
        return tuple(dict.fromkeys(s.name for s in self.symbols if isinstance(s, Nonterminal)))

    def with_weights(self, weights: Iterable[Fraction | float]) -> Grammar:
        pairs = zip(self.rules, weights, strict=True)
        return Grammar((Rule(rule.left, rule.right, weight) for rule, weight in pairs), self.start)
