"""The default device against the CPU, for every distribution in float32. -s prints the figures."""

import numpy as np
import pytest
from harness import DRAWS, Job, columns

inf = np.inf

# Closed-form draws may differ by this, times the greater of 1 and their size. A greater difference
# is a flip: the devices took different sides of a comparison, as in accepting a proposal.
TOLERANCE = 1e-4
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


def parameters(name, rows):
    """Every distribution gets twelve rows, since only arrays of one shape share a kernel."""
    return columns(rows * (12 // len(rows)), np.int64 if name == "Integers" else np.float32)


def on_both_devices(driver, jobs):
    return zip(driver.run(jobs("default")), driver.run(jobs("cpu")), strict=True)


def differences(driver, group, form="array"):
    def jobs(device):
        return [
            Job(name, parameters(name, rows), (12, DRAWS // 4), form=form, device=device)
            for name, rows in group.items()
        ]

    for name, (x, y) in zip(group, on_both_devices(driver, jobs), strict=True):
        gap = abs(x.astype(np.float64) - y)
        if x.dtype == np.float32:
            gap /= np.maximum(1, abs(y))
        flipped = ~(gap <= TOLERANCE)
        print(f"\n{name:20} {form:7} largest difference {gap[~flipped].max():.1e}, ", end="")
        print(f"flips {flipped.sum()} in {gap.size} ({flipped.mean():.1e})", end="")
        yield name, gap


@pytest.mark.parametrize("form", ["array", "kernel"])
def test_exact_draws_are_equal(driver, form):
    for name, gap in differences(driver, EXACT, form):
        assert gap.max() == 0, name


@pytest.mark.parametrize("form", ["array", "kernel"])
def test_closed_form_draws_are_close(driver, form):
    for name, gap in differences(driver, CLOSED_FORM, form):
        assert gap.max() <= TOLERANCE, name


@pytest.mark.parametrize("group", MAY_FLIP, ids="-".join)
def test_other_draws_are_close_but_for_rare_flips(driver, group):
    for name, gap in differences(driver, group):
        assert np.mean(~(gap <= TOLERANCE)) <= MAX_FLIP_RATE, name


@pytest.mark.parametrize("group", [EXACT | CLOSED_FORM, *MAY_FLIP], ids="-".join)
def test_densities_are_close(driver, group):
    names = [name for name in group if not name.startswith("Noncentral")]
    given = [parameters(name, group[name]) for name in names]
    points = driver.run(
        [Job(n, p, (12, 100), device="cpu") for n, p in zip(names, given, strict=True)]
    )

    def jobs(device):
        return [
            Job(name, [*row, x], form="log_prob", device=device)
            for name, row, x in zip(names, given, points, strict=True)
        ]

    for name, (x, y) in zip(names, on_both_devices(driver, jobs), strict=True):
        np.testing.assert_allclose(x, y, rtol=2e-5, atol=2e-5, err_msg=name)
