"""Single steps of a derivation, for the grammars above context-free.

A step applies one rule and gives up the leading tokens, which no later rule can touch.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from grammarnn.grammars.grammar import Form, Grammar, Nonterminal, Symbol, Terminal
from grammarnn.grammars.hierarchy import classify

Tokens = tuple[str, ...]


class Rewriter(Protocol):
    """States are hashable. None is the state of a finished derivation."""

    def begin(self) -> Any:
        """The first state. Earlier derivations' states lose their meaning."""

    def left_side(self, state: Any) -> Form | None:
        """What is rewritten next; None if the derivation is stuck."""

    def apply(self, state: Any, rule: int) -> tuple[Tokens, Any]: ...

    def cost(self, state: Any) -> int:
        """The work of a step from this state, which is 1 unless its form is long."""

    def test(self, target: Tokens) -> Callable[[Any, int], bool]:
        """A function that is False only if a state cannot derive `target[matched:]`."""


def rewriter(grammar: Grammar) -> Rewriter:
    general = classify(grammar) in ("context-sensitive", "unrestricted")
    return PriorityRewriter(grammar) if general else IndexedRewriter(grammar)


class IndexedRewriter:
    """Rewrites the leftmost non-terminal. Stacks and forms are linked lists, each numbered once."""

    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self._lefts: dict[Any, Form] = {left[0]: left for left in grammar.alternatives}

    def begin(self) -> Any:
        self._cells: list[Any] = [None]  # (index, rest), or (token or name, stack, rest, tokens)
        self._numbers: dict[Any, int] = {}
        return self._number((self._grammar.start.name, 0, 0, 0))

    def _number(self, cell: Any) -> int:
        number = self._numbers.setdefault(cell, len(self._cells))
        if number == len(self._cells):
            self._cells.append(cell)
        return number

    def left_side(self, state: Any) -> Form | None:
        name, stack, _, _ = self._cells[state]
        top = self._cells[stack][:1] if stack else ()
        return self._lefts.get((name, top)) or self._lefts.get((name, None))

    def apply(self, state: Any, rule: int) -> tuple[Tokens, Any]:
        cells, (left, right, _) = self._cells, self._grammar.rules[rule]
        _, stack, form, tokens = cells[state]
        if any(left[0][1:]):
            stack = cells[stack][1]
        for symbol in reversed(right):
            own = stack
            if isinstance(symbol, Terminal):
                own, tokens = -1, tokens + 1
            else:
                for index in reversed(symbol.indices or ()):
                    own = self._number((index, own))
            form = self._number((symbol.name, own, form, tokens))
        emitted = []
        while form and cells[form][1] < 0:
            emitted.append(cells[form][0])
            form = cells[form][2]
        return tuple(emitted), form or None

    def cost(self, state: Any) -> int:
        return 1

    def test(self, target: Tokens) -> Callable[[Any, int], bool]:
        return lambda state, matched: self._cells[state][3] + matched <= len(target)


class PriorityRewriter:
    """Rewrites the leftmost substring that is a left side, and of those the longest.

    A form is a string with a character for each symbol. A state is a form and its next match.
    """

    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self._letters = {symbol: chr(0x100 + place) for place, symbol in enumerate(grammar.symbols)}
        self._names = {c: s.name for s, c in self._letters.items() if isinstance(s, Terminal)}
        self._lefts = {self._spell(left): left for left in grammar.alternatives}
        self._rights = [self._spell(rule.right) for rule in grammar.rules]
        self._search = re.compile("|".join(sorted(self._lefts, key=len, reverse=True))).search
        self._reach = max(map(len, self._lefts)) - 1
        self._fixed = "".join(sorted(set(self._names) - set("".join(self._lefts))))

    def _spell(self, symbols: Sequence[Symbol]) -> str:
        return "".join(self._letters.get(symbol, "?") for symbol in symbols)

    def begin(self) -> Any:
        return self._settle(self._spell([self._grammar.start]), 0)[1]

    def _settle(self, form: str, unchanged: int) -> tuple[Tokens, Any]:
        match = self._search(form, max(0, unchanged - self._reach))
        if match is None:
            if self._names.keys() >= set(form):
                return tuple(map(self._names.__getitem__, form)), None
            return (), (form, 0, 0)
        if form[0] not in self._fixed:
            return (), (form, *match.span())
        rest = form.lstrip(self._fixed)
        cut = len(form) - len(rest)
        tokens = tuple(map(self._names.__getitem__, form[:cut]))
        return tokens, (rest, match.start() - cut, match.end() - cut)

    def left_side(self, state: Any) -> Form | None:
        form, start, end = state
        return self._lefts.get(form[start:end])

    def apply(self, state: Any, rule: int) -> tuple[Tokens, Any]:
        form, start, end = state
        return self._settle(form[:start] + self._rights[rule] + form[end:], start)

    def cost(self, state: Any) -> int:
        return 1 + len(state[0]) // 500

    def test(self, target: Tokens) -> Callable[[Any, int], bool]:
        """A form cannot have more than the target has of anything that no rule takes away."""
        rules, word = self._grammar.rules, self._spell(list(map(Terminal, target)))
        shrinking: set[str] = set()
        fewer_tokens = False
        for rule, right in zip(rules, self._rights, strict=True):
            lost = Counter(self._spell(rule.left))
            lost.subtract(right)
            shrinking.update(letter for letter, count in lost.items() if count > 0)
            fewer_tokens |= sum(lost[letter] for letter in lost if letter in self._names) > 0
        kept = self._names.keys() - shrinking
        growing = classify(self._grammar) == "context-sensitive"
        silent = {ord(c): None for s, c in self._letters.items() if isinstance(s, Nonterminal)}

        def possible(state: Any, matched: int) -> bool:
            form, rest = state[0], word[matched:]
            if growing and len(form) > len(rest):
                return False
            if not fewer_tokens and len(form.translate(silent)) > len(rest):
                return False
            return rest.endswith(form[len(form.rstrip(self._fixed)) :]) and all(
                form.count(letter) <= rest.count(letter) for letter in kept.intersection(form)
            )

        return possible
