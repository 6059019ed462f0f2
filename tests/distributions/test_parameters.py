"""What each distribution accepts, and what it says of the rest."""

import numpy as np
import pytest
from harness import HostError, KernelError, columns

inf, nan = np.inf, np.nan
FINITE, POSITIVE, NON_NEGATIVE = [nan, inf, -inf], [nan, inf, -1, 0], [nan, inf, -1]
PROBABILITY, WHOLE = [nan, -0.1, 1.5], [nan, inf, 2.5, 1e19]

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
    "Integers": [("low", 0, [*WHOLE, 10, 11]), ("high", 10, WHOLE)],
    "Bernoulli": [("p", 0.3, PROBABILITY)],
    "Poisson": [("rate", 3, [*NON_NEGATIVE, 5e18])],
    "Binomial": [("n", 10, [*WHOLE, -1]), ("p", 0.3, PROBABILITY)],
    "NegativeBinomial": [("n", 2.5, POSITIVE), ("p", 0.3, [*PROBABILITY, 0])],
    "Geometric": [("p", 0.3, [*PROBABILITY, 0, 1e-18])],
    "Hypergeometric": [
        ("ngood", 5, [*WHOLE, -1, 2e9]),
        ("nbad", 7, [*WHOLE, -1, 2e9]),
        ("nsample", 4, [*WHOLE, -1]),
    ],
    "LogSeries": [("p", 0.3, [*PROBABILITY, 1])],
    "Zipf": [("a", 2, [*POSITIVE, 1])],
}


def valid(name):
    return [value for _, value, _ in PARAMETERS[name]]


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


def test_an_error_in_a_kernel_gives_the_line_and_the_value(driver):
    with pytest.raises(KernelError, match=r"catalogue.hpp:\d+: Gamma: shape is -2.5, but must be"):
        driver.sample("Gamma", [np.float32([1, -2.5, 3]), 1], (3,), form="kernel")


@pytest.mark.parametrize(
    ("name", "row", "dtype", "message"),
    [
        ("Hypergeometric", (5, 7, 13), None, "nsample is 13, but must be at most ngood"),
        ("NegativeBinomial", (10, 1e-18), None, "p is .*too small for this n"),
        ("NegativeBinomial", (1e10, 0.5), None, "give float64 parameters"),
        ("Poisson", (1000,), np.int8, "does not fit int8"),
        ("Poisson", (1e6,), np.float16, "does not fit float16"),
        ("Integers", (-1, 5), np.uint32, "-1 does not fit uint32"),
        ("Integers", (0, 257), np.uint8, "256 does not fit uint8"),
    ],
)
def test_a_limit_on_the_draw_is_an_error(driver, name, row, dtype, message):
    with pytest.raises(KernelError, match=f"{name}: .*{message}"):
        driver.sample(name, row, (4,), dtype)


@pytest.mark.parametrize("name", PARAMETERS)
def test_the_type_of_a_draw(driver, name):
    counts = list(PARAMETERS)[list(PARAMETERS).index("Integers") :]
    fixed = np.bool_ if name == "Bernoulli" else np.int64 if name in counts else None
    assert driver.sample(name, valid(name), (1,)).dtype == (fixed or np.float32)
    for given in (np.float16, np.float64):
        sample = driver.sample(name, columns([valid(name)], given), (1, 1))
        assert sample.dtype == (fixed or given)
