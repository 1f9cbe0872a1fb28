"""The spectral radius of an irreducible non-negative matrix, and which side of 1 it lies on."""

from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from grammarnn.grammars.grammar import exact_sum
from grammarnn.grammars.linear import Diverges, Elimination, FloatSolver
from grammarnn.grammars.newton import SMALL_BLOCK, Polynomial, newton
from grammarnn.grammars.numbers import Budget, OverBudget, precision, to_decimal

Matrix = Mapping[int, dict[int, Fraction]]  # rows and columns 0 to n - 1

POWER_STEPS, INVERSE_STEPS = 300, 60
EXACT_BUDGET = 300_000
#: Where fractions would take too long, a radius that agrees with 1 to 60 digits is taken as 1.
UNDECIDED = Decimal("1e-60")


class Perron(NamedTuple):
    """Bounds on the radius: the least and the greatest of (M v) / v."""

    lower: float
    upper: float
    vector: np.ndarray


def perron(matrix: Matrix) -> Perron:
    """By the power method, and where that is slow by Noda's inverse iteration."""
    size = len(matrix)
    rows = np.array([i for i, row in matrix.items() for _ in row], int)
    columns = np.array([j for row in matrix.values() for j in row], int)
    entries = np.array(
        [w.numerator / w.denominator for row in matrix.values() for w in row.values()]
    )
    solver, vector = FloatSolver(size, rows, columns), np.ones(size)
    powers = POWER_STEPS if size > SMALL_BLOCK else 0
    with suppress(Diverges), np.errstate(all="ignore"):
        for step in range(powers + INVERSE_STEPS):
            balanced = entries * vector[columns] / vector[rows]
            ratios = np.bincount(rows, balanced, size)
            found = Perron(float(ratios.min()), float(ratios.max()), vector)
            if found.upper - found.lower <= 1e-12 * found.upper:
                break
            if step < powers:
                vector = vector * (ratios + found.upper / 4)
            else:
                vector = vector * solver.inverse(balanced / found.upper)(np.ones(size))
            vector = vector / vector.max()
            if not vector.min() > 1e-290:
                break
    return found


def radius(matrix: Matrix) -> float:
    if len(matrix) == 1:
        return float(matrix[0].get(0, 0))
    if len(matrix) > SMALL_BLOCK:
        lower, upper, _ = perron(matrix)
        if upper - lower <= 1e-9 * upper:
            return (lower + upper) / 2
    dense = np.zeros((len(matrix), len(matrix)))
    for i, row in matrix.items():
        dense[i, list(row)] = [float(entry) for entry in row.values()]
    return float(np.abs(np.linalg.eigvals(dense)).max())


def side_of_one(matrix: Matrix) -> int:
    """-1, 0 or 1 as the radius is below 1, exactly 1 or above.

    The test is the weight of all first returns to index 0, which is on the same side of 1.
    """
    if len(matrix) > SMALL_BLOCK:
        lower, upper, vector = perron(matrix)
        if not lower - 1e-9 <= 1 <= upper + 1e-9:
            return 1 if lower > 1 else -1
    sums = [exact_sum(list(row.values())) for row in matrix.values()]
    if min(sums) >= 1 or max(sums) <= 1:
        return (max(sums) > 1) - (min(sums) < 1)
    rest = {i: {j: entry for j, entry in row.items() if j} for i, row in matrix.items() if i}
    try:
        budget = Budget(EXACT_BUDGET) if len(matrix) > SMALL_BLOCK else Budget()
        returns = Elimination(rest, budget).solve({i: matrix[i][0] for i in rest if 0 in matrix[i]})
        gap = sum(entry * (returns[j] if j else 1) for j, entry in matrix[0].items()) - 1
        return (gap > 0) - (gap < 0)
    except Diverges:
        return 1
    except OverBudget:
        return _side_in_decimals(matrix, vector)


def _side_in_decimals(matrix: Matrix, vector: np.ndarray) -> int:
    with precision(90):
        polynomials: list[Polynomial] = [
            [(to_decimal(entry), (j,) if j else ()) for j, entry in matrix[i].items()]
            for i in range(len(matrix))
        ]
        try:
            gap = newton(polynomials, list(map(Decimal, vector / vector[0])))[0][0] - 1
        except Diverges:
            return 1
        return (gap > UNDECIDED) - (gap < -UNDECIDED)
