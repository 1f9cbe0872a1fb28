"""Charts for a batch of Greibach grammars: inside, sampling of derivations, and the best parse.

On the CPU the compiled kernels do the work. The plain torch chart takes over on other devices, for
the best parse, and for any string on which a kernel may have left the range of floating point.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.autograd.function import once_differentiable

from grammarnn.charts.chart import Chart
from grammarnn.charts.fused import START, Tables
from grammarnn.charts.fused_batch import checked_inside
from grammarnn.charts.fused_outside import expect
from grammarnn.charts.fused_sample import draw_all
from grammarnn.charts.fused_tables import Rule, pack
from grammarnn.charts.layout import select
from grammarnn.charts.operators import as_array
from grammarnn.corpora.corpus import Strings
from grammarnn.grammars import grammar as general


class Rules(NamedTuple):
    """Rules `left -> terminal children`. A first axis of size 1 is shared by all the grammars.

    Symbol 0 is the start symbol. It is on no right side, so it pads `children` at the end.
    """

    left: Tensor  # [grammars, rules]
    terminal: Tensor  # [grammars, rules]
    children: Tensor  # [grammars, rules, longest]

    @classmethod
    def of(cls, rules: Sequence[Rule], device: str | torch.device) -> "Rules":
        longest = max([1, *(len(right) for _, _, right in rules)])
        rows = [(left, a, *right, *[0] * (longest - len(right))) for left, a, right in rules]
        table = torch.tensor(rows, dtype=torch.int64, device=device).reshape(1, -1, 2 + longest)
        return cls(table[..., 0].contiguous(), table[..., 1], table[..., 2:])

    def listed(self, grammar: int) -> list[Rule]:
        """One grammar's rules, as tuples."""
        lefts, terminals, rights = (field[grammar % len(field)].tolist() for field in self)
        return list(
            zip(lefts, terminals, (tuple(filter(None, row)) for row in rights), strict=True)
        )


class Grammars(NamedTuple):
    """Weighted rules. Weights need not sum to 1, and a repeated rule has the sum of its weights."""

    rules: Rules
    log_weights: Tensor  # [grammars, rules]; -inf for an absent rule

    def one(self, index: int) -> "Grammars":
        rules = Rules(*(field[index % len(field), None] for field in self.rules))
        return Grammars(rules, self.log_weights[index, None])


class Parses(NamedTuple):
    """For each grammar and token, the left side and arity of the rule that emits it."""

    symbols: np.ndarray  # int32 [grammars, tokens]; -1 throughout an impossible string
    arities: np.ndarray  # int32 [grammars, tokens]


def inside(grammars: Grammars, strings: Strings, *, compiled: bool = True) -> Tensor:
    """The log of the summed weight of each string's derivations: [grammars, strings].

    Its gradient is each rule's expected count. `compiled=False` runs plain torch on the CPU too.
    """
    if not compiled or grammars.log_weights.device.type != "cpu":
        return _plain_inside(grammars, strings)
    results = _Inside.apply(grammars.log_weights, grammars.rules, strings)
    for index in results.isnan().any(1).nonzero():
        doubtful = results[index].isnan().nonzero()[:, 1]
        redone = _plain_inside(grammars.one(int(index)), select(strings, doubtful.numpy()))
        results = results.index_put((index, doubtful), redone[0])
    return results


def sample(
    grammars: Grammars, strings: Strings, rng: Generator, *, compiled: bool = True
) -> Parses:
    """A derivation of each string under each grammar, drawn in proportion to its weight."""
    if not compiled or grammars.log_weights.device.type != "cpu":
        return _plain_parses(grammars, strings, rng)
    parses, lengths = _no_parses(grammars, strings), np.diff(strings.starts)
    for index, packed in enumerate(_pack(grammars, strings)):
        doubtful = np.isnan(packed.inside(strings))
        redone = doubtful.repeat(lengths)
        nodes = draw_all(packed.tables, select(strings, np.flatnonzero(~doubtful)), rng)
        parses.symbols[index, ~redone] = nodes["symbol"]
        parses.arities[index, ~redone] = nodes["arity"]
        if doubtful.any():
            rest = select(strings, np.flatnonzero(doubtful))
            plain = _plain_parses(grammars.one(index), rest, rng)
            parses.symbols[index, redone], parses.arities[index, redone] = plain
    return parses


def best(grammars: Grammars, strings: Strings) -> Parses:
    """The heaviest derivation of each string; the copies of a repeated rule compete separately."""
    return _plain_parses(grammars, strings, None)


def _no_parses(grammars: Grammars, strings: Strings) -> Parses:
    shape = len(grammars.log_weights), len(strings.tokens)
    return Parses(np.full(shape, -1, np.int32), np.zeros(shape, np.int32))


