"""A fitter that reads ahead in its requests, and sends an accelerator the batches that pay.

A fit is charged the work that it would take on the CPU, when it is handed over. So a search takes
as many steps for its budget on any device, and a fit that is never asked for costs it nothing.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from grammarnn.charts import population, population_forest
from grammarnn.charts.forest import Forest
from grammarnn.charts.matrices import Matrices, Shape
from grammarnn.devices import Accelerator, Load
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.search.ascent import Ascent, step_cost
from grammarnn.models.greibach.search.batched_ascent import KERNELS, Chart, ascend_all
from grammarnn.models.greibach.search.variational import Climb, Fit, Fitter, Request

WIDEST = 32
LEAST_WANTED = 0.15  # no request is read whose fit is less likely than this to be asked for
STEPS = 12  # of a usual fit
SLOWEST = 1.5  # a batch takes this many times the steps of its mean fit


@dataclass
class _Entry:
    climb: Climb
    wanted: float  # the chance that its fit is asked for
    owed: float = 0.0  # work done on it, and not yet counted


class BatchedFitter(Fitter):
    def __init__(self, problem: Problem, shapes: Forest | None, accelerator: Accelerator) -> None:
        super().__init__(problem, shapes)
        self._accelerator = accelerator

    def fits(self, requests: Iterable[Request], wanted: float = 1.0) -> Iterator[Fit]:
        chances = wanted ** np.arange(WIDEST)
        chances, requests = chances[chances >= LEAST_WANTED], iter(requests)
        for request in requests:
            batch = [_Entry(Climb(self, request), 1.0)]
            if ascent := batch[0].climb.ascent:
                cost = step_cost(ascent)
                if width := self._width(ascent, cost * chances.cumsum()):
                    batch += self._read_ahead(requests, chances[1:width], width * STEPS * cost / 4)
                    for shaped in (False, True):
                        while self._ascend(batch, shaped):
                            pass
            for entry in batch:
                self.work += entry.owed
                yield entry.climb.finish()

    def _width(self, ascent: Ascent, savings: np.ndarray) -> int:
        """How many like it pay together, or 0, given what each number saves the CPU a step."""
        width = len(savings)
        while width and not self._pays([ascent] * width, savings[width - 1]):
            width //= 2
        return width

    def _read_ahead(
        self, requests: Iterator[Request], chances: np.ndarray, most: float
    ) -> Iterator[_Entry]:
        """Further requests, until making them has likely wasted the `most` work."""
        for chance in chances:
            before, request = self.work, next(requests, None)
            if request is None:
                return
            entry = _Entry(Climb(self, request), chance)
            self._defer(entry, before)
            yield entry
            if (most := most - (1 - chance) * entry.owed) < 0:
                return

    def _defer(self, entry: _Entry, before: float) -> None:
        entry.owed, self.work = entry.owed + self.work - before, before

    def _pays(self, ascents: Sequence[Ascent], on_cpu: float) -> bool:
        """Whether their steps are quicker on the device than steps of this work each."""
        on_cpu /= SLOWEST
        if self._accelerator.launch * (KERNELS + 10 * self.longest) >= on_cpu:
            return False
        return self._accelerator.pays(partial(self.load, ascents), on_cpu)

    def load(self, ascents: Sequence[Ascent], limit: int) -> Load:
        """What one step asks of the device. The ascents are all shaped, or none is."""
        shape = Shape.of([ascent.evidence.walked for ascent in ascents])
        strings = self.problem.corpus.distinct
        if ascents[0].evidence.shaped:
            chart = population_forest.load(shape, len(strings.tokens), self.longest)
        else:
            chart = population.load(shape, strings, population.EXPECT, limit)
        rules = max(len(ascent.tables.rules) for ascent in ascents)
        own = shape.grammars * (rules * (2 * shape.symbols + shape.alphabet) + shape.size)
        elements = chart.elements + own * (6 + population.UPLOAD / STEPS)
        return Load(chart.launches + KERNELS, elements, max(chart.memory, own))

    def _ascend(self, batch: Sequence[_Entry], shaped: bool) -> bool:
        """Take the next ascents of one kind, if they pay; say whether any fit advanced."""
        due = [(e, a) for e in batch if (a := e.climb.ascent) and a.evidence.shaped == shaped]
        ascents, advanced = [ascent for _, ascent in due], False
        costs = list(map(step_cost, ascents))
        if not due or not self._pays(ascents, np.dot(costs, [entry.wanted for entry, _ in due])):
            return False
        with self._accelerator.attempt():
            reached = ascend_all(ascents, self.chart(ascents), self._accelerator.device)
            for (entry, ascent), cost, *found in zip(due, costs, *reached, strict=True):
                bound, steps, stopped, concentrations, counts = found
                before = self.work
                if math.isfinite(bound):
                    ascent.state.counts[:] = counts[: len(ascent.state.counts)]
                    ascent.state.concentrations[:] = concentrations
                    entry.climb.advance(ascent, (float(bound), steps * cost, stopped))
                else:  # the kernels skip cells that the matrices fill, and may not fail
                    entry.climb.finish()
                self._defer(entry, before)
            advanced = True
        return advanced

    @cached_property
    def _layers(self) -> population_forest.Layers:
        alphabet = len(self.problem.corpus.alphabet)
        return population_forest.Layers(self.forest, alphabet, self._accelerator.device)

    def chart(self, ascents: Sequence[Ascent]) -> Chart:
        if ascents[0].evidence.shaped:
            return self._layers.expect
        shape, strings = Shape.of([each.tables for each in ascents]), self.problem.corpus.distinct
        parser = population.Parser(shape, strings, self._accelerator.device)
        counts = torch.as_tensor(strings.counts, device=self._accelerator.device)

        def expect(matrices: Matrices) -> tuple[Tensor, Tensor]:
            totals, slopes = parser.expect(matrices, counts.expand(len(ascents), -1))
            return totals[0] @ counts, slopes

        return expect
