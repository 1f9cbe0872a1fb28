"""Weighted lists of Greibach rules, parsed by the rescaled charts with a check on the range.

A batch that pays goes to the accelerator whole. The CPU's kernels take any other, and any grammar
whose result from the device cannot be trusted.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import numpy as np
from numpy.random import Generator

from grammarnn.charts import population
from grammarnn.charts.fused_batch import LOG_ROOM, checked_inside
from grammarnn.charts.fused_outside import expect
from grammarnn.charts.fused_sample import draw_all
from grammarnn.charts.fused_tables import Rule, pack
from grammarnn.charts.layout import select
from grammarnn.charts.matrices import Matrices, Shape, cells_of, inside_cost, matrices_of
from grammarnn.corpora.corpus import Strings
from grammarnn.devices import Accelerator


class Packed:
    """One grammar for each row of log weights. A single list of rules is shared by all."""

    def __init__(
        self,
        lists: Sequence[Sequence[Rule]],
        log_weights: np.ndarray,
        alphabet: int,
        accelerator: Accelerator | None,
    ) -> None:
        self._accelerator, self._log_weights = accelerator, log_weights
        self._tables, self._orders, self._excesses = [], [], []
        for index, row in enumerate(log_weights):
            if index < len(lists):
                tables, order = pack(lists[index], alphabet)
            rules = tables.rules.copy()
            with np.errstate(over="ignore"):
                rules["weight"] = np.exp(row[order])
            self._tables.append(tables._replace(rules=rules))
            self._orders.append(order)
            excess = np.bincount(rules["left"], rules["weight"]).max(initial=1.0)
            self._excesses.append(math.log(excess))

    def _paying(self, strings: Strings, kernels: tuple[int, int]) -> Accelerator | None:
        """The accelerator, if the batch pays."""
        if self._accelerator and self._tables and len(strings.counts):
            work = len(self._tables) * inside_cost(self._tables[0], strings)
            load = partial(population.with_upload, Shape.of(self._tables), strings, kernels)
            if self._accelerator.pays(load, work * (2.5 if kernels == population.EXPECT else 1)):
                return self._accelerator
        return None

    @cached_property
    def _matrices(self) -> Matrices:
        return matrices_of(self._tables)

    def _sent(self, strings: Strings, device: str) -> tuple[population.Parser, Matrices]:
        matrices = population.sent(self._matrices, device)
        return population.Parser(matrices.shape, strings, device), matrices

    def _trusted(self, totals: np.ndarray, strings: Strings) -> np.ndarray:
        """For each grammar, whether underflow lost next to nothing, as `fused_batch` argues it."""
        (values, widest), excesses = totals, np.outer(self._excesses, np.diff(strings.starts))
        return (np.isfinite(values) & (widest + excesses < LOG_ROOM + values)).all(1)

    def _checked(self, index: int, strings: Strings) -> np.ndarray:
        row = self._log_weights[index]
        least = row.min(initial=0.0, where=row > -math.inf)
        return checked_inside(self._tables[index], strings, least, self._excesses[index])

    def inside(self, strings: Strings) -> np.ndarray:
        """Log weights [grammars, strings], with nan for each that cannot be trusted."""
        results = np.empty((len(self._tables), len(strings.counts)))
        done = np.zeros(len(results), bool)
        if accelerator := self._paying(strings, population.INSIDE):
            with accelerator.attempt():
                parser, matrices = self._sent(strings, accelerator.device)
                totals = parser.inside(matrices).numpy(force=True)
                results[:], done = totals[0], self._trusted(totals, strings)
        for index in np.flatnonzero(~done).tolist():
            results[index] = self._checked(index, strings)
        return results

    def expect(self, strings: Strings, counts: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Expected counts [grammars, rules] in the `wanted` strings, or a row of nan.

        `counts` and `wanted` are [grammars, strings].
        """
        expected = np.full(self._log_weights.shape, math.nan)
        counts, lengths = np.where(wanted, counts, 0.0), np.diff(strings.starts)

        def keep(index: int, by_slot: np.ndarray) -> bool:
            # Each token uses one rule, so flow that overflowed or vanished shows in the total.
            tokens = counts[index] * lengths
            if whole := abs(sum(by_slot.tolist()) - tokens.sum()) <= 1e-9 * np.abs(tokens).sum():
                expected[index, self._orders[index]] = by_slot
            return whole

        done = np.zeros(len(expected), bool)
        if accelerator := self._paying(strings, population.EXPECT):
            with accelerator.attempt(), np.errstate(over="ignore", invalid="ignore"):
                parser, matrices = self._sent(strings, accelerator.device)
                found = parser.expect(matrices, matrices.rules.new_tensor(counts))
                totals, slopes = (tensor.numpy(force=True) for tensor in found)
                for index in np.flatnonzero(self._trusted(totals, strings)).tolist():
                    tables = self._tables[index]
                    own = slopes[index].ravel()[cells_of(tables, matrices.shape)]
                    done[index] = keep(index, own * tables.rules["weight"])
        for index in np.flatnonzero(~done).tolist():
            own = select(strings._replace(counts=counts[index]), np.flatnonzero(wanted[index]))
            by_slot = np.zeros(len(self._orders[index]))
            expect(self._tables[index], own, by_slot, np.empty(len(own.counts)))
            keep(index, by_slot)
        return expected

    def sample(
        self, strings: Strings, rng: Generator, symbols: np.ndarray, arities: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Write derivations [grammars, tokens]; yield each grammar with the strings left undone."""
        done, lengths = np.zeros(len(self._tables), bool), np.diff(strings.starts)
        if accelerator := self._paying(strings, population.SAMPLE):
            with accelerator.attempt():
                parser, matrices = self._sent(strings, accelerator.device)
                totals, symbols[:], arities[:] = parser.sample(matrices, rng)
                done = self._trusted(totals, strings)
        for index in np.flatnonzero(~done).tolist():
            doubtful = np.isnan(self._checked(index, strings))
            nodes = draw_all(self._tables[index], select(strings, np.flatnonzero(~doubtful)), rng)
            drawn = ~doubtful.repeat(lengths)
            symbols[index, drawn], arities[index, drawn] = nodes["symbol"], nodes["arity"]
            if doubtful.any():
                yield index, doubtful
