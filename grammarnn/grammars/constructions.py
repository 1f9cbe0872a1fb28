"""New grammars from old: normalised, with fair coins only, or in context-sensitive form."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import accumulate

from grammarnn.errors import InputError
from grammarnn.grammars.branching import Branching
from grammarnn.grammars.grammar import Form, Grammar, Nonterminal, Rule, Symbol, Terminal
from grammarnn.grammars.hierarchy import classify
from grammarnn.grammars.numbers import Number, bits, common, precision

ONE, HALF = Fraction(1), Fraction(1, 2)
#: A longer fraction than this could not be read back as a weight.
MAX_BITS = 13_000


class Names:
    """Makes non-terminals whose names are not in use."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = dict.fromkeys(taken, 0)

    def new(self, stem: str) -> Nonterminal:
        name = stem
        while name in self._taken:
            self._taken[stem] += 1
            name = f"{stem}_{self._taken[stem]}"
        self._taken[name] = 0
        return Nonterminal(name)


def proper_rules(left: Nonterminal, shares: Sequence[tuple[Form, list[Number]]]) -> list[Rule]:
    """Rules in proportion to the product of each one's numbers: exact if these all are."""
    with precision():
        numbers = iter(common([number for _, factors in shares for number in factors]))
        masses = [math.prod(next(numbers) for _ in factors) for _, factors in shares]
        total = sum(masses)
        weights = [mass / total for mass in masses]
    exact = all(0 < bits(weight) <= MAX_BITS for weight in weights)
    return [
        Rule((left,), right, weight if exact else float(weight))
        for (right, _), weight in zip(shares, weights, strict=True)
    ]


def normalise(source: Grammar | Branching) -> Grammar:
    """The grammar of the same strings given termination, without its useless rules.

    `A -> u` is reweighted by the termination probabilities of u, over that of A. The weights stay
    exact for a regular grammar; for a context-free one they may be irrational, and are then floats.
    """
    process = source if isinstance(source, Branching) else Branching(source, exact=True)
    grammar = process.grammar
    if 0 not in process.productive:
        raise InputError("the grammar derives no string: no derivation ends")
    termination = process.termination
    shares: dict[int, list[tuple[Form, list[Number]]]] = {0: []}
    for rule, parent, children, _ in process.useful:
        factors = [
            grammar.weights[rule],
            *(termination[c] for c in children if termination[c] != 1),
        ]
        shares.setdefault(parent, []).append((grammar.rules[rule].right, factors))
    names = grammar.nonterminals
    return Grammar(r for p in shares for r in proper_rules(Nonterminal(names[p]), shares[p]))


def finite_support(distribution: Mapping[str | tuple[str, ...], Fraction | float]) -> Grammar:
    """The regular grammar of these strings' probabilities. A `str` is split at its spaces."""
    start = (Nonterminal("S"),)
    grammar = Grammar(
        Rule(start, tuple(map(Terminal, key.split() if isinstance(key, str) else key)), weight)
        for key, weight in distribution.items()
    )
    return grammar.with_weights(grammar.weights)


def fair_coins(grammar: Grammar) -> Grammar:
    """The same distribution, where a left side has one rule of weight 1 or two of weight 1/2.

    Coins spell a number below the weights' common denominator, and start again if it is too large.
    They stop as soon as the rule is known, so n rules of k-bit weights take at most n k symbols.
    """
    names, rules = Names(grammar.nonterminals), []
    failure = names.new("Fail")
    for left, positions in grammar.alternatives.items():
        weights = [grammar.weights[position] for position in positions]
        scale = math.lcm(*(weight.denominator for weight in weights))
        flips = (scale - 1).bit_length()
        ends = [*accumulate(int(weight * scale) for weight in weights), scale, 2**flips]
        again = tuple(
            Nonterminal(symbol.name) if symbol[1:] == ((),) else symbol for symbol in left
        )
        outcomes = [*(grammar.rules[p].right for p in positions), (failure, *left[1:]), again]
        # A coin stands in for the first symbol, so that the left side keeps its place and length.
        pending = [(left, 0, 2**flips)]
        for side, low, size in pending:
            parts = [(low, 1)] if size == 1 else [(low, size // 2), (low + size // 2, size // 2)]
            for first, width in parts:
                outcome = bisect_right(ends, first)
                right = outcomes[outcome]
                if first + width > ends[outcome]:
                    right = (names.new(f"{_stem(left[0])}_coin"), *left[1:])
                    pending.append((right, first, width))
                rules.append(Rule(side, right, Fraction(1, len(parts))))
    return Grammar(rules, grammar.start)


def _stem(symbol: Symbol) -> str:
    return symbol.name if symbol.name.isalnum() else "X"


def context_sensitive_form(grammar: Grammar) -> Grammar:
    """The same distribution by rules `u A v -> u w v`, for a grammar that never shortens a form.

    Each symbol has a stand-in, and another for when it is last in the form. A rule of several
    symbols locks its first one, which keeps the priority until all are rewritten. Terminals appear
    from the right end, where the priority is lowest, so only after every other rule has run.
    """
    if classify(grammar).endswith("indexed"):
        raise InputError("a grammar with indices has no context-sensitive form here")
    names, start = Names(grammar.nonterminals), (grammar.start,)
    recurs = any(grammar.start in rule.right for rule in grammar.rules)
    if any(
        len(right) < len(left) and (left != start or recurs) for left, right, _ in grammar.rules
    ):
        raise InputError("a rule shortens the form, so the grammar is not context-sensitive")
    inner = {
        s: names.new(f"T_{_stem(s)}") if isinstance(s, Terminal) else s for s in grammar.symbols
    }
    final = {symbol: names.new(f"{inner[symbol].name}_last") for symbol in grammar.symbols}

    def spell(form: Form, last: bool) -> Form:
        return (*(inner[s] for s in form[:-1]), *((final if last else inner)[s] for s in form[-1:]))

    rules = []
    for last in (True, False):
        for (left, right, _), weight in zip(grammar.rules, grammar.weights, strict=True):
            if right or last:
                rules += _one_at_a_time(spell(left, last), spell(right, last), weight, names)
    for token in map(Terminal, grammar.terminals):
        if (token,) not in grammar.alternatives:
            rules.append(Rule((final[token],), (token,), ONE))
            rules += [
                Rule((inner[token], t), (token, t), ONE) for t in map(Terminal, grammar.terminals)
            ]
    return Grammar(rules, final[grammar.start])


def _one_at_a_time(left: Form, right: Form, weight: Fraction, names: Names) -> list[Rule]:
    if len(left) == 1:
        return [Rule(left, right, weight)]
    marks, lock, size = tuple(names.new("W") for _ in left), names.new("V"), len(left)
    rules = [Rule(left, (marks[0], *left[1:]), weight)]
    rules += [Rule((*marks[:k], left[k]), marks[: k + 1], ONE) for k in range(1, size)]
    held = (lock, *marks[1:])
    rules += [Rule(marks, held, ONE), Rule(held, held[:-1] + right[size - 1 :], ONE)]
    return rules + [Rule(held[: k + 1], (*held[:k], right[k]), ONE) for k in range(size - 1)]
