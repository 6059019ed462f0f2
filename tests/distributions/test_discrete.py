"""Whether the discrete samplers follow their distributions, and their log_prob."""

import numpy as np
import pytest
from counts import COUNT_LAWS, MOST
from exact import exactly
from harness import DRAWS, FITS, FLOATS, SIGNIFICANCE, columns, misfit
from scipy import stats


def draw(driver, name, dtype, size, **options):
    """A row of int64 draws for each row of the grid."""
    law = COUNT_LAWS[name]
    rows = law.rows(dtype)
    # It has no float parameter, so only the result's type can ask for float64 arithmetic.
    result = np.float64 if (name, dtype) == ("Hypergeometric", np.float64) else None
    samples = driver.sample(name, law.columns(rows, dtype), (len(rows), size), result, **options)
    return zip(rows, samples.astype(np.int64), strict=True)


def uneven_cells(sample, cdf):
    """Pearson's test, which sees an error in a few masses that order statistics average away."""
    edges = np.unique(sample[:200])  # The rest of the sample is independent of them.
    counts = np.diff(np.searchsorted(np.sort(sample[200:]), edges, "right"), prepend=0)
    expected = np.diff(cdf(edges), prepend=0) * (sample.size - 200)
    counts, expected = counts[expected > 50], expected[expected > 50]
    chance = stats.chi2.sf(np.sum((counts - expected) ** 2 / expected), counts.size)
    return f"Pearson's test gives p = {chance:.2g}" if not chance >= SIGNIFICANCE else None


def uneven_bits(sample):
    """Each bit that is far below the distance over which the mass changes is set half the time."""
    if np.mean(sample[:1000] == sample[:1000].min()) > 0.005:
        sample = sample[sample > 2**20]  # Only a long tail has such bits.
    if sample.size < 1000:
        return None
    least, next_least = np.sort(sample[:1000])[[0, 20]].tolist()
    for bit in range(((next_least - least) // 1000).bit_length()):
        ones = np.count_nonzero(sample & (1 << bit))
        if 2 * stats.norm.sf(abs(2 * ones - sample.size) / sample.size**0.5) < SIGNIFICANCE:
            return f"bit {bit} is set in {ones} of {sample.size}"
    return None


def fault(name, row, sample):
    law = COUNT_LAWS[name]
    low, high = law.support(*row)
    if not low <= sample.min() <= sample.max() <= high:
        return f"draws go from {sample.min()} to {sample.max()}"
    if low == high:
        return None

    def cdf(k):
        return law.cdf(k, *row)

    def bounds(k):
        return np.where(k > low, cdf(np.maximum(k, low + 1) - 1), 0), cdf(k)

    return misfit(sample, bounds) or uneven_cells(sample, cdf) or uneven_bits(sample)


@pytest.mark.parametrize(("dtype", "form"), FITS)
@pytest.mark.parametrize("name", COUNT_LAWS)
def test_fit(driver, name, dtype, form):
    samples = draw(driver, name, dtype, DRAWS, form=form, seed=list(COUNT_LAWS).index(name))
    found = {row: fault(name, row, sample) for row, sample in samples}
    assert not any(found.values()), "\n".join(f"{r}: {m}" for r, m in found.items() if m)


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("Poisson", (3,)),
        ("Poisson", (10.5,)),
        ("Poisson", (1e6,)),
        ("Binomial", (21, 0.5)),
        ("Hypergeometric", (5, 7, 4)),
        # None of these is a float32, and rounding one would be plain to see.
        ("Poisson", (1e15 + 3e7,)),
        ("Binomial", (10**12, 1 - 1e-10)),
        ("Binomial", (10**17, 0.1)),
        ("LogSeries", (1 - 1e-12,)),
        ("Zipf", (1 + 1e-8,)),
    ],
)
def test_fit_of_a_long_run_from_host_numbers(driver, name, row):
    assert fault(name, row, driver.sample(name, row, (4 * DRAWS,), seed=100)) is None


