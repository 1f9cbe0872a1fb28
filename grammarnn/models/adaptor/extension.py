"""The grammar that is really parsed: the user's, with categories and rules added around it.

None of the additions changes the probability of a plain line.

- A line is a category of its own, above the start.
- A symbol that training never saw is the terminal `UNSEEN`, one more rule of each symbol class.
- A segmented line has `SEPARATOR` after each segment. It is derived by unadapted copies of the
  categories above the units, so its segments are customers of the units' own restaurants.
- A known unit is a line of one such customer.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from grammarnn.errors import InputError
from grammarnn.grammars.adaptor import AdaptorGrammar, Rule, Symbol
from grammarnn.grammars.graphs import ancestors, reachable

UNSEEN, SEPARATOR = "", " "  # no text has either as a symbol
LINE, FALLBACK, SEGMENTED, KNOWN = "a line", "another line", "a segmented line", "a known unit"


@dataclass(frozen=True)
class Extension:
    grammar: AdaptorGrammar  # with every weight stated and no rule twice
    own: int  # the user's categories, which come first
    units: tuple[int, ...]
    turned: frozenset[int]  # lists written `Xs --> Xs X`, which are parsed as `Xs --> X Xs`

    @cached_property
    def starts(self) -> list[int]:
        """The categories of a line, of which the first that can derives it."""
        names = self.grammar.categories
        return [names.index(name) for name in (LINE, FALLBACK) if name in names]

    def known(self, unit: int) -> int:
        """The category of a known unit of one kind."""
        return self.grammar.categories.index(f"a known {self.grammar.categories[unit]}")


def choose_units(grammar: AdaptorGrammar, names: Sequence[str] = ()) -> tuple[int, ...]:
    """The categories whose edges are the boundaries: as named, or as their names suggest."""
    number = {name: category for category, name in enumerate(grammar.categories)}
    if wrong := [name for name in names if name not in number]:
        raise InputError(f"the unit {wrong[0]!r} is not one of {', '.join(grammar.categories)}")
    if names:
        return tuple(number[name] for name in names)
    if number.get("Word"):
        return (number["Word"],)
    kinds = ("Prefix", "Stem", "Suffix", "")
    names = [f"{kind}Morph" if f"{kind}Morph" in number else kind for kind in kinds]
    if found := tuple(number[name] for name in names if number.get(name)):
        return found
    adapted = [c for c in number.values() if c and grammar.adapted(c)]
    outermost = [category for category in _down_to(grammar, adapted) if category in adapted]
    return tuple(outermost or [child for child in grammar.children[0] if child] or [0])


def _down_to(grammar: AdaptorGrammar, stops: Collection[int]) -> list[int]:
    """The categories that the start leads to without passing through one of `stops`."""
    below = [[] if parent in stops else own for parent, own in enumerate(grammar.children)]
    return reachable(below, [0])


def above(grammar: AdaptorGrammar, units: Collection[int]) -> set[int]:
    """The categories that a unit can be part of."""
    parents = [p for p, own in enumerate(grammar.children) if set(own).intersection(units)]
    return ancestors(enumerate(grammar.children), parents)


def carriers(grammar: AdaptorGrammar, units: Collection[int]) -> tuple[int, ...]:
    """The adapted categories that hold units with no adapted category between."""
    stops = {c for c in range(len(grammar.categories)) if grammar.adapted(c)} | {*units}
    below = [[] if parent in stops else own for parent, own in enumerate(grammar.children)]
    return tuple(
        category
        for category in sorted(stops.difference(units))
        if {*units}.intersection(reachable(below, grammar.children[category]))
    )


def extend(
    grammar: AdaptorGrammar, units: tuple[int, ...], theta: float, supervised: bool
) -> Extension:
    weights: dict[tuple[int, tuple[Symbol, ...]], float] = defaultdict(float)
    for parent, right, weight in grammar.rules:
        weights[parent, right] += weight or theta
    rules = [Rule(parent, right, weight) for (parent, right), weight in weights.items()]
    turned = _left_lists(grammar, rules, units)
    rules = [r._replace(right=r.right[::-1]) if r.parent in turned else r for r in rules]
    names = list(grammar.categories)

    def add(name: str, *sides: tuple[Symbol, ...]) -> None:
        rules.extend(Rule(len(names), side, 1.0) for side in sides)
        names.append(name)

    rules += _unseen(rules)
    add(LINE, (0,))
    if grammar.fallback is not None:
        add(FALLBACK, (grammar.fallback,))
    if supervised:
        copied = sorted(above(grammar, units).intersection(_down_to(grammar, units)) - set(units))
        copies = {category: len(names) + place for place, category in enumerate(copied)}
        names += [f"a segmented {grammar.categories[category]}" for category in copied]
        rules += [
            Rule(copies[rule.parent], _separated(rule.right, copies, units), rule.weight)
            for rule in rules
            if rule.parent in copies and UNSEEN not in rule.right
        ]
        add(SEGMENTED, _separated((0,), copies, units))
        add(KNOWN, *((unit,) for unit in units))
        for unit in units:
            add(f"a known {names[unit]}", (unit,))
    own = len(grammar.categories)
    discounts = {**grammar.discounts, **dict.fromkeys(range(own, len(names)), 1.0)}
    extended = AdaptorGrammar(tuple(names), tuple(rules), discounts, grammar.concentrations)
    return Extension(extended, own, units, turned)


def _left_lists(
    grammar: AdaptorGrammar, rules: Sequence[Rule], units: Collection[int]
) -> frozenset[int]:
    sides = defaultdict(list)
    for rule in rules:
        sides[rule.parent].append(rule.right)
    found = set()
    for parent, own in sides.items():
        item = min(own, key=len)[0]
        listed = item != parent and set(own) == {(item,), (parent, item)}
        if listed and not grammar.adapted(parent) and parent not in units:
            found.add(parent)
    return frozenset(found)


def _unseen(rules: Sequence[Rule]) -> list[Rule]:
    """A class is a category with several rules of one terminal, or failing that with any."""
    classes = defaultdict(list)
    for rule in rules:
        if len(rule.right) == 1 and not rule.branches:
            classes[rule.parent].append(rule.weight or 0.0)
    chosen = [parent for parent in classes if len(classes[parent]) > 1] or list(classes)
    return [Rule(parent, (UNSEEN,), min(classes[parent])) for parent in chosen]


def _separated(
    right: Sequence[Symbol], copies: dict[int, int], units: Collection[int]
) -> tuple[Symbol, ...]:
    """A run of symbols that are outside any unit is one segment."""
    written: list[Symbol] = []
    for symbol, following in zip(right, [*right[1:], None], strict=True):
        if isinstance(symbol, int) and symbol in copies:
            written.append(copies[symbol])
        elif symbol in units or following in (None, *units, *copies):
            written += [symbol, SEPARATOR]
        else:
            written.append(symbol)
    return tuple(written)
