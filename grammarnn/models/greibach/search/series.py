"""Taking an automaton apart into pieces in series: `B -> a C`, `C =>* w D` becomes `B -> a C' D`.

Where nearly every walk from `C` passes through `D`, the stretch before `D` no longer needs to
remember what follows it. Copies of that stretch in other places then become one constituent.
"""

import numpy as np
from numpy.random import Generator

from grammarnn.charts.fused import START
from grammarnn.charts.trees import links, parents_of
from grammarnn.compiled import kernel
from grammarnn.models.greibach.derivations import Derivations

NONE = -1
WORK = 1_000  # for each token


def _exits(symbols: np.ndarray, lasts: np.ndarray, purity: float, reach: int) -> np.ndarray:
    """For each symbol, the nearest other that this share of its walks meet within `reach` steps."""
    size = symbols.max() + 1
    walks = [np.arange(len(symbols))]
    for _ in range(reach):
        walks.append(np.append(lasts, NONE)[walks[-1]])
    met = np.append(symbols, NONE)[walks]
    first = np.array([(met[step] != met[:step]).all(0) for step in range(reach + 1)])
    steps, nodes = np.nonzero(first & (met != NONE) & (np.arange(reach + 1)[:, None] > 0))
    pairs, which, hits = np.unique(
        symbols[nodes] * size + met[steps, nodes], return_inverse=True, return_counts=True
    )
    order = np.argsort(-np.bincount(which, steps) / hits)  # the nearest is written last
    usual = pairs[order][hits[order] >= purity * np.bincount(symbols)[pairs[order] // size]]
    exits = np.full(size, NONE)
    exits[usual // size] = usual % size
    return exits


@kernel
def _promote(
    symbols: np.ndarray,
    arities: np.ndarray,
    lasts: np.ndarray,
    parents: np.ndarray,
    exits: np.ndarray,
) -> np.ndarray:
    """Make each node's exit its next sibling. Returns the exit at which each node now ends."""
    endings = np.full(len(symbols), NONE)
    for node, symbol in enumerate(symbols):
        end, wanted = node, exits[symbol]
        while wanted != NONE and lasts[end] != NONE and symbols[lasts[end]] != wanted:
            end = lasts[end]
        if wanted == NONE or lasts[end] == NONE:
            continue
        parent = parents[lasts[end]] = parents[node]
        arities[parent], arities[end] = arities[parent] + 1, arities[end] - 1
        if lasts[parent] == node:
            lasts[parent] = NONE
        lasts[end] = NONE
        while node != NONE:
            endings[node], node = wanted, lasts[node]
    return endings


def in_series(
    derivations: Derivations, share: float, rng: Generator, whole: np.ndarray | None = None
) -> Derivations:
    """The derivations with about this share of the symbols that have an exit made constituents.

    The nodes marked in `whole` stay with their parents.
    """
    symbols, arities = derivations.symbols.astype(np.int64), derivations.arities.astype(np.int32)
    tree = links(arities)
    lasts = np.where(arities > 0, np.append(tree.children, NONE)[tree.starts[1:] - 1], NONE)
    if whole is not None:
        lasts[whole[lasts]] = NONE
    exits = _exits(symbols, lasts, float(rng.choice([0.9, 0.99])), int(rng.choice([4, 8, 12])))
    exits[rng.random(len(exits)) > share] = exits[START] = NONE
    endings = _promote(symbols, arities, lasts, parents_of(tree), exits)
    copies = np.unique(symbols * (len(exits) + 1) + endings, return_inverse=True)[1]
    return Derivations(copies, arities)
