"""The default device against the CPU. -s prints a table of the figures.

Each kernel costs a run of a compiler, so by default this draws float32 arrays from a sample of the
distributions. HEADROOM_TEST_SCALE above 1 adds the rest, float64 and the kernel form.
"""

import os
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pytest
from harness import DRAWS, FITS, FLOATS, FORMS, SCALE, columns

inf = np.inf

# Closed-form draws may differ by this, times the greater of 1 and their size. A greater difference
# is a flip: the devices took different sides of a comparison, as in accepting a proposal.
TOLERANCES = {np.float32: 1e-4, np.float64: 1e-11}
MAX_FLIP_RATE = 1e-4

# Each row takes a different path through its sampler.
EXACT = {"Uniform": [(0, 1)], "Integers": [(0, 10), (-(2**40), 2**40)], "Bernoulli": [(0.3,)]}
CLOSED_FORM = {
    "Normal": [(0, 1)],
    "LogNormal": [(0, 1)],
    "Exponential": [(1,)],
    "Cauchy": [(0, 1)],
    "Laplace": [(0, 1)],
    "Logistic": [(0, 1)],
    "Gumbel": [(0, 1)],
    "Weibull": [(0.5,), (3,)],
    "Pareto": [(1,), (3,)],
    "Power": [(0.5,), (3,)],
    "Rayleigh": [(1,)],
    "Triangular": [(0, 1, 3)],
}
MAY_FLIP = {
    "Gamma": [(0.1, 1), (1, 1), (10, 1), (1e6, 1)],
    "ChiSquare": [(1,), (5,)],
    "Beta": [(0.5, 0.5), (2, 5)],
    "StudentT": [(1,), (10,)],
    "F": [(1, 3), (10, 20)],
    "NoncentralChiSquare": [(0.5, 1), (3, 20)],
    "NoncentralF": [(3, 5, 2)],
    "TruncatedNormal": [(0, 1, -2, 2), (0, 1, 0, 0.5), (0, 1, 5, inf)],
    "VonMises": [(0, 0.1), (1, 50)],
    "Wald": [(1, 1), (1, 100)],
    "Poisson": [(3,), (30,), (1e4,)],
    "Binomial": [(20, 0.3), (1000, 0.4)],
    "NegativeBinomial": [(5, 0.3)],
    "Geometric": [(0.3,), (0.01,)],
    "Hypergeometric": [(5, 7, 4), (500, 700, 300)],
    "LogSeries": [(0.6,), (0.99,)],
    "Zipf": [(2,), (4,)],
}
ROWS = EXACT | CLOSED_FORM | MAY_FLIP

# Between them, these use every method that the others do.
SAMPLED = [*EXACT, "Normal", "Exponential", "Cauchy", "Gamma", "StudentT", "TruncatedNormal"]
SAMPLED += ["VonMises", "Poisson", "Binomial", "Hypergeometric", "Zipf"]
DENSITIES = ["Gamma", "TruncatedNormal", "Binomial"]
CALLS, TYPES = FITS[:1], FLOATS[:1]
if SCALE > 1:
    SAMPLED, CALLS, TYPES = list(ROWS), FITS, FLOATS
    DENSITIES = [name for name in ROWS if not name.startswith("Noncentral")]


@dataclass
class Tally:
    """The largest difference that is not a flip, and the flips among the draws."""

    largest: float = 0
    flips: int = 0
    draws: int = 0

    def __str__(self):
        return f"{self.largest:9.1e} {self.flips:6} /{self.draws:10}" if self.draws else ""


@pytest.fixture(scope="module")
def table():
    tallies = defaultdict(lambda: defaultdict(Tally))
    yield tallies
    device = os.environ.get("HEADROOM_DEVICE", "The default device")
    print(f"\n{device} against the CPU: largest difference, flips / draws")
    print(f"{'':20}{'float32':>30}{'float64':>30}")
    for name, row in tallies.items():
        print(f"{name:20}{row[np.float32]!s:>30}{row[np.float64]!s:>30}".rstrip())


def parameters(name, dtype):
    return columns(ROWS[name], np.int64 if name == "Integers" else dtype)


@pytest.mark.parametrize(("dtype", "form"), CALLS)
@pytest.mark.parametrize("name", SAMPLED)
def test_draws(driver, table, name, dtype, form):
    request = name, parameters(name, dtype), (len(ROWS[name]), DRAWS)
    x, y = (driver.sample(*request, form=form, device=device) for device in ("default", "cpu"))
    gap = abs(x - y) / np.maximum(1, abs(y)) if x.dtype == dtype else 1.0 * (x != y)
    is_close = gap <= TOLERANCES[dtype]
    flips = np.count_nonzero(~is_close)

    tally = table[name][dtype]
    tally.largest = max(tally.largest, gap[is_close].max(initial=0))
    tally.flips += flips
    tally.draws += gap.size

    if name in EXACT:
        np.testing.assert_array_equal(x, y)
    assert flips <= (MAX_FLIP_RATE * gap.size if name in MAY_FLIP else 0)


@pytest.mark.parametrize("form", FORMS)
def test_one_more_element_changes_none_of_the_others(driver, form):
    there = driver.sample("Uniform", [0, 1], (40_960,), form=form)
    on_cpu = driver.sample("Uniform", [0, 1], (40_961,), form=form, device="cpu")
    np.testing.assert_array_equal(there, on_cpu[:-1])


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("name", DENSITIES)
def test_log_prob(driver, name, dtype):
    given = parameters(name, dtype)
    points = driver.sample(name, given, (len(ROWS[name]), 100), device="cpu")
    x, y = (driver.log_prob(name, given, points, device=device) for device in ("default", "cpu"))
    tolerance = 160 * np.finfo(x.dtype).eps
    np.testing.assert_allclose(x, y, tolerance, tolerance)
