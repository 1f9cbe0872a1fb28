"""An adaptor grammar and its prior, laid out as the arrays that the kernels read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from grammarnn.charts.network import LEXICAL, TERMINAL, Network, compile_network
from grammarnn.charts.recogniser import Recogniser
from grammarnn.grammars.adaptor import AdaptorGrammar, Rule
from grammarnn.grammars.graphs import components, reachable
from grammarnn.models.adaptor.extension import UNSEEN, Extension, above, carriers, extend
from grammarnn.models.adaptor.prior import (
    FIRST_CONCENTRATION,
    FIRST_DISCOUNT,
    INFER,
    AdaptorPrior,
)
from grammarnn.models.seating import Base


class Lines(NamedTuple):
    """Strings to derive. Equal ones may share their tokens."""

    category: np.ndarray
    start: np.ndarray
    length: np.ndarray


class Expected(NamedTuple):
    """Expected counts, and Pitman-Yor parameters, from which seatings can be drawn."""

    dishes: Lines  # inner categories first
    customers: np.ndarray  # [dishes]
    tables: np.ndarray  # [dishes]
    crowd: np.ndarray  # [categories]: their customers
    rule_tables: np.ndarray
    discount: np.ndarray
    concentration: np.ndarray


class Words(NamedTuple):
    """The strings that the network reads as written: rules of terminals alone, and terminals."""

    tokens: np.ndarray
    starts: np.ndarray  # [words + 1]
    slot: np.ndarray
    rule: np.ndarray  # or -1, for a terminal of a rule that also has branches


class Outline(NamedTuple):
    """What it takes to find the units of a derivation."""

    is_unit: np.ndarray  # [categories]
    holds_units: np.ndarray  # [categories]
    leads: np.ndarray  # [rules, width]: the terminals between a branch and the one before


@dataclass(frozen=True, eq=False)
class Model:
    extension: Extension
    prior: AdaptorPrior
    network: Network
    base: Base
    words: Words
    outline: Outline
    symbols: np.ndarray  # [rules]: the length of the right side
    parameters: np.ndarray  # [categories, 2]: a and b, as they are pinned or as they start
    inferred: np.ndarray  # [categories, 2]
    depths: np.ndarray  # [categories]: how far above a list it always is, or -1
    relabelled: tuple[tuple[int, bool], ...]  # adapted categories, outermost first; if recursive
    carriers: tuple[int, ...]  # the adapted categories just above the units

    @property
    def grammar(self) -> AdaptorGrammar:
        return self.extension.grammar

    def encode(self, strings: Iterable[Sequence[str]]) -> np.ndarray:
        """The strings end to end. A symbol that is no terminal is `UNSEEN`, or matches nothing."""
        number = {text: index for index, text in enumerate(self.grammar.terminals)}
        unseen = number.get(UNSEEN, len(number))
        return np.array([number.get(s, unseen) for string in strings for s in string], np.int32)

    def recogniser(self, category: int) -> Recogniser:
        strings = (part.tolist() for part in np.split(self.words.tokens, self.words.starts[1:-1]))
        return Recogniser(
            self.network, category, zip(self.words.slot.tolist(), strings, strict=True)
        )


def build_model(
    grammar: AdaptorGrammar, prior: AdaptorPrior, units: tuple[int, ...], supervised: bool = False
) -> Model:
    """`supervised` adds the categories of segmented lines and known units."""
    if prior.a == 1:
        stated = dict.fromkeys(range(len(grammar.categories)), 1.0) | dict(grammar.discounts)
        grammar = replace(grammar, discounts=stated)
    extension = extend(grammar, units, prior.theta, supervised)
    grammar = extension.grammar
    size, rules, network = len(grammar.categories), grammar.rules, compile_network(grammar)
    category = np.array([rule.parent for rule in rules])
    weight = np.array([rule.weight for rule in rules], float)
    seen = np.array([UNSEEN not in rule.right for rule in rules])
    arity = np.array([len(rule.branches) for rule in rules])
    total = np.bincount(category, weight * seen, size)
    leads = np.zeros((len(rules), arity.max()), np.int32)
    for number in np.flatnonzero(arity).tolist():
        places = [n for n, symbol in enumerate(rules[number].right) if isinstance(symbol, int)]
        leads[number, : len(places)] = np.diff([-1, *places]) - 1
    recursive = _on_cycles(grammar.children)
    unary = [[c for r in own for c in _unary(rules[r])] for own in grammar.alternatives]
    circular = _on_cycles(unary)  # a label of these could be made to point at its own table
    order = [c for members in reversed(components(grammar.children, range(size))) for c in members]
    inferred = np.array([_inferred(grammar, prior, c) for c in range(size)])
    return Model(
        extension,
        prior,
        network,
        Base(category, arity, total, weight, learning=float(prior.rules == INFER)),
        _words(grammar),
        Outline(np.isin(range(size), units), np.isin(range(size), [*above(grammar, units)]), leads),
        np.array([len(rule.right) for rule in rules]),
        np.array([_parameters(grammar, prior, c) for c in range(size)]),
        inferred,
        np.array([-1 if circular else _depth(grammar, c) for c in range(size)]),
        tuple((c, c in recursive) for c in order if grammar.adapted(c) and c not in circular),
        carriers(grammar, units),
    )


def _unary(rule: Rule) -> tuple[int, ...]:
    return rule.branches if len(rule.right) == 1 else ()


def _on_cycles(successors: Sequence[Sequence[int]]) -> set[int]:
    found = components(successors, range(len(successors)))
    return {c for members in found for c in members if len(members) > 1 or c in successors[c]}


def _parameters(grammar: AdaptorGrammar, prior: AdaptorPrior, category: int) -> tuple[float, float]:
    a = prior.a if isinstance(prior.a, int | float) else FIRST_DISCOUNT
    b = prior.b if isinstance(prior.b, int | float) else FIRST_CONCENTRATION
    return float(grammar.discounts.get(category, a)), float(grammar.concentrations.get(category, b))


def _inferred(grammar: AdaptorGrammar, prior: AdaptorPrior, category: int) -> tuple[bool, bool]:
    """An a of 0 or 1 names a kind of category, and is never inferred."""
    a, b = (
        wish == INFER or (wish is None and category not in stated)
        for wish, stated in ((prior.a, grammar.discounts), (prior.b, grammar.concentrations))
    )
    adapted = grammar.adapted(category)
    return a and adapted and grammar.discounts.get(category) != 0, b and adapted


def _depth(grammar: AdaptorGrammar, category: int) -> int:
    """A list is unadapted, and recurs only as the last symbol of its own rules."""
    depth = 0
    while len(own := [grammar.rules[rule] for rule in grammar.alternatives[category]]) == 1:
        if not _unary(own[0]) or grammar.adapted(own[0].branches[0]):
            return -1
        category, depth = own[0].branches[0], depth + 1
    items = [rule.right[:-1] if rule.right[-1] == category else rule.right for rule in own]
    inside = reachable(grammar.children, (s for item in items for s in item if isinstance(s, int)))
    listed = category in grammar.children[category] and category not in inside
    return depth if listed and not grammar.adapted(category) else -1


def _words(grammar: AdaptorGrammar) -> Words:
    size, terminal = len(grammar.categories), {t: n for n, t in enumerate(grammar.terminals)}
    found: dict[tuple[int, tuple[int, ...]], int] = {}
    for number, rule in enumerate(grammar.rules):
        tokens = tuple(terminal[symbol] for symbol in rule.right if isinstance(symbol, str))
        if rule.branches:
            found |= {(TERMINAL * size + token, (token,)): -1 for token in tokens}
        else:
            found[LEXICAL * size + rule.parent, tokens] = number
    return Words(
        np.array([token for _, tokens in found for token in tokens], np.int32),
        np.cumsum([0, *(len(tokens) for _, tokens in found)]),
        np.array([slot for slot, _ in found], np.int64),
        np.array(list(found.values()), np.int64),
    )
