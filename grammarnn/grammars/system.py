"""Monotone polynomial systems, x_i = sum of products of variables.

Termination, the probability of the empty string, unary closure, expected counts, conditioning and
the probability of reaching a sentential form are all least solutions of such systems. They are
stated here without numbers, and solved by `grammars.solver` exactly or `charts.equations` in torch.
"""

from collections.abc import Iterable
from typing import NamedTuple

from grammarnn.grammars.graphs import components, derivable

Term = tuple[int, ...]  # the variables to multiply; () is 1


class Block(NamedTuple):
    """Variables that depend on each other, with their terms that are not zero."""

    variables: list[int]
    equations: list[list[Term]]
    cyclic: bool


class System:
    """Variables below `given` are inputs, usually a grammar's rule weights."""

    def __init__(self, given: int) -> None:
        self.given = given
        self.equations: dict[int, list[Term]] = {}

    def __len__(self) -> int:
        return self.given + len(self.equations)

    def add(self, terms: Iterable[Term] = ()) -> int:
        """A new variable. More terms may be appended to `equations[variable]` later."""
        variable = len(self)
        self.equations[variable] = list(terms)
        return variable

    def blocks(self, wanted: Iterable[int], zero_inputs: Iterable[int] = ()) -> list[Block]:
        """What the wanted variables need, in the order to solve it. Zero variables are left out.

        Within a block, each variable has a term made of variables that come before it.
        """
        given, zero = self.given, set(zero_inputs)
        order = derivable(
            (variable, [factor for factor in term if factor >= given or factor in zero])
            for variable, terms in self.equations.items()
            for term in terms
        )
        rank = {variable: place for place, variable in enumerate(order)}
        zero.update(self.equations.keys() - rank.keys())
        kept = {v: list(filter(zero.isdisjoint, self.equations[v])) for v in order}
        needs = {v: [f for term in kept[v] for f in term if f >= given] for v in order}
        blocks = []
        for members in components(needs, (variable for variable in wanted if variable in rank)):
            members.sort(key=rank.__getitem__)
            cyclic = len(members) > 1 or members[0] in needs[members[0]]
            blocks.append(Block(members, [kept[member] for member in members], cyclic))
        return blocks
