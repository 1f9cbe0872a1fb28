"""Conditioning a regular or context-free grammar on a regular set.

Each symbol is paired with the states of a deterministic automaton before and after its span, so
that derivations in the set keep their weight and the rest vanish. Normalising then gives a grammar
again: with exact weights from a regular one, and in general irrational weights otherwise.
"""

from collections import defaultdict
from fractions import Fraction
from typing import NamedTuple

from grammarnn.errors import InputError
from grammarnn.grammars.automata import Automaton, Deterministic, parse_expression
from grammarnn.grammars.binarised import Binarised, binarise
from grammarnn.grammars.constructions import Names, proper_rules
from grammarnn.grammars.grammar import Form, Grammar, Nonterminal, Symbol, Terminal
from grammarnn.grammars.graphs import reachable
from grammarnn.grammars.hierarchy import require_context_free
from grammarnn.grammars.numbers import Number
from grammarnn.grammars.solver import solve
from grammarnn.grammars.system import System, Term

MAX_RULES = 300_000
ACCEPT = -1  # in place of the state after a span that ends the string in the set


class Conditioned(NamedTuple):
    grammar: Grammar
    probability: Number  # of the set, under the original grammar


class _Item(NamedTuple):
    """A piece that began in state `before`, has read some children and is now in `state`."""

    piece: int
    before: int
    last: bool  # whether its span ends the string
    state: int
    children: tuple[int, ...]  # their variables


class _Product:
    """Earley's algorithm on an automaton. Each triple (symbol, before, after) is a variable."""

    def __init__(
        self, grammar: Binarised, automaton: Deterministic, alphabet: tuple[str, ...]
    ) -> None:
        self.system = System(grammar.rules)
        self.triples: dict[tuple[int, int, int], int] = {}
        self.rules: dict[int, list[tuple[Term, tuple[int, ...], int]]] = defaultdict(list)
        pieces_of = defaultdict(list)
        for number, piece in enumerate(grammar.pieces):
            pieces_of[piece.parent].append(number)
        waiting: dict[tuple[int, int, bool], list[_Item]] = {(0, 0, True): []}
        found: dict[tuple[int, int, bool], list[tuple[int, int]]] = defaultdict(list)
        items = [_Item(number, 0, True, 0, ()) for number in pieces_of[0]]
        for item in items:
            if len(items) > 4 * MAX_RULES:
                raise InputError(f"the conditioned grammar would pass {MAX_RULES:,} rules")
            parent, children, terminal, weight = grammar.pieces[item.piece]
            read = len(item.children)
            if read < len(children):
                goal = (children[read], item.state, item.last and read == len(children) - 1)
                if goal not in waiting:
                    items += [_Item(n, goal[1], goal[2], goal[1], ()) for n in pieces_of[goal[0]]]
                waiting.setdefault(goal, []).append(item)
                items += [_advance(item, *span) for span in found[goal]]
                continue
            after = (
                item.state if terminal < 0 else automaton.moves[item.state].get(alphabet[terminal])
            )
            if item.last and not children:
                after = ACCEPT if after in automaton.finals else None
            if after is None:
                continue
            triple, goal = (parent, item.before, after), (parent, item.before, item.last)
            if triple not in self.triples:
                self.triples[triple] = self.system.add()
                found[goal].append((after, self.triples[triple]))
                items += [_advance(other, *found[goal][-1]) for other in waiting[goal]]
            self.system.equations[self.triples[triple]].append(weight + item.children)
            self.rules[self.triples[triple]].append((weight, item.children, terminal))


def _advance(item: _Item, state: int, child: int) -> _Item:
    return _Item(item.piece, item.before, item.last, state, (*item.children, child))


def condition(grammar: Grammar, given: str | Automaton) -> Conditioned:
    """The grammar of P(string | string is in the set), for a regular expression or an automaton."""
    require_context_free(grammar, "conditioning")
    alphabet, weights = grammar.terminals, grammar.weights
    automaton = parse_expression(given, alphabet) if isinstance(given, str) else given
    pieces = binarise(grammar).nonzero(weights)
    product = _Product(pieces, automaton.determinise(), alphabet)
    if (0, 0, ACCEPT) not in product.triples:
        raise InputError("the grammar derives no string that meets the condition")
    below = {
        v: [c for _, children, _ in rules for c in children] for v, rules in product.rules.items()
    }
    used = reachable(below, [product.triples[0, 0, ACCEPT]])
    masses = dict(zip(used, solve(product.system, weights, used, exact=True), strict=True))

    names, written = Names(()), grammar.nonterminals
    symbols: dict[int, Symbol] = {}
    for (symbol, before, after), variable in product.triples.items():
        if variable not in masses:
            continue
        if symbol >= len(written) and (terminal := product.rules[variable][0][2]) >= 0:
            symbols[variable] = Terminal(alphabet[terminal])
        else:
            stem = written[symbol] if symbol < len(written) else f"R{symbol}"
            symbols[variable] = names.new(f"{stem}_{before}" + ("" if after < 0 else f"_{after}"))
    rules = []
    for variable in used:
        if isinstance(left := symbols[variable], Nonterminal):
            shares: list[tuple[Form, list[Number]]] = [
                (
                    (Terminal(alphabet[token]),)
                    if token >= 0
                    else tuple(symbols[c] for c in children),
                    [weights[rule[0]] if rule else Fraction(1), *(masses[c] for c in children)],
                )
                for rule, children, token in product.rules[variable]
            ]
            rules += proper_rules(left, shares)
    return Conditioned(Grammar(rules), masses[used[0]])
