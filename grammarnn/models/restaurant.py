"""The tables of a Chinese restaurant: how many serve a dish that n customers eat.

With weight `alpha` on a new table for the dish, customer i (from 0) opens one with probability
alpha / (alpha + i).
"""

import math

from numpy.random import Generator

from grammarnn.compiled import inner


@inner
def digamma(x: float) -> float:
    total = 0.0
    while x < 6:
        total, x = total - 1 / x, x + 1
    square = 1 / (x * x)
    series = square * (1 / 12 - square * (1 / 120 - square * (1 / 252 - square / 240)))
    return total + math.log(x) - 0.5 / x - series


@inner
def draw_tables(customers: float, alpha: float, rng: Generator) -> float:
    """A draw of the number of tables, in time that grows with them and not with the customers."""
    tables, customer = min(customers, 1.0), 1.0
    while customer < customers:
        # Skip ahead at this customer's rate, which bounds the later ones', and then thin.
        later = customer + rng.standard_exponential() / math.log1p(alpha / customer)
        if not later < customers:
            break
        later = math.floor(later)
        tables += rng.random() * (alpha + later) < alpha + customer
        customer = later + 1
    return tables


@inner
def log_rising(alpha: float, customers: float) -> float:
    """log of alpha (alpha + 1) ... (alpha + customers - 1): the sum over all seatings."""
    return math.lgamma(alpha + customers) - math.lgamma(alpha)
