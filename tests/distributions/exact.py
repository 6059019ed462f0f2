"""Arithmetic to 330 digits, in which a textbook formula for a density does not cancel."""

import decimal
from decimal import Decimal
from functools import cache, partial

import numpy as np

decimal.getcontext().prec = 330
HALF = Decimal("0.5")
LOG_PI = Decimal("1.144729885849400174143427351353058711647294812915311571513623")


@cache
def ln(x):
    return Decimal(x).ln()


@cache
def lgamma(x):
    """By Stirling's series, to within 1e-20."""
    product = Decimal(1)
    while x < 100:
        product, x = product * x, x + 1
    series = 1 / (12 * x) - 1 / (360 * x**3) + 1 / (1260 * x**5) - 1 / (1680 * x**7)
    return (x - HALF) * ln(x) - x + (ln(2) + LOG_PI) / 2 + series - ln(product)


def log_beta(a, b):
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def exactly(formula, *numbers):
    return float(formula(*map(Decimal, numbers)))


def exact(formula):
    return np.vectorize(partial(exactly, formula))
