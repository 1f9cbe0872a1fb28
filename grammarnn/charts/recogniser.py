"""Whether a network derives a string and, if not, the symbol at which every derivation fails.

This is Earley's algorithm on the network's states, with each set of items made once. A network
without calls has few such sets, so a whole text takes one look-up a symbol, and no compilation.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from grammarnn.charts.network import CALLED, END, Network

#: The set at which a call began, and its category; or nothing, outside any call.
_Origin = tuple[int, ...]
#: The tokens of a word that are still to come, the state after them, and the origin.
_Item = tuple[tuple[int, ...], int, _Origin]


class _Set(NamedTuple):
    readers: dict[int, set[tuple[int, _Origin]]]  # by slot: the state after, and the origin
    inside: list[_Item]  # part of the way through a word
    complete: bool


class Recogniser:
    """Of the strings of one category. `words` are what the network reads, each with its slot."""

    def __init__(
        self, network: Network, category: int, words: Iterable[tuple[int, Sequence[int]]]
    ) -> None:
        own = network.programs[network.roots[category]["program"]]
        self._states = network.states[own["offset"] :][: own["states"]].tolist()
        self._targets, self._roots = (
            network.edges["target"].tolist(),
            network.roots["state"].tolist(),
        )
        begun = defaultdict(set)
        for slot, (first, *rest) in words:
            begun[first].add((slot, tuple(rest)))
        self._begun = {token: frozenset(found) for token, found in begun.items()}
        self._sets: list[_Set] = []
        self._numbers: dict[frozenset[_Item], int] = {frozenset(): -1}
        self._steps: dict[tuple[int, int], int] = {}
        self._number(frozenset({((), self._roots[category], ())}))

    def fault(self, tokens: Sequence[int]) -> int | None:
        """The position of the first token that cannot follow; the length, if more must follow."""
        here = 0
        for position, token in enumerate(tokens):
            if (here, token) not in self._steps:
                self._steps[here, token] = self._step(self._sets[here], token)
            if (here := self._steps[here, token]) < 0:
                return position
        return None if self._sets[here].complete else len(tokens)

    def _step(self, here: _Set, token: int) -> int:
        items = {
            (rest[1:], after, origin) for rest, after, origin in here.inside if rest[0] == token
        }
        for slot, rest in self._begun.get(token, ()):
            items.update((rest, after, origin) for after, origin in here.readers.get(slot, ()))
        return self._number(frozenset(items))

    def _number(self, items: frozenset[_Item]) -> int:
        if items not in self._numbers:
            self._numbers[items] = len(self._sets)
            self._sets.append(self._close(items))
        return self._numbers[items]

    def _close(self, items: frozenset[_Item]) -> _Set:
        size, readers = len(self._roots), defaultdict(set)
        seen = {(state, origin) for rest, state, origin in items if not rest}
        waiting = list(seen)
        while waiting:
            state, origin = waiting.pop()
            first, last, slot, after, _ = self._states[state]
            reached = {(target, origin) for target in self._targets[first:last]}
            if slot >= 0:
                readers[slot].add((after, origin))
            if slot // size == CALLED:
                reached.add((self._roots[slot % size], (len(self._sets), slot % size)))
            if state == END and origin:
                reached = self._sets[origin[0]].readers[CALLED * size + origin[1]]
            new = reached - seen
            seen |= new
            waiting += new
        return _Set(dict(readers), [item for item in items if item[0]], (END, ()) in seen)
