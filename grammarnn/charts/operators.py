"""The inside operators: compiled on the CPU, plain torch elsewhere, with the same results."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from grammarnn.charts import cubic, linear
from grammarnn.charts.layout import Arcs, BinaryRules, select
from grammarnn.corpora.corpus import Strings
lazy from grammarnn.charts import cubic_kernel, linear_kernel

Kernel = Callable[[np.ndarray, Strings, np.ndarray, np.ndarray], np.ndarray]


def as_array(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.detach().cpu().double().numpy())


class _Compiled(torch.autograd.Function):
    """Keeps no chart, so memory is that of one string.

    The forward pass also takes the gradient of the corpus's log weight, which is what is nearly
    always asked for. For any other weighting of the strings, the backward pass parses them again.
    """

    @staticmethod
    def forward(
        ctx: Any, log_weights: Tensor, kernel: Kernel, strings: Strings, gradient: bool
    ) -> Tensor:
        ctx.kernel, ctx.strings, ctx.counts = kernel, strings, np.zeros(log_weights.shape)
        ctx.save_for_backward(log_weights)
        upstream = np.outer(np.full(len(log_weights), float(gradient)), strings.counts)
        return torch.from_numpy(kernel(as_array(log_weights), strings, upstream, ctx.counts))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        (log_weights,), upstream, weighting = (
            ctx.saved_tensors,
            as_array(gradient),
            ctx.strings.counts,
        )
        scales = upstream[:, weighting.argmax(), None] / (weighting.max() or 1)
        if np.allclose(upstream, scales * weighting, rtol=1e-15, atol=0):
            counts = scales * ctx.counts
        else:
            counts = np.zeros(log_weights.shape)
            ctx.kernel(as_array(log_weights), ctx.strings, upstream, counts)
        return torch.from_numpy(counts).to(log_weights.dtype), None, None, None


def _run(kernel: Kernel, log_weights: Tensor, strings: Strings) -> Tensor:
    invalid = ~(log_weights < math.inf).all(-1, keepdim=True)
    gradient = log_weights.requires_grad and torch.is_grad_enabled()
    result = _Compiled.apply(log_weights, kernel, strings, gradient)
    return result.to(log_weights.dtype).masked_fill(invalid, math.nan)


def cubic_inside(
    rules: BinaryRules, log_weights: Tensor, strings: Strings, compiled: bool = True
) -> Tensor:
    """[batch, strings], for log weights [batch, rules]."""
    if not compiled or log_weights.device.type != "cpu":
        return cubic.inside(rules, log_weights, strings)
    return _run(partial(cubic_kernel.inside, rules), log_weights, strings)


def linear_inside(
    arcs: Arcs, log_weights: Tensor, strings: Strings, compiled: bool = True
) -> Tensor:
    """[batch, strings], for log weights [batch, arcs]."""
    if not compiled or log_weights.device.type != "cpu":
        return linear.inside(arcs, log_weights, strings)
    result = _run(partial(linear_kernel.inside, linear_kernel.runs_of(arcs)), log_weights, strings)
    lopsided = result.isnan()
    if lopsided.any():
        rows, columns = lopsided.any(1).nonzero(), lopsided.any(0).nonzero()[:, 0]
        redone = linear.inside(arcs, log_weights[rows[:, 0]], select(strings, columns.numpy()))
        result = result.index_put((rows, columns), redone)
    return result
