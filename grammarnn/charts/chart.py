"""The chart of any regular or context-free grammar: inside weights, best and sampled parses.

    chart = Chart(grammar)
    strings = chart.encode([["a", "b"], ["a"]])
    chart.inside(log_weights, strings)       # [..., rules] -> [..., strings], differentiable

Only the grammar's rules are fixed. Weights need not sum to 1, -inf switches a rule off, and the
gradient of a log inside weight is each rule's expected count. A right-linear grammar takes linear
time; any other takes cubic time in each distinct pair of children, never in the number of symbols.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from grammarnn.charts import cubic, linear
from grammarnn.charts.decoding import AllSpans, Decoder, Spans, Suffixes
from grammarnn.charts.dense_rules import DenseRules
from grammarnn.charts.equations import Equations
from grammarnn.charts.layout import Arcs, batches, binary_rules, select, starts_of
from grammarnn.charts.operators import as_array, cubic_inside, linear_inside
from grammarnn.charts.semiring import scatter
from grammarnn.corpora.corpus import Strings
from grammarnn.errors import InputError
from grammarnn.grammars.binarised import Binarised, binarise, check_length
from grammarnn.grammars.grammar import Grammar
from grammarnn.grammars.normal_form import WORD, normal_form
from grammarnn.grammars.numbers import Number, log
from grammarnn.grammars.solver import solve
lazy from grammarnn.charts import cubic_kernel

MAX_TABLE = 2**28  # entries of the table that a parse is read from

#: The positions in `grammar.rules` of a leftmost derivation's rules; None if there is none.
Derivation = list[int] | None


class Chart:
    """Tokens are positions in `alphabet`, which is the grammar's terminals unless given.

    With `prefix`, a string stands for all the strings that begin with it, and must not be empty.
    `compiled=False` runs plain torch on the CPU too, as on every other device. Log weights of None
    are the grammar's own, whose empty rules and cycles are then solved exactly, on `device`.
    """

    def __init__(
        self,
        grammar: Grammar,
        alphabet: Sequence[str] | None = None,
        *,
        prefix: bool = False,
        compiled: bool = True,
        device: str = "cpu",
    ) -> None:
        self.grammar, self.prefix, self.compiled, self.device = grammar, prefix, compiled, device
        self.alphabet = tuple(grammar.terminals if alphabet is None else alphabet)
        pieces = binarise(grammar, self.alphabet)
        self._prepare(pieces.prefixes() if prefix else pieces)

    def _prepare(self, pieces: Binarised) -> None:
        self._pieces = pieces
        self._form = form = normal_form(pieces)
        self.regular = pieces.right_linear
        self._dense = None
        if self.regular:
            terminals, children, parents = form.rules.T
            last = [piece.children[-1] for piece in pieces.pieces if piece.children]
            kept = np.unique([0, *last, *pieces.branching, pieces.symbols])
            # Left children alone need no state. They share one that nothing leads to.
            self._states = np.full(pieces.symbols + 1, len(kept) - 1)
            self._states[kept] = [*range(len(kept) - 1), len(kept)]
            starts = starts_of(terminals, pieces.terminals + 1)
            self._arcs = Arcs(len(kept) + 1, starts, self._states[parents], self._states[children])
        else:
            words = form.rules[:, 0] == WORD
            self._rules = binary_rules(
                form.rules[words, 1:], form.rules[~words], pieces.symbols, pieces.terminals
            )
            self._dense = DenseRules.if_dense(self._rules)

    def suits_gpu(self, strings: Strings) -> bool:
        """Whether the chart is matrix products on the CPU too, and enough to keep a GPU busy."""
        return self._dense is not None and self._dense.keeps_gpu_busy(strings)

    @cached_property
    def _equations(self) -> Equations:
        return Equations(self._form.system, self._form.variables)

    def _fold(self, solved: Tensor, best: bool = False) -> Tensor:
        """Each symbol's log weight for the empty string, then those of the normal form's rules."""
        form, device = self._form, solved.device
        sides, closures = torch.as_tensor(form.factors, device=device)
        weights = solved.index_select(1, sides) + solved.index_select(1, closures)
        if len(form.owners) > len(form.rules):
            owners = torch.as_tensor(form.owners, device=device)
            weights = scatter(weights, owners, len(form.rules), best)
        return torch.cat([solved[:, : self._pieces.symbols], weights], 1)

    def encode(self, sequences: Sequence[Sequence[str]]) -> Strings:
        """A token outside the alphabet makes its string impossible."""
        index = {token: position for position, token in enumerate(self.alphabet)}
        tokens = [index.get(token, -1) for sequence in sequences for token in sequence]
        starts = np.cumsum([0, *map(len, sequences)], dtype=np.int64)
        return Strings(np.array(tokens, np.int32), starts, np.ones(len(sequences)))

    def _checked(self, strings: Strings) -> Strings:
        tokens, lengths = strings.tokens.astype(np.int32), np.diff(strings.starts)
        unknown = (tokens < 0) | (tokens >= len(self.alphabet))
        if self.prefix:
            if not lengths.all():
                raise ValueError("a prefix must not be empty")
            tokens[strings.starts[1:] - 1] += len(self.alphabet)
        tokens[unknown] = self._pieces.terminals
        check_length(self._pieces, int(lengths.max(initial=0)))
        return Strings(tokens, strings.starts, strings.counts)

    def _flat(self, log_weights: Tensor) -> Tensor:
        if log_weights.shape[-1:] != (self._pieces.rules,):
            raise ValueError(f"the last axis must hold {self._pieces.rules} log weights")
        return log_weights.reshape(math.prod(log_weights.shape[:-1]), self._pieces.rules)

    def _logs(self, numbers: Sequence[Number]) -> Tensor:
        return torch.tensor([list(map(log, numbers))], dtype=torch.float64, device=self.device)

    @cached_property
    def _own(self) -> tuple[Chart, Tensor]:
        """The chart without the rules of weight 0, whose cycles may diverge, and its values."""
        chart, weights = copy(self), self.grammar.weights
        if not all(weights):
            chart._prepare(self._pieces.nonzero(weights))
        return chart, chart._fold(
            self._logs(solve(chart._form.system, weights, chart._form.variables))
        )

    def inside(self, log_weights: Tensor | None, strings: Strings) -> Tensor:
        """The log of the summed weight of each string's derivations: [..., strings]."""
        if log_weights is None:
            chart, values = self._own
            return chart._inside(values, strings)[0]
        result = self._inside(self._fold(self._equations(self._flat(log_weights))), strings)
        return result.reshape(*log_weights.shape[:-1], len(strings.counts))

    def _inside(self, values: Tensor, strings: Strings) -> Tensor:
        strings, weights = self._checked(strings), values[:, self._pieces.symbols :]
        if not len(strings.counts):
            return values[:, :0]
        if self.regular:
            result = linear_inside(self._arcs, weights, strings, self.compiled)
        elif self._dense is not None:
            result = self._dense.inside(weights, strings)
        else:
            result = cubic_inside(self._rules, weights, strings, self.compiled)
        empty = torch.as_tensor(np.diff(strings.starts) == 0, device=values.device)
        return torch.where(empty, values[:, :1], result)

    def best(self, log_weights: Tensor | None, strings: Strings) -> list[list[Derivation]]:
        """The heaviest derivation, by weight vector (leading axes flattened), then by string."""
        found = self._derivations(log_weights, strings, 1, None)
        return [[derivations[0] for derivations in row] for row in found]

    def sample(
        self,
        log_weights: Tensor | None,
        strings: Strings,
        random: np.random.Generator,
        count: int = 1,
    ) -> list[list[list[Derivation]]]:
        """Derivations in proportion to their weights: by weight vector, by string, `count` each."""
        return self._derivations(log_weights, strings, count, random)

    @torch.no_grad()
    def _derivations(
        self,
        log_weights: Tensor | None,
        strings: Strings,
        count: int,
        random: np.random.Generator | None,
    ) -> list[list[list[Derivation]]]:
        if self.prefix:
            raise ValueError("a chart of prefixes gives no parses")
        own = log_weights is None
        flat = self._logs(self.grammar.weights) if log_weights is None else self._flat(log_weights)
        weights, strings = as_array(flat), self._checked(strings)
        found: list[list[list[Derivation]]] = [[[] for _ in strings.counts] for _ in weights]
        if own and random:
            chart, values = self._own
        else:
            chart, values = self, self._fold(self._equations(flat.double(), not random), not random)
        decoder = Decoder(chart._pieces)
        if values.isnan().any():
            raise ValueError("the weights are NaN, or their sum over derivations diverges")
        tables = chart._suffixes if chart.regular else chart._spans
        for row, string, spans in tables(values, weights, strings, random is None):
            tokens = strings.tokens[strings.starts[string] : strings.starts[string + 1]].tolist()
            found[row][string] = decoder.derivations(spans, tokens, weights[row], count, random)
        return found

    def _suffixes(
        self, values: Tensor, weights: np.ndarray, strings: Strings, best: bool
    ) -> Iterator[tuple[int, int, Spans]]:
        symbols, arcs = self._pieces.symbols, self._arcs
        empty, add = as_array(values[:, :symbols]), max if best else np.logaddexp
        lexicons: list[dict[int, dict[int, float]]] = [defaultdict(dict) for _ in weights]
        for parent, _, terminal, rule in self._pieces.pieces:
            for row, lexicon in enumerate(lexicons if terminal >= 0 else ()):
                weight = weights[row, rule[0]] if rule else 0.0
                lexicon[terminal][parent] = add(lexicon[terminal].get(parent, -math.inf), weight)
        for members in batches(strings, len(values) * arcs.states, 1, values.device):
            batch = select(strings, members)
            tables = as_array(torch.stack(linear.table(arcs, values[:, symbols:], batch, best), 2))
            for row, place in np.ndindex(tables.shape[:2]):
                tokens = batch.tokens[batch.starts[place] : batch.starts[place + 1]].tolist()
                leaves = [lexicons[row][token] for token in tokens]
                spans = Suffixes(tables[row, place], self._states, empty[row], leaves)
                yield row, members[place], spans

    def _spans(
        self, values: Tensor, weights: np.ndarray, strings: Strings, best: bool
    ) -> Iterator[tuple[int, int, Spans]]:
        symbols, rules = self._pieces.symbols, self._rules
        longest = int(np.diff(strings.starts).max(initial=0))
        if longest**2 * symbols > MAX_TABLE:
            most = math.isqrt(MAX_TABLE // symbols)
            raise InputError(f"this grammar's parses are limited to {most:,} tokens")
        empty = as_array(values[:, :symbols])
        if self.compiled and values.device.type == "cpu":
            folded = as_array(values[:, symbols:])
            for row, string in np.ndindex(len(values), len(strings.counts)):
                tokens = strings.tokens[strings.starts[string] : strings.starts[string + 1]]
                table = cubic_kernel.table(rules, folded[row], tokens, best)
                yield row, string, AllSpans(table, empty[row])
            return
        cost = len(values) * (symbols + len(rules.pair_rights))
        for members in batches(strings, cost, 2, values.device):
            batch = select(strings, members)
            tables = as_array(cubic.table(rules, values[:, symbols:], batch, best))
            for row, place in np.ndindex(tables.shape[:2]):
                yield row, members[place], AllSpans(tables[row, place], empty[row])
