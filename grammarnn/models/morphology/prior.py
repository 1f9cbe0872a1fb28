"""The hyperparameters of the morphology models."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from grammarnn.errors import InputError
from grammarnn.models.hyperprior import Hyperprior
from grammarnn.models.prior_text import stated

#: An inferred discount is uniform on (0, 1); an inferred concentration is exponential.
MEAN_CONCENTRATION = 100.0
HYPERPRIOR = Hyperprior(scale=MEAN_CONCENTRATION)

_LEAST, _MOST = 1e-6, 1e9
_SYMBOLS = {"a": "discount", "b": "concentration"}


@dataclass(frozen=True)
class MorphologyPrior:
    """None for `discount` or `concentration` infers it, separately for each category."""

    discount: float | None = 0.5  # a
    concentration: float | None = 100.0  # b
    rules: float = 1.0  # each rule's weight in its category's Dirichlet
    stored: float = 50.0  # the Beta prior on storing a child ...
    open: float = 50.0  # ... or leaving it open; 0 gives the adaptor grammar

    def __post_init__(self) -> None:
        if self.discount is not None and not 0 <= self.discount < 1:
            raise InputError(f"prior: discount must be from 0 to below 1, not {self.discount}")
        for name in ("concentration", "rules", "stored", "open"):
            value = getattr(self, name)
            if (name, value) in (("concentration", None), ("open", 0)):
                continue
            if value is None or not _LEAST <= value <= _MOST:
                raise InputError(f"prior: {name} must be from {_LEAST:g} to {_MOST:g}, not {value}")

    @property
    def inferred(self) -> tuple[bool, bool]:
        return self.discount is None, self.concentration is None

    @classmethod
    def of(cls, given: MorphologyPrior | Mapping[str, Any] | str | None) -> MorphologyPrior:
        """From a mapping, or from text such as `a=0.3,b=infer`."""
        if isinstance(given, MorphologyPrior):
            return given
        values = stated(cls, given, **_SYMBOLS)
        return cls(**{name: _number(name, value) for name, value in values.items()})


def _number(name: str, value: Any) -> Any:
    if value is None or str(value).strip().lower() == "infer":
        if name not in _SYMBOLS.values():
            raise InputError(f"prior: {name} must be a number; only a and b can be inferred")
        return None
    try:
        return float(value)
    except TypeError, ValueError:
        raise InputError(f"prior: {name}={value} is neither a number nor 'infer'") from None
