"""Sharing derivations out among modes, so that estimates from several modes can be summed.

SMC from any anchor is unbiased for the integral of any function of the derivations, though in
practice it sees only that anchor's neighbourhood. Let each run estimate the integral of its own
mode's share. The shares sum to 1, so the estimates sum to an unbiased one of the evidence:
different grammars add up, and a grammar that two anchors lead to is counted once.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax, xlogy

from grammarnn.models.greibach.derivations import Derivations, Mode

SHARPNESS = 4.0


def _order(classes: np.ndarray) -> float:
    sizes = np.bincount(classes)
    sizes = sizes[sizes > 0]
    return float(xlogy(sizes, sizes).sum())


def distance(first: Derivations, second: Derivations) -> float:
    """The variation of information between their left sides, summed over the tokens, plus 1 for
    each token whose arity differs. It is 0 just when they differ only in the non-terminals' names.
    """
    ours, theirs = first.symbols.astype(np.int64), second.symbols
    variation = _order(ours) + _order(theirs) - 2 * _order(ours * (theirs.max() + 1) + theirs)
    return max(variation, 0.0) + int(np.count_nonzero(first.arities != second.arities))


def log_claim(score: float, distance: float, sharpness: float = SHARPNESS) -> float:
    """A mode's unnormalised share of some derivations: the nearer and the better, the more."""
    return score - sharpness * math.log1p(distance)


def log_shares(
    point: Derivations,
    modes: Sequence[Mode],
    sharpness: float = SHARPNESS,
    rest: float | None = None,
) -> np.ndarray:
    """How the modes divide these derivations. A constant claim, `rest`, adds a last share."""
    claims = [log_claim(m.score, distance(point, m.derivations), sharpness) for m in modes]
    return log_softmax(claims if rest is None else [*claims, rest])
