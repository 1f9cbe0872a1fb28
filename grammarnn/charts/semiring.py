"""Sums and maxima of log weights. Zero is -inf, and a sum of zeros has gradient 0, not NaN."""

import math

import torch
from torch import Tensor


def safe_log(total: Tensor) -> Tensor:
    empty = total == 0
    return total.masked_fill(empty, 1).log().masked_fill(empty, -math.inf)


def shift_of(peak: Tensor) -> Tensor:
    """A constant to subtract before exponentiating."""
    return peak.detach().nan_to_num(neginf=0.0)


def reduce(scores: Tensor, dim: int, best: bool = False) -> Tensor:
    """The log of the sum along an axis, or with `best` the maximum."""
    if best:
        return scores.amax(dim)
    shift = shift_of(scores.detach().amax(dim, keepdim=True))
    return safe_log((scores - shift).exp().sum(dim)) + shift.squeeze(dim)


def scatter(scores: Tensor, owners: Tensor, size: int, best: bool = False) -> Tensor:
    """`reduce` within the groups that `owners` names along the last axis: [..., size]."""
    owners = owners.expand_as(scores)
    peak = scores.new_full((*scores.shape[:-1], size), -math.inf)
    peak = peak.scatter_reduce(-1, owners, scores if best else scores.detach(), "amax")
    if best:
        return peak
    shift = shift_of(peak)
    terms = (scores - shift.gather(-1, owners)).exp()
    return safe_log(torch.zeros_like(shift).scatter_add(-1, owners, terms)) + shift