def test_slightly_wrong_samplers_are_caught(driver):
    k = driver.sample("Poisson", [30], (8 * DRAWS,))
    assert fault("Poisson", (30,), k) is None
    assert fault("Poisson", (30.1,), k)
    # One in twenty-five of the draws of 30 becomes 31.
    assert fault("Poisson", (30,), k + ((k == 30) & (np.arange(k.size) % 25 == 0)))
    z = driver.sample("Normal", [1000, 1000**0.5], (8 * DRAWS,))
    assert fault("Poisson", (1000,), np.rint(z).astype(np.int64))
    wide = driver.sample("Poisson", [1e10], (DRAWS,))
    assert fault("Poisson", (1e10,), wide & ~1)


@pytest.mark.parametrize("form", ["zeros", "ones"])
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", COUNT_LAWS)
def test_extreme_words(driver, name, dtype, form):
    for row, (first, second) in draw(driver, name, dtype, 2, form=form):
        low, high = COUNT_LAWS[name].support(*row)
        assert low <= first == second <= high, row


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", COUNT_LAWS)
def test_log_prob_over_the_grid(driver, name, dtype):
    """At the least, a middling and the greatest of some draws, and far from them."""
    law = COUNT_LAWS[name]
    rows, samples = zip(*draw(driver, name, dtype, 1000), strict=True)
    far = np.tile([0, 1, 10**6, MOST], (len(rows), 1))
    points = np.hstack([np.sort(samples)[:, [0, 300, -1]], far])
    if dtype == np.float64 and law.integers == len(rows[0]):
        points = np.clip(points, -(2**53), 2**53).astype(dtype)  # Nothing else has the type.
    results = driver.log_prob(name, law.columns(rows, dtype), points)
    assert results.dtype == dtype

    wrong = []
    for row, ks, found in zip(rows, points.tolist(), results.tolist(), strict=True):
        low, high = law.support(*row)
        for k, result in zip(ks, found, strict=True):
            expected = exactly(law.log_mass, k, *row) if low <= k <= high else -np.inf
            # Terms as large as log(n) and log(p) are rounded too.
            logs = sum(abs(np.log(float(abs(p)))) for p in row if p)
            allowed = float(np.finfo(dtype).eps) * (16 * (1 + abs(expected)) + 4 * logs)
            if not (result == expected or abs(result - expected) <= allowed < np.inf):
                wrong.append((row, k, result, expected))
    assert not wrong, "\n".join(map(str, wrong))


@pytest.mark.parametrize(
    ("name", "rows", "reference"),
    [
        ("Integers", [(0, 1), (-1, 4)], stats.randint),
        ("Bernoulli", [(0,), (0.25,), (1,)], stats.bernoulli),
        ("Poisson", [(0,), (2.5,), (30,)], stats.poisson),
        ("Binomial", [(0, 0.5), (3, 0), (3, 1), (12, 0.75)], stats.binom),
        ("NegativeBinomial", [(0.5, 0.25), (4, 0.75)], stats.nbinom),
        ("Geometric", [(0.25,), (1,)], stats.geom),
        ("Hypergeometric", [(7, 5, 9), (3, 20, 6)], lambda g, b, n: stats.hypergeom(g + b, g, n)),
        ("LogSeries", [(0.25,), (0.875,)], stats.logser),
        ("Zipf", [(1.5,), (4,)], stats.zipf),
    ],
)
def test_log_prob_at_and_beyond_the_ends_of_the_support(driver, name, rows, reference):
    x = np.float32([*range(-2, 15), 0.5, 2.5, np.nan, -np.inf, np.inf])
    for row, result in zip(rows, driver.log_prob(name, columns(rows, np.float32), x), strict=True):
        with np.errstate(all="ignore"):
            expected = [*reference(*row).logpmf(x[:-2].astype(np.float64)), -np.inf, -np.inf]
        np.testing.assert_allclose(result, expected, rtol=2e-6, atol=2e-6, err_msg=str(row))
