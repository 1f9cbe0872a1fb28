"""The inside chart of a dense binary grammar, as scaled matrix products.

Symbols are N phrases, which span two tokens or more, followed by T tags, which span one. Each span
keeps a vector whose largest entry is 1, and the log of its scale. A tag beside a phrase is
contracted with the rules once for each position, not once for each span.

Scaling alone can lose a symbol that is far below its span's largest. So the result is kept only
if no entry came near to underflow, or if raising every entry by all it could have lost changes
nothing. Otherwise the sparse chart, which cannot underflow, gives the answer.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from grammarnn.charts.layout import binary_rules
from grammarnn.charts.operators import cubic_inside
from grammarnn.charts.semiring import reduce, safe_log, shift_of
from grammarnn.corpora.corpus import Strings


def dense_inside(
    root: Tensor, rules: Tensor, tags: Tensor, lengths: Tensor | None = None
) -> Tensor:
    """The log weight [batch, strings] of strings of at least two tokens.

    root [batch, N] weighs the top phrase; rules [batch, N, N + T, N + T] is `A -> B C`;
    tags [batch, strings, position, T] weighs each tag at each token, all as logs. `lengths`
    [strings] is for strings that are padded, with anything finite.
    """
    if lengths is None:
        lengths = torch.full(tags.shape[1:2], tags.shape[2], device=tags.device)
    if not ((lengths >= 2) & (lengths <= tags.shape[2])).all():
        raise ValueError("lengths must be between 2 and the number of positions")
    for dtype in dict.fromkeys((rules.dtype, torch.float64)):
        inputs = (root.to(dtype), rules.to(dtype), tags.to(dtype), lengths)
        limits = torch.finfo(dtype)
        loss = limits.tiny * rules.shape[-1] ** 2 * tags.shape[2]
        result, least = _scaled(*inputs, floor=0.0)
        if least * limits.eps > loss:
            return result.to(rules.dtype)
        with torch.no_grad():
            upper, _ = _scaled(*inputs, floor=loss)
        if (result.isfinite() & (upper - result <= 4 * limits.eps * (1 + upper.abs()))).all():
            return result.to(rules.dtype)
    return _unscaled(root, rules, tags, lengths)


def _quarters(rules: Tensor) -> tuple[Tensor, ...]:
    """Views [batch, parent, left, right], but with the tag first where only the left is one."""
    phrases, tags = slice(rules.shape[1]), slice(rules.shape[1], None)
    return (
        rules[..., phrases, phrases],
        rules[..., tags, phrases].transpose(1, 2),
        rules[..., phrases, tags],
        rules[..., tags, tags],
    )


class _Blocks(torch.autograd.Function):
    """exp(rules - scale) as four contiguous blocks. Autograd would copy them three times over."""

    @staticmethod
    def forward(ctx: Any, rules: Tensor, scale: Tensor) -> tuple[Tensor, ...]:
        blocks = [torch.sub(q, scale, out=q.new_empty(q.shape)).exp_() for q in _quarters(rules)]
        ctx.shape = rules.shape
        ctx.save_for_backward(*blocks)
        return tuple(blocks)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, None]:
        gradient = upstream[0].new_empty(ctx.shape)
        for part, block, quarter in zip(
            upstream, ctx.saved_tensors, _quarters(gradient), strict=True
        ):
            torch.mul(part, block, out=quarter)
        return gradient, None


def _scaled(
    root: Tensor, rules: Tensor, tags: Tensor, lengths: Tensor, floor: float
) -> tuple[Tensor, float]:
    """The result, and the least entry met before rescaling."""
    _, strings, length, _ = tags.shape
    size, tiny = root.shape[-1], torch.finfo(rules.dtype).tiny
    rule_scale = shift_of(rules.detach().amax((1, 2, 3), keepdim=True))
    both, tag_left, tag_right, two_tags = _Blocks.apply(rules, rule_scale)
    tag_scale = shift_of(tags.detach().amax(-1))
    leaves = (tags - tag_scale[..., None]).exp()

    def contract(vectors: Tensor, block: Tensor) -> Tensor:
        """[batch, strings, n, k] with [batch, k, m]."""
        return (vectors.flatten(1, 2) @ block).unflatten(1, (strings, -1))

    # [batch, strings, position, parent, other child]: the rules with that position's tag filled in
    after_tag, before_tag, tag_before_tag = (
        contract(leaves, block).unflatten(-1, (size, -1))
        for block in (tag_left.flatten(2), tag_right.flatten(1, 2).mT, two_tags.flatten(1, 2).mT)
    )
    # Children by [batch, strings, start, split]: the scales of all, and the vectors of phrases
    left_scales = right_scales = leaves.new_empty(*tag_scale.shape, 0)
    lefts = rights = leaves.new_empty(*tag_scale.shape, 0, size)
    span, scale = leaves, tag_scale[..., None]
    tops, top_scales, lows = [], [], []
    for width in range(2, length + 1):
        count = length - width + 1
        left_scales = torch.cat([left_scales[:, :, :count], scale[:, :, :-1]], 3)
        right_scales = torch.cat([scale[:, :, 1:], right_scales[:, :, -count:]], 3)
        joint = left_scales + right_scales
        scale = joint.amax(-1, keepdim=True)
        factors = (joint - scale).exp_()[..., None]
        most, rest = span[:, :, :-1, None], span[:, :, 1:, None]
        if width == 2:
            total = (most * tag_before_tag[:, :, 1:]).sum(-1)
        else:
            after_tag, before_tag = after_tag[:, :, :count], before_tag[:, :, -count:]
            total = rest * factors[:, :, :, :1] * after_tag
            total = total.addcmul(most * factors[:, :, :, -1:], before_tag).sum(-1)
            lefts, rights = lefts[:, :, :count], rights[:, :, -count:]
            if width > 3:
                pairs = (lefts * factors[:, :, :, 1:-1]).mT @ rights
                total = total + contract(pairs.flatten(-2), both.flatten(2).mT)
            lefts, rights = torch.cat([lefts, most], 3), torch.cat([rest, rights], 3)
        if floor:
            total = total + floor
        peak = total.detach().amax(-1, keepdim=True).clamp_min(tiny)
        span, scale = total / peak, scale + peak.log() + rule_scale
        lows.append(total.detach().amin())
        tops.append(span[:, :, 0])
        top_scales.append(scale[:, :, 0, 0])
    rows = torch.arange(strings, device=tags.device)
    top, top_scale = (torch.stack(parts, 2)[:, rows, lengths - 2] for parts in (tops, top_scales))
    root_scale = shift_of(root.amax(-1, keepdim=True))
    total = (top * (root - root_scale).exp()[:, None]).sum(-1) + floor
    least = torch.stack([*lows, total.detach().amin()]).amin()
    return safe_log(total) + top_scale + root_scale, float(least)


def _unscaled(root: Tensor, rules: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
    """By the sparse chart, with a new start symbol and a terminal for each position."""
    (size, symbols), (_, strings, length, tag_count) = rules.shape[1:3], tags.shape
    words = np.indices((strings * length, tag_count)).reshape(2, -1).T + np.array([0, size + 1])
    pairs = np.indices((symbols, symbols, size + 1)).reshape(3, -1).T + np.array([1, 1, 0])
    start = reduce(rules + root[..., None, None], 1)
    binary = torch.cat([start[:, None], rules], 1).permute(0, 2, 3, 1)
    counts = lengths.cpu().numpy()
    tokens = np.flatnonzero(np.arange(length) < counts[:, None]).astype(np.int32)
    return cubic_inside(
        binary_rules(words, pairs, symbols + 1, strings * length),
        torch.cat([tags.flatten(1), binary.flatten(1)], -1),
        Strings(tokens, np.append(0, counts.cumsum()), np.ones(strings)),
    )
