"""The settings of a comparison, and their checks."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from grammarnn.devices import resolve_device
from grammarnn.errors import InputError, notice
from grammarnn.models.greibach.prior import Prior
from grammarnn.workflows.effort import EFFORTS
from grammarnn.workflows.estimators import ESTIMATORS

#: Beyond these, proposals so seldom reach what the posterior needs that all replicates err alike.
SAMPLED_PINS = {
    "m1": (0.01, 1e6),
    "m2": (0.01, 1e6),
    "p": (0.01, 0.99),
    "rate": (0.01, 10.0),
    "terminals": (1e-3, 1e6),
}


@dataclass(frozen=True)
class Settings:
    """What repeats a run."""

    estimator: str
    prior: Prior
    effort: str
    seed: int
    device: str


def checked_settings(
    estimator: str,
    prior: Prior | Mapping[str, Any] | str | None,
    effort: str,
    seed: int,
    device: str,
) -> Settings:
    estimator, pinned = _choice("estimator", estimator, ESTIMATORS), Prior.of(prior)
    if estimator != "exact":
        _check_pins(pinned)
    effort = _choice("effort", effort, EFFORTS)
    return Settings(estimator, pinned, effort, seed, _device(device, estimator))


def _check_pins(prior: Prior) -> None:
    for key, (least, greatest) in SAMPLED_PINS.items():
        value = getattr(prior, key)
        if isinstance(value, float) and not least <= value <= greatest:
            raise InputError(
                f"prior: only the exact estimator is reliable at {key}={value:g}; "
                f"the others take {least:g} to {greatest:g}"
            )


def _device(name: str, estimator: str) -> str:
    """`auto` is the CPU: most of a comparison is small steps, which its cores take in parallel."""
    if estimator in ("smc", "iwelbo"):
        return resolve_device(name, suits_gpu=False)
    if name != "auto" and resolve_device(name) != "cpu":
        message = f"the {estimator} estimator runs on the CPU; only smc and iwelbo use {name}"
        notice(message)
    return "cpu"


def _choice(option: str, value: str, choices: Collection[str]) -> str:
    if str(value).lower() not in choices:
        raise InputError(f"{option} {value!r} is not one of {', '.join(choices)}")
    return value.lower()
