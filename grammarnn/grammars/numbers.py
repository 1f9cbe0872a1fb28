"""Exact answers are fractions. The rest are decimals, whose exponents do not underflow."""

import math
from contextlib import AbstractContextManager
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from fractions import Fraction

Number = Fraction | Decimal

DIGITS = 40


def precision(digits: int = DIGITS) -> AbstractContextManager[Context]:
    """The setting for decimal arithmetic, whatever the caller's own."""
    return localcontext(Context(prec=digits, Emin=MIN_EMIN, Emax=MAX_EMAX))


def to_decimal(value: Number) -> Decimal:
    return value if isinstance(value, Decimal) else Decimal(value.numerator) / value.denominator


def common(values: list[Number]) -> list:
    """The values in one type, fractions if they all are, so that they can be combined."""
    return values if all(isinstance(v, Fraction) for v in values) else list(map(to_decimal, values))


def log(value: Number) -> float:
    rounded = float(value)
    if 1e-300 < rounded < 1e300:
        return math.log(rounded)
    if not value:
        return -math.inf
    if isinstance(value, Fraction):
        return math.log(value.numerator) - math.log(value.denominator)
    with precision():
        return math.log(value.scaleb(-value.adjusted())) + value.adjusted() * math.log(10)


def bits(value: object) -> int:
    """How large a fraction has grown; 0 for any other number."""
    if type(value) is not Fraction:
        return 0
    return value.numerator.bit_length() + value.denominator.bit_length()


def fraction_text(value: object) -> str | None:
    """`p/q` for a fraction of any size, and None for a rounded number."""
    if not isinstance(value, Fraction):
        return None
    return f"{Decimal(value.numerator)}/{Decimal(value.denominator)}".removesuffix("/1")


def number_text(value: Number, whole: bool = False) -> str:
    """Fifteen digits at any scale, and the fraction too if it is short or `whole` asks for it."""
    with precision(15):
        text = (
            f"{(+to_decimal(value)).normalize():g}"
            if not 1 <= value < 1e15
            else f"{float(value):.15g}"
        )
    fraction = fraction_text(value) if whole or bits(value) < 150 else None
    return f"{text} = {fraction}" if fraction and fraction != text else text


class OverBudget(Exception):
    """A method was stopped because another will be quicker, or because none will finish."""


class Budget:
    """A count of arithmetic operations. Unlike a clock, it makes every run take the same path."""

    def __init__(self, operations: float = math.inf) -> None:
        self.left = operations

    def spend(self, operations: float, sample: object = None) -> None:
        """Operations on numbers like `sample`; a fraction costs more, the longer it is."""
        size = bits(sample)
        self.left -= operations * (8 + size // 100 + (size // 1000) ** 2 if size else 1)
        if self.left < 0:
            raise OverBudget
