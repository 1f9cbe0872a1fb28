"""The likelihood of a corpus as a function of a grammar's weights, for a batch of weights."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np
import torch
from torch import Tensor

from grammarnn.charts.chart import Chart
from grammarnn.charts.equations import Equations, PrecisionWarning
from grammarnn.charts.semiring import scatter
from grammarnn.devices import batch_limit, resolve_device
from grammarnn.errors import InputError
from grammarnn.grammars.grammar import Grammar, exact_sum
from grammarnn.grammars.hierarchy import is_context_free
from grammarnn.grammars.numbers import log
from grammarnn.grammars.rewriting import Tokens
from grammarnn.grammars.search import BUDGET, Search

#: Weight vectors times rules and strings in one call of a chart, on the CPU.
BATCH_ELEMENTS = 2**17


class Likelihood:
    """The product of string probabilities, not divided by the termination probability.

    The device `auto` is a GPU only for a large dense chart: other charts are many small steps.
    """

    def __init__(self, grammar: Grammar, sequences: Sequence[Tokens], device: str = "cpu") -> None:
        counts = Counter(sequences)
        self.grammar, self.distinct = grammar, list(counts)
        chart = Chart(grammar) if is_context_free(grammar) else None
        suits_gpu = chart is not None and chart.suits_gpu(chart.encode(self.distinct))
        self.device = device = resolve_device(device, suits_gpu=suits_gpu)
        self._counts = self.tensor(list(counts.values()))
        sides = {left: number for number, left in enumerate(grammar.alternatives)}
        self.sides = len(sides)
        self.owners = torch.tensor([sides[rule.left] for rule in grammar.rules], device=device)
        if chart is not None:
            chart.device = device
            strings = chart.encode(self.distinct)._replace(
                counts=np.array([*counts.values()], float)
            )
            self._inside: Callable[[Tensor], Tensor] = lambda w: chart.inside(w, strings)
            self._own = lambda: chart.inside(None, strings)
        else:
            self._inside = _searched(self.with_weights(self.uniform()), self.distinct)
            self._own = lambda: self._inside(self.tensor([list(map(log, grammar.weights))]))[0]

    def initial(self) -> float:
        """The log likelihood under the weights as written."""
        return float(self._own() @ self._counts)

    def tensor(self, values: object) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float64, device=self.device)

    def totals(self, values: Tensor) -> Tensor:
        """The sum over each left side's rules: [..., sides]."""
        return values.new_zeros(*values.shape[:-1], self.sides).index_add(-1, self.owners, values)

    def normalise(self, logits: Tensor) -> Tensor:
        return logits - scatter(logits, self.owners, self.sides)[..., self.owners]

    def uniform(self) -> Tensor:
        return self.normalise(self.tensor(np.zeros(len(self.owners))))

    def random(self, count: int, random: np.random.Generator) -> Tensor:
        """Log weights, uniform on each left side's simplex."""
        return self.normalise(self.tensor(random.exponential(size=(count, len(self.owners)))).log())

    def with_weights(self, log_weights: Tensor) -> Grammar:
        """The grammar with these weights as decimals of 12 digits that sum to exactly 1."""
        weights = [Fraction(f"{weight:.12g}") for weight in log_weights.exp().tolist()]
        for positions in self.grammar.alternatives.values():
            largest = max(positions, key=weights.__getitem__)
            weights[largest] += 1 - exact_sum([weights[position] for position in positions])
        return self.grammar.with_weights(weights)

    def strings(self, log_weights: Tensor) -> Tensor:
        """[batch, distinct strings]. NaN where a cycle's weight rounds to 1."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", PrecisionWarning)
            return self._inside(log_weights)

    def _batches(self, log_weights: Tensor) -> tuple[Tensor, ...]:
        size = len(self.owners) + sum(map(len, self.distinct)) // 16
        return log_weights.detach().split(max(1, batch_limit(self.device, BATCH_ELEMENTS) // size))

    def __call__(self, log_weights: Tensor) -> Tensor:
        """[batch], for log weights [batch, rules]."""
        return torch.cat([self.strings(part) @ self._counts for part in self._batches(log_weights)])

    def with_counts(self, log_weights: Tensor) -> tuple[Tensor, Tensor]:
        """Also the gradient, which is each rule's expected count: [batch, rules]."""
        totals = []
        counts: list[Tensor] = []
        for part in self._batches(log_weights):
            with torch.enable_grad():
                total = self.strings(part.requires_grad_()) @ self._counts
                counts += torch.autograd.grad(total.sum(), part)
            totals.append(total.detach())
        return torch.cat(totals), torch.cat(counts)


def _searched(grammar: Grammar, sequences: list[Tokens]) -> Callable[[Tensor], Tensor]:
    """Above context-free, the chain of forms that lead to each string, if it is finite."""
    systems = []
    for tokens in sequences:
        search = Search(grammar, tokens)
        if not search.extend(5 * BUDGET):
            raise InputError(
                f"the derivations of {' '.join(tokens)[:80]!r} pass through more than "
                f"{5 * BUDGET:,} forms, so its probability is only bounded and cannot be fitted"
            )
        systems.append(Equations(search.system, [search.success]))
    return lambda log_weights: torch.cat([system(log_weights) for system in systems], -1)
