"""The chart of `fused` for many grammars times many strings at once, as matrix products.

Strings are sorted longest first and advance a level at a time, so the kernels launched grow with
the longest string and not with the strings or the grammars. Nothing here waits for the device, and
no sum depends on the order of its threads. Levels are rescaled as in `fused`, and can underflow
as there.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from grammarnn.charts.fused import EMPTY, START
from grammarnn.charts.layout import padded, select
from grammarnn.charts.matrices import Matrices, Shape, arities_of
from grammarnn.corpora.corpus import Strings
from grammarnn.devices import CHART_ELEMENTS, Load, batch_limit

#: Kernels for each level, with no pairs and with some.
INSIDE, EXPECT, SAMPLE = (9, 20), (16, 36), (21, 58)
UPLOAD = 100  # the cost of an element that the host makes and sends, in elements


def _memory(shape: Shape, length: int) -> int:
    """Elements held for one grammar and one string."""
    columns = length + 1 if shape.pairs else 1
    chart = (length + 1) * (columns * (shape.rows // 2 + 2 * shape.pairs) + 2 * shape.rows)
    return chart + 2 * (shape.symbols + shape.pairs) * shape.rows + shape.alphabet * length


def _divided(shape: Shape, lengths: np.ndarray, limit: int) -> tuple[int, list[np.ndarray]]:
    """How many grammars are taken at once, and which strings."""
    order, lots = np.argsort(-lengths, kind="stable"), []
    grammars = int(np.clip(limit // _memory(shape, int(lengths.max())), 1, shape.grammars))
    while len(order):
        size = max(1, limit // (grammars * _memory(shape, int(lengths[order[0]]))))
        lots.append(order[:size])
        order = order[size:]
    return grammars, lots


def load(shape: Shape, strings: Strings, kernels: tuple[int, int], limit: int) -> Load:
    """What INSIDE, EXPECT or SAMPLE asks of a device, the upload aside."""
    lengths, branches = np.diff(strings.starts), shape.pairs > 0
    grammars, lots = _divided(shape, lengths, limit)
    levels = -(-shape.grammars // grammars) * sum(int(lengths[lot[0]]) for lot in lots)
    tokens, spans, splits = ((lengths.astype(float) ** power).sum() / power for power in (1, 2, 3))
    products = (shape.symbols + 2 * shape.pairs) * shape.rows
    each = 3 * products * tokens + shape.pairs * splits
    each += (8 * shape.rows + products / 8) * (spans if branches else tokens)
    elements = shape.grammars * each * (3 if kernels == EXPECT else 1)
    memory = max(_memory(shape, int(lengths.max())), 3 * shape.grammars * shape.size)
    return Load(levels * kernels[branches] + 20 * len(lots), elements, memory)


def with_upload(shape: Shape, strings: Strings, kernels: tuple[int, int], limit: int) -> Load:
    asked = load(shape, strings, kernels, limit)
    return asked._replace(elements=asked.elements + UPLOAD * shape.grammars * shape.size)


def sent(matrices: Matrices, device: str | torch.device) -> Matrices:
    return Matrices(*(torch.as_tensor(array, device=device) for array in matrices))


class _Lot(NamedTuple):
    """Some of the strings, longest first."""

    members: Tensor
    tokens: Tensor  # [levels, strings]: row l is the token that level l + 1 emits
    reaching: list[int]  # item l: how many strings are longer than l


class _Chart:
    """One lot's inside weights. Axes are string, grammar, row, and column."""

    def __init__(self, matrices: Matrices, lot: _Lot) -> None:
        shape, zeros = matrices.shape, matrices.rules.new_zeros
        self.rules, self.heads, self.tails = matrices.rules.transpose(0, 1), *matrices[1:]
        self.lot, self.shape, (longest, count) = lot, shape, lot.tokens.shape
        self.starts = zeros(count, shape.grammars)  # the start symbol over the whole string
        self.scales = zeros(longest, count, shape.grammars) + 1
        #: Each pair's tail, by level and column; and for each level its head, by column.
        self.tailed = zeros(count, shape.grammars, shape.pairs, longest, longest)
        self.headed, self.levels = [zeros(0)], [zeros(count, shape.grammars, shape.rows, 1)]
        self.levels[0][:, :, EMPTY].fill_(1)
        for level in range(1, longest + 1):
            here, longer = lot.reaching[level - 1 : level + 1]
            symbols = self._emitting(level) @ self.levels[-1]
            self.starts[longer:here] = symbols[longer:, :, START, 0]
            if longer:
                self._add_level(level, symbols[:longer, :, 1:])

    def _emitting(self, level: int) -> Tensor:
        return self.rules[self.lot.tokens[level - 1, : self.lot.reaching[level - 1]]]

    def _add_level(self, level: int, symbols: Tensor) -> None:
        (count, grammars, _, width), (_, _, size, pairs) = symbols.shape, self.shape
        scale = symbols.sum(2)
        if pairs:
            scale = scale.gather(-1, scale.sign().argmax(-1, keepdim=True))
        scale = scale.masked_fill(scale < 1e-150, 1)
        self.scales[level, :count] = scale[..., 0]
        rows = symbols.new_zeros(count, grammars, size + pairs, width + (pairs > 0))
        torch.div(symbols, scale[..., None], out=rows[:, :, 1:size, :width])
        self.levels.append(rows)
        if pairs:
            head, tailed = self.heads @ rows[:, :, :size, :level], self.tailed[:count, ..., :level]
            rows[:, :, size:, :level] = (head[..., None, :] @ tailed[..., :level, :])[..., 0, :]
            tailed[..., level, :] = self.tails @ rows[..., :level]
            rows[:, :, EMPTY, level].fill_(1)
            self.headed.append(head)

    def totals(self) -> Tensor:
        """[2, grammars, strings], as `Parser.inside` gives them."""
        heights = self.scales.log().cumsum(0)
        widest = (heights - heights.cummin(0).values).amax(0)
        return torch.stack([self.starts.log() + heights[-1], widest]).mT

    def slopes(self, counts: Tensor) -> Tensor:
        """The gradient in the rules of the log probabilities times counts [grammars, strings]."""
        _, alphabet, size, pairs = self.shape
        total, tailed = self.rules.new_zeros(self.rules.shape), torch.zeros_like(self.tailed)
        emits = self.lot.tokens[:, None] == torch.arange(alphabet, device=total.device)[:, None]
        emits, seeds = emits.double(), (counts.T / self.starts).where(self.starts > 0, 0)
        outer = total
        for level in range(len(self.levels), 0, -1):
            (here, longer), below = self.lot.reaching[level - 1 : level + 1], self.levels[level - 1]
            flow = below.new_zeros(here, self.shape.grammars, size, below.shape[-1])
            flow[longer:, :, START, 0] = seeds[longer:here]
            if longer and pairs:
                outer = outer[..., :level] + self.tails.mT @ tailed[:longer, ..., level, :level]
                head, joined = self.headed[level][..., None], outer[:, :, size:]
                tailed[:longer, ..., :level, :level].addcmul_(head, joined[..., None, :])
                heads = (self.tailed[:longer, ..., :level, :level] @ joined[..., None])[..., 0]
                outer[:, :, :size].add_(self.heads.mT @ heads)
            if longer:
                scale = self.scales[level, :longer, :, None, None]
                torch.div(outer[:, :, 1:size], scale, out=flow[:longer, :, 1:])
            total.flatten(1).addmm_(emits[level - 1, :, :here], (flow @ below.mT).flatten(1))
            outer = self._emitting(level).mT @ flow
        return total.transpose(0, 1)

    def draw(self, points: Tensor) -> Tensor:
        """[2, levels, strings, grammars]: each token's symbol, and the column where it ends.

        What is yet to be derived waits at the level where it starts, as weights over the rows and
        its last column. Level 0 takes whatever is not wanted. `points` are uniform on (0, 1].
        """
        (longest, count), (grammars, _, size, pairs) = self.lot.tokens.shape, self.shape
        drawn = self.lot.tokens.new_zeros(2, longest, count, grammars)
        waiting = points.new_zeros(longest, count, grammars, size + pairs)
        columns = torch.zeros_like(drawn[0])
        strings, grammar = (torch.arange(n, device=points.device) for n in (count, grammars))
        for level in range(longest, 0, -1):
            here, longer = self.lot.reaching[level - 1 : level + 1]
            symbol, end = drawn[:, level - 1, :here]
            if longer:
                at, rows = (strings[:longer, None], grammar), self.levels[level]
                column, point = columns[level, :longer], points[:, level, :longer]
                row = _pick(waiting[level, :longer] * rows[*at, :, column], point[0])
                symbol[:longer] = row
                if pairs:
                    single, pair = row < size, (row - size).clamp(min=0)
                    tails = self.tailed[..., :level, :][*at, pair, :, column]
                    split = _pick(self.headed[level][*at, pair] * tails, point[1])
                    head = _pick(
                        self.heads[grammar, pair] * rows[:, :, :size][*at, :, split], point[2]
                    )
                    symbol[:longer], end[:longer] = (
                        row.where(single, head),
                        column.where(single, split),
                    )
                    place = split.masked_fill(single, 0), *at
                    waiting[place], columns[place] = self.tails[grammar, pair], column.clone()
            place = (end < level - 1) * (level - 1), strings[:here, None], grammar
            waiting[place] = self.rules[self.lot.tokens[level - 1, :here, None], grammar, symbol]
            columns[place] = end
        return drawn


