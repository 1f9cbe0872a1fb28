"""Token frequencies: how well a grammar's agree with a corpus's, and weights that match them.

Frequencies ignore order, so many weights match equally well, and the fit is the one that gradient
descent reaches from the start.
"""

import math
import warnings
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from scipy import optimize, stats
from torch import Tensor

from grammarnn.charts.equations import Equations, PrecisionWarning
from grammarnn.fitting.likelihood import Likelihood
from grammarnn.grammars.branching import Branching
from grammarnn.grammars.grammar import Grammar
from grammarnn.grammars.hierarchy import is_context_free

#: Expected frequencies that differ by less than this share are tied in rank.
TIE = 1e-6


class Agreement(NamedTuple):
    """Over the corpus's tokens. None where a rank correlation is undefined."""

    spearman: float | None
    p_value: float | None
    expected: dict[str, float]  # each terminal's share of the tokens, given termination


def agreement(grammar: Grammar, observed: Mapping[str, int]) -> Agreement:
    means = Branching(grammar).expected_tokens if is_context_free(grammar) else None
    if not means or not (total := sum(map(float, means.values()))):
        return Agreement(None, None, {})
    shares = {token: float(mean) / total for token, mean in means.items()}
    expected = np.array([shares[token] for token in observed])
    order = np.sort(expected)
    levels = order[np.diff(order, prepend=-1.0) > TIE * order]
    if len(levels) < 2 or len(set(observed.values())) < 2:
        return Agreement(None, None, shares)
    correlation, p_value = stats.spearmanr(
        list(observed.values()), levels.searchsorted(expected, "right")
    )
    return Agreement(
        round(float(correlation), 14), None if math.isnan(p_value) else float(p_value), shares
    )


def match_frequencies(
    likelihood: Likelihood, starts: Tensor, observed: Mapping[str, int]
) -> tuple[Tensor, bool, int]:
    """Log weights that minimise KL(observed, expected); whether that converged; its iterations.

    The first of the `starts` whose expected frequencies are finite is the one used.
    """
    grammar = likelihood.grammar
    system, wanted = Branching(grammar, every_rule=True).counting_system(per_terminal=True)
    equations = Equations(system, wanted[1:])
    seen = torch.tensor([grammar.terminals.index(t) for t in observed], device=likelihood.device)
    target = likelihood.tensor(list(observed.values())) / sum(observed.values())

    def divergence(point: np.ndarray) -> tuple[float, np.ndarray]:
        logits = likelihood.tensor(point).requires_grad_()
        with warnings.catch_warnings(record=True) as critical:
            warnings.simplefilter("always", PrecisionWarning)
            expected = equations(likelihood.normalise(logits)[None])[0].log_softmax(0)
        loss = target @ (target.log() - expected[seen])
        if critical or not loss.isfinite():
            return 1e6, np.zeros_like(point)
        return loss.item(), torch.autograd.grad(loss, logits)[0].cpu().numpy()

    points = starts.clamp_min(-20).cpu().numpy()
    start = next((point for point in points if divergence(point)[0] < 1e6), points[0])
    options = {"maxiter": 1000, "ftol": 1e-18, "gtol": 1e-11}
    found = optimize.minimize(divergence, start, jac=True, method="L-BFGS-B", options=options)
    converged = found.fun < 1e6 and np.abs(found.jac).max() < 1e-6
    return likelihood.normalise(likelihood.tensor(found.x)), bool(converged), found.nit
