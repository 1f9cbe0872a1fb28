"""The four estimators of a class's evidence, behind one signature."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from numpy.random import Generator

from grammarnn.devices import Accelerator
from grammarnn.inference.estimate import Estimate
from grammarnn.models.greibach.collapsed.evidence import smc_evidence
from grammarnn.models.greibach.collapsed.filter import particle_filter
from grammarnn.models.greibach.collapsed.particles import Kind, Particles
from grammarnn.models.greibach.derivations import Mode
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.reference.exact import exact
lazy from grammarnn.models.greibach.bound.iwelbo import iwelbo
lazy from grammarnn.models.greibach.collapsed.blocks import Blocks

FILTER_WORK = 150  # for one particle and token


class Task(NamedTuple):
    """One replicate's estimate. `effort` is relative to normal; `budget` is the same in work."""

    problem: Problem
    modes: Sequence[Mode]
    effort: float
    budget: float
    device: str
    rng: Generator


def _smc(task: Task) -> Estimate:
    kind: Kind = Particles
    if accelerator := Accelerator.of(task.device):
        kind = partial(Blocks, accelerator)
    return smc_evidence(task.problem, task.modes, task.budget, task.rng, kind)


def _iwelbo(task: Task) -> Estimate:
    return iwelbo(task.problem, task.modes, task.rng, device=task.device, effort=task.effort)


def _filter(task: Task) -> Estimate:
    # The filter has no use for a search, and so is given the work that one would take.
    particles = 4 * task.budget / FILTER_WORK / task.problem.corpus.tokens
    return particle_filter(task.problem, task.rng, int(min(max(particles, 100), 100_000)))


def _exact(task: Task) -> Estimate:
    return exact(task.problem)


ESTIMATORS: Mapping[str, Callable[[Task], Estimate]] = {
    "smc": _smc,
    "iwelbo": _iwelbo,
    "filter": _filter,
    "exact": _exact,
}
