"""What a run adds to an adaptor grammar: defaults for its numbers, and the hyperprior."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from grammarnn.errors import InputError
from grammarnn.grammars.adaptor import LEAST, MOST
from grammarnn.models.hyperprior import Hyperprior
from grammarnn.models.prior_text import stated

INFER = "infer"
#: Where inferred parameters start.
FIRST_DISCOUNT, FIRST_CONCENTRATION = 0.1, 1000.0

_WORDS = {"a": (INFER,), "b": (INFER,), "rules": (INFER, "fixed")}


@dataclass(frozen=True)
class AdaptorPrior:
    """An a or b that the grammar states is held fixed, and one that it leaves out is inferred.

    A number for `a` or `b` fixes those left out; "infer" infers those stated as well.
    """

    a: float | str | None = None
    b: float | str | None = None
    theta: float = 1.0  # for a rule that states none
    rules: str = INFER  # thetas are Dirichlet weights; or, if "fixed", probabilities
    alpha: float = 1.0  # a ~ Beta(alpha, beta)
    beta: float = 1.0
    shape: float = 0.01  # b ~ Gamma(shape, scale)
    scale: float = 100.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            words = _WORDS.get(name, ())
            if value in words or (value is None and name in ("a", "b")):
                continue
            least, most = (0, 1) if name == "a" else (LEAST, MOST)
            if name == "rules":
                raise InputError(f"prior: rules must be infer or fixed, not {value}")
            if not isinstance(value, int | float) or not least <= value <= most:
                allowed = " or ".join([f"from {least:g} to {most:g}", *words])
                raise InputError(f"prior: {name} must be {allowed}, not {value}")

    @property
    def hyperprior(self) -> Hyperprior:
        return Hyperprior(*map(float, (self.alpha, self.beta, self.shape, self.scale)))

    @classmethod
    def of(cls, given: AdaptorPrior | Mapping[str, Any] | str | None) -> AdaptorPrior:
        """From a mapping, or from text such as `a=0,b=30`."""
        if isinstance(given, AdaptorPrior):
            return given
        return cls(**{name: _value(value) for name, value in stated(cls, given).items()})


def _value(given: Any) -> Any:
    try:
        return None if given is None else float(given)
    except TypeError, ValueError:
        return str(given).strip().lower()
