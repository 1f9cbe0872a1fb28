"""Which atoms of Q a guide's non-terminals are, so that no grammar is counted twice.

A guide puts its K named non-terminals on the first K sticks V, and so sees one of the many orders
in which the same grammar can be drawn. Stick-breaking visits given atoms first with probability
V_1 ... V_K. Dividing by that product therefore sums over every choice of K atoms, and multiplying
by a distribution over those choices counts each grammar once. Any distribution will do that ignores
how the atoms are numbered. This one takes the names in turn, and gives each to an atom that emits
the tokens which the name labels; where no atom does, to one drawn from Q.
"""

import math

import numpy as np
import torch
from torch import Tensor

UNNAMED = -1
SHARPNESS = 3  # an atom's chance grows as this power of the tokens that it shares with the label
BLIND = 0.1  # the weight of drawing from Q instead


def by_size(symbols: np.ndarray) -> np.ndarray:
    """Renumber the non-terminals from 1, the most used first."""
    order = np.argsort(-np.bincount(symbols)[1:], kind="stable")
    return np.append(0, np.argsort(order) + 1)[symbols]


def _overlaps(labels: np.ndarray, symbols: np.ndarray) -> np.ndarray:
    """For rows of left sides, the tokens with each label and symbol: [rows, labels, symbols]."""
    shape = len(symbols), labels.max() + 1, max(symbols.max(), labels.max()) + 1
    cells = np.ravel_multi_index((np.arange(len(symbols))[:, None], labels, symbols), shape)
    return np.bincount(cells.ravel(), minlength=math.prod(shape)).reshape(shape)


def match(labels: np.ndarray, symbols: np.ndarray) -> list[int]:
    """The likeliest name of each symbol, or UNNAMED. Label 0 is the start symbol or no name."""
    table = _overlaps(labels, symbols[None])[0, :, : symbols.max() + 1]
    names = [0] + [UNNAMED] * symbols.max()
    for label, row in enumerate(table[1:], 1):
        if row.any():
            names[row.argmax()] = label
            table[:, row.argmax()] = 0
    return names


def log_naming(labels: np.ndarray, symbols: np.ndarray, sticks: Tensor) -> Tensor:
    """For each particle, log of the chance that every name k goes to atom k, over V_1 ... V_K.

    `symbols` [particles, tokens] are derivations' left sides; `sticks` are as in `Base`. A stick
    with no label is drawn from Q outright, and so contributes nothing.
    """
    scores = _overlaps(labels, symbols.clip(min=0))[:, 1:, 1:].astype(float) ** SHARPNESS
    own = (
        sticks.new_tensor(scores.diagonal(axis1=1, axis2=2).copy()).log()
        - sticks[:, : labels.max(), 0]
    )
    totals = sticks.new_tensor(np.triu(scores).sum(-1) + BLIND)
    return (own.logaddexp(torch.full_like(own, math.log(BLIND))) - totals.log()).sum(-1)
