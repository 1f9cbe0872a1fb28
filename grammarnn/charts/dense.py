"""The inside chart of a dense binary grammar, as scaled matrix products.

Symbols are N phrases, which span two tokens or more, followed by T tags, which span one. Each span
keeps a vector whose largest entry is 1, and the log of its scale. A tag beside a phrase is
contracted with the rules once for each position, not once for each span.

Scaling alone can lose a symbol that is far below its span's largest. So the result is kept only
if no entry came near to underflow, or if raising every entry by all it could have lost changes
nothing. Otherwise the sparse chart, which cannot underflow, gives the answer.
"""

import numpy as np
import torch
from torch import Tensor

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


def _scaled(
    root: Tensor, rules: Tensor, tags: Tensor, lengths: Tensor, floor: float
) -> tuple[Tensor, float]:
    """The result, and the least entry met before rescaling."""
    batch, strings, length, tag_count = tags.shape
    size, tiny = root.shape[-1], torch.finfo(rules.dtype).tiny
    rule_scale = shift_of(rules.detach().amax((1, 2, 3), keepdim=True))
    weights = (rules - rule_scale).exp_()
    (both, tag_right), (tag_left, two_tags) = (
        half.split([size, tag_count], 3) for half in weights.split([size, tag_count], 2)
    )
    both = both.reshape(batch, size, -1).mT
    tag_scale = shift_of(tags.detach().amax(-1))
    leaves = (tags - tag_scale[..., None]).exp()

    def contract(vectors: Tensor, matrix: Tensor) -> Tensor:
        """[batch, strings, n, k] with [batch, k, m]."""
        return (vectors.flatten(1, 2) @ matrix).unflatten(1, (strings, -1))

    # [batch, strings, position, phrase child, parent]: the rules with that position's tag filled in
    after_tag, before_tag = (
        contract(leaves, block.reshape(batch, tag_count, -1)).unflatten(-1, (size, size))
        for block in (tag_left.permute(0, 2, 3, 1), tag_right.permute(0, 3, 2, 1))
    )
    spans: dict[int, Tensor] = {}
    scales, lows = {1: tag_scale}, []
    for width in range(2, length + 1):
        count, splits = length - width + 1, range(1, width)
        joint = torch.stack(
            [scales[k][..., :count] + scales[width - k][..., k:] for k in splits], -1
        )
        scale = joint.amax(-1, keepdim=True)
        factors = (joint - scale).exp_()
        if width == 2:
            pairs = leaves[:, :, :-1, :, None] * leaves[:, :, 1:, None, :]
            total = contract(pairs.flatten(-2), two_tags.reshape(batch, size, -1).mT)
        else:
            after_tag, before_tag = after_tag[:, :, :count], before_tag[:, :, -count:]
            rest = spans[width - 1][:, :, 1:] * factors[..., :1]
            most = spans[width - 1][:, :, :-1] * factors[..., -1:]
            total = (rest[..., None] * after_tag + most[..., None] * before_tag).sum(-2)
        if width > 3:
            lefts = torch.stack([spans[k][:, :, :count] for k in splits[1:-1]], -2)
            rights = torch.stack([spans[width - k][:, :, k:] for k in splits[1:-1]], -2)
            pairs = (lefts * factors[..., 1:-1, None]).mT @ rights
            total = total + contract(pairs.flatten(-2), both)
        if floor:
            total = total + floor
        peak = total.detach().amax(-1, keepdim=True).clamp_min(tiny)
        lows.append(total.detach().amin())
        spans[width] = total / peak
        scales[width] = (scale + peak.log() + rule_scale)[..., 0]
    rows = torch.arange(strings, device=tags.device)
    top = torch.stack([spans[width][:, :, 0] for width in spans], 2)[:, rows, lengths - 2]
    top_scale = torch.stack([scales[width][:, :, 0] for width in spans], 2)[:, rows, lengths - 2]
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
