"""The default device against the CPU, for every distribution. -s prints a table of the figures.

Each kernel costs a run of a compiler, so by default this draws float32 arrays, and takes the
densities of a few. HEADROOM_TEST_SCALE above 1 adds float64, the kernel form and the rest.
"""

import os
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pytest
from harness import DRAWS, FITS, FLOATS, SCALE, Job, columns

inf = np.inf

# Closed-form draws may differ by this, times the greater of 1 and their size. A greater difference
# is a flip: the devices took different sides of a comparison, as in accepting a proposal.
TOLERANCES = {np.float32: 1e-4, np.float64: 1e-11}
MAX_FLIP_RATE = 1e-4

# Each group is one kernel. Each row takes a different path through its sampler.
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
MAY_FLIP = [
    {
        "Gamma": [(0.1, 1), (1, 1), (10, 1), (1e6, 1)],
        "ChiSquare": [(1,), (5,)],
        "Beta": [(0.5, 0.5), (2, 5)],
        "StudentT": [(1,), (10,)],
    },
    {
        "F": [(1, 3), (10, 20)],
        "NoncentralChiSquare": [(0.5, 1), (3, 20)],
        "NoncentralF": [(3, 5, 2)],
    },
    {
        "TruncatedNormal": [(0, 1, -2, 2), (0, 1, 0, 0.5), (0, 1, 5, inf)],
        "VonMises": [(0, 0.1), (1, 50)],
        "Wald": [(1, 1), (1, 100)],
    },
    {
        "Poisson": [(3,), (30,), (1e4,)],
        "Binomial": [(20, 0.3), (1000, 0.4)],
        "NegativeBinomial": [(5, 0.3)],
    },
    {
        "Geometric": [(0.3,), (0.01,)],
        "Hypergeometric": [(5, 7, 4), (500, 700, 300)],
        "LogSeries": [(0.6,), (0.99,)],
        "Zipf": [(2,), (4,)],
    },
]

CALLS = FITS if SCALE > 1 else FITS[:1]
DENSITIES = [EXACT | CLOSED_FORM, *(MAY_FLIP if SCALE > 1 else MAY_FLIP[:1])]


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


def parameters(name, rows, dtype):
    """Every distribution gets twelve rows, since only arrays of one shape share a kernel."""
    return columns(rows * (12 // len(rows)), np.int64 if name == "Integers" else dtype)


def on_both_devices(driver, jobs):
    return zip(driver.run(jobs("default")), driver.run(jobs("cpu")), strict=True)


def compare(driver, table, group, dtype, form):
    """Gives each distribution's tally."""

    def jobs(device):
        return [
            Job(name, parameters(name, rows, dtype), (12, DRAWS // 4), form=form, device=device)
            for name, rows in group.items()
        ]

    for name, (x, y) in zip(group, on_both_devices(driver, jobs), strict=True):
        gap = abs(x - y) / np.maximum(1, abs(y)) if x.dtype == dtype else 1.0 * (x != y)
        is_close = gap <= TOLERANCES[dtype]
        tally = table[name][dtype]
        tally.largest = max(tally.largest, gap[is_close].max(initial=0))
        tally.flips += np.count_nonzero(~is_close)
        tally.draws += gap.size
    return {name: table[name][dtype] for name in group}


@pytest.mark.parametrize(("dtype", "form"), CALLS)
def test_closed_form_draws_are_equal_or_close(driver, table, dtype, form):
    tallies = compare(driver, table, EXACT | CLOSED_FORM, dtype, form)
    assert [name for name, tally in tallies.items() if tally.flips] == []
    assert [name for name in EXACT if tallies[name].largest] == []


@pytest.mark.parametrize(("dtype", "form"), CALLS)
@pytest.mark.parametrize("group", MAY_FLIP, ids="-".join)
def test_other_draws_are_close_but_for_rare_flips(driver, table, group, dtype, form):
    tallies = compare(driver, table, group, dtype, form)
    assert [name for name, t in tallies.items() if t.flips > MAX_FLIP_RATE * t.draws] == []


@pytest.mark.parametrize("form", ["array", "kernel"])
def test_one_more_element_changes_none_of_the_others(driver, form):
    there = driver.sample("Uniform", [0, 1], (40_960,), form=form)
    on_cpu = driver.sample("Uniform", [0, 1], (40_961,), form=form, device="cpu")
    np.testing.assert_array_equal(there, on_cpu[:-1])


@pytest.mark.parametrize("dtype", FLOATS if SCALE > 1 else FLOATS[:1])
@pytest.mark.parametrize("group", DENSITIES, ids=lambda group: next(iter(group)))
def test_densities_are_close(driver, group, dtype):
    given = {
        name: parameters(name, rows, dtype)
        for name, rows in group.items()
        if not name.startswith("Noncentral")
    }
    points = driver.run([Job(name, row, (12, 100), device="cpu") for name, row in given.items()])

    def jobs(device):
        return [
            Job(name, [*row, x], form="log_prob", device=device)
            for (name, row), x in zip(given.items(), points, strict=True)
        ]

    for name, (x, y) in zip(given, on_both_devices(driver, jobs), strict=True):
        tolerance = 160 * np.finfo(x.dtype).eps
        np.testing.assert_allclose(x, y, tolerance, tolerance, err_msg=name)
