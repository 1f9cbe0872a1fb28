"""Counting the turns of a loop with one long rule: `B -> a X X ... X C`, where `X` is some turns.

The number of turns then has a peaked distribution, for which an automaton needs a copy of the loop
for each `X`. The loop may be a repeated phrase, or all that lies between a string's two ends.
"""

import numpy as np
from numpy.random import Generator

from grammarnn.charts.trees import links
from grammarnn.models.greibach.derivations import Derivations

MAX_PARTS = 8
WORK = 400  # for each token


def count_turns(derivations: Derivations, rng: Generator) -> Derivations | None:
    """Rebracket the returns to one symbol, drawn by its uses, if it is returned to at all."""
    symbols, arities = derivations.symbols.copy(), derivations.arities.copy()
    ends = links(arities.astype(np.int32)).ends
    hub = symbols[rng.integers(len(symbols))]
    visits = np.flatnonzero(symbols == hub)
    gaps, returns = np.diff(visits), ends[visits[1:]] == ends[visits[:-1]]
    if 5 * returns.sum() <= len(returns):
        return None
    whole = rng.random() < 0.4  # the last part runs on to the end, and the parts share its symbols
    if not whole:
        returns &= gaps <= np.quantile(gaps[returns], rng.uniform(0.3, 1.0))
    # A spell is a series of visits, each a turn after the last. Its first must follow its parent.
    firsts = np.flatnonzero(np.append(True, ~returns))
    turns = np.diff(firsts, append=len(visits)) - 1
    usable = (turns > 0) & (arities[visits[firsts] - 1] > 0)
    if not usable.any():
        return None
    mean, variance = turns[usable].mean(), turns[usable].var()
    parts = int(np.clip(mean**2 / (mean + variance) + rng.normal(0.2, 0.7), 1, MAX_PARTS))
    shift = symbols.max()
    for first, count in zip(firsts[usable].tolist(), turns[usable].tolist(), strict=True):
        spell = visits[first : first + count + 1]
        cuts = spell[1 + rng.permutation(count - (not whole))[: parts - (not whole)]]
        if not whole:
            cuts = np.append(cuts, spell[-1])
            symbols[spell[0] : spell[-1]] += shift
        for cut in np.sort(cuts).tolist():
            parent = cut - 1
            while ends[parent] <= cut:
                parent -= 1
            arities[parent] -= 1
        arities[spell[0] - 1] += len(cuts)
    return Derivations(symbols, arities)
