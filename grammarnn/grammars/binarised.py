"""A context-free grammar cut into pieces of at most two symbols, with its derivations unchanged.

`A -> X1 X2 ... Xm` becomes `A -> X1 [X2...Xm]`, which carries the weight, and pieces of weight 1
for the suffixes, which rules share. A terminal beside other symbols gets a symbol of its own.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from grammarnn.errors import InputError
from grammarnn.grammars.grammar import Grammar, Nonterminal, Symbol, Terminal
from grammarnn.grammars.graphs import ancestors, derivable, reachable
from grammarnn.grammars.hierarchy import require_context_free
from grammarnn.grammars.system import System, Term

#: The longest string for a cubic chart. A right-linear grammar has no limit.
MAX_TOKENS = 5000


class Piece(NamedTuple):
    """`parent -> children`, or `parent -> terminal` if that is not -1."""

    parent: int
    children: tuple[int, ...]
    terminal: int
    weight: Term  # the rule whose weight it carries, or () for weight 1


@dataclass(frozen=True)
class Binarised:
    """Pieces that some complete derivation uses. Symbol 0 is the start."""

    pieces: list[Piece]
    symbols: int
    terminals: int
    rules: int

    @cached_property
    def nullable(self) -> set[int]:
        """Symbols that derive the empty string."""
        return set(derivable((p.parent, p.children) for p in self.pieces if p.terminal < 0))

    @cached_property
    def audible(self) -> set[int]:
        """Symbols that derive a string that is not empty."""
        emitting = (piece.parent for piece in self.pieces if piece.terminal >= 0)
        return ancestors((piece[:2] for piece in self.pieces), emitting)

    @cached_property
    def branching(self) -> set[int]:
        """Symbols with a piece that is not a terminal. The rest span exactly one token."""
        return {piece.parent for piece in self.pieces if piece.terminal < 0}

    @cached_property
    def right_linear(self) -> bool:
        """Whether every left child is one token, so that a chart needs only suffixes."""
        return not any(
            len(piece.children) == 2 and piece.children[0] in self.branching
            for piece in self.pieces
        )

    @cached_property
    def binary(self) -> list[Piece]:
        """Pieces whose two children can both span tokens."""
        audible = self.audible
        return [p for p in self.pieces if len(p.children) == 2 and audible.issuperset(p.children)]

    def empty_system(self) -> System:
        """Variable `rules + A` is the probability that A derives the empty string."""
        system = System(self.rules)
        for _ in range(self.symbols):
            system.add()
        for parent, children, terminal, weight in self.pieces:
            if terminal < 0 and self.nullable.issuperset(children):
                term = weight + tuple(self.rules + child for child in children)
                system.equations[self.rules + parent].append(term)
        return system

    def unary_steps(self) -> list[tuple[int, int, Term]]:
        """(A, B, weight) for each way that A hands its whole span to B, in `empty_system` terms."""
        steps = []
        for parent, children, _, weight in self.pieces:
            if len(children) == 1:
                steps.append((parent, children[0], weight))
            elif children:
                for child, other in (children, children[::-1]):
                    if other in self.nullable:
                        steps.append((parent, child, (*weight, self.rules + other)))
        return [step for step in steps if step[1] in self.audible]

    def nonzero(self, weights: Sequence[object]) -> Binarised:
        """Without the rules of weight 0."""
        if all(weights):
            return self
        pieces = [piece for piece in self.pieces if all(weights[rule] for rule in piece.weight)]
        return replace(self, pieces=_useful(pieces))

    def prefixes(self) -> Binarised:
        """The grammar of prefixes, whose last token is written `terminals + token`.

        Each symbol has three copies: one that holds the last token, one wholly before it, and one
        wholly after it, which emits nothing and so weighs its termination probability.
        """
        before, after = self.symbols, 2 * self.symbols
        pieces = []
        for parent, children, terminal, weight in self.pieces:
            pieces += [
                Piece(before + parent, tuple(before + c for c in children), terminal, weight),
                Piece(after + parent, tuple(after + c for c in children), -1, weight),
            ]
            if terminal >= 0:
                pieces.append(Piece(parent, (), self.terminals + terminal, weight))
            elif len(children) == 1:
                pieces.append(Piece(parent, children, -1, weight))
            elif children:
                left, right = children
                pieces.append(Piece(parent, (left, after + right), -1, weight))
                pieces.append(Piece(parent, (before + left, right), -1, weight))
        return Binarised(_useful(pieces), 3 * self.symbols, 2 * self.terminals, self.rules)


def binarise(grammar: Grammar, alphabet: Sequence[str] | None = None) -> Binarised:
    """Terminals are numbered by `alphabet`; a rule with a terminal outside it is never used."""
    require_context_free(grammar, "a chart")
    alphabet = grammar.terminals if alphabet is None else alphabet
    tokens: dict[Symbol, int] = {Terminal(name): place for place, name in enumerate(alphabet)}
    numbers: dict[Symbol | tuple[int, ...], int] = {
        Nonterminal(name): place for place, name in enumerate(grammar.nonterminals)
    }
    pieces = []
    for symbol in grammar.symbols:
        if isinstance(symbol, Terminal):
            numbers[symbol] = len(numbers)
            if symbol in tokens:
                pieces.append(Piece(numbers[symbol], (), tokens[symbol], ()))
    for position, (left, right, _) in enumerate(grammar.rules):
        if len(right) == 1 and right[0] in tokens:
            pieces.append(Piece(numbers[left[0]], (), tokens[right[0]], (position,)))
            continue
        children = [numbers[symbol] for symbol in right]
        while len(children) > 2:
            suffix = (children[-2], children.pop())
            if suffix not in numbers:
                numbers[suffix] = len(numbers)
                pieces.append(Piece(numbers[suffix], suffix, -1, ()))
            children[-1] = numbers[suffix]
        pieces.append(Piece(numbers[left[0]], tuple(children), -1, (position,)))
    return Binarised(_useful(pieces), len(numbers), len(alphabet), len(grammar.rules))


def check_length(grammar: Binarised, tokens: int) -> None:
    if tokens > MAX_TOKENS and not grammar.right_linear:
        limit = f"the limit for a context-free grammar is {MAX_TOKENS:,}"
        raise InputError(f"a string has {tokens:,} tokens; {limit}")


def _useful(pieces: list[Piece]) -> list[Piece]:
    productive = set(derivable(piece[:2] for piece in pieces))
    pieces = [piece for piece in pieces if productive.issuperset(piece.children)]
    below: dict[int, list[int]] = defaultdict(list)
    for piece in pieces:
        below[piece.parent] += piece.children
    reached = set(reachable(below, [0]))
    return [piece for piece in pieces if piece.parent in reached]