def _alphabet(rules: Rules, strings: Strings) -> int:
    if strings.tokens.min(initial=0) < 0 or not np.diff(strings.starts).all():
        raise ValueError("strings must not be empty, and their tokens must not be negative")
    return 1 + max(strings.tokens.max(initial=0), rules.terminal.numpy(force=True).max(initial=0))


def _charts(grammars: Grammars, strings: Strings) -> Iterator[tuple[Chart, list[Rule], Tensor]]:
    """A plain chart for each list of rules, with the weights of the grammars that share it."""
    alphabet = [str(token) for token in range(_alphabet(grammars.rules, strings))]
    for index, log_weights in enumerate(grammars.log_weights.chunk(len(grammars.rules.left))):
        rules = grammars.rules.listed(index)
        yield Chart(as_grammar(rules, alphabet), alphabet, compiled=False), rules, log_weights


def _plain_inside(grammars: Grammars, strings: Strings) -> Tensor:
    charts = _charts(grammars, strings)
    return torch.cat([chart.inside(log_weights, strings) for chart, _, log_weights in charts])


def _plain_parses(grammars: Grammars, strings: Strings, rng: Generator | None) -> Parses:
    parses, index = _no_parses(grammars, strings), 0
    for chart, rules, log_weights in _charts(grammars, strings):
        if rng is None:
            found = chart.best(log_weights, strings)
        else:
            found = [[one for [one] in row] for row in chart.sample(log_weights, strings, rng)]
        for row in found:
            for start, derivation in zip(strings.starts[:-1], row, strict=True):
                for position, rule in enumerate(derivation or (), start):
                    parses.symbols[index, position] = rules[rule][0]
                    parses.arities[index, position] = len(rules[rule][2])
            index += 1
    return parses


def as_grammar(rules: Sequence[Rule], alphabet: Sequence[str]) -> general.Grammar:
    """The rules in order, each of weight 1, with the non-terminals named by their numbers."""

    def named(*symbols: int) -> tuple[general.Nonterminal, ...]:
        return tuple(general.Nonterminal(f"N{symbol}") for symbol in symbols)

    written = (
        general.Rule(named(left), (general.Terminal(alphabet[terminal]), *named(*right)), 1.0)
        for left, terminal, right in rules
    )
    return general.Grammar(written, named(START)[0])


class _Packed(NamedTuple):
    tables: Tables
    order: np.ndarray  # the rule in each slot
    least: float  # the smallest log weight above -inf

    def inside(self, strings: Strings) -> np.ndarray:
        rules = self.tables.rules
        excess = np.bincount(rules["left"], rules["weight"]).max(initial=1.0)
        return checked_inside(self.tables, strings, self.least, math.log(excess))


def _pack(grammars: Grammars, strings: Strings) -> Iterator[_Packed]:
    """Each grammar's tables, valid until the next is made."""
    rules, alphabet = grammars.rules, _alphabet(grammars.rules, strings)
    for index, row in enumerate(as_array(grammars.log_weights)):
        if index < len(rules.left):
            tables, order = pack(rules.listed(index), alphabet)
        with np.errstate(over="ignore"):
            tables.rules["weight"] = np.exp(row[order])
        yield _Packed(tables, order, row.min(initial=0.0, where=row > -math.inf))


class _Inside(torch.autograd.Function):
    """The kernels' inside weights, with nan for each one that cannot be trusted."""

    @staticmethod
    def forward(context: Any, log_weights: Tensor, rules: Rules, strings: Strings) -> Tensor:
        grammars = Grammars(rules, log_weights.detach().clone())
        results = np.array([packed.inside(strings) for packed in _pack(grammars, strings)])
        context.inputs = grammars, strings, np.isfinite(results)
        return log_weights.new_tensor(results)

    @staticmethod
    @once_differentiable
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor, None, None]:
        grammars, strings, finite = context.inputs
        gradient = np.zeros(grammars.log_weights.shape)
        for index, packed in enumerate(_pack(grammars, strings)):
            weighted = strings._replace(counts=as_array(slopes[index]))
            weighted, counts = (
                select(weighted, np.flatnonzero(finite[index])),
                gradient[index].copy(),
            )
            expect(packed.tables, weighted, counts, np.empty(len(weighted.counts)))
            gradient[index, packed.order] = counts
            # Each token uses one rule, so flow that overflowed or vanished shows in the total.
            totals = weighted.counts * np.diff(weighted.starts)
            if not abs(sum(counts.tolist()) - totals.sum()) <= 1e-9 * np.abs(totals).sum():
                gradient[index] = _plain_gradient(grammars.one(index), weighted)
        return slopes.new_tensor(gradient), None, None


@torch.enable_grad()
def _plain_gradient(grammar: Grammars, strings: Strings) -> np.ndarray:
    log_weights = grammar.log_weights.detach().requires_grad_()
    results = _plain_inside(Grammars(grammar.rules, log_weights), strings)[0]
    return as_array(
        torch.autograd.grad(results, log_weights, results.new_tensor(strings.counts))[0]
    )
