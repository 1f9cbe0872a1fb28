"""Derivations and cached trees as py-cfg writes them: `(Word#12 (Phonemes (Phoneme y) ...))`."""

import re
from collections.abc import Iterator

import numpy as np

from grammarnn.models.adaptor.chain import Chain
from grammarnn.models.adaptor.extension import UNSEEN

_SPECIAL = re.compile(r"[\\'%()]")


def _escaped(symbol: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", symbol)


class Writer:
    """A cached node has its number of customers. `compact` leaves those out, and other nodes."""

    def __init__(self, chain: Chain, compact: bool = False) -> None:
        self.chain, self.compact, self.grammar = chain, compact, chain.model.grammar
        self.rule, self.size = chain.seating.rule.tolist(), chain.seating.size.tolist()
        self.pointers = chain.seating.pointers.tolist()
        self.names = list(map(_escaped, self.grammar.categories))

    def tree(self, top: int, symbols: Iterator[str] | None = None) -> str:
        """`symbols` are the string's own, for where the grammar has only a stand-in."""
        extension, parts, stack = self.chain.model.extension, [], list[int | str | None]([top])
        while stack:
            node = stack.pop()
            if node is None:
                parts.append(")")
            elif isinstance(node, str):
                parts.append(" " + _escaped(next(symbols) if symbols else node))
            elif (parent := self._parent(node)) in extension.turned:
                items = self._items(node)
                parts += [] if self.compact else [f" ({self.names[parent]}"] * len(items)
                for item in reversed(items):
                    stack += [item] if self.compact else [None, item]
            else:
                adapted = self.grammar.adapted(parent)
                if parent < extension.own and (adapted or not self.compact):
                    count = f"#{self.size[node] or 1:.0f}" if adapted and not self.compact else ""
                    parts.append(f" ({self.names[parent]}{count}")
                    stack.append(None)
                stack += reversed(self._children(node))
        return "".join(parts).lstrip()

    def _parent(self, table: int) -> int:
        return self.grammar.rules[self.rule[table]].parent

    def _children(self, table: int) -> list[int | str]:
        below, right = iter(self.pointers[table]), self.grammar.rules[self.rule[table]].right
        return [symbol if isinstance(symbol, str) else next(below) for symbol in right]

    def _items(self, table: int) -> list[int | str]:
        items = self._children(table)
        while len(self.grammar.rules[self.rule[table]].right) == 2:
            table = int(items.pop())
            items += self._children(table)
        return items

    def rules_and_tables(self) -> Iterator[str]:
        """For each category, its rules with their weights and then its cached trees."""
        model, seating = self.chain.model, self.chain.seating
        weights = model.base.learning * seating.rule_tables + model.base.weight
        for category, name in enumerate(self.grammar.categories[: model.extension.own]):
            for number in self.grammar.alternatives[category]:
                right = self.grammar.rules[number].right
                written = [s if isinstance(s, str) else self.grammar.categories[s] for s in right]
                if UNSEEN not in right:
                    ordered = written[::-1] if category in model.extension.turned else written
                    yield f"{weights[number]:.10g}\t{name} --> {' '.join(map(_escaped, ordered))}"
            if self.grammar.adapted(category):
                tables = self.chain.tables_of(category)
                order = np.argsort(-seating.size[tables], kind="stable")
                yield from map(self.tree, tables[order].tolist())
