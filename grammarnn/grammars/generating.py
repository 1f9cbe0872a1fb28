"""The generating function y(z) = sum over n of P(length = n) z^n, with SymPy.

Each non-terminal gives one polynomial equation, with z for every terminal. Linear equations are
solved outright, and y is rational. Otherwise the other unknowns are eliminated by resultants,
keeping at each step the one irreducible factor that the grammar's own solution satisfies.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import sympy
from sympy.polys.matrices import DomainMatrix

from grammarnn.errors import InputError
from grammarnn.grammars.branching import Branching
from grammarnn.grammars.grammar import Grammar
from grammarnn.grammars.lengths import coefficients
from grammarnn.grammars.numbers import Number, precision, to_decimal
from grammarnn.grammars.solver import solve

y, z = sympy.symbols("y z")

MAX_LINEAR, MAX_UNKNOWNS = 60, 40
#: The most monomials that a resultant may be able to hold; beyond it SymPy takes minutes.
MAX_MONOMIALS = 4000
#: Where solutions are told apart: a value of z with no special meaning.
PROBE = Fraction(7368, 10007)


@dataclass(frozen=True)
class GeneratingFunction:
    """`equation`, an irreducible polynomial in the SymPy symbols y and z, is 0 at y = y(z)."""

    grammar: Grammar
    equation: Any
    closed_form: Any  # y(z) if the equation's degree in y is 1 or 2, else None

    @property
    def rational(self) -> bool:
        return sympy.degree(self.equation, y) == 1

    def series(self, count: int) -> list[Number]:
        """The first coefficients: fractions, unless an empty rule makes them irrational."""
        return coefficients(self.grammar, count)


def generating_function(grammar: Grammar) -> GeneratingFunction:
    process = Branching(grammar)
    if not process.useful:
        return GeneratingFunction(grammar, y, sympy.Integer(0))
    symbols = sorted({birth.parent for birth in process.useful})
    linear = all(len(birth.children) < 2 for birth in process.useful)
    if len(symbols) > (limit := MAX_LINEAR if linear else MAX_UNKNOWNS):
        raise InputError(
            f"the generating function is limited to {limit} non-terminals of this kind"
        )
    _, *unknowns = sympy.ring([y, *sympy.symbols(f"x1:{len(symbols)}"), z], sympy.QQ)
    variables = dict(zip(symbols, unknowns, strict=False))
    equations = {symbol: -variable for symbol, variable in variables.items()}
    probed = list(grammar.weights)
    for rule, parent, children, tokens in process.useful:
        term = math.prod((variables[child] for child in children), start=unknowns[-1] ** tokens)
        equations[parent] += term * sympy.QQ(*grammar.weights[rule].as_integer_ratio())
        probed[rule] *= PROBE**tokens
    if linear:
        equation = _solve_linear(list(equations.values()))
    else:
        system = process.system()
        point = [*solve(system, probed, [system.given + symbol for symbol in symbols]), PROBE]
        equation = _eliminate(list(equations.values()), point)
    polynomial = sympy.Poly(equation, y, z).clear_denoms(convert=True)[1].primitive()[1]
    equation = (polynomial * sympy.sign(polynomial.LC())).as_expr()
    match sympy.Poly(equation, y).all_coeffs():
        case [a, b]:
            closed = sympy.factor(-b / a) if sympy.degree(a, z) < 12 else -b / a
        case [a, b, c]:
            with precision():
                value = sympy.Float(str(to_decimal(point[0])), 40)
            root = _square_root(b**2 - 4 * a * c)
            sign = sympy.sign(((2 * a * value + b) * root).evalf(30, subs={z: PROBE}))
            closed = sympy.factor_terms((-b + sign * root) / (2 * a))
        case _:
            closed = None
    return GeneratingFunction(grammar, equation, closed)


def _square_root(polynomial: Any) -> Any:
    """One with no corner between 0 and 1: squares are taken out, and not as absolute values."""
    constant, factors = sympy.sqf_list(polynomial, z)
    outside = math.prod(factor ** (power // 2) for factor, power in factors)
    inside = math.prod((factor ** (power % 2) for factor, power in factors), start=constant)
    return outside * sympy.sqrt(sympy.factor_terms(sympy.expand(inside)))


def _solve_linear(equations: list[Any]) -> Any:
    domain, size = sympy.ZZ[z], len(equations)
    rows = [[domain.zero] * (size + 1) for _ in equations]
    for row, equation in zip(rows, equations, strict=True):
        for (*powers, tokens), coefficient in equation.clear_denoms()[1].terms():
            row[[*powers, 1].index(1)] += int(coefficient) * domain.gens[0] ** tokens
    matrix = DomainMatrix(rows, (size, size + 1), domain)
    solution, denominator = matrix[:, :size].solve_den(matrix[:, size:], method="charpoly")
    above, below = (-solution[0, 0].element).cancel(denominator)
    return below.as_expr() * y - above.as_expr()


def _eliminate(equations: list[Any], point: list[Number]) -> Any:
    """The polynomial in the first and the last variable that vanishes with the equations."""
    ring = equations[0].ring
    equations = [_vanishing_factor(equation, point) for equation in equations]
    remaining = list(range(1, ring.ngens - 1))
    while remaining:
        place = min(remaining, key=lambda i: sum(e.degree(i) ** 2 for e in equations))
        remaining.remove(place)
        holding = sorted(
            (e for e in equations if e.degree(place)), key=lambda e: (e.degree(place), len(e))
        )
        equations = [equation for equation in equations if not equation.degree(place)]
        for other in holding[1:]:
            if resultant := _resultant(holding[0], other, place):
                equations.append(_vanishing_factor(resultant, point))
    for equation in equations:
        if equation.degree(0):
            return equation.as_expr()
    raise InputError("elimination found no equation for this grammar's generating function")


def _resultant(first: Any, second: Any, place: int) -> Any:
    ring, (m, n) = first.ring, (first.degree(place), second.degree(place))
    others = [i for i in range(ring.ngens) if i != place]
    degrees = {i: n * first.degree(i) + m * second.degree(i) for i in others}
    if (
        min(math.prod(d + 1 for d in degrees.values()), len(first) ** n * len(second) ** m)
        > MAX_MONOMIALS
    ):
        raise InputError("the equation of this grammar's generating function is too large to find")
    order = ring.clone(symbols=[ring.symbols[i] for i in (place, *others) if degrees.get(i, 1)])
    resultant = first.set_ring(order).resultant(second.set_ring(order))
    return resultant.set_ring(ring) if hasattr(resultant, "set_ring") else ring(resultant)


def _vanishing_factor(polynomial: Any, point: list[Number]) -> Any:
    ring = polynomial.ring
    present = ring.clone(symbols=[s for i, s in enumerate(ring.symbols) if polynomial.degree(i)])
    factors = [factor.set_ring(ring) for factor, _ in polynomial.set_ring(present).factor_list()[1]]

    def residual(factor: Any) -> Any:
        terms = [
            math.prod(
                (to_decimal(x) ** k for x, k in zip(point, powers, strict=True) if k),
                start=to_decimal(c),
            )
            for powers, c in factor.terms()
        ]
        return abs(sum(terms)) / sum(map(abs, terms))

    with precision():
        return min(factors, key=residual)
