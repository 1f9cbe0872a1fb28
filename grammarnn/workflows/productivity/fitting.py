"""Fitting one model to a bank of trees, and estimating its evidence."""

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
lazy import torch

from grammarnn.devices import batch_limit
from grammarnn.inference.estimate import Estimate
from grammarnn.inference.pooling import pool
from grammarnn.models.morphology.counting import COUNTED
from grammarnn.models.morphology.forest import Bank
from grammarnn.models.morphology.memory import Memory
from grammarnn.models.morphology.prior import MorphologyPrior
from grammarnn.workflows.jobs import Jobs
from grammarnn.workflows.monitor import Monitor
from grammarnn.workflows.productivity.settings import CHAINS, EFFORTS, Settings
lazy from grammarnn.inference import smc
lazy from grammarnn.inference.iwelbo import Weighed, weigh
lazy from grammarnn.models.morphology import variational
lazy from grammarnn.models.morphology.chain import Chain, Particles, memory_of
lazy from grammarnn.models.morphology.program import StickProgram
lazy from grammarnn.models.morphology.truncation import Truncation
lazy from grammarnn.models.sticks import seeded

MAX_R_HAT, MAX_CHANGE = 1.2, 0.005
#: Each chain or replicate takes in the words in its own order: by falling count down to this, and
#: then at random. The order decides which fragments form first, so their agreement means more.
_SHUFFLED_BELOW = (1, 3, 10, 30)
_SMALL = 20_000  # nodes; below that, sweeps are cheap and each draw is given more of them
_PARTICLE_NODES = 8_000_000  # in one population, which holds about 60 bytes for each


@dataclass(frozen=True)
class Fitted:
    memory: Memory
    diagnostics: dict[str, Any] = field(default_factory=dict)


def fit_model(
    model: str, bank: Bank, settings: Settings, rng: Generator, jobs: Jobs, monitor: Monitor
) -> Fitted:
    prior = settings.prior_of(model)
    if model in COUNTED:
        return Fitted(COUNTED[model](bank, prior))
    infer = _sample if settings.inference == "sampler" else _approximate
    memory, diagnostics = infer(model, bank, settings, rng, jobs, monitor)
    tables = bank.rules.by_category(memory.base - prior.rules)
    draws = {
        "tables": tables,
        "discount": memory.discount,
        "concentration": memory.tail - memory.discount * tables,
        "tail_mass": memory.tail / memory.total,
    }
    categories = {
        name: {key: float(values[number].mean()) for key, values in draws.items()}
        for number, name in enumerate(bank.rules.categories)
        if number
    }
    summary = {"inference": settings.inference, "draws": memory.draws, "categories": categories}
    return Fitted(memory, summary | diagnostics)


def _starts(bank: Bank, rng: Generator) -> list[tuple[Bank, Generator]]:
    streams = zip(_SHUFFLED_BELOW, rng.spawn(CHAINS), strict=True)
    return [(bank.shuffled(below, stream), stream) for below, stream in streams]


class _Schedule(NamedTuple):
    sweeps: int  # in a step
    burn_in: int  # steps
    steps: int  # in all


def _advance(
    state: dict[str, Any] | None, step: int, chain: Chain, schedule: _Schedule
) -> tuple[dict[str, Any], float]:
    """One step of a chain, whose state is all of it but the bank and the scratch space."""
    if state is None:
        for stop in np.linspace(0, len(chain.bank.trees), 11).astype(int)[1:]:
            chain.extend(int(stop))
    else:
        vars(chain).update(state)
    for _ in range(schedule.sweeps):
        chain.sweep()
    if step >= schedule.burn_in:
        chain.keep()
    dropped = {"bank", "_chart"}
    if step + 1 == schedule.steps:  # only the draws are wanted now
        dropped |= {"base", "seating", "analyses"}
    state = {name: part for name, part in vars(chain).items() if name not in dropped}
    return state, chain.log_joint()


