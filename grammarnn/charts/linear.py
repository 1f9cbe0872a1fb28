"""The chart of a regular grammar, in log space, on any device.

    I[A, i] = sum over rules A -> a B, where a is token i, of w(A -> a B) I[B, i + 1]

Each token costs the rules that emit it.
"""

import math

import numpy as np
import torch
from torch import Tensor

from grammarnn.charts.layout import Arcs, batches, padded, restore, select
from grammarnn.charts.semiring import scatter
from grammarnn.corpora.corpus import Strings


def table(arcs: Arcs, log_weights: Tensor, strings: Strings, best: bool = False) -> list[Tensor]:
    """Item n is [batch, strings, states]: the log weight of each string's last n tokens."""
    device, count = log_weights.device, len(arcs.parents)
    reverse = strings.starts[-1] - strings.starts[::-1]
    tokens = padded(reverse, strings.tokens[::-1], len(arcs.arc_starts) - 2)[::-1]
    emitting = padded(arcs.arc_starts, np.arange(count), count)
    parents, children = (
        torch.as_tensor(np.append(states, 0)[emitting], device=device)
        for states in (arcs.parents, arcs.children)
    )
    weights = torch.nn.functional.pad(log_weights, (0, 1), value=-math.inf)
    weights = weights[:, torch.as_tensor(emitting, device=device)]
    rows = [log_weights.new_full((len(log_weights), len(tokens), arcs.states), -math.inf)]
    rows[0][..., -1] = 0
    for token in torch.as_tensor(tokens.T.copy(), device=device):
        scores = weights.index_select(1, token)
        scores = scores + rows[-1].gather(-1, children[token].expand_as(scores))
        rows.append(scatter(scores, parents[token], arcs.states, best))
    return rows


def inside(arcs: Arcs, log_weights: Tensor, strings: Strings) -> Tensor:
    """[batch, strings]: the log weight of state 0, for log weights [batch, arcs]."""
    device = log_weights.device
    cost = len(log_weights) * (arcs.states + int(np.diff(arcs.arc_starts).max()))
    chosen, parts = list(batches(strings, cost, 1, device)), []
    for members in chosen:
        batch = select(strings, members)
        starts = torch.stack([row[..., 0] for row in table(arcs, log_weights, batch)], -1)
        lengths = torch.as_tensor(np.diff(batch.starts), device=device)
        parts.append(starts[:, torch.arange(len(members), device=device), lengths])
    return torch.cat(parts, -1)[:, torch.as_tensor(restore(chosen), device=device)]