def _pick(weights: Tensor, points: Tensor) -> Tensor:
    edges = weights.cumsum(-1)
    return (edges < points[..., None] * edges[..., -1:]).sum(-1)


class Parser:
    """Strings laid out on a device, for populations of one shape."""

    def __init__(self, shape: Shape, strings: Strings, device: str | torch.device) -> None:
        self._strings, self._lengths = strings, np.diff(strings.starts)
        limit = batch_limit(device, CHART_ELEMENTS)
        self._grammars, divided = _divided(shape, self._lengths, limit)
        self._lots = []
        for members in divided:
            tokens, starts, _ = select(strings, members[::-1])
            levels = padded(starts[-1] - starts[::-1], tokens[::-1], 0).T.copy()
            reaching = (self._lengths[members] > np.arange(len(levels) + 1)[:, None]).sum(1)
            tensors = (torch.as_tensor(array, device=device) for array in (members, levels))
            self._lots.append(_Lot(next(tensors), next(tensors), reaching.tolist()))

    def _charts(self, matrices: Matrices, totals: Tensor) -> Iterator[tuple[slice, _Chart]]:
        for first in range(0, len(matrices.rules), self._grammars):
            part = slice(first, first + self._grammars)
            for lot in self._lots:
                chart = _Chart(Matrices(*(tensor[part] for tensor in matrices)), lot)
                totals[:, part, lot.members] = chart.totals()
                yield part, chart

    def _no_totals(self, matrices: Matrices) -> Tensor:
        return matrices.rules.new_zeros(2, len(matrices.rules), len(self._lengths))

    def inside(self, matrices: Matrices) -> Tensor:
        """[2, grammars, strings]: log probabilities; and the log of the most by which rescaling
        shrank any span, which bounds what underflow can have lost."""
        totals = self._no_totals(matrices)
        for _ in self._charts(matrices, totals):
            pass
        return totals

    def expect(self, matrices: Matrices, counts: Tensor) -> tuple[Tensor, Tensor]:
        """Also the gradient in `rules` of the log probabilities times counts [grammars, strings].

        Times a rule's weight, it is the rule's expected count.
        """
        totals, slopes = self._no_totals(matrices), torch.zeros_like(matrices.rules)
        for part, chart in self._charts(matrices, totals):
            slopes[part] += chart.slopes(counts[part, chart.lot.members])
        return totals, slopes

    def sample(
        self, matrices: Matrices, rng: Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """On the host: the same totals, and each token's symbol and arity [grammars, tokens].

        Those of an impossible string mean nothing.
        """
        totals, longest = self._no_totals(matrices), int(self._lengths.max())
        size = longest, len(self._lengths), len(matrices.rules)
        points = totals.new_tensor(1 - rng.random((3 if matrices.shape.pairs else 1, *size)))
        drawn = totals.new_zeros((2, *size), dtype=torch.int64)
        for part, chart in self._charts(matrices, totals):
            members, levels = chart.lot.members, len(chart.lot.tokens)
            drawn[:, :levels, members, part] = chart.draw(points[:, :levels, members, part])
        owners = np.arange(len(self._lengths)).repeat(self._lengths)
        levels = self._strings.starts[1:][owners] - np.arange(len(owners))
        symbols, ends = drawn.numpy(force=True)[:, levels - 1, owners].transpose(0, 2, 1)
        arities = arities_of(np.ascontiguousarray(levels - ends))
        return totals.numpy(force=True), symbols.astype(np.int32, order="C"), arities
