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

Kernel = Callable[[np.ndarray, Strings, np.ndarray, np.ndarray], np.ndarray]


def as_array(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.detach().cpu().double().numpy())


class _Compiled(torch.autograd.Function):
    """Keeps no chart: the backward pass fills each again, so memory is that of one string."""

    @staticmethod
    def forward(ctx: Any, log_weights: Tensor, kernel: Kernel, strings: Strings) -> Tensor:
        ctx.kernel, ctx.strings = kernel, strings
        ctx.save_for_backward(log_weights)
        weights = as_array(log_weights)
        upstream = np.zeros((len(weights), len(strings.counts)))
        return torch.from_numpy(kernel(weights, strings, upstream, weights[:, :0].copy()))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        (log_weights,) = ctx.saved_tensors
        counts = np.zeros(log_weights.shape)
        ctx.kernel(as_array(log_weights), ctx.strings, as_array(upstream), counts)
        return torch.from_numpy(counts).to(log_weights.dtype), None, None


def _run(kernel: Kernel, log_weights: Tensor, strings: Strings) -> Tensor:
    invalid = ~(log_weights < math.inf).all(-1, keepdim=True)
    result = _Compiled.apply(log_weights, kernel, strings)
    return result.to(log_weights.dtype).masked_fill(invalid, math.nan)


def cubic_inside(
    rules: BinaryRules, log_weights: Tensor, strings: Strings, compiled: bool = True
) -> Tensor:
    """[batch, strings], for log weights [batch, rules]."""
    if not compiled or log_weights.device.type != "cpu":
        return cubic.inside(rules, log_weights, strings)
    from grammarnn.charts import cubic_kernel

    return _run(partial(cubic_kernel.inside, rules), log_weights, strings)


def linear_inside(
    arcs: Arcs, log_weights: Tensor, strings: Strings, compiled: bool = True
) -> Tensor:
    """[batch, strings], for log weights [batch, arcs]."""
    if not compiled or log_weights.device.type != "cpu":
        return linear.inside(arcs, log_weights, strings)
    from grammarnn.charts import linear_kernel

    result = _run(partial(linear_kernel.inside, linear_kernel.runs_of(arcs)), log_weights, strings)
    lopsided = result.isnan()
    if lopsided.any():
        rows, columns = lopsided.any(1).nonzero(), lopsided.any(0).nonzero()[:, 0]
        redone = linear.inside(arcs, log_weights[rows[:, 0]], select(strings, columns.numpy()))
        result = result.index_put((rows, columns), redone)
    return result
