"""Charts for a batch of Greibach grammars: inside, sampling of derivations, and the best parse.

The rescaled charts of `packed` do the work. The plain torch chart, in log space, takes over for the
best parse, and for any string on which they may have left the range of floating point.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.autograd.function import once_differentiable

from grammarnn.charts.chart import Chart
from grammarnn.charts.fused import START
from grammarnn.charts.fused_tables import Rule
from grammarnn.charts.layout import select
from grammarnn.charts.operators import as_array
from grammarnn.charts.packed import Packed
from grammarnn.corpora.corpus import Strings
from grammarnn.devices import Accelerator
from grammarnn.grammars import grammar as general


class Rules(NamedTuple):
    """Rules `left -> terminal children`. A first axis of size 1 is shared by all the grammars.

    Symbol 0 is the start symbol. It is on no right side, so it pads `children` at the end.
    """

    left: Tensor  # [grammars, rules]
    terminal: Tensor  # [grammars, rules]
    children: Tensor  # [grammars, rules, longest]

    @classmethod
    def of(cls, rules: Sequence[Rule], device: str | torch.device) -> Rules:
        longest = max([1, *(len(right) for _, _, right in rules)])
        rows = [(left, a, *right, *[0] * (longest - len(right))) for left, a, right in rules]
        table = torch.tensor(rows, dtype=torch.int64, device=device).reshape(1, -1, 2 + longest)
        return cls(table[..., 0].contiguous(), table[..., 1], table[..., 2:])

    def on_host(self) -> Rules:
        return Rules(*(field.cpu() for field in self))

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

    def one(self, index: int) -> Grammars:
        rules = Rules(*(field[index % len(field), None] for field in self.rules))
        return Grammars(rules, self.log_weights[index, None])


class Parses(NamedTuple):
    """For each grammar and token, the left side and arity of the rule that emits it."""

    symbols: np.ndarray  # int32 [grammars, tokens]; -1 throughout an impossible string
    arities: np.ndarray  # int32 [grammars, tokens]


def inside(grammars: Grammars, strings: Strings, *, compiled: bool = True) -> Tensor:
    """The log of the summed weight of each string's derivations: [grammars, strings].

    Its gradient is each rule's expected count. `compiled=False` runs the plain chart alone.
    """
    if not compiled:
        return _plain_inside(grammars, strings)
    results = _Inside.apply(grammars.log_weights, grammars.rules, strings)
    doubtful = results.isnan().numpy(force=True)
    for index in np.flatnonzero(doubtful.any(1)).tolist():
        columns = np.flatnonzero(doubtful[index])
        redone = _plain_inside(grammars.one(index), select(strings, columns))
        places = (torch.as_tensor(place, device=results.device) for place in (index, columns))
        results = results.index_put(tuple(places), redone[0])
    return results


def sample(
    grammars: Grammars, strings: Strings, rng: Generator, *, compiled: bool = True
) -> Parses:
    """A derivation of each string under each grammar, drawn in proportion to its weight."""
    if not compiled:
        return _plain_parses(grammars, strings, rng)
    parses, lengths = _no_parses(grammars, strings), np.diff(strings.starts)
    for index, doubtful in _packed(grammars, strings).sample(strings, rng, *parses):
        redone, rest = doubtful.repeat(lengths), select(strings, np.flatnonzero(doubtful))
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


def _packed(grammars: Grammars, strings: Strings) -> Packed:
    rules = grammars.rules.on_host()
    lists = [rules.listed(index) for index in range(len(rules.left))]
    accelerator = Accelerator.of(grammars.log_weights.device)
    return Packed(lists, as_array(grammars.log_weights), _alphabet(rules, strings), accelerator)


class _Inside(torch.autograd.Function):
    """The rescaled charts' inside weights, with nan for each one that cannot be trusted."""

    @staticmethod
    def forward(context: Any, log_weights: Tensor, rules: Rules, strings: Strings) -> Tensor:
        grammars = Grammars(rules, log_weights.detach().clone())
        packed = _packed(grammars, strings)
        results = packed.inside(strings)
        context.inputs = grammars, packed, strings, np.isfinite(results)
        return log_weights.new_tensor(results)

    @staticmethod
    @once_differentiable
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor, None, None]:
        grammars, packed, strings, finite = context.inputs
        counts = as_array(slopes)
        gradient = packed.expect(strings, counts, finite)
        for index in np.flatnonzero(np.isnan(gradient).any(1)).tolist():
            weighted = select(strings._replace(counts=counts[index]), np.flatnonzero(finite[index]))
            gradient[index] = _plain_gradient(grammars.one(index), weighted)
        return slopes.new_tensor(gradient), None, None


@torch.enable_grad()
def _plain_gradient(grammar: Grammars, strings: Strings) -> np.ndarray:
    log_weights = grammar.log_weights.detach().requires_grad_()
    results = _plain_inside(Grammars(grammar.rules, log_weights), strings)[0]
    return as_array(
        torch.autograd.grad(results, log_weights, results.new_tensor(strings.counts))[0]
    )
