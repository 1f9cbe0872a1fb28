"""Fitting: chains of the sampler, or a variational fit and seatings drawn from it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from grammarnn.compiled import compile_once
from grammarnn.devices import repeatable
from grammarnn.grammars.adaptor_library import built_in
from grammarnn.models.adaptor.chain import Chain, Snapshot
from grammarnn.models.adaptor.extension import choose_units
from grammarnn.models.adaptor.model import Expected, Lines, build_model
from grammarnn.models.adaptor.prior import AdaptorPrior
from grammarnn.workflows.jobs import Jobs
from grammarnn.workflows.monitor import Monitor
from grammarnn.workflows.productivity.fitting import MAX_R_HAT, r_hat
from grammarnn.workflows.segmentation.problem import Problem
from grammarnn.workflows.segmentation.settings import Schedule
lazy from grammarnn.models.adaptor import variational

STEP = 10  # sweeps, after which a chain can be kept
MAX_CHANGE, VOTING_DRAWS = 0.01, 4


class Progress(NamedTuple):
    """A chain, so far."""

    seatings: list[Snapshot]  # the last is the present one; any others are kept for their parses
    votes: np.ndarray  # along the text
    rng: Generator


class Fitted(NamedTuple):
    chains: list[list[Snapshot]]
    shares: (
        np.ndarray
    )  # [chains, positions]: how many of a string's copies have a boundary, on average
    trace: list[dict[str, Any]]
    diagnostics: dict[str, Any]


def exercise_kernels() -> None:
    grammar = built_in("unigram", "a")
    model = build_model(grammar, AdaptorPrior(), choose_units(grammar))
    lines = Lines(*np.array([[model.extension.starts[0]], [0], [2]]))
    problem = Problem(model, [], model.encode(["aa"]), lines, np.ones(1, int))
    advance(None, 0, problem, Schedule.of(1), np.random.default_rng(0))


def advance(
    state: Progress | None, step: int, problem: Problem, schedule: Schedule, rng: Generator
) -> tuple[Progress, list[list[float]]]:
    """`STEP` sweeps. Each reports its log joint, its acceptance rate, then every a and b."""
    model, first = problem.model, schedule.sweeps - schedule.parses
    seatings, votes, rng = state or Progress([], np.zeros(len(problem.tokens), np.int64), rng)
    chain = Chain.of(model, problem.tokens, rng, seatings[-1] if seatings else None)
    if state is None:
        chain.start(problem.lines)
    seatings, reports = seatings if step * STEP > first else [], []
    for sweep in range(step * STEP, min((step + 1) * STEP, schedule.sweeps)):
        plan, chain.outcomes[:] = schedule.plan(sweep), 0
        if plan.reseeds and model.carriers:
            chain.reseed(model.carriers)
        chain.sweep(1 / plan.temperature, plan.labels)
        if plan.parameters:
            chain.move_parameters()
        if sweep >= schedule.burn_in:
            chain.vote(chain.tops, votes)
        if sweep >= first:
            seatings.append(chain.snapshot())
        accepted, seating = chain.outcomes[1] / chain.outcomes.sum(), chain.seating
        reports.append([chain.log_joint(), accepted, *seating.discount, *seating.concentration])
    return Progress(seatings or [chain.snapshot()], votes, rng), np.array(reports).tolist()


def sample(
    problem: Problem, schedule: Schedule, rng: Generator, jobs: Jobs, monitor: Monitor
) -> Fitted:
    grammar, reports = problem.model.grammar, [list[list[float]]() for _ in range(schedule.chains)]

    def watch(chain: int, step: int, found: list[list[float]]) -> None:
        reports[chain] += found
        monitor.curve(f"log_joint/chain_{chain + 1}", [row[0] for row in found], step * STEP + 1)
        monitor.advance(len(found))

    compile_once(exercise_kernels)
    monitor.stage("sampling", schedule.chains * schedule.sweeps)
    calls = [(problem, schedule, stream) for stream in rng.spawn(schedule.chains)]
    states = jobs.iterate("chain", advance, calls, -(-schedule.sweeps // STEP), watch, threads=True)
    columns = {"log_joint": 0, "acceptance": 1} | {
        f"{name}_{letter}": 2 + place * len(grammar.categories) + category
        for category, name in enumerate(grammar.categories)
        for place, letter in enumerate("ab" if grammar.adapted(category) else "")
    }
    trace = [
        {
            "chain": chain,
            "sweep": sweep,
            "temperature": schedule.plan(sweep - 1).temperature,
        }
        | {name: row[column] for name, column in columns.items()}
        for chain, rows in enumerate(reports, 1)
        for sweep, row in enumerate(rows, 1)
    ]
    joints, accepted = np.array(reports)[:, schedule.burn_in :, :2].T
    ratio = r_hat(joints) if min(joints.shape) > 1 else None
    diagnostics = {
        "log_joint": float(joints.mean()),
        "acceptance": float(accepted.mean()),
        "r_hat": ratio,
        "converged": ratio is not None and ratio < MAX_R_HAT,
    }
    shares = np.array([state.votes for state in states]) / len(joints)
    return Fitted([state.seatings for state in states], shares, trace, diagnostics)


def _draw(problem: Problem, expected: Expected, rng: Generator) -> tuple[Snapshot, np.ndarray]:
    votes = np.zeros(len(problem.tokens), np.int64)
    for _ in range(VOTING_DRAWS):
        chain = Chain.of(problem.model, problem.tokens, rng)
        chain.start_from(expected, problem.lines)
        chain.vote(chain.tops, votes)
    return chain.snapshot(), votes / VOTING_DRAWS


def approximate(
    problem: Problem, schedule: Schedule, rng: Generator, jobs: Jobs, monitor: Monitor, device: str
) -> Fitted:
    shown: list[dict[str, Any]] = []

    def watch(step: int, log_predictive: float, change: float) -> None:
        shown.append({"step": step + 1, "log_predictive": log_predictive, "change": change})
        monitor.scalar("variational/log_predictive", log_predictive, step + 1)
        monitor.scalar("variational/change", change, step + 1)
        monitor.advance()

    def fit() -> tuple[Expected, list[dict[str, Any]]]:
        with repeatable(device):
            arguments = problem.model, problem.tokens, problem.distinct, problem.copies
            state = variational.Fit(*arguments, device)
            variational.run(state, schedule.sweeps, watch)
        return state.expected(), shown

    monitor.stage("variational fit", schedule.sweeps)
    expected, trace = jobs.once("variational fit", fit)
    for step in range(len(shown), len(trace)):  # of a fit that was kept
        watch(step, trace[step]["log_predictive"], trace[step]["change"])
    compile_once(exercise_kernels)
    calls = [(problem, expected, stream) for stream in rng.spawn(schedule.chains)]
    seatings, shares = zip(*jobs.map("draw", _draw, calls, threads=True), strict=True)
    diagnostics = {name: trace[-1][name] for name in ("log_predictive", "change")} | {
        "candidates": len(expected.customers),
        "converged": trace[-1]["change"] < MAX_CHANGE,
    }
    return Fitted([[seating] for seating in seatings], np.array(shares), trace, diagnostics)
