"""What a calibration is to do, checked before any work begins."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from grammarnn.errors import InputError, check_counts
from grammarnn.models.greibach.prior import Prior

SETS, POWER_SETS, SIZES = 39, 10, (10, 30, 100)
MAX_SETS, MAX_PRIORS, MAX_ORDER, MAX_POWER_SEQUENCES = 10_000, 1_000, 8, 1_000_000

#: Few and many non-terminals; sparse and dense rules; short and long right sides. In each pair, p
#: and rate give a new rule the same chance of having no non-terminal.
DEFAULT_GRID: tuple[dict[str, Any], ...] = tuple(
    {"m1": m1, "m2": m2, "p": p, "rate": rate}
    for m1, m2, (p, rate) in product((0.5, 10), (0.1, 2), ((0.5, 0.69), (0.85, 1.9)))
)

#: For each hyperparameter its values, or text such as `m1=0.5,10` for each.
Grid = Mapping[str, Sequence[Any]] | Sequence[str] | str


@dataclass(frozen=True)
class Design:
    """What repeats a calibration."""

    prior: Prior
    effort: str
    seed: int
    sets: int
    order: int
    grid: tuple[str, ...]  # each prior's pins
    power: str | None  # a grammar's text
    sizes: tuple[int, ...]
    power_sets: int


def check_numbers(
    sets: int, order: int, power: object, sizes: Sequence[int] | None, power_sets: int | None
) -> tuple[tuple[int, ...], int]:
    """The sizes of the power's samples, in ascending order, and how many there are of each."""
    check_counts(1, sets=sets, power_sets=power_sets)
    check_counts(0, markov_order=order)
    if sets > MAX_SETS or order > MAX_ORDER:
        raise InputError(f"the limits are {MAX_SETS:,} sets and Markov order {MAX_ORDER}")
    if power is None:
        if sizes is not None or power_sets is not None:
            raise InputError("--sizes and --power-sets need --power, the grammar to sample")
        return (), 0
    sizes, power_sets = SIZES if sizes is None else sizes, power_sets or POWER_SETS
    if not isinstance(sizes, Collection) or not len(sizes):
        raise InputError(f"sizes must be a list of whole numbers, not {sizes!r}")
    for size in sizes:
        check_counts(1, sizes=size)
    if sum(sizes) * power_sets > MAX_POWER_SEQUENCES:
        raise InputError(f"power: the limit is {MAX_POWER_SEQUENCES:,} sequences in all")
    return tuple(sorted(set(map(int, sizes)))), power_sets


def priors_of(grid: Grid | None, base: Prior) -> dict[str, Prior]:
    """By their pins, the priors of every combination. What a grid does not name stays as `base`."""
    priors = {}
    for pins in DEFAULT_GRID if grid is None else _combinations(grid):
        checked = Prior.of(pins)
        values = {key: getattr(checked, key) for key in (str(k).strip().lower() for k in pins)}
        name = ",".join(f"{key}={str(value).removesuffix('.0')}" for key, value in values.items())
        priors[name] = replace(base, **values)
    return priors


def _combinations(grid: Grid) -> list[dict[str, Any]]:
    if isinstance(grid, Mapping):
        axes = dict(grid)
    else:
        pairs = [_axis(text) for text in ([grid] if isinstance(grid, str) else grid)]
        if len(axes := dict(pairs)) < len(pairs):
            raise InputError("grid: a key is given twice")
    for key, values in axes.items():
        if isinstance(values, str) or not isinstance(values, Collection) or not len(values):
            raise InputError(f"grid: {key} needs a list of values, not {values!r}")
    if math.prod(map(len, axes.values())) > MAX_PRIORS:
        raise InputError(f"grid: more than {MAX_PRIORS:,} priors")
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values()) if values]


def _axis(text: str) -> tuple[str, Sequence[str]]:
    key, equals, values = str(text).partition("=")
    if not equals or "=" in values:
        raise InputError(f"grid: {text!r} is not one key and its values, as in m1=0.5,2,10")
    return key, values.split(",")
