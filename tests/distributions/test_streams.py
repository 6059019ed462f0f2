"""Regression values that freeze each continuous distribution's stream, and invalid parameters."""

import json
from pathlib import Path

import numpy as np
import pytest
from harness import HostError, Job, KernelError, columns

inf, nan = np.inf, np.nan
FINITE, POSITIVE, NON_NEGATIVE = [nan, inf, -inf], [nan, inf, -1, 0], [nan, inf, -1]

# Each parameter's name, a valid value and some invalid ones.
SHIFTED = [("loc", 1, FINITE), ("scale", 2, NON_NEGATIVE)]
PARAMETERS = {
    "Uniform": [("low", -1, [*FINITE, 3]), ("high", 2, FINITE)],
    "Normal": [("mean", 1, FINITE), ("sd", 2, NON_NEGATIVE)],
    "TruncatedNormal": [
        ("mean", 0, FINITE),
        ("sd", 1, POSITIVE),
        ("low", 1, [nan, inf, 3, 4]),
        ("high", 3, [nan, -inf]),
    ],
    "LogNormal": [("mean", 0, FINITE), ("sigma", 1, NON_NEGATIVE)],
    "Exponential": [("scale", 2, NON_NEGATIVE)],
    "Gamma": [("shape", 0.5, NON_NEGATIVE), ("scale", 3, NON_NEGATIVE)],
    "Beta": [("a", 0.5, POSITIVE), ("b", 3, POSITIVE)],
    "ChiSquare": [("df", 3, POSITIVE)],
    "F": [("dfnum", 3, POSITIVE), ("dfden", 5, POSITIVE)],
    "NoncentralChiSquare": [("df", 3, POSITIVE), ("nonc", 2, NON_NEGATIVE)],
    "NoncentralF": [("dfnum", 3, POSITIVE), ("dfden", 5, POSITIVE), ("nonc", 2, NON_NEGATIVE)],
    "StudentT": [("df", 3, POSITIVE)],
    "Cauchy": SHIFTED,
    "Laplace": SHIFTED,
    "Logistic": SHIFTED,
    "Gumbel": SHIFTED,
    "Weibull": [("a", 2, NON_NEGATIVE)],
    "Pareto": [("a", 2, POSITIVE)],
    "Power": [("a", 2, POSITIVE)],
    "Rayleigh": [("scale", 2, NON_NEGATIVE)],
    "Triangular": [("left", 0, [*FINITE, 2]), ("mode", 1, [*FINITE, 4]), ("right", 3, FINITE)],
    "VonMises": [("mu", 1, FINITE), ("kappa", 2, NON_NEGATIVE)],
    "Wald": [("mean", 1, POSITIVE), ("scale", 2, POSITIVE)],
}


def valid(name):
    return [value for _, value, _ in PARAMETERS[name]]


def first_draws(driver, name):
    """Three for each type and form."""
    jobs = [
        Job(name, valid(name), (3,), dtype, form, seed=42)
        for dtype in (np.float32, np.float64)
        for form in ("array", "kernel")
    ]
    return np.concatenate(driver.run(jobs))


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_seed_keeps_its_stream(driver, name):
    """The values came from this library, so they show change, not correctness."""
    golden = json.loads(Path(__file__).with_name("golden.json").read_text())
    np.testing.assert_allclose(first_draws(driver, name), golden[name], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", PARAMETERS)
def test_host_numbers_and_arrays_draw_the_same(driver, name):
    from_arrays = driver.sample(name, columns([valid(name)], np.float32), (1, 1000))
    np.testing.assert_array_equal(driver.sample(name, valid(name), (1, 1000)), from_arrays)


@pytest.mark.parametrize("name", PARAMETERS)
def test_an_invalid_parameter_is_named(driver, name):
    for index, (parameter, _, invalid) in enumerate(PARAMETERS[name]):
        for value in invalid:
            row = valid(name)
            row[index] = value
            message = f"{name}: {parameter} is .*, but must be"
            with pytest.raises(HostError, match=message):
                driver.sample(name, row, (4,))
            with pytest.raises(KernelError, match=message):
                driver.sample(name, columns([valid(name), row], np.float32), (2, 4))


def test_a_triangle_needs_a_width(driver):
    with pytest.raises(HostError, match="left is 1, but must be less than right"):
        driver.sample("Triangular", [1, 1, 1], (4,))


@pytest.mark.parametrize("a", [1e-60, 1e60])
def test_a_host_number_beyond_float32_needs_float64(driver, a):
    with pytest.raises(HostError, match="ask for float64"):
        driver.sample("Pareto", [a], (4,))
    assert (driver.sample("Pareto", [a], (4,), np.float64) > 0).all()
