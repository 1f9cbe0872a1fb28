r"""Grammars as text: NLTK's PCFG notation, and more.

S -> 'a' S S [0.5] | 'a' [1/3] | [1/6]     fractions, and an empty right side
Y 'a' -> 'a' 'a' Y [1]                     several symbols on the left
Y{l} -> Y{k l} [1/2] | Z Z [1/2]           index stacks: pop on the left, push on the right
@"NP|<DT>" -> $"it's \"x\"" [1]            any non-terminal and any terminal, as JSON strings
"""

import json
import re
from collections.abc import Iterator
from decimal import Context, Decimal, Inexact
from fractions import Fraction
from typing import NamedTuple

from grammarnn.errors import InputError
from grammarnn.grammars.grammar import (
    ROUNDING,
    Form,
    Grammar,
    Nonterminal,
    Rule,
    Symbol,
    Terminal,
    exact_sum,
    settle,
)
from grammarnn.grammars.hierarchy import INDEXED_LEFT_SIDES

_NAME = r"[\w/<](?:[\w/^<>]|-(?!-?>))*"
_JSON = r'"(?:[^"\\]|\\.)*"'
_TOKEN = re.compile(
    rf"""(?:{_NAME}|@{_JSON})(?:\{{[^{{}}]*\}})?|'[^']*'|"[^"]*"|\${_JSON}"""
    r"|\[[^\[\]]*\]|--?>|#.*|\S"
)
_ARROWS = ("->", "-->", "→")
_NUMBER = re.compile(r"\d{1,4000}\s*/\s*\d{1,4000}|(?:\d{1,4000}\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?")
_HINTS = {
    "'\"": "a quote is not closed",
    "\u2018\u2019\u201c\u201d": "terminals take straight quotes, ' or \"",
    "[]": "a weight's brackets do not match",
    "{}": "indices go in braces straight after a non-terminal, as in Y{l}",
}


class _Written(NamedTuple):
    """A rule as it stands on its line."""

    line: int
    left: Form
    right: Form
    weight: Fraction | None
    rounded: bool


def parse_grammar(text: str, source: str = "grammar") -> Grammar:
    """Read a grammar; errors name `source`, the line and the cause."""
    written: list[_Written] = []
    known: dict[str, Symbol] = {}
    start = None
    for line, tokens in _statements(text):
        try:
            if tokens[0] == "%":
                start = _start(tokens)
                continue
            if tokens[0] == "|" and written:
                left, rest = written[-1].left, tokens[1:]
            else:
                left, rest = _left_side(tokens, known)
            written.extend(_Written(line, left, *right) for right in _right_sides(rest, known))
        except InputError as error:
            raise InputError(f"{source}, line {line}: {error}") from None
    if not written:
        raise InputError(f"{source}: the grammar has no rules")
    if any(s[1:] not in ((), (None,)) for s in known.values()):
        for rule in written:
            if len(rule.left) > 1 or isinstance(rule.left[0], Terminal):
                raise InputError(f"{source}, line {rule.line}: {INDEXED_LEFT_SIDES}")
    weights, notices = _weights(written, source)
    rules = (Rule(rule.left, rule.right, w) for rule, w in zip(written, weights, strict=True))
    try:
        grammar = Grammar(rules, start, notices)
    except InputError as error:
        raise InputError(f"{source}, line {written[0].line}: {error}") from None
    vars(grammar)["weights"] = tuple(weights)  # settled already
    return grammar


def _statements(text: str) -> Iterator[tuple[int, list[str]]]:
    """The tokens of each line and its number, without comments; a final backslash joins lines."""
    tokens: list[str] = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text + "\n"), start=1):
        if not tokens:
            first = number
        tokens += [token for token in _TOKEN.findall(line) if token[0] != "#"]
        if tokens and tokens[-1] == "\\":
            tokens.pop()
        elif tokens and not line.lstrip().startswith("#"):
            yield first, tokens
            tokens = []


def _start(tokens: list[str]) -> Nonterminal:
    if len(tokens) == 3 and tokens[1] == "start":
        symbol = _symbol(tokens[2])
        if isinstance(symbol, Nonterminal) and symbol.indices is None:
            return symbol
    raise InputError("the only directive is %start followed by one non-terminal")


def _symbol(token: str) -> Symbol:
    if token[0] in "'\"" and len(token) > 1:
        return Terminal(token[1:-1])
    name, indices = token, None
    if token.endswith("}") and len(token) > 1:
        name, _, inside = token[:-1].rpartition("{")
        indices = tuple(inside.replace(",", " ").split())
    if re.fullmatch(_NAME, name):
        return Nonterminal(name, indices)
    if name[0] in "$@" and len(name) > 1:
        try:
            decoded = json.loads(name[1:])
        except ValueError:
            raise InputError(f"{name[1:]} is not a JSON string") from None
        return Terminal(decoded) if name[0] == "$" else Nonterminal(decoded, indices)
    if token in _ARROWS:
        raise InputError("a second arrow; each left side starts a line of its own")
    hint = next((hint for marks, hint in _HINTS.items() if token in marks), "terminals are quoted")
    raise InputError(f"unexpected {token!r}: {hint}")


