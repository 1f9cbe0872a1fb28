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

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from grammarnn.corpora.corpus import Corpus
from grammarnn.errors import InputError
from grammarnn.models.prior_text import stated

LOG_CONCENTRATION_SCALE = 1.5

#: The least and the greatest value at which each hyperparameter can be pinned.
LIMITS = {
    "m1": (1e-6, 1e6),
    "m2": (1e-6, 1e6),
    "p": (1e-6, 1 - 1e-6),
    "rate": (1e-6, 50.0),
    "terminals": (1e-6, 1e6),
}


@dataclass(frozen=True)
class Prior:
    """Pinned hyperparameters; None is integrated over."""

    m1: float | None = None
    m2: float | None = None
    p: float | None = None
    rate: float | None = None
    terminals: float | Literal["uniform"] = 1.0

    def __post_init__(self) -> None:
        for key in LIMITS:
            object.__setattr__(self, key, _checked(key, getattr(self, key)))

    @classmethod
    def of(cls, given: Prior | Mapping[str, Any] | str | None) -> Prior:
        """A prior from a mapping, or from text such as `m1=1,p=0.8,terminals=uniform`."""
        return given if isinstance(given, Prior) else cls(**stated(cls, given))


def _checked(key: str, value: Any) -> float | str | None:
    if value is None and key != "terminals":
        return None
    if key == "terminals" and str(value).strip().lower() == "uniform":
        return "uniform"
    least, greatest = LIMITS[key]
    try:
        if not isinstance(value, bool) and least <= float(value) <= greatest:
            return float(value)
    except TypeError, ValueError, OverflowError:
        pass
    kind = "'uniform' or a number" if key == "terminals" else "a number"
    raise InputError(f"prior: {key} must be {kind} from {least:g} to {greatest:g}, not {value!r}")


@dataclass(frozen=True)
class Problem:
    """A corpus under one class's prior: the thing that has an evidence."""

    corpus: Corpus
    prior: Prior
    regular: bool
