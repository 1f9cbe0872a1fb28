"""The prior over grammars whose rules read `B -> a B1 ... BL`.

    Q   ~ GEM(m1)                        weights of the non-terminals
    mu  ~ Dirichlet(terminals), or uniform
    H(a, B1..BL) = mu(a) H_L(L) Q(B1)...Q(BL)
    P_B ~ DP(m2, H)                      for the start symbol and each non-terminal

H_L is Bernoulli(p) for regular grammars and Poisson(rate) for context-free ones. The start symbol
is not an atom of Q. Whatever is not pinned is integrated over:

    log m1, log m2 ~ Normal(0, LOG_CONCENTRATION_SCALE)
    p ~ Uniform(0, 1)    rate ~ Exponential(1)

so the chance that a new rule has no non-terminal, 1 - p or exp(-rate), is uniform in both classes.
"""

from dataclasses import dataclass
from typing import Literal

from grammarnn.corpora.corpus import Corpus

LOG_CONCENTRATION_SCALE = 1.5


@dataclass(frozen=True)
class Prior:
    """Pinned hyperparameters; None is integrated over."""

    m1: float | None = None
    m2: float | None = None
    p: float | None = None
    rate: float | None = None
    terminals: float | Literal["uniform"] = 1.0


@dataclass(frozen=True)
class Problem:
    """A corpus under one class's prior: the thing that has an evidence."""

    corpus: Corpus
    prior: Prior
    regular: bool
