"""Newton's method for the least solution of one block of a system, to the working precision.

From below, the method rises to the least solution: quadratically, or by a bit a step if the block
is critical. Residuals are always decimals. A large block takes its steps from a floating-point
Jacobian, which slows the last digits but does not limit them.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal, getcontext
from typing import Any

import numpy as np

from grammarnn.grammars.linear import Diverges, Elimination, FloatSolver, Vector
from grammarnn.grammars.numbers import Budget, log

#: x_i = the sum of coefficient * the product of x[unknowns]
Polynomial = list[tuple[Any, tuple[int, ...]]]
Inverse = Callable[[list[Decimal]], list[Decimal]]

SMALL_BLOCK = 16
ELIMINATION_BUDGET = 20_000_000
FLOAT_STEPS = 120
NEAR = Decimal("1e-24")
REFINEMENTS = 4


def evaluate(polynomial: Polynomial, x: Sequence[Any]) -> Any:
    total = 0
    for term, unknowns in polynomial:
        for unknown in unknowns:
            term *= x[unknown]
        total += term
    return total


def jacobian(polynomials: list[Polynomial], x: Sequence[Any] = ()) -> dict[int, Vector]:
    """At a positive x, or at 1."""
    matrix: dict[int, Vector] = {}
    for i, polynomial in enumerate(polynomials):
        row = matrix[i] = {}
        for term, unknowns in polynomial:
            for j in unknowns if x else ():
                term *= x[j]
            for j in unknowns:
                slope = term / x[j] if x else term
                row[j] = row[j] + slope if j in row else slope
    return matrix


def is_linear(polynomials: list[Polynomial]) -> bool:
    return all(len(unknowns) < 2 for polynomial in polynomials for _, unknowns in polynomial)


def newton(
    polynomials: list[Polynomial], start: list[Decimal] | None = None
) -> tuple[list[Decimal], Inverse]:
    """The solution, and multiplication by (I - Jacobian)^-1 there, which turns noise into error.

    Without `start`, each polynomial needs a term made of earlier unknowns. Raises `Diverges`.
    """
    if start is None:
        start = [Decimal(0)] * len(polynomials)
        for i, polynomial in enumerate(polynomials):
            start[i] = evaluate(polynomial, start)
    if len(polynomials) > SMALL_BLOCK:
        progress = list(start)
        for method in (_in_floats, _deflated):
            with suppress(Diverges):
                return _iterate(polynomials, progress, method(polynomials), FLOAT_STEPS)
    return _iterate(polynomials, start, _in_decimals(polynomials), 4 * getcontext().prec + 200)


def rounding(polynomials: list[Polynomial]) -> Decimal:
    """The relative residual that rounding alone may leave."""
    operations = max(len(p) + max(len(unknowns) for _, unknowns in p) for p in polynomials)
    return Decimal(4 * operations).scaleb(1 - getcontext().prec)


def _iterate(
    polynomials: list[Polynomial],
    progress: list[Decimal],
    linearise: Callable[[list[Decimal]], Inverse],
    steps: int,
) -> tuple[list[Decimal], Inverse]:
    """`progress` is the start, and is moved on while floats are sure to be below the solution."""
    x, noise, far = progress, rounding(polynomials), True
    for _ in range(steps):
        residual = [evaluate(p, x) - value for p, value in zip(polynomials, x, strict=True)]
        if far := far and any(gap > NEAR * value for gap, value in zip(residual, x, strict=True)):
            progress[:] = x
        inverse = linearise(x)
        if all(abs(gap) <= noise * value for gap, value in zip(residual, x, strict=True)):
            if min(inverse(x)) <= 0:  # a solution, but not the least
                break
            return x, inverse
        x = [value + step for value, step in zip(x, inverse(residual), strict=True)]
        if min(x) <= 0:
            break
    raise Diverges


def _in_decimals(polynomials: list[Polynomial]) -> Callable[[list[Decimal]], Inverse]:
    if len(polynomials) == 1:
        slopes = [(c * len(unknowns), unknowns[1:]) for c, unknowns in polynomials[0] if unknowns]

        def divide(x: list[Decimal]) -> Inverse:
            if (pivot := 1 - evaluate(slopes, x)) <= 0:
                raise Diverges
            return lambda vector: [vector[0] / pivot]

        return divide
    budget, linear = Budget(ELIMINATION_BUDGET), is_linear(polynomials)
    made: list[Elimination] = []

    def linearise(x: list[Decimal]) -> Inverse:
        if not (linear and made):
            made[:] = [Elimination(jacobian(polynomials, x), budget)]
        factors = made[0]
        return lambda vector: list(factors.solve(dict(enumerate(vector))).values())

    return linearise


def _in_floats(polynomials: list[Polynomial]) -> Callable[[list[Decimal]], Inverse]:
    """Every unknown is measured in units of its present value, so that none underflows."""
    terms = [(i, *term) for i, p in enumerate(polynomials) for term in p if term[1]]
    owners = np.array([owner for owner, _, _ in terms], int)
    coefficients = np.array([log(coefficient) for _, coefficient, _ in terms])
    slots = np.repeat(np.arange(len(terms)), [len(unknowns) for _, _, unknowns in terms])
    columns = np.array([unknown for _, _, unknowns in terms for unknown in unknowns], int)
    solver = FloatSolver(len(polynomials), owners[slots], columns)

    def linearise(x: list[Decimal]) -> Inverse:
        logs = np.array([log(value) for value in x])
        with np.errstate(over="ignore"):
            shares = np.exp(coefficients + np.bincount(slots, logs[columns]) - logs[owners])
        solve = solver.inverse(shares[slots])

        def inverse(vector: list[Decimal]) -> list[Decimal]:
            relative = [entry / value for entry, value in zip(vector, x, strict=True)]
            scale = max(map(abs, relative)) or Decimal(1)
            steps = solve(np.array([float(entry / scale) for entry in relative])).tolist()
            return [Decimal(step) * scale * value for step, value in zip(steps, x, strict=True)]

        return inverse

    return linearise


def _deflated(polynomials: list[Polynomial]) -> Callable[[list[Decimal]], Inverse]:
    """For a Jacobian that floats take for singular. Without unknown 0 it no longer is."""

    def linearise(x: list[Decimal]) -> Inverse:
        matrix, zero = jacobian(polynomials, x), Decimal(0)
        others: list[Polynomial] = [
            [(entry, (j,)) for j, entry in row.items() if j] for row in matrix.values()
        ]
        first, others[0] = others[0], []
        roughly = _in_floats(others)(x)

        def solve(vector: list[Decimal]) -> list[Decimal]:
            vector, y = [zero, *vector[1:]], [zero] * len(x)
            for _ in range(REFINEMENTS):
                gaps = [b + evaluate(p, y) - v for b, p, v in zip(vector, others, y, strict=True)]
                y = [value + step for value, step in zip(y, roughly(gaps), strict=True)]
            return y

        returns = solve([row.get(0, zero) for row in matrix.values()])
        if (pivot := 1 - matrix[0].get(0, 0) - evaluate(first, returns)) <= 0:
            raise Diverges

        def inverse(vector: list[Decimal]) -> list[Decimal]:
            y = solve(vector)
            head = (vector[0] + evaluate(first, y)) / pivot
            return [head, *(value + head * r for value, r in zip(y[1:], returns[1:], strict=True))]

        return inverse

    return linearise
