"""Where a grammar's rules stand in the Chomsky hierarchy."""

from typing import Literal

from grammarnn.errors import InputError
from grammarnn.grammars.grammar import Grammar, Nonterminal, Rule

GrammarClass = Literal[
    "regular", "context-free", "linear-indexed", "indexed", "context-sensitive", "unrestricted"
]
INDEXED_LEFT_SIDES = "in a grammar with indices, each left side is one non-terminal"


def classify(grammar: Grammar) -> GrammarClass:
    """The lowest class that the rules fit, whatever their weights.

    Regular means right-linear; linear-indexed, at most one non-terminal on a right side;
    context-sensitive, no rule that shortens the form but `S -> ` for an S on no right side.
    """
    rules = grammar.rules
    single = all(
        len(left) == 1 and isinstance(left[0], Nonterminal) for left in grammar.alternatives
    )
    if any(isinstance(s, Nonterminal) and s.indices is not None for s in grammar.symbols):
        if not single:
            raise InputError(INDEXED_LEFT_SIDES)
        linear = all(sum(isinstance(s, Nonterminal) for s in rule.right) <= 1 for rule in rules)
        return "linear-indexed" if linear else "indexed"
    if single:
        inner = (symbol for rule in rules for symbol in rule.right[:-1])
        return "context-free" if any(isinstance(s, Nonterminal) for s in inner) else "regular"
    recurs = any(grammar.start in rule.right for rule in rules)

    def grows(rule: Rule) -> bool:
        return len(rule.right) >= len(rule.left) or (rule.left == (grammar.start,) and not recurs)

    return "context-sensitive" if all(map(grows, rules)) else "unrestricted"


def is_context_free(grammar: Grammar) -> bool:
    return classify(grammar) in ("regular", "context-free")


def require_context_free(grammar: Grammar, purpose: str) -> None:
    if not is_context_free(grammar):
        raise InputError(
            f"{purpose} needs a regular or context-free grammar; this one is {classify(grammar)}"
        )