def _left_side(tokens: list[str], known: dict[str, Symbol]) -> tuple[Form, list[str]]:
    arrow = next((place for place, token in enumerate(tokens) if token in _ARROWS), None)
    if arrow is None:
        raise InputError("no arrow; a rule reads  S -> 'a' S [0.5] | 'a' [0.5]")
    if arrow == 0:
        raise InputError("nothing on the left of the arrow")
    if any(token[0] == "[" for token in tokens[:arrow]):
        raise InputError("brackets hold weights; indices go in braces, as in Y{l}")
    left = tuple(known.get(t) or known.setdefault(t, _symbol(t)) for t in tokens[:arrow])
    for symbol in left:
        if isinstance(symbol, Nonterminal) and len(symbol.indices or ()) > 1:
            raise InputError(f"a left side reads one index, not {format_form([symbol])}")
    return left, tokens[arrow + 1 :]


def _right_sides(
    tokens: list[str], known: dict[str, Symbol]
) -> Iterator[tuple[Form, Fraction | None, bool]]:
    right: list[Symbol] = []
    weight, rounded = None, False
    for token in (*tokens, "|"):
        if token == "|":
            yield tuple(right), weight, rounded
            right, weight, rounded = [], None, False
        elif token[0] == "[" and len(token) > 1:
            if weight is not None:
                raise InputError(f"a second weight, {token}; alternatives are separated by |")
            number = token[1:-1].strip()
            weight, rounded = _weight(number), "/" not in number and not number.isdigit()
        elif token not in ("''", '""'):
            symbol = known.get(token) or known.setdefault(token, _symbol(token))
            right.append(Nonterminal(symbol.name) if symbol[1:] == ((),) else symbol)


def _weight(number: str) -> Fraction:
    if not _NUMBER.fullmatch(number):
        cause = "is negative" if number.startswith("-") else "is not a number like 0.25 or 1/4"
        raise InputError(f"the weight [{number}] {cause}")
    above, _, below = number.partition("/")
    if below and int(below) == 0:
        raise InputError(f"the weight [{number}] divides by zero")
    weight = Fraction(int(above), int(below)) if below else Fraction(Decimal(number))
    if not -1073 <= weight.numerator.bit_length() - weight.denominator.bit_length() + 1 <= 1000:
        raise InputError(f"the weight [{number}] is outside the range of floating point")
    return weight


def _weights(written: list[_Written], source: str) -> tuple[list[Fraction], list[str]]:
    """Each rule's exact weight, and notices of what was assumed."""
    groups: dict[Form, list[int]] = {}
    for position, rule in enumerate(written):
        groups.setdefault(rule.left, []).append(position)
    weights, notices = [Fraction(0)] * len(written), []
    for left, positions in groups.items():
        rules = [written[position] for position in positions]
        name, place = format_form(left), f"{source}, line {rules[0].line}"
        given = [rule.weight or Fraction(0) for rule in rules]
        bare = [rule for rule in rules if rule.weight is None]
        if len(bare) == len(rules):
            given = [Fraction(1, len(rules))] * len(rules)
            if len(rules) > 1:
                notices.append(f"{place}: the rules of {name} have no weights; made them equal")
        elif bare:
            missing = f"{source}, line {bare[0].line}: a rule of {name} has no weight"
            if exact_sum(given) < 1 - ROUNDING:
                raise InputError(missing)
            notices.append(f"{missing}; took it as 0")
        try:
            settled, notice = settle(given, any(rule.rounded for rule in rules), name)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        if notice:
            notices.append(f"{place}: {notice}")
        for position, weight in zip(positions, settled, strict=True):
            weights[position] = weight
    return weights, notices


def format_grammar(grammar: Grammar, decimals: bool = False) -> str:
    """The text that `parse_grammar` reads back, a rule a line.

    Weights are decimals, which NLTK reads, wherever that is exact. `decimals` rounds the rest too.
    """
    weights = [""] * len(grammar.rules)
    for positions in grammar.alternatives.values():
        given = [grammar.rules[position].weight for position in positions]
        exact = [weight for weight in given if isinstance(weight, Fraction)]
        if decimals or len(exact) < len(given):
            texts = [format(Decimal(repr(float(weight))), "f") for weight in given]
        else:
            texts = _exact_weights(exact)
        for position, text in zip(positions, texts, strict=True):
            weights[position] = text
    lines = [
        f"{format_rule(rule)} [{weight}]"
        for rule, weight in zip(grammar.rules, weights, strict=True)
    ]
    first = grammar.rules[0].left if grammar.rules else ()
    if first not in ((grammar.start,), (Nonterminal(grammar.start.name, ()),)):
        lines.insert(0, f"%start {format_form([grammar.start])}")
    return "\n".join(lines) + "\n"


def _exact_weights(weights: list[Fraction]) -> list[str]:
    """Decimals if all have one and they would not be renormalised on reading; else fractions."""
    if not 1 - ROUNDING <= exact_sum(weights) < 1:
        context = Context(prec=400, traps=[Inexact])
        try:
            return [format(context.divide(w.numerator, w.denominator), "f") for w in weights]
        except Inexact:
            pass
    return [str(weight) for weight in weights]


def format_rule(rule: Rule) -> str:
    """A rule without its weight."""
    return f"{format_form(rule.left)} -> {format_form(rule.right)}".rstrip()


def format_form(symbols: Form | list[Symbol]) -> str:
    return " ".join(map(_format_symbol, symbols))


def _format_symbol(symbol: Symbol) -> str:
    name = symbol.name
    if isinstance(symbol, Nonterminal):
        indices = "" if symbol.indices is None else "{" + " ".join(symbol.indices) + "}"
        return (name if re.fullmatch(_NAME, name) else "@" + json.dumps(name)) + indices
    for quote in "'\"":
        if name and quote not in name and name.isprintable():
            return quote + name + quote
    return "$" + json.dumps(name)
