"""Strings drawn from a grammar of any class, given that the derivation ends.

A context-free grammar is first normalised, so that no draw fails. Any other draw that fails, and
any draw that passes the step limit, is counted and made again.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, takewhile
from typing import Any

import numpy as np

from grammarnn.errors import InputError
from grammarnn.grammars.branching import Branching
from grammarnn.grammars.constructions import normalise
from grammarnn.grammars.grammar import Form, Grammar, Terminal
from grammarnn.grammars.hierarchy import is_context_free
from grammarnn.grammars.numbers import Number
from grammarnn.grammars.rewriting import Tokens, rewriter

#: The default step limits: for context-free grammars, and for the rest.
CONTEXT_FREE_STEPS, REWRITING_STEPS = 100_000, 10_000
#: Sampling gives up after this many steps without a string, or ten step limits if that is more.
PATIENCE = 500_000
MAX_TOKENS = 50_000_000
BLOCK = 4096

#: Given the step limit: a string or None, the steps used, and whether the limit was reached.
Draw = Callable[[int], tuple[Tokens | None, int, bool]]


@dataclass(frozen=True)
class Draws:
    sequences: list[Tokens]
    max_steps: int
    failed: int  # derivations that got stuck
    cut_off: int  # derivations that passed the step limit
    termination: Number | None  # what normalising divided by


def draw(
    grammar: Grammar, count: int, random: np.random.Generator, max_steps: int | None = None
) -> Draws:
    termination = None
    if is_context_free(grammar):
        process = Branching(grammar)
        attempt, limit = _context_free(normalise(process), random), CONTEXT_FREE_STEPS
        termination = process.termination[0]
    else:
        attempt, limit = _rewriting(grammar, random), REWRITING_STEPS
    limit = max_steps or limit
    sequences: list[Tokens] = []
    failed = cut_off = wasted = tokens = 0
    while len(sequences) < count:
        sequence, steps, limited = attempt(limit)
        if sequence is not None:
            sequences.append(sequence)
            wasted, tokens = 0, tokens + len(sequence)
            if tokens > MAX_TOKENS:
                raise InputError(f"the first {len(sequences):,} strings pass {MAX_TOKENS:,} tokens")
            continue
        failed, cut_off, wasted = failed + (not limited), cut_off + limited, wasted + steps + 1
        if wasted > max(PATIENCE, 10 * limit) * (20 if sequences else 1):
            raise InputError(
                f"gave up with {len(sequences):,} of {count:,} strings: {failed:,} derivations got "
                f"stuck and {cut_off:,} passed the limit of {limit:,} steps (--max-steps)"
            )
    return Draws(sequences, limit, failed, cut_off, termination)


def _choices(
    outcomes: Sequence[Any], weights: list[float], random: np.random.Generator
) -> Iterator[Any]:
    """Endless independent choices, drawn in batches; None for the weight that is missing."""
    outcomes, bounds = [*outcomes, None], np.cumsum(weights)
    if abs(bounds[-1] - 1) < 1e-15 * len(weights):
        bounds /= bounds[-1]

    def batches() -> Iterator[Iterator[Any]]:
        size = 8
        while True:
            yield map(
                outcomes.__getitem__, bounds.searchsorted(random.random(size), "right").tolist()
            )
            size = min(2 * size, BLOCK)

    return chain.from_iterable(batches())


def _streams(
    grammar: Grammar, outcome: Callable[[int], Any], random: np.random.Generator
) -> dict[Form, Iterator[Any]]:
    """For each left side, a stream of the outcomes of its rules."""
    return {
        left: _choices(
            list(map(outcome, rules)), [float(grammar.weights[r]) for r in rules], random
        )
        for left, rules in grammar.alternatives.items()
    }


def _context_free(grammar: Grammar, random: np.random.Generator) -> Draw:
    numbers = {left[0]: number for number, left in enumerate(grammar.alternatives)}

    def outcome(rule: int) -> tuple[Tokens, list[Any]]:
        """The tokens that a rule emits at once, and what it stacks, last first."""
        right = grammar.rules[rule].right
        tokens = tuple(s.name for s in takewhile(lambda s: isinstance(s, Terminal), right))
        return tokens, [numbers.get(symbol, symbol.name) for symbol in right[len(tokens) :][::-1]]

    streams, start = list(_streams(grammar, outcome, random).values()), numbers[grammar.start]

    def attempt(limit: int) -> tuple[Tokens | None, int, bool]:
        tokens: list[str] = []
        stack: list[Any] = [start]
        for _ in range(limit):
            emitted, stacked = next(streams[stack.pop()])
            tokens += emitted
            stack += stacked
            while stack and type(stack[-1]) is str:
                tokens.append(stack.pop())
            if not stack:
                return tuple(tokens), 0, False
        return None, limit, True

    return attempt


def _rewriting(grammar: Grammar, random: np.random.Generator) -> Draw:
    steps, streams = rewriter(grammar), _streams(grammar, int, random)

    def attempt(limit: int) -> tuple[Tokens | None, int, bool]:
        tokens: list[str] = []
        state, spent = steps.begin(), 0
        for _ in range(limit):
            left = steps.left_side(state)
            rule = None if left is None else next(streams[left])
            if rule is None:
                return None, spent, False
            spent += steps.cost(state)
            emitted, state = steps.apply(state, rule)
            tokens += emitted
            if state is None:
                return tuple(tokens), spent, False
        return None, spent, True

    return attempt
