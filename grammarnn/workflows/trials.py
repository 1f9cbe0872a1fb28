"""Single runs of each estimator with a given number of particles, timed: for comparing them."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import torch
from numpy.random import Generator

from grammarnn.inference import smc
from grammarnn.inference.iwelbo import Weighed, weigh
from grammarnn.models.greibach.bound.component import Component, left_out
from grammarnn.models.greibach.bound.iwelbo import TRAINING, WORK
from grammarnn.models.greibach.bound.likelihood import Drawn, Integrated
from grammarnn.models.greibach.bound.listing import DRAWS, Listing, Survey
from grammarnn.models.greibach.collapsed.chain import Chain
from grammarnn.models.greibach.collapsed.evidence import divided, unanchored
from grammarnn.models.greibach.collapsed.filter import particle_filter
from grammarnn.models.greibach.derivations import Mode
from grammarnn.models.greibach.prior import Problem
from grammarnn.models.greibach.program import Truncation
from grammarnn.models.morphology import chain, variational
from grammarnn.models.morphology.forest import Bank
from grammarnn.models.morphology.prior import MorphologyPrior
from grammarnn.models.morphology.program import StickProgram
from grammarnn.models.morphology.truncation import Truncation as Candidates
from grammarnn.models.sticks import seeded
from grammarnn.workflows.productivity.settings import EFFORTS

INNER_PARTICLES = 8  # of the filter that integrates a guide's remainders out
FRAGMENT_MOVES = 20


class Trial(NamedTuple):
    estimator: str
    size: int  # particles, or for `truncation_trials` sticks
    log_evidence: float
    seconds: float  # of the processor, without the search or the guide's training
    left_out: float = 0.0


class Case(NamedTuple):
    """Runs of the estimators on one problem, and the log evidence that they are judged by."""

    name: str
    reference: str  # where that figure comes from
    log_evidence: float
    doubt: float  # a sandwich's gap, or a standard error
    trials: list[Trial]


def _trials(
    runs: Mapping[str, Callable[[int], float]],
    guided: Callable[[int], Weighed],
    sizes: Sequence[int],
    repeats: int,
) -> list[Trial]:
    """The ELBO is the mean of a guide's log weights, and `iwelbo` the log of their mean."""
    trials = []
    for run in (*runs.values(), guided):
        run(2)  # so that no trial pays for loading a kernel
    for size in [*sizes] * repeats:
        for name, run in runs.items():
            start = time.process_time()
            trials.append(Trial(name, size, run(size), time.process_time() - start))
        start, weighed = time.process_time(), guided(size)
        bounds = {"ELBO": float(weighed.log_weights.mean()), "iwelbo": weighed.capped_bound}
        trials += [Trial(name, size, x, time.process_time() - start) for name, x in bounds.items()]
    return trials


def _trained(problem: Problem, mode: Mode, rng: Generator) -> Component:
    walk = Chain(problem, mode.derivations, rng)
    walk.sweep()
    listing = Listing(Survey(problem, mode.derivations, 8 * DRAWS, rng), "cpu")
    component = Component(listing, [mode], 0, walk.work, rng)
    component.train(TRAINING * WORK)
    return component


def _weighed(component: Component, likelihood: Drawn | Integrated, particles: int) -> Weighed:
    return weigh(component.model(likelihood), component.guide, component.parameters, particles)


def greibach_trials(
    problem: Problem, mode: Mode, sizes: Sequence[int], repeats: int, rng: Generator
) -> list[Trial]:
    """With one guide and one anchor, both at this mode, and nothing truncated."""
    runs: dict[str, Callable[[int], float]] = {
        "filter": lambda size: particle_filter(problem, rng, size).log_evidence,
        "smc, anchored": lambda size: divided(problem, [mode], [size], rng).log_evidence,
        "smc, no anchor": lambda size: unanchored(problem, size, rng).log_evidence,
    }
    with seeded(rng, "cpu"), torch.no_grad():
        component = _trained(problem, mode, rng)
        likelihood = Integrated(component.program, problem.corpus, INNER_PARTICLES, rng)
        return _trials(runs, lambda size: _weighed(component, likelihood, size), sizes, repeats)


def truncation_trials(
    problem: Problem, mode: Mode, sticks: Sequence[int], particles: int, rng: Generator
) -> list[Trial]:
    """`iwelbo` with so many sticks at each level beyond those that its guide lists.

    The first trial, of size 0, integrates the remainders out and so truncates nothing.
    """
    trials = []
    with seeded(rng, "cpu"), torch.no_grad():
        component = _trained(problem, mode, rng)
        program, corpus = component.program, problem.corpus
        likelihoods: dict[int, Drawn | Integrated] = {
            0: Integrated(program, corpus, INNER_PARTICLES, rng),
            **{size: Drawn(program, corpus, Truncation(size, size), rng) for size in sticks},
        }
        for size, likelihood in likelihoods.items():
            start = time.process_time()
            weighed = _weighed(component, likelihood, particles)
            seconds, missing = time.process_time() - start, min(sum(left_out(weighed)), 1.0)
            trials.append(Trial("iwelbo", size, weighed.capped_bound, seconds, missing))
    return trials


def fragment_trials(
    bank: Bank, prior: MorphologyPrior, sizes: Sequence[int], repeats: int, rng: Generator
) -> list[Trial]:
    """Here the filter is SMC that takes a word a step and never moves an earlier one."""

    def sequential(moves: int) -> Callable[[int], float]:
        return lambda n: smc.run(chain.Particles(bank, prior, n, moves, rng), rng).log_evidence

    space, runs = Candidates(bank, prior, "cpu"), {"filter": sequential(0)}
    program, runs["smc"] = StickProgram(space), sequential(FRAGMENT_MOVES)
    with seeded(rng, "cpu"), torch.no_grad():
        fit = variational.fit(space, EFFORTS["normal"].steps, lambda *_: None)._asdict()
        return _trials(runs, lambda n: weigh(program.model, program.guide, fit, n), sizes, repeats)
