"""The inside chart of sparse binary rules, in log space, on any device.

    I[A, i, j] = sum over rules A -> B C and splits k of w(A -> B C) I[B, i, k] I[C, k, j]

Each distinct pair (B, C) is summed over splits once: time n^3 pairs + n^2 rules, and a pair whose
left child is one token has one split. The backward pass redoes a width at a time, so that memory
is n^2 (symbols + pairs) with or without gradients.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from grammarnn.charts.layout import BinaryRules, batches, owners_of, padded, restore, select
from grammarnn.charts.semiring import reduce, scatter
from grammarnn.corpora.corpus import Strings


class _Step:
    """Fills one width from the narrower ones."""

    def __init__(self, rules: BinaryRules, device: torch.device, best: bool) -> None:
        lefts = owners_of(rules.pair_starts)
        wide = np.isin(lefts, rules.rule_parents)
        order = np.argsort(np.argsort(wide, kind="stable"))
        arrays = (
            *(side[chosen] for chosen in (~wide, wide) for side in (lefts, rules.pair_rights)),
            order[owners_of(rules.rule_starts)],
            rules.rule_parents,
        )
        self._indices = [torch.as_tensor(array, device=device) for array in arrays]
        self._best = best

    def __call__(self, lefts: Tensor, rights: Tensor, log_weights: Tensor) -> Tensor:
        """[batch, strings, child's width, start, symbols] to [batch, strings, start, symbols]."""
        token_left, token_right, left, right, pairs, parents = self._indices
        single = lefts[:, :, 0][..., token_left] + rights[:, :, -1][..., token_right]
        split = reduce(lefts[..., left] + rights[..., right].flip(2), 2, self._best)
        scores = torch.cat([single, split], -1)[..., pairs] + log_weights[:, None, None]
        return scatter(scores, parents, lefts.shape[-1], self._best)


def _children(table: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """Views of the left and right children of every span of a width, narrowest first."""
    lefts = table[:, :, 1:width, : table.shape[3] - width + 1]
    *outer, row, column, symbol = table.stride()
    offset = int(table.storage_offset()) + row + (width - 1) * column
    return lefts, table.as_strided(lefts.shape, (*outer, row - column, column, symbol), offset)


class _Table(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, leaves: Tensor, log_weights: Tensor, step: _Step) -> Tensor:
        batch, strings, length, symbols = leaves.shape
        table = leaves.new_full((batch, strings, length + 1, length, symbols), -math.inf)
        table[:, :, 1] = leaves
        for width in range(2, length + 1):
            table[:, :, width, : length - width + 1] = step(*_children(table, width), log_weights)
        ctx.step = step
        ctx.save_for_backward(table, log_weights)
        return table

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        table, log_weights = ctx.saved_tensors
        outside = upstream.clone(memory_format=torch.contiguous_format)
        counts = torch.zeros_like(log_weights)
        length = table.shape[3]
        for width in range(length, 1, -1):
            inputs = [x.detach().requires_grad_() for x in (*_children(table, width), log_weights)]
            with torch.enable_grad():
                row = ctx.step(*inputs)
            parts = torch.autograd.grad(row, inputs, outside[:, :, width, : length - width + 1])
            for total, part in zip((*_children(outside, width), counts), parts, strict=True):
                total += part
        return outside[:, :, 1], counts, None


def leaf_scores(rules: BinaryRules, log_weights: Tensor, strings: Strings, best: bool) -> Tensor:
    """[batch, strings, position, symbols]: the log weight of each symbol as each token."""
    device, symbols = log_weights.device, len(rules.pair_starts) - 1
    tokens = padded(strings.starts, strings.tokens, len(rules.word_starts) - 2)
    seen, places = np.unique(tokens, return_inverse=True)
    terminals = owners_of(rules.word_starts)
    used = np.flatnonzero(np.isin(terminals, seen))
    cells = np.searchsorted(seen, terminals[used]) * symbols + rules.word_parents[used]
    scores = log_weights[:, torch.as_tensor(used, device=device)]
    lexicon = scatter(scores, torch.as_tensor(cells, device=device), len(seen) * symbols, best)
    return lexicon.unflatten(-1, (-1, symbols))[:, torch.as_tensor(places, device=device)]


def table(rules: BinaryRules, log_weights: Tensor, strings: Strings, best: bool = False) -> Tensor:
    """[batch, strings, width, start, symbols], for log weights [batch, rules]."""
    leaves = leaf_scores(rules, log_weights, strings, best)
    step = _Step(rules, log_weights.device, best)
    return _Table.apply(leaves, log_weights[:, len(rules.word_parents) :], step)


def inside(rules: BinaryRules, log_weights: Tensor, strings: Strings) -> Tensor:
    """[batch, strings]: the log inside weight of symbol 0."""
    device = log_weights.device
    cost = len(log_weights) * (len(rules.pair_starts) + len(rules.pair_rights))
    chosen, parts = list(batches(strings, cost + log_weights.numel() // 8, 2, device)), []
    for members in chosen:
        batch = select(strings, members)
        widths = torch.as_tensor(np.diff(batch.starts), device=device)
        rows = torch.arange(len(members), device=device)
        parts.append(table(rules, log_weights, batch)[:, rows, widths, 0, 0])
    return torch.cat(parts, -1)[:, torch.as_tensor(restore(chosen), device=device)]
