"""How often a fitted grammar uses its rules, which decides what a drawing of it leaves out."""

from typing import NamedTuple

import numpy as np

from grammarnn.grammars.text import parse_grammar

GENERATIONS = 5_000


class UsedRule(NamedTuple):
    """`left -> token children`. Symbols are positions in `Usage.names`, and the start is 0."""

    left: int
    token: str
    children: tuple[int, ...]
    weight: float
    uses: float  # expected, in one sequence


class Usage(NamedTuple):
    names: list[str]
    rules: list[UsedRule]

    @property
    def is_automaton(self) -> bool:
        return all(len(rule.children) < 2 for rule in self.rules)

    def resembles(self, other: Usage) -> bool:
        """Whether the two have the same rules, at weights that a drawing would not tell apart."""
        weights = {rule[:3]: rule.weight for rule in other.rules}
        near = (abs(rule.weight - weights.get(rule[:3], np.inf)) < 0.01 for rule in self.rules)
        return len(self.rules) == len(weights) and all(near)

    def share(self, rules: list[UsedRule]) -> float:
        """Of the tokens, that these rules emit."""
        return sum(rule.uses for rule in rules) / sum(rule.uses for rule in self.rules)


def usage_of(text: str) -> Usage:
    """For a grammar in Greibach form, as `compare` writes it."""
    grammar = parse_grammar(text)
    numbers = {name: number for number, name in enumerate(grammar.nonterminals)}
    rules = [
        UsedRule(numbers[left.name], token.name, tuple(numbers[s.name] for s in rest), float(w), 0)
        for (left,), (token, *rest), w in grammar.rules
    ]
    steps = [(rule.left, child, rule.weight) for rule in rules for child in rule.children]
    table = np.array(steps).reshape(-1, 3)
    (parents, children), weights = table[:, :2].T.astype(int), table[:, 2]
    # Summed by generations, since rounded weights can leave the linear system without a solution.
    born, visits = np.eye(1, len(numbers))[0], np.zeros(len(numbers))
    for _ in range(GENERATIONS):
        visits += born
        born = np.bincount(children, born[parents] * weights, len(numbers))
        if born.sum() < 1e-9:
            break
    used = [rule._replace(uses=rule.weight * float(visits[rule.left])) for rule in rules]
    return Usage(list(numbers), used)
