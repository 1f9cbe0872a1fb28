"""The choices of a morphology run, checked without loading anything heavy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from grammarnn.errors import InputError
from grammarnn.models.morphology.prior import MorphologyPrior

FIVE = ("fg", "mdpcfg", "mag", "dop1", "gdmn")
MODELS = (*FIVE, "ag")
INFERRED = ("fg", "ag")
INFERENCES, ESTIMATORS = ("sampler", "variational"), ("smc", "iwelbo")
CHAINS = 4
MAX_GENERATED = 100_000


class Effort(NamedTuple):
    burn_in: int  # sweeps
    draws: int  # from each chain
    thinning: int
    steps: int  # of the variational fit
    particles: int


EFFORTS = {
    "quick": Effort(5, 8, 1, 20, 16),
    "normal": Effort(8, 16, 2, 60, 64),
    "thorough": Effort(50, 64, 4, 200, 256),
}


@dataclass(frozen=True)
class Settings:
    models: tuple[str, ...]
    inference: str
    estimators: tuple[str, ...]
    prior: MorphologyPrior
    effort: str
    seed: int
    device: str

    def prior_of(self, model: str) -> MorphologyPrior:
        return replace(self.prior, open=0.0) if model == "ag" else self.prior


def listed(given: str | Iterable[str] | None) -> tuple[str, ...]:
    """Names given as a list, or separated by commas."""
    items = [given] if isinstance(given, str) else given or ()
    names = (name.strip() for item in items for name in str(item).split(","))
    return tuple(dict.fromkeys(filter(None, names)))


def chosen(
    option: str, given: str | Iterable[str] | None, choices: Sequence[str]
) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(name.lower() for name in listed(given)))
    if wrong := [name for name in names if name not in choices]:
        raise InputError(f"{option} {wrong[0]!r} is not one of {', '.join(choices)}")
    return names


def one_of(option: str, given: str, choices: Sequence[str]) -> str:
    names = chosen(option, given, choices)
    if len(names) != 1:
        raise InputError(f"{option} takes one of {', '.join(choices)}")
    return names[0]


def chosen_models(given: str | Iterable[str]) -> tuple[str, ...]:
    names = chosen("model", given, (*MODELS, "all"))
    if not names:
        raise InputError(f"model takes one or more of {', '.join(MODELS)}, or all")
    return listed([model for name in names for model in (FIVE if name == "all" else [name])])
