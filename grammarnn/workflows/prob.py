"""`prob`: the probability of strings or prefixes, and their parses."""

import math
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from grammarnn.corpora.text import format_sequence, split_line
from grammarnn.devices import resolve_device
from grammarnn.errors import InputError, check_counts, notice
from grammarnn.grammars.automata import Automaton
from grammarnn.grammars.binarised import binarise, check_length
from grammarnn.grammars.branching import Branching
from grammarnn.grammars.grammar import Grammar
from grammarnn.grammars.hierarchy import is_context_free, require_context_free
from grammarnn.grammars.normal_form import TooManyRules
from grammarnn.grammars.numbers import (
    Budget,
    Number,
    OverBudget,
    fraction_text,
    log,
    number_text,
    precision,
    to_decimal,
)
from grammarnn.grammars.rewriting import Tokens
from grammarnn.grammars.search import bounds
from grammarnn.grammars.strings import StringWeights, Weighted
from grammarnn.grammars.trees import Parse, parse_of
from grammarnn.workflows import grammar_input
from grammarnn.workflows.grammar_input import GrammarSource, Listing, some
lazy from grammarnn.charts.chart import Chart

#: Operations spent in fractions, then in decimals, before PyTorch is worth loading.
FRACTION_BUDGET, DECIMAL_BUDGET = 1_200_000, 4_000_000


@dataclass(frozen=True)
class Probability:
    string: str
    value: Number  # a `Fraction` if it is exact; the lower bound if there is an `upper`
    upper: float | None = None
    best_parse: Parse | None = None
    sampled_parses: list[Parse] | None = None

    @property
    def probability(self) -> float:
        """0.0 also for a string below the range of floats; `log_probability` tells them apart."""
        return float(self.value)

    @property
    def log_probability(self) -> float:
        return log(self.value)

    @property
    def exact(self) -> Fraction | None:
        return self.value if isinstance(self.value, Fraction) else None

    def to_json(self) -> dict[str, Any]:
        parses = self.sampled_parses
        optional = {
            "exact": fraction_text(self.value),
            "upper": self.upper,
            "best_parse": self.best_parse and self.best_parse._asdict(),
            "sampled_parses": None if parses is None else [parse._asdict() for parse in parses],
        }
        return {
            "string": self.string,
            "probability": self.probability,
            "log_probability": self.log_probability,
        } | {key: value for key, value in optional.items() if value is not None}

    def describe(self, whole: bool) -> str:
        value = number_text(self.value, whole)
        if self.upper is not None:
            value = f"between {self.probability!r} and {self.upper!r}"
        parses = [("best", self.best_parse), *(("sampled", p) for p in self.sampled_parses or ())]
        lines = [f"  {kind} (log {p.log_probability:.6g})\t{p.tree}" for kind, p in parses if p]
        return "\n".join([f"{value}\t{self.string}", *lines])


@dataclass(frozen=True)
class Probabilities(Listing[Probability]):
    whole_fractions: bool = False

    def to_json(self) -> list[dict[str, Any]]:
        return [item.to_json() for item in self.items]

    def __str__(self) -> str:
        return "\n".join(item.describe(self.whole_fractions) for item in self.items)


