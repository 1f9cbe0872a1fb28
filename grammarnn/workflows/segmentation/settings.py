"""The choices of a run of `segment`, checked without loading anything heavy."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

from grammarnn.errors import InputError, check_counts

INFERENCES, COUNTS = ("sampler", "variational"), ("tokens", "log", "types")
CHAINS, WARM_UP, VARIATIONAL_STEPS = 8, 90, 40
MAX_CHAINS, MAX_SWEEPS, MAX_PARSES = 256, 1_000_000, 1_000
TEMPERATURES = 0.1, 100.0

#: The warm-up has nine equal stages. Some open with a reseeding, and the first few hold a and b.
_STAGES, _RESEEDED, _HELD, _HEATED, HEAT = 9, (1, 2, 3), 5, (6, 7), 1.4


class Sweep(NamedTuple):
    temperature: float
    labels: bool  # are resampled
    reseeds: bool
    parameters: bool  # are moved


def default_sweeps(symbols: int, adapted: int) -> int:
    """More for less text. A sweep's time goes with the symbols and the adapted categories."""
    return 10 * round(min(max(15_000 / math.sqrt(symbols * (adapted + 1)), 10), 100))


def check_number(name: str, value: object, least: float, most: float) -> None:
    if not isinstance(value, Real) or not least <= float(value) <= most:
        raise InputError(f"{name} must be a number from {least:,} to {most:,}, not {value!r}")


@dataclass(frozen=True)
class Schedule:
    """What each chain does. For the variational fit, `sweeps` are steps and `chains` are draws."""

    sweeps: int
    chains: int
    burn_in: int
    warm_up: int  # the first sweeps of the burn-in, which search for a good start
    label_sweeps: int
    anneal: float
    anneal_to: float
    anneal_sweeps: int
    parses: int

    @classmethod
    def of(
        cls,
        sweeps: int,
        chains: int | None = None,
        burn_in: int | None = None,
        warm_up: int | None = None,
        label_sweeps: int | None = None,
        anneal: float | None = None,
        anneal_to: float | None = None,
        anneal_sweeps: int | None = None,
        parses: int | None = None,
    ) -> Schedule:
        check_counts(1, sweeps=sweeps, chains=chains, anneal_sweeps=anneal_sweeps)
        check_counts(0, burn_in=burn_in, warm_up=warm_up, label_sweeps=label_sweeps, parses=parses)
        last = 1.0 if anneal_to is None else anneal_to
        burn_in = sweeps * 3 // 5 if burn_in is None else burn_in
        made = cls(
            sweeps,
            chains or CHAINS,
            burn_in,
            min(burn_in, WARM_UP) if warm_up is None else warm_up,
            sweeps if label_sweeps is None else label_sweeps,
            last if anneal is None else anneal,
            last,
            anneal_sweeps or max(sweeps // 2, 1),
            1 if parses is None else parses,
        )
        check_number("sweeps", sweeps, 1, MAX_SWEEPS)
        check_number("chains", made.chains, 1, MAX_CHAINS)
        check_number("burn_in", made.burn_in, 0, sweeps - 1)
        check_number("warm_up", made.warm_up, 0, burn_in)
        check_number("parses", made.parses, 0, min(sweeps, MAX_PARSES))
        check_number("anneal_to", made.anneal_to, *TEMPERATURES)
        check_number("anneal", made.anneal, *TEMPERATURES)
        return made

    def plan(self, sweep: int) -> Sweep:
        """Reseeding splits frequent phrases that began as units, and heat then lets the pieces of
        rarer units join. A run with temperatures of its own is not heated."""
        labels, length = sweep < self.label_sweeps, self.warm_up // _STAGES
        if sweep >= _STAGES * length:
            return Sweep(self.temperature(sweep), labels, False, True)
        stage, within = divmod(sweep, length)
        if stage in _HEATED and self.anneal == self.anneal_to == 1:
            return Sweep(HEAT, labels, False, False)
        reseeds = labels and stage in _RESEEDED and not within
        return Sweep(self.temperature(sweep), labels, reseeds, stage >= _HELD)

    def temperature(self, sweep: int) -> float:
        """Geometric, from `anneal` at sweep 0 to `anneal_to` at the last of `anneal_sweeps`."""
        if sweep >= self.anneal_sweeps - 1:
            return self.anneal_to
        return self.anneal * (self.anneal_to / self.anneal) ** (sweep / (self.anneal_sweeps - 1))