def _sample(
    model: str, bank: Bank, settings: Settings, rng: Generator, jobs: Jobs, monitor: Monitor
) -> tuple[Memory, dict[str, Any]]:
    prior, effort = settings.prior_of(model), EFFORTS[settings.effort]
    sweeps = effort.thinning * int(np.clip(_SMALL // len(bank.words.rule), 1, 10))
    rounds = -(-effort.burn_in // effort.thinning)
    if prior.discount is None or prior.concentration is None:
        rounds *= 3
    chains = [Chain(shuffled, prior, stream) for shuffled, stream in _starts(bank, rng)]
    steps = rounds + effort.draws
    trace = np.empty((steps, CHAINS))

    def watch(chain: int, step: int, log_joint: float) -> None:
        trace[step, chain] = log_joint
        monitor.scalar(f"{model}/log_joint/chain_{chain + 1}", log_joint, (step + 1) * sweeps)
        monitor.advance()

    monitor.stage(f"{model}: sampling", trace.size)
    calls = [(chain, _Schedule(sweeps, rounds, steps)) for chain in chains]
    states = jobs.iterate(f"{model} chain", _advance, calls, steps, watch, threads=True)
    for chain, state in zip(chains, states, strict=True):
        vars(chain).update(state)
    kept = trace[rounds:]
    return memory_of(chains), {
        "converged": bool(r_hat(kept) < MAX_R_HAT),
        "r_hat": r_hat(kept),
        "log_joint": float(kept.mean()),
        "sweeps": len(trace) * sweeps,
        "acceptance": sum(c.accepted for c in chains) / sum(c.tried for c in chains),
    }


def r_hat(trace: np.ndarray) -> float:
    """Gelman and Rubin's ratio for [draws, chains]: near 1 when the chains agree."""
    between = trace.mean(0).var(ddof=1)
    within = trace.var(0, ddof=1).mean() + 1e-6  # a chain with one state to be in has no spread
    return float(np.sqrt((len(trace) - 1) / len(trace) + between / within))


def _approximate(
    model: str, bank: Bank, settings: Settings, rng: Generator, jobs: Jobs, monitor: Monitor
) -> tuple[Memory, dict[str, Any]]:
    effort, shown = EFFORTS[settings.effort], []

    def watch(step: int, change: float) -> None:
        shown.append(change)
        monitor.scalar(f"{model}/variational_change", change, step)
        monitor.advance()

    def fit() -> tuple[dict[str, Any], list[float], int]:

        space = Truncation(bank, settings.prior_of(model), settings.device)
        with seeded(rng, settings.device):
            fitted = variational.fit(space, effort.steps, watch)
            memory = StickProgram(space).memory(fitted, CHAINS * effort.draws)
        names = (part.name for part in fields(memory) if part.name != "rules")
        return {name: getattr(memory, name) for name in names}, shown, space.fragments

    monitor.stage(f"{model}: variational fit", effort.steps)
    parts, changes, candidates = jobs.once(f"{model} variational fit", fit)
    for step in range(len(shown), len(changes)):  # of a fit that was kept
        watch(step, changes[step])
    converged = changes[-1] < MAX_CHANGE
    diagnostics = {"converged": converged, "change": changes[-1], "candidates": candidates}
    return Memory(bank.rules, **parts), diagnostics


def estimate_evidence(
    model: str,
    estimator: str,
    bank: Bank,
    settings: Settings,
    rng: Generator,
    jobs: Jobs,
    monitor: Monitor,
) -> dict[str, Any]:
    """Independent replicates, pooled. Each is unbiased for the evidence, or for a part of it."""
    replicate = _smc if estimator == "smc" else _iwelbo
    monitor.stage(f"{model}: {estimator}", CHAINS)
    prior = settings.prior_of(model)
    calls = [(own, prior, settings, stream) for own, stream in _starts(bank, rng)]
    here = estimator == "iwelbo"  # PyTorch has one generator, and itself uses the cores or the GPU
    values: list[float] = []
    for estimate in jobs.map(f"{model} {estimator}", replicate, calls, threads=True, here=here):
        values.append(estimate.log_evidence)
        monitor.scalar(f"{model}/{estimator}_log_evidence", values[-1], len(values))
        for name, curve in estimate.traces.items():
            monitor.curve(f"{model}/{estimator}_{name}/replicate_{len(values)}", curve)
        monitor.advance()
    log_evidence, error = pool(values)
    return {
        "log_evidence": log_evidence,
        "error": error,
        "replicates": values,
        # Replicates that are far apart all lie below the truth, by more than their spread shows.
        "lower_bound": estimator == "iwelbo" or bool(np.ptp(values) > 3),
    }


def _smc(bank: Bank, prior: MorphologyPrior, settings: Settings, rng: Generator) -> Estimate:

    size = min(EFFORTS[settings.effort].particles, max(4, _PARTICLE_NODES // len(bank.words.rule)))
    moves = int(np.clip(5 * _SMALL // len(bank.words.rule), 1, 20))
    result = smc.run(Particles(bank, prior, size, moves, rng), rng)
    return Estimate(result.log_evidence, result.traces)


def _iwelbo(bank: Bank, prior: MorphologyPrior, settings: Settings, rng: Generator) -> Estimate:

    effort, space = EFFORTS[settings.effort], Truncation(bank, prior, settings.device)
    program, limit = StickProgram(space), batch_limit(settings.device, 10**6)
    batch = int(np.clip(limit // space.items, 1, effort.particles))
    with seeded(rng, settings.device), torch.no_grad():
        fit = variational.fit(space, effort.steps, lambda *_: None)._asdict()
        batches = range(-(-effort.particles // batch))
        weights = [weigh(program.model, program.guide, fit, batch).log_weights for _ in batches]
    return Estimate(Weighed(torch.cat(weights), None).bound)
