"""Packing a list of Greibach rules into the tables that the compiled charts read."""

from collections.abc import Sequence

import numpy as np

from grammarnn.charts.fused import EMPTY, HEADER, PAIR, RULE, SYMBOL, TERMINAL, Tables

Rule = tuple[int, int, tuple[int, ...]]  # left side, terminal, non-terminals of the right side


def pack(rules: Sequence[Rule], alphabet: int) -> tuple[Tables, np.ndarray]:
    """Tables with no base measure and weights of 0, and the index in `rules` of each slot.

    Symbol 0 is the start symbol, and is on no right side.
    """
    pairs: dict[tuple[int, int], int] = {}

    def body(children: tuple[int, ...]) -> int:
        tail = children[-1] if children else EMPTY
        for head in children[-2::-1]:
            tail = ~pairs.setdefault((head, tail), len(pairs))
        return tail

    columns = np.array([(left, a, body(right)) for left, a, right in rules], int).reshape(-1, 3)
    order = np.argsort(columns[:, 1], kind="stable")
    links = np.array(list(pairs), int).reshape(-1, 2)
    size = 1 + max(columns[:, ::2].max(initial=0), links.max(initial=0))
    tables = Tables(
        np.zeros(1, HEADER),
        np.zeros(alphabet, TERMINAL),
        np.zeros(len(rules), RULE),
        np.zeros(size, SYMBOL),
        np.zeros(len(pairs), PAIR),
    )
    tables.header["symbols"], tables.header["pairs"] = size, len(pairs)
    bounds = np.searchsorted(columns[order, 1], np.arange(alphabet + 1))
    tables.terminals["first"], tables.terminals["stop"] = bounds[:-1], bounds[1:]
    tables.rules["left"], tables.rules["body"] = columns[order, 0], columns[order, 2]
    tables.symbols["scale"] = 1
    tables.pairs["head"], tables.pairs["tail"] = links.T
    tables.pairs["tail_uses"] = np.bincount(~links[links[:, 1] < 0, 1], minlength=len(pairs))
    if pairs:
        _mark_final(tables)
    return tables, order


def _mark_final(tables: Tables) -> None:
    """Mark what is reached from no pair's head, and so always ends with the string."""
    below: dict[int, list[int]] = {
        ~pair: [tail] for pair, tail in enumerate(tables.pairs["tail"].tolist())
    }
    for left, body, _ in tables.rules.tolist():
        below.setdefault(left, []).append(body)
    reached, pending = {EMPTY}, tables.pairs["head"].tolist()
    while pending:
        body = pending.pop()
        if body not in reached:
            reached.add(body)
            pending += below.get(body, [])
    reached.remove(EMPTY)
    tables.symbols["final"] = [symbol not in reached for symbol in range(len(tables.symbols))]
    tables.pairs["final"] = [~pair not in reached for pair in range(len(tables.pairs))]
