"""log_prob of the continuous distributions, against SciPy and 330-digit textbook formulas."""

import numpy as np
import pytest
from exact import HALF, LOG_PI, exact, lgamma, ln, log_beta
from harness import FLOATS, HostError, columns
from laws import LAWS, Truncated
from scipy import special, stats


def gamma(x, a, scale):
    return (a - 1) * ln(x) - x / scale - a * ln(scale) - lgamma(a)


def f(x, m, n):
    return (
        (m * ln(m * x) + n * ln(n) - (m + n) * ln(m * x + n)) / 2 - ln(x) - log_beta(m / 2, n / 2)
    )


def triangular(x, left, mode, right):
    end = left if x < mode or mode == right else right
    return ln(2 * (x - end) / (mode - end) / (right - left))


def von_mises(x, mu, kappa):
    angle = x - np.angle(np.exp(1j * mu))
    return -2 * kappa * np.sin(angle / 2) ** 2 - np.log(2 * np.pi * special.i0e(kappa))


REFERENCES = {
    "Uniform": exact(lambda x, low, high: -ln(high - low)),
    "Normal": stats.norm.logpdf,
    "TruncatedNormal": lambda x, *row: Truncated(*row).logpdf(x),
    "LogNormal": lambda x, mean, sigma: stats.norm.logpdf(np.log(x), mean, sigma) - np.log(x),
    "Exponential": lambda x, scale: stats.expon.logpdf(x, 0, scale),
    "Gamma": exact(gamma),
    "Beta": exact(lambda x, a, b: (a - 1) * ln(x) + (b - 1) * ln(1 - x) - log_beta(a, b)),
    "ChiSquare": exact(lambda x, df: gamma(x, df / 2, 2)),
    "F": exact(f),
    "StudentT": exact(
        lambda x, n: -(n + 1) / 2 * ln(1 + x * x / n) - ln(n) / 2 - log_beta(HALF, n / 2)
    ),
    "Cauchy": exact(lambda x, loc, scale: ln(scale / (scale**2 + (x - loc) ** 2)) - LOG_PI),
    "Laplace": lambda x, loc, scale: -abs(x - loc) / scale - np.log(2 * scale),
    "Logistic": stats.logistic.logpdf,
    "Gumbel": stats.gumbel_r.logpdf,
    "Weibull": lambda x, a: np.where(x**a < np.inf, stats.weibull_min.logpdf(x, a), -np.inf),
    "Pareto": stats.lomax.logpdf,
    "Power": stats.powerlaw.logpdf,
    "Rayleigh": lambda x, scale: np.log(x) - 2 * np.log(scale) - (x / scale) ** 2 / 2,
    "Triangular": exact(triangular),
    "VonMises": von_mises,
    "Wald": exact(
        lambda x, mean, scale: (
            (ln(scale / (2 * x**3)) - LOG_PI - scale * (x - mean) ** 2 / (mean**2 * x)) / 2
        )
    ),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", REFERENCES)
def test_over_the_grid(driver, name, dtype):
    """At the least, the median and the greatest of some draws, and far from them."""
    info = np.finfo(dtype)
    rows = LAWS[name].rows(dtype)
    draws = np.sort(driver.sample(name, columns(rows, dtype), (len(rows), 1000)))
    far = np.tile(dtype([1e-25, 0.3, 1e25]), (len(rows), 1))
    points = np.hstack([draws[:, [0, 300, -1]], far])
    results = driver.log_prob(name, columns(rows, dtype), points)
    assert results.dtype == dtype

    wrong = []
    for row, x, result in zip(rows, points.astype(np.float64), results, strict=True):
        low, high = LAWS[name].support(*row)
        inside = (low < x) & (x < high) & (abs(x) >= info.tiny)
        x, result = x[inside], result[inside]
        if x.size == 0:
            continue
        with np.errstate(all="ignore"):
            expected = REFERENCES[name](x, *row)
            # Rounding x costs this much, and so does rounding a term like log(x) or log(scale).
            nudged = REFERENCES[name](x * (1 - float(info.eps)), *row)
            logs = abs(np.log(abs(x))) + sum(
                abs(np.log(abs(p))) for p in row if 0 < abs(p) < np.inf
            )
            allowed = 2 * abs(nudged - expected) + float(info.eps) * (
                16 * (1 + abs(expected)) + 4 * logs
            )
            close = (abs(result - expected) <= allowed) | (result == expected.astype(dtype))
        wrong += [(row, *case) for case in np.stack([x, result, expected], 1)[~close].tolist()]
    assert not wrong, "\n".join(map(str, wrong))


@pytest.mark.parametrize(
    ("name", "rows", "reference"),
    [
        ("Uniform", [(0, 1), (1, 3)], lambda low, high: stats.uniform(low, high - low)),
        ("Normal", [(1, 2)], stats.norm),
        (
            "TruncatedNormal",
            [(0, 1, 0, 1), (0, 1, -1, 2)],
            lambda _, __, *ends: stats.truncnorm(*ends),
        ),
        ("LogNormal", [(0, 2)], lambda _, sigma: stats.lognorm(sigma)),
        ("Exponential", [(2,)], lambda scale: stats.expon(0, scale)),
        ("Gamma", [(0.5, 2), (1, 2), (3, 2)], lambda a, scale: stats.gamma(a, 0, scale)),
        ("Beta", [(0.5, 3), (1, 3), (3, 1), (3, 0.5), (1, 1)], stats.beta),
        ("ChiSquare", [(1,), (2,), (3,)], stats.chi2),
        ("F", [(1, 4), (2, 4), (3, 4)], stats.f),
        ("StudentT", [(3,)], stats.t),
        ("Cauchy", [(1, 2)], stats.cauchy),
        ("Laplace", [(1, 2)], stats.laplace),
        ("Weibull", [(0.5,), (1,), (3,)], stats.weibull_min),
        ("Pareto", [(3,)], stats.lomax),
        ("Power", [(1,), (3,)], stats.powerlaw),
        ("Rayleigh", [(2,)], lambda scale: stats.rayleigh(0, scale)),
        ("Triangular", [(0, 0, 1), (0, 0.5, 1), (0, 1, 1)], lambda _, c, __: stats.triang(c)),
        ("VonMises", [(1, 2)], lambda mu, kappa: stats.vonmises(kappa, mu)),
        ("Wald", [(2, 3)], lambda mean, scale: stats.invgauss(mean / scale, 0, scale)),
    ],
)
def test_at_and_beyond_the_ends_of_the_support(driver, name, rows, reference):
    x = np.float32([-4, -1, 0, 0.5, 1, 2, 3, 7, np.nan, -np.inf, np.inf])
    for row, result in zip(rows, driver.log_prob(name, columns(rows, np.float32), x), strict=True):
        with np.errstate(all="ignore"):
            expected = [*reference(*row).logpdf(x[:-2].astype(np.float64)), -np.inf, -np.inf]
        np.testing.assert_allclose(result, expected, rtol=2e-6, atol=2e-6, err_msg=str(row))


@pytest.mark.parametrize(
    ("name", "row"), [("NoncentralChiSquare", (3, 1)), ("NoncentralF", (3, 4, 1))]
)
def test_no_closed_form(driver, name, row):
    with pytest.raises(HostError, match=f"{name} has no closed form"):
        driver.log_prob(name, row, np.float32([1]))
