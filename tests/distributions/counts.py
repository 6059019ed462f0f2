"""The discrete distributions: grids of parameters, and their exact distribution functions.

SciPy is the reference, except for counts too large for its float64 arguments or its sums.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from math import isqrt

import numpy as np
from exact import lgamma, ln
from scipy import special, stats

MOST = 2**63 - 1


@dataclass
class CountLaw:
    grid: list[tuple[float, ...]]
    # Of an int64 array inside the support, and the parameters.
    cdf: Callable[..., object]
    # Of Decimals.
    log_mass: Callable[..., object]
    support: Callable[..., tuple[int, int]] = lambda *_: (0, MOST)
    # How many of the first parameters are int64.
    integers: int = 0
    only_float64: tuple[tuple[float, ...], ...] = ()

    def rows(self, dtype):
        """Each parameter as its type holds it."""
        rows = [*self.grid, *(self.only_float64 if dtype == np.float64 else ())]
        return [(*r[: self.integers], *(float(dtype(p)) for p in r[self.integers :])) for r in rows]

    def columns(self, rows, dtype):
        return [
            np.array(column, np.int64 if i < self.integers else dtype)[:, None]
            for i, column in enumerate(zip(*rows, strict=True))
        ]


def edgeworth(k, mean, variance, third_cumulant):
    """Within 0.1 / variance. `mean` is exact, and so is each distance from it."""
    sd = float(variance) ** 0.5
    z = np.array([float(int(point) - Fraction(mean)) + 0.5 for point in k]) / sd
    return special.ndtr(z) - stats.norm.pdf(z) * (z * z - 1) * float(third_cumulant) / (6 * sd**3)


def poisson_cdf(k, rate):
    return edgeworth(k, rate, rate, rate) if rate > 1e6 else stats.poisson.cdf(k, rate)


def binomial_cdf(k, n, p):
    p = Fraction(p)
    variance = n * p * (1 - p)
    if variance > 1e6:
        return edgeworth(k, n * p, variance, variance * (1 - 2 * p))
    if p > 0.5:
        return 1 - binomial_cdf(n - k - 1, n, 1 - p)
    if n > 2**40:  # Within p.
        return stats.poisson.cdf(k, float(n * p))
    return stats.binom.cdf(k, n, float(p))


def negative_binomial_cdf(k, n, p):
    if p < 1e-10:  # Within p.
        return special.gammainc(n, (k + 1.0) * p)
    if n * (1 - p) > 1e7:
        n, p = Fraction(n), Fraction(p)
        mean = n * (1 - p) / p
        return edgeworth(k, mean, mean / p, mean * (2 - p) / p**2)
    return stats.nbinom.cdf(k, n, p)


def hypergeometric_cdf(k, good, bad, taken):
    if good + bad < 10_000:
        return stats.hypergeom.cdf(k, good + bad, good, taken)
    # SciPy's time grows with the urn. This multiplies the ratios of neighbouring masses.
    low, high = hypergeometric_support(good, bad, taken)
    mean = good * taken // (good + bad)
    reach = 10 * isqrt(mean) + 100
    j = np.arange(max(low, mean - reach), min(high, mean + reach))
    ratios = (good - j) * (taken - j) / ((j + 1) * (bad - taken + j + 1))
    logs = np.append(0, np.cumsum(np.log(ratios)))
    sums = np.cumsum(np.exp(logs - logs.max()))
    return sums[np.clip(k - j[0], 0, j.size)] / sums[-1]


def hypergeometric_support(good, bad, taken):
    return max(0, taken - bad), min(good, taken)


def log_series_cdf(k, p):
    """Past 10,000 terms, the rest of the sum is an integral to within 1e-9."""
    head = np.cumsum(stats.logser.pmf(np.arange(1, 10_001), p))
    tail = special.exp1(-np.log(p) * (k + 0.5)) / -np.log1p(-p)
    return np.where(k <= head.size, head[np.minimum(k, head.size) - 1], 1 - tail)


def zipf_cdf(k, a):
    def beyond(k):
        return special.zeta(a, k + 1.0)

    return (beyond(0) - beyond(k)) / (beyond(0) - beyond(MOST))


def log_choose(n, k):
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def log_power(base, exponent):
    return exponent * ln(base) if exponent else 0


def from_one(*_):
    return 1, MOST


COUNT_LAWS = {
    "Integers": CountLaw(
        [
            *[(0, 1), (0, 2), (-3, 4), (0, 1000), (0, 2**25), (0, 3 * 2**30), (MOST - 5, MOST)],
            *[(-(2**62), 2**63 - 1), (-(2**63), 2**62 // 3), (-(2**63), MOST)],
        ],
        lambda k, low, high: np.array([(int(x) + 1 - low) / (high - low) for x in k]),
        lambda k, low, high: -ln(high - low),
        lambda low, high: (low, high - 1),
        integers=2,
    ),
    "Bernoulli": CountLaw(
        [(0,), (1e-30,), (1e-4,), (0.3,), (0.5,), (0.9999,), (1,)],
        stats.bernoulli.cdf,
        lambda k, p: ln(p if k else 1 - p),
        lambda p: (int(p == 1), int(p > 0)),
    ),
    "Poisson": CountLaw(
        [(r,) for r in (0, 1e-30, 1e-3, 1, 9.99, 10, 14.5, 100, 1e4, 1e6, 3e7, 1e10, 1e15, 2**62)],
        poisson_cdf,
        lambda k, rate: log_power(rate, k) - rate - lgamma(k + 1),
        lambda rate: (0, MOST if rate else 0),
    ),
    "Binomial": CountLaw(
        [
            *[(0, 0.5), (7, 0), (7, 1), (1, 0.9), (19, 0.5), (20, 0.5), (25, 0.6), (100, 0.3)],
            *[(1000, 0.999), (10**6, 1.01e-5), (10**9, 1 - 2**-24), (2**24 + 1, 0.3)],
            *[(10**12 + 1, 0.7), (10**18, 3e-18), (10**18, 3e-17), (MOST, 0.5), (MOST, 1e-9)],
        ],
        binomial_cdf,
        lambda k, n, p: log_choose(n, k) + log_power(p, k) + log_power(1 - p, n - k),
        lambda n, p: (n if p == 1 else 0, n if p > 0 else 0),
        integers=1,
        only_float64=((10**16, 1 - 2**-52),),
    ),
    "NegativeBinomial": CountLaw(
        [
            *[(1, 0.5), (5, 0.3), (0.1, 0.01), (1e-3, 1e-6), (1e-30, 0.5), (3, 1), (1e4, 0.999)],
            *[(1e7, 1 - 2**-24), (1e9, 0.5), (2.5, 1e-7), (30, 1e-15), (1e6, 1e-11)],
        ],
        negative_binomial_cdf,
        lambda k, n, p: log_choose(k + n - 1, k) + n * ln(p) + log_power(1 - p, k),
        lambda n, p: (0, MOST if p < 1 else 0),
        only_float64=((1e17, 0.25),),
    ),
    "Geometric": CountLaw(
        [(p,) for p in (1, 0.9999, 0.5, 0.1, 1e-3, 1e-5, 1e-8, 1e-12, 2**-57)],
        stats.geom.cdf,
        lambda k, p: ln(p) + log_power(1 - p, k - 1),
        lambda p: (1, MOST if p < 1 else 1),
    ),
    "Hypergeometric": CountLaw(
        [
            *[(0, 0, 0), (5, 0, 3), (5, 7, 12), (1, 1, 1), (5, 7, 4), (7, 5, 9), (50, 70, 30)],
            *[(3, 1000, 20), (10**9, 10, 10**8), (10**9, 10**9, 5), (10**5, 10**7, 10**6)],
            *[(10**9, 10**9, 10**9), (10**9, 10**9 - 1, 2 * 10**9 - 40)],
        ],
        hypergeometric_cdf,
        lambda k, good, bad, taken: (
            log_choose(good, k) + log_choose(bad, taken - k) - log_choose(good + bad, taken)
        ),
        hypergeometric_support,
        integers=3,
    ),
    "LogSeries": CountLaw(
        [(p,) for p in (1e-30, 1e-3, 0.3, 0.9, 0.999, 1 - 2**-24)],
        log_series_cdf,
        lambda k, p: k * ln(p) - ln(k) - ln(-ln(1 - p)),
        from_one,
        only_float64=((1 - 2**-53,),),
    ),
    "Zipf": CountLaw(
        [(a,) for a in (1 + 2**-23, 1.01, 1.2, 2, 3.5, 12, 1e4, 1e10)],
        zipf_cdf,
        lambda k, a: -a * ln(k) - ln(special.zeta(float(a))),
        from_one,
    ),
}
