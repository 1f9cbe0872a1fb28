"""Least solutions of systems: fractions where they can be had, else decimals with checked error.

Blocks are solved from the bottom up. Whether a block's solution is exactly 1 is decided in exact
arithmetic, since an error of d below a critical block becomes sqrt(d) in it. Every other value
carries an estimate of its relative error, and the precision rises until these are small.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cache, partial
from typing import Any

from grammarnn.errors import InputError
from grammarnn.grammars.grammar import exact_sum
from grammarnn.grammars.linear import Diverges, Elimination
from grammarnn.grammars.newton import (
    SMALL_BLOCK,
    Polynomial,
    evaluate,
    is_linear,
    jacobian,
    newton,
    rounding,
)
from grammarnn.grammars.numbers import (
    DIGITS,
    Budget,
    Number,
    OverBudget,
    bits,
    precision,
    to_decimal,
)
from grammarnn.grammars.spectral import side_of_one
from grammarnn.grammars.system import Block, System

TOLERANCE = Decimal("1e-16")
PRECISIONS = (DIGITS, 4 * DIGITS, 16 * DIGITS, 64 * DIGITS)
#: Without and with `exact`: the bits of the longest fraction, and the operations for a block.
MAX_BITS, EXACT_BUDGET = (1000, 200_000), (50_000, 50_000_000)
ONE = Fraction(1)


class Unsolved(InputError):
    """No answer could be vouched for."""


class Solver:
    """Remembers what it has solved, for a later system that extends the earlier one.

    `exact` works harder to keep fractions.
    """

    def __init__(self, inputs: Sequence[Fraction], exact: bool = False) -> None:
        self._zeros = [place for place, value in enumerate(inputs) if not value]
        self._at = cache(partial(_Values, inputs, exact))

    def solve(self, system: System, wanted: Iterable[int]) -> list[Number]:
        """The wanted variables, to 16 digits or better."""
        wanted = list(wanted)
        blocks = system.blocks(wanted, self._zeros)
        for digits in PRECISIONS:
            with precision(digits):
                values = self._at(digits)
                try:
                    for block in blocks:
                        if block.variables[0] not in values.known:
                            values.solve(block)
                except Diverges:
                    continue
                except OverBudget:
                    break
            if all(values.errors.get(variable, 0) <= TOLERANCE for variable in wanted):
                return [values.known.get(variable, Fraction(0)) for variable in wanted]
        raise Unsolved("the grammar's equations are too near to critical to be solved at this size")


def solve(
    system: System, inputs: Sequence[Fraction], wanted: Iterable[int], exact: bool = False
) -> list[Number]:
    return Solver(inputs, exact).solve(system, wanted)


class _Values:
    def __init__(self, inputs: Sequence[Fraction], exact: bool, digits: int) -> None:
        self.known: dict[int, Any] = dict(enumerate(inputs))
        self.errors: dict[int, Decimal] = {}  # relative; only for values that are not exact
        self._exact, self._unit = exact, Decimal(1).scaleb(1 - digits)

    def solve(self, block: Block) -> None:
        places = {variable: place for place, variable in enumerate(block.variables)}
        factors = {f for terms in block.equations for term in terms for f in term} - places.keys()
        exact, solution = None, None
        if self.errors.keys().isdisjoint(factors):
            exact = _polynomials(block, places, self.known, ONE)
            solution = self._in_fractions(exact, block.cyclic)
        if solution is None:
            solution, errors = self._in_decimals(block, places, factors)
            if exact and len(exact) <= SMALL_BLOCK and (guess := _recognise(exact, solution)):
                solution = guess
            else:
                self.errors.update(zip(block.variables, errors, strict=True))
        for variable, value in zip(block.variables, solution, strict=True):
            if bits(value) > MAX_BITS[self._exact]:
                value, self.errors[variable] = to_decimal(value), self._unit
            self.known[variable] = value

    def _in_fractions(self, polynomials: list[Polynomial], cyclic: bool) -> list[Any] | None:
        sums = (exact_sum([coefficient for coefficient, _ in p]) for p in polynomials)
        if not cyclic:
            return [next(sums)]
        linear = is_linear(polynomials)
        if all(total == 1 for total in sums) and (linear or side_of_one(jacobian(polynomials)) < 1):
            return [ONE] * len(polynomials)
        if not linear or (len(polynomials) > 8 * SMALL_BLOCK and not self._exact):
            return None
        constants = {i: exact_sum([c for c, x in p if not x]) for i, p in enumerate(polynomials)}
        try:
            factors = Elimination(jacobian(polynomials), Budget(EXACT_BUDGET[self._exact]))
        except OverBudget:
            return None
        return list(factors.solve(constants).values())

    def _in_decimals(
        self, block: Block, places: dict[int, int], factors: set[int]
    ) -> tuple[list[Any], list[Decimal]]:
        known = {factor: to_decimal(self.known[factor]) for factor in factors}
        polynomials = _polynomials(block, places, known, Decimal(1))
        if block.cyclic:
            x, inverse = newton(polynomials)
        else:
            x, inverse = [evaluate(polynomials[0], ())], lambda vector: vector
        unit, errors = rounding(polynomials), self.errors
        noise = [unit * value for value in x]
        if not errors.keys().isdisjoint(factors):
            for i, (terms, polynomial) in enumerate(zip(block.equations, polynomials, strict=True)):
                doubts = [
                    (coefficient * sum(errors[f] for f in term if f in errors), unknowns)
                    for term, (coefficient, unknowns) in zip(terms, polynomial, strict=True)
                ]
                noise[i] += evaluate(doubts, x)
        return x, [abs(error) / value for error, value in zip(inverse(noise), x, strict=True)]


def _polynomials(
    block: Block, places: dict[int, int], known: Mapping[int, Any], one: Number
) -> list[Polynomial]:
    """A block's equations with what is known multiplied out."""
    polynomials = []
    for terms in block.equations:
        polynomial: Polynomial = []
        for term in terms:
            values = [known[f] for f in term if f not in places and known[f] is not one] or [one]
            unknowns = tuple([places[factor] for factor in term if factor in places])
            polynomial.append((math.prod(values[1:], start=values[0]), unknowns))
        polynomials.append(polynomial)
    return polynomials


def _recognise(polynomials: list[Polynomial], x: list[Decimal]) -> list[Fraction] | None:
    """The simple fractions next to x, if they solve the equations exactly and are the least."""
    guess = [Fraction(float(value)).limit_denominator(10**6) for value in x]
    if not all(guess) or any(
        evaluate(p, guess) != g for p, g in zip(polynomials, guess, strict=True)
    ):
        return None
    return guess if side_of_one(jacobian(polynomials, guess)) < 1 else None
