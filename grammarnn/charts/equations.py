"""Least solutions of polynomial systems in torch: in log space, batched and differentiable.

Variables are evaluated a level of the dependency graph at a time. Those on cycles are solved by
Newton's method, scaled by their largest term, and differentiated by the implicit function theorem.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from grammarnn.charts.semiring import scatter, shift_of
from grammarnn.errors import InputError, notice
from grammarnn.grammars.system import Block, System

MAX_CYCLE = 3000  # variables that depend on each other; their Jacobian is dense
NEWTON_STEPS = 100
#: Rounding errors that grow more than this cost the answer its tenth digit.
MAX_CONDITION = 1e6


class PrecisionWarning(RuntimeWarning):
    """Weights are so near to critical that floating point loses digits, or past it (NaN)."""


class _Stage(NamedTuple):
    """Blocks that can be solved together."""

    variables: np.ndarray  # [n], block by block
    factors: np.ndarray  # [terms, degree], padded with the variable that is 1
    owners: np.ndarray  # [terms]: positions in `variables`
    unknowns: np.ndarray  # like `factors`: positions in `variables`, or n for what is known
    cycle: int  # the size of each block, or 0 if they have no cycles


class Equations:
    """Maps log inputs [batch, given] to the log values [batch, wanted] of a system."""

    def __init__(self, system: System, wanted: Sequence[int]) -> None:
        self._size, self._wanted = len(system), np.array(wanted, np.int64)
        depth: dict[int, int] = {}
        groups: dict[tuple[int, int], list[Block]] = defaultdict(list)
        for block in system.blocks(wanted):
            factors = (f for terms in block.equations for term in terms for f in term)
            level = 1 + max((depth.get(factor, 0) for factor in factors), default=0)
            depth.update(dict.fromkeys(block.variables, level))
            groups[level, len(block.variables) if block.cyclic else 0].append(block)
        self._stages = [self._stage(groups[key], key[1]) for key in sorted(groups)]

    def _stage(self, blocks: list[Block], cycle: int) -> _Stage:
        if cycle > MAX_CYCLE:
            raise InputError(f"{cycle:,} unknowns lie on one cycle; the limit is {MAX_CYCLE:,}")
        variables = np.array([variable for block in blocks for variable in block.variables])
        equations = [terms for block in blocks for terms in block.equations]
        terms = [term for equation in equations for term in equation]
        degree = max(1, *map(len, terms))
        factors = np.array([term + (self._size,) * (degree - len(term)) for term in terms])
        owners = np.repeat(np.arange(len(equations)), [len(equation) for equation in equations])
        places = np.full(self._size + 1, len(variables))
        places[variables] = np.arange(len(variables))
        return _Stage(variables, factors, owners, places[factors], cycle)

    def __call__(self, log_inputs: Tensor, best: bool = False) -> Tensor:
        """With `best`, each sum is replaced by its largest term."""
        device, (batch, given) = log_inputs.device, log_inputs.shape
        unknown = log_inputs.new_full((batch, self._size - given), -math.inf)
        values = torch.cat([log_inputs, unknown, log_inputs.new_zeros(batch, 1)], -1)
        for stage in self._stages:
            variables, factors, owners, unknowns = (
                torch.as_tensor(array, device=device) for array in stage[:4]
            )
            if stage.cycle:
                known = values.double().index_fill(-1, variables, 0)[:, factors].sum(-1)
                solved = _solve(known, owners, unknowns, len(variables), stage.cycle, best)
            else:
                solved = scatter(values[:, factors].sum(-1), owners, len(variables), best)
            values = values.index_copy(-1, variables, solved.to(values.dtype))
        return values.index_select(-1, torch.as_tensor(self._wanted, device=device))


def _gather(values: Tensor, unknowns: Tensor, known: float) -> Tensor:
    return torch.nn.functional.pad(values, (0, 1), value=known)[:, unknowns]


def _solve(
    log_coefficients: Tensor, owners: Tensor, unknowns: Tensor, size: int, cycle: int, best: bool
) -> Tensor:
    peak = log_coefficients.new_full((len(log_coefficients), size), -math.inf)
    for _ in range(cycle + 1):
        scores = log_coefficients.detach() + _gather(peak, unknowns, 0).sum(-1)
        peak, previous = scatter(scores, owners, size, best=True), peak
        if torch.equal(peak, previous):
            break
    if best:
        return peak
    scale = _gather(peak, unknowns, 0).sum(-1) - shift_of(peak)[:, owners]
    coefficients = (log_coefficients + scale).exp()
    dead = (peak == -math.inf).double()  # held at 1, and multiplied by exp(peak) = 0 at the end
    term, slot = (unknowns < size).nonzero().T
    cells = owners[term] * cycle + unknowns[term, slot] % cycle
    identity = torch.eye(cycle, dtype=peak.dtype, device=peak.device)

    def divide(matrix: Tensor, vector: Tensor) -> Tensor:
        columns = vector.reshape(len(vector), -1, cycle, 1)
        return torch.linalg.solve_ex(matrix, columns).result.reshape(vector.shape)

    with torch.no_grad():
        solution = torch.ones_like(peak)
        for _ in range(NEWTON_STEPS):
            factors = _gather(solution, unknowns, 1)
            terms = coefficients * factors.prod(-1)
            residual = dead.index_add(-1, owners, terms) - solution
            slopes = terms[:, term] / factors[:, term, slot]
            jacobian = peak.new_zeros(len(peak), size * cycle).index_add(-1, cells, slopes)
            matrix = identity - jacobian.view(len(peak), -1, cycle, cycle)
            moving = (residual.abs() > 2e-15 * solution.abs()).any(-1, keepdim=True)
            if not moving.any():
                break
            solution = solution + divide(matrix, residual).masked_fill(~moving, 0)
        condition = divide(matrix, solution) / solution
        solved = (condition > 0) & condition.isfinite() & (residual.abs() <= 1e-12 * solution)
        if not (solved & (condition < MAX_CONDITION)).all():
            message = "a cycle of rules is critical or diverges; probabilities through it are"
            notice(f"{message} imprecise or NaN", PrecisionWarning)
    image = dead.index_add(-1, owners, coefficients * factors.prod(-1))
    solution = solution + divide(matrix, image - image.detach())
    return (solution.log() + peak).masked_fill(~solved, math.nan)
