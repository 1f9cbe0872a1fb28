"""Derivations read off a filled chart, from the top down: the best one, or a sample."""

import math
from collections import defaultdict
from typing import NamedTuple, Protocol

import numpy as np

from grammarnn.errors import InputError
from grammarnn.grammars.binarised import Binarised

MAX_NODES = 2_000_000

Node = tuple[int, int, int]  # symbol, start, end


class Spans(Protocol):
    """One string's log inside weights."""

    def whole(self, symbols: np.ndarray, start: int, end: int) -> np.ndarray: ...

    def halves(
        self, lefts: np.ndarray, rights: np.ndarray, start: int, end: int
    ) -> tuple[int, np.ndarray]:
        """The first split, and the weights [splits, pairs] of both children from it on."""
        ...


class AllSpans:
    """From a table [width, start, symbols] and the weights of the empty string."""

    def __init__(self, table: np.ndarray, empty: np.ndarray) -> None:
        self._table = np.pad(table, ((0, 0), (0, 1), (0, 0)), constant_values=-math.inf)
        self._table[0] = empty

    def whole(self, symbols: np.ndarray, start: int, end: int) -> np.ndarray:
        return self._table[end - start, start, symbols]

    def halves(
        self, lefts: np.ndarray, rights: np.ndarray, start: int, end: int
    ) -> tuple[int, np.ndarray]:
        splits = np.arange(start, end + 1)[:, None]
        table = self._table
        return start, table[splits - start, start, lefts] + table[end - splits, splits, rights]


class Suffixes(NamedTuple):
    """A right-linear grammar's spans: single tokens, and suffixes."""

    table: np.ndarray  # [tokens left, states]
    states: np.ndarray  # each symbol's state
    empty: np.ndarray
    leaves: list[dict[int, float]]  # at each position, the weight of each symbol as that token

    def whole(self, symbols: np.ndarray, start: int, end: int) -> np.ndarray:
        return self.table[end - start, self.states[symbols]] if end > start else self.empty[symbols]

    def halves(
        self, lefts: np.ndarray, rights: np.ndarray, start: int, end: int
    ) -> tuple[int, np.ndarray]:
        if start == end:
            return start, np.empty((0, len(lefts)))
        first = np.array([self.leaves[start].get(left, -math.inf) for left in lefts.tolist()])
        return start + 1, (first + self.whole(rights, start + 1, end))[None]


class Decoder:
    """Walks the pieces of the grammar as written, so unary and empty rules reappear."""

    def __init__(self, grammar: Binarised) -> None:
        groups = defaultdict(list)
        for parent, children, terminal, weight in grammar.pieces:
            groups[parent, len(children), terminal].append((*(weight or (-1,)), *children))
        self._groups = {key: np.array(rows).T for key, rows in groups.items()}

    def _options(
        self, node: Node, spans: Spans, tokens: list[int], log_weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Log weights, and columns (rule, split, left, right) with -1 for what is absent."""
        symbol, start, end = node
        kinds = [(1, -1), (2, -1)]
        if end - start < 2:
            kinds.append((0, tokens[start] if end > start else -1))
        all_scores, all_columns = [], []
        for arity, terminal in kinds:
            group = self._groups.get((symbol, arity, terminal))
            if group is None:
                continue
            first, scores = end, log_weights[group[0]][None]
            if arity == 1:
                scores = scores + spans.whole(group[1], start, end)
            elif arity == 2:
                first, halves = spans.halves(group[1], group[2], start, end)
                scores = scores + halves
            splits, pieces = np.nonzero(scores > -math.inf)
            columns = np.full((4, len(pieces)), -1)
            columns[0], columns[1] = group[0, pieces], first + splits
            columns[2 : 2 + arity] = group[1:, pieces]
            all_scores.append(scores[splits, pieces])
            all_columns.append(columns)
        return np.concatenate(all_scores), np.concatenate(all_columns, 1)

    def derivations(
        self,
        spans: Spans,
        tokens: list[int],
        log_weights: np.ndarray,
        count: int,
        random: np.random.Generator | None,
    ) -> list[list[int] | None]:
        """Rules in leftmost order: sampled, or without `random` the best. None if impossible."""
        if not spans.whole(np.zeros(1, int), 0, len(tokens))[0] > -math.inf:
            return [None] * count
        log_weights = np.append(log_weights, 0.0)
        known: dict[Node, tuple[np.ndarray, np.ndarray]] = {}
        found: list[list[int] | None] = []
        for _ in range(count):
            rules, pending = [], [(0, 0, len(tokens))]
            while pending:
                node = pending.pop()
                if node not in known:
                    scores, columns = self._options(node, spans, tokens, log_weights)
                    if random is None:
                        known[node] = scores[:1], columns[:, scores.argmax(), None]
                    else:
                        known[node] = np.exp(scores - scores.max()).cumsum(), columns
                totals, columns = known[node]
                choice = 0
                if random is not None and len(totals) > 1:
                    choice = int(totals[:-1].searchsorted(random.random() * totals[-1], "right"))
                rule, split, left, right = columns[:, choice].tolist()
                if rule >= 0:
                    rules.append(rule)
                if right >= 0:
                    pending.append((right, split, node[2]))
                if left >= 0:
                    pending.append((left, node[1], split))
                if len(rules) > MAX_NODES:
                    raise InputError(f"a parse has more than {MAX_NODES:,} unary and empty rules")
            found.append(rules)
        return found