def prob(
    grammar: GrammarSource,
    strings: str | Iterable[str | Sequence[str]],
    *,
    chars: bool = False,
    prefix: bool = False,
    given: str | Automaton | None = None,
    exact: bool = False,
    best: bool = False,
    parses: int = 0,
    budget: int | None = None,
    seed: int | None = None,
    device: str = "auto",
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> Probabilities:
    """The probability of each string: a list of tokens, or text as a line of a corpus has it.

    With `prefix`, it is that of all the strings that begin so. `given` conditions on a regular set.
    `exact` keeps to fractions however long that takes. `best` adds the likeliest parse and `parses`
    samples some. Above context-free, at most `budget` sentential forms are expanded for a string.
    """
    check_counts(0, parses=parses, seed=seed)
    check_counts(1, budget=budget)
    grammar_input.check_device(device)
    if prefix and (best or parses):
        raise InputError("a prefix has no parses")
    read = grammar_input.read_conditioned(grammar, given)
    if prefix or best or parses:
        require_context_free(read, "a prefix probability" if prefix else "a parse tree")
    sequences = [
        _tokens(item, chars) for item in ([strings] if isinstance(strings, str) else strings)
    ]
    known = set(read.terminals)
    if given is None and (unknown := sorted({t for tokens in sequences for t in tokens} - known)):
        hint = "; tokens are separated by spaces, unless --chars" * (set("".join(unknown)) <= known)
        notice(f"the grammar has no terminal {some(list(map(repr, unknown)))}{hint}")

    distinct = list(dict.fromkeys(sequences))
    found = {tokens: Probability(format_sequence(tokens), Fraction(0)) for tokens in distinct}
    possible = [tokens for tokens in distinct if known.issuperset(tokens)]
    if is_context_free(read):
        for tokens, value in _context_free(read, possible, prefix, exact, device).items():
            found[tokens] = replace(found[tokens], value=value)
    else:
        found |= {tokens: _searched(read, tokens, budget) for tokens in possible}
    items = [found[tokens] for tokens in sequences]
    if best or parses:
        items = _with_parses(read, sequences, items, best, parses, seed, device)
    result = Probabilities(items, exact)
    grammar_input.keep(result, "prob", out, overwrite, prefix=prefix, budget=budget, seed=seed)
    return result


def _tokens(item: str | Sequence[str], chars: bool) -> Tokens:
    if not isinstance(item, Iterable):
        raise InputError(f"{item!r} is neither a string nor a list of tokens")
    if isinstance(item, str):
        return tuple("".join(item.split()) if chars else split_line(item))
    return tuple("".join(map(str, item)) if chars else map(str, item))


def _searched(grammar: Grammar, tokens: Tokens, budget: int | None) -> Probability:
    found = bounds(grammar, tokens, budget)
    if found.closed:
        return Probability(format_sequence(tokens), found.lower)
    lower, upper = found.floats()
    with precision():
        value = Decimal(lower) if lower else to_decimal(found.lower)
    return Probability(format_sequence(tokens), value, upper)


def _context_free(
    grammar: Grammar, sequences: list[Tokens], prefix: bool, exact: bool, device: str
) -> dict[Tokens, Number]:
    """By the first of fractions, decimals and the compiled chart that is quick enough."""
    pieces, numbers = binarise(grammar), {name: i for i, name in enumerate(grammar.terminals)}
    check_length(pieces, max(map(len, sequences), default=0))
    found: dict[Tokens, Number] = {}
    if prefix and () in sequences:
        found[()] = Branching(grammar, exact=exact).termination[0]
    pieces = pieces.prefixes() if prefix else pieces

    def remaining() -> list[Tokens]:
        return sorted((tokens for tokens in sequences if tokens not in found), key=len)

    def in_python(fractions: bool, operations: float) -> None:
        if remaining():
            weigh = StringWeights(Weighted(pieces, grammar.weights, fractions, Budget(operations)))
            for tokens in remaining():
                encoded = [numbers[token] for token in tokens]
                found[tokens] = weigh(
                    encoded[:-1] + [t + prefix * len(numbers) for t in encoded[-1:]]
                )

    for fractions, operations in (
        (True, math.inf if exact else FRACTION_BUDGET),
        (False, DECIMAL_BUDGET),
    ):
        with suppress(OverBudget):
            in_python(fractions, operations)
    if rest := remaining():
        try:
            chart = Chart(grammar, prefix=prefix, device=resolve_device(device, suits_gpu=False))
        except TooManyRules:
            in_python(False, math.inf)
        else:
            with precision(17):
                logs = chart.inside(None, chart.encode(rest)).tolist()
                found |= {tokens: Decimal(x).exp() for tokens, x in zip(rest, logs, strict=True)}
    return found


def _with_parses(
    grammar: Grammar,
    sequences: list[Tokens],
    items: list[Probability],
    best: bool,
    count: int,
    seed: int | None,
    device: str,
) -> list[Probability]:
    chart = Chart(grammar, device=resolve_device(device, suits_gpu=False))
    strings = chart.encode(sequences)
    if best:
        items = [
            replace(item, best_parse=parse_of(grammar, rules)) if rules else item
            for item, rules in zip(items, chart.best(None, strings)[0], strict=True)
        ]
    if count:
        [drawn] = chart.sample(None, strings, np.random.default_rng(seed), count)
        items = [
            replace(item, sampled_parses=[parse_of(grammar, rules) for rules in draws if rules])
            for item, draws in zip(items, drawn, strict=True)
        ]
    return items
