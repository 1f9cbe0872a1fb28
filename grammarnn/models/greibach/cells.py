"""Sharing derivations out among modes, so that estimates from several modes can be summed.

SMC from any anchor is unbiased for the integral of any function of the derivations, though in
practice it sees only that anchor's neighbourhood. Let each run estimate the integral of its own
mode's share. The shares sum to 1, so the estimates sum to an unbiased one of the evidence:
different grammars add up, and a grammar that two anchors lead to is counted once.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax, xlogy

from grammarnn.models.greibach.derivations import Derivations, Mode


def _classes(derivations: Derivations) -> np.ndarray:
    return derivations.symbols.astype(np.int64) << 16 | derivations.arities


def _order(classes: np.ndarray) -> float:
    sizes = np.unique(classes, return_counts=True)[1]
    return float(xlogy(sizes, sizes).sum())


def distance(first: Derivations, second: Derivations) -> float:
    """The variation of information, summed over tokens, between their left sides and arities.

    It is 0 just when they differ only in the names of the non-terminals.
    """
    ours, theirs = _classes(first), _classes(second)
    return max(_order(ours) + _order(theirs) - 2 * _order(ours * (theirs.max() + 1) + theirs), 0.0)


def log_shares(point: Derivations, modes: Sequence[Mode], sharpness: float = 4.0) -> np.ndarray:
    """How the modes divide these derivations: the nearer and the better a mode, the more it has."""
    distances = np.array([distance(point, mode.derivations) for mode in modes])
    return log_softmax([mode.score for mode in modes] - sharpness * np.log1p(distances))
