"""Whether the continuous samplers follow their distributions."""

import numpy as np
import pytest
from harness import DRAWS, FITS, FLOATS, columns, misfit
from laws import LAWS


def rounded(name, row, dtype):
    """The bounds for `misfit`. A draw stands for any number within four roundings of it."""
    law = LAWS[name]
    info = np.finfo(dtype)
    low, high = law.support(*row)

    def cdf(x):
        inside = law.cdf(np.clip(np.nan_to_num(x), low, high), *row)
        return np.where(x <= low, 0, np.where(x >= high, 1, inside))

    def bounds(draws):
        x = draws.astype(np.float64)
        # A device may flush what is below the smallest normal number to 0.
        slack = 4 * float(info.eps) * np.maximum(abs(x), law.origin(*row)) + float(info.tiny)
        # The largest finite value stands for all beyond it.
        return (
            np.where(draws == info.min, 0, cdf(x - slack)),
            np.where(draws == info.max, 1, cdf(x + slack)),
        )

    return bounds


def assert_in_support(name, row, sample):
    low, high = LAWS[name].support(*row)
    assert np.isfinite(sample).all(), row
    assert low <= float(sample.min()), row
    assert float(sample.max()) < high if name == "Uniform" else float(sample.max()) <= high, row


def assert_fits(name, rows, samples):
    for row, sample in zip(rows, samples, strict=True):
        assert_in_support(name, row, sample)
    found = {
        row: misfit(sample, rounded(name, row, sample.dtype))
        for row, sample in zip(rows, samples, strict=True)
    }
    assert not any(found.values()), "\n".join(f"{r}: {m}" for r, m in found.items() if m)


@pytest.mark.parametrize(("dtype", "form"), FITS)
@pytest.mark.parametrize("name", LAWS)
def test_fit(driver, name, dtype, form):
    rows = LAWS[name].rows(dtype)
    seed = list(LAWS).index(name)
    samples = driver.sample(name, columns(rows, dtype), (len(rows), DRAWS), form=form, seed=seed)
    assert samples.dtype == dtype
    assert_fits(name, rows, samples)


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("Normal", (0, 1)),
        ("Exponential", (1,)),
        ("Gumbel", (0, 1)),
        ("Gamma", (0.25, 1)),
        ("Gamma", (1, 1)),
        ("Gamma", (100, 1)),
        ("StudentT", (3,)),
        ("TruncatedNormal", (0, 1, 0.5, np.inf)),
        ("VonMises", (0, 4)),
    ],
)
def test_fit_of_a_long_run_from_host_numbers(driver, name, row):
    sample = driver.sample(name, row, (8 * DRAWS,), seed=100)
    assert sample.dtype == np.float32
    assert_fits(name, [row], [sample])


def test_slightly_wrong_samplers_are_caught(driver):
    def is_caught(name, row, sample):
        return misfit(sample.astype(np.float32), rounded(name, row, np.float32)) is not None

    assert is_caught("Gamma", (2, 1), driver.sample("Gamma", [2.05, 1], (DRAWS,)))
    assert is_caught("Normal", (0, 1), driver.sample("StudentT", [30], (DRAWS,)))
    z = driver.sample("Normal", [0, 1], (32 * DRAWS,)).astype(np.float64)
    assert not is_caught("Normal", (0, 1), z)
    assert is_caught("Normal", (0, 1), z * 1.01)
    assert is_caught("Normal", (0, 1), np.clip(z, -4.2, 4.2))
    # Marsaglia and Tsang's proposal, with no rejection.
    d = 5 - 1 / 3
    assert is_caught("Gamma", (5, 1), d * np.maximum(1 + z / np.sqrt(9 * d), 0) ** 3)


@pytest.mark.parametrize("form", ["zeros", "ones"])
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", LAWS)
def test_extreme_words(driver, name, dtype, form):
    """Every word is the same, so a rejection loop that fails once runs to its cap."""
    rows = LAWS[name].rows(dtype)
    samples = driver.sample(name, columns(rows, dtype), (len(rows), 2), form=form)
    assert (samples[:, 0] == samples[:, 1]).all(), "the words were not rigged"
    for row, sample in zip(rows, samples, strict=True):
        assert_in_support(name, row, sample)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", LAWS)
def test_no_valid_parameters_give_nan(driver, name, dtype):
    info = np.finfo(dtype)
    sizes = [info.tiny, 1e-10, 1, 1e10, info.max]
    count = len(LAWS[name].rows(dtype)[0])
    rows = np.stack(np.meshgrid(*[sizes] * count), -1).reshape(-1, count)
    if name in ("Uniform", "Triangular", "TruncatedNormal"):
        first = 2 if name == "TruncatedNormal" else 0
        rows[:, first] *= np.where(rows[:, first] < rows[:, first + 1], 1, -1)
        rows = rows[(rows[:, first:-1] <= rows[:, first + 1 :]).all(axis=1)]
    samples = driver.sample(name, columns(rows, dtype), (len(rows), 256))
    for row, sample in zip(rows.astype(dtype).tolist(), samples.astype(np.float64), strict=True):
        low, high = LAWS[name].support(*row)
        assert ((low <= sample) & (sample <= high)).all(), row
    if not name.startswith("Noncentral"):
        densities = driver.log_prob(name, columns(rows, dtype), samples)
        assert rows[np.isnan(densities).any(axis=1)].tolist() == []


@pytest.mark.parametrize(
    ("name", "row", "point"),
    [
        ("Uniform", (3, 3), 3),
        *[(name, (3, 0), 3) for name in ("Normal", "Cauchy", "Laplace", "Logistic", "Gumbel")],
        *[(name, (0,), 0) for name in ("Exponential", "Rayleigh", "Weibull")],
        ("LogNormal", (0, 0), 1),
        ("Gamma", (0, 2), 0),
        ("Gamma", (-0.0, 2), 0),
        ("Gamma", (2, 0), 0),
    ],
)
def test_degenerate_parameters_give_a_point_mass(driver, name, row, point):
    assert (driver.sample(name, row, (1000,)) == point).all()
    densities = driver.log_prob(name, row, np.float32([point - 1, point, point + 1]))
    assert densities.tolist() == [-np.inf, np.inf, -np.inf]


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("Uniform", (0, 1)),
        ("Uniform", (0.7, 0.7012)),
        ("Uniform", (-1e6, 1e6)),
        ("Triangular", (0.7, 0.7, 0.7012)),
        ("TruncatedNormal", (0, 1, 0.7, 0.7012)),
        ("VonMises", (3.1415, 100)),
        ("Cauchy", (0, 1000)),
    ],
)
def test_rounding_to_a_narrower_type_stays_in_the_support(driver, name, row):
    for given, result in [(np.float32, np.float16), (np.float64, np.float32)]:
        for form in ("array", "zeros", "ones"):
            sample = driver.sample(name, columns([row], given), (1, 1 << 16), result, form=form)
            assert sample.dtype == result
            assert_in_support(name, [float(given(p)) for p in row], sample)
