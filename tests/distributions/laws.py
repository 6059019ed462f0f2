"""The continuous distributions: grids of parameters, and their exact distribution functions.

A grid has a function of the float type, so that each type is taken to the ends of its own range.
SciPy is the reference, except where its formula overflows or cancels.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import integrate, special, stats

inf = np.inf


@dataclass
class Law:
    # From (tiny, huge, sharp) to rows of parameters. `tiny` and `huge` are near the ends of the
    # type's range. A shape of `sharp` leaves a peak some hundreds of floats wide.
    grid: Callable[..., list[tuple[float, ...]]]
    cdf: Callable[..., object]
    support: Callable[..., tuple[float, float]] = lambda *_: (0, inf)
    # The size of the terms that are added up to make a draw, whose rounding it inherits.
    origin: Callable[..., float] = lambda *_: 0

    def rows(self, dtype):
        """Each parameter as the type holds it."""
        extremes = (1e-30, 1e30, 1e9) if dtype == np.float32 else (1e-290, 1e290, 1e14)
        return [tuple(float(dtype(p)) for p in row) for row in self.grid(*extremes)]


def everywhere(*_):
    return -inf, inf


def unit_interval(*_):
    return 0, 1


def shifted(reference):
    return Law(
        lambda tiny, huge, _: [(0, 1), (-3, 0.25), (0, tiny), (huge, huge), (1000, 1)],
        reference.cdf,
        everywhere,
        lambda loc, scale: abs(loc) + scale,
    )


def scaled(reference):
    return Law(lambda tiny, huge, _: [(1,), (tiny,), (huge,)], lambda x, s: reference.cdf(x / s))


def shapes(tiny, huge, sharp):
    return [(a,) for a in (tiny, 1e-3, 0.1, 0.5, 1, 2, 7.5, 300, 1e5, sharp, huge)]


def beta_cdf(log_odds, a, b):
    """At the point with these odds, which may be nearer to 0 or 1 than any float64."""

    def lower(log_odds, a, b):
        leading_term = np.exp(a * log_odds - np.log(a) - special.betaln(a, b))
        return np.where(
            log_odds < -700, leading_term, special.betainc(a, b, special.expit(log_odds))
        )

    return np.where(log_odds < 0, lower(log_odds, a, b), 1 - lower(-log_odds, b, a))


def gamma_cdf(x, shape, scale):
    log_z = np.log(x) - np.log(scale)
    if shape > 1e5:  # Wilson and Hilferty's cube root, within 0.01 / shape.
        return special.ndtr(3 * shape**0.5 * (np.cbrt(x / scale / shape) - 1 + 1 / (9 * shape)))
    leading_term = np.exp(shape * log_z - special.gammaln(shape + 1))
    return np.where(log_z < -700, leading_term, special.gammainc(shape, x / scale))


def f_cdf(x, dfnum, dfden):
    return beta_cdf(np.log(x) + (np.log(dfnum) - np.log(dfden)), dfnum / 2, dfden / 2)


def student_cdf(x, df):
    if df > 1e20:
        return special.ndtr(x)
    return 0.5 + np.sign(x) * beta_cdf(2 * np.log(abs(x)) - np.log(df), 0.5, df / 2) / 2


def poisson_mixture(cdf_given_count, nonc):
    counts = np.arange(stats.poisson.isf(1e-15, nonc / 2) + 1 if nonc > 0 else 1)
    return sum(stats.poisson.pmf(k, nonc / 2) * cdf_given_count(k) for k in counts)


def noncentral_chi_square_cdf(x, df, nonc):
    if nonc > 1e8:  # Its root is normal to within df / sqrt(nonc).
        return special.ndtr((x - nonc - df) / (np.sqrt(x) + np.sqrt(nonc)))
    if nonc > 100:
        return stats.ncx2.cdf(x, df, nonc)
    return poisson_mixture(lambda k: gamma_cdf(x, df / 2 + k, 2), nonc)


def noncentral_f_cdf(x, dfnum, dfden, nonc):
    log_odds = np.log(x) + (np.log(dfnum) - np.log(dfden))
    return poisson_mixture(lambda k: beta_cdf(log_odds, dfnum / 2 + k, dfden / 2), nonc)


def integral(function, start, stop):
    return integrate.quad(function, start, stop, epsabs=0, epsrel=1e-13)[0]


class Truncated:
    """By quadrature from the interval's highest point. SciPy's cancels in narrow or far ones."""

    def __init__(self, mean, sd, low, high):
        self.peak = min(max(mean, low), high)
        self.sd = sd
        self.slope = (self.peak - mean) / sd
        reach = 40 * sd / max(1, abs(self.slope))
        self.start, self.stop = max(low - self.peak, -reach), min(high - self.peak, reach)
        self.width = self.stop - self.start
        self.mass = self.mass_up_to(1)

    def log_height(self, offset):
        return -offset / self.sd * (self.slope + offset / self.sd / 2)

    def mass_up_to(self, part):
        return integral(lambda s: np.exp(self.log_height(self.start + s * self.width)), 0, part)

    def cdf(self, x):
        parts = np.clip((x - self.peak - self.start) / self.width, 0, 1)
        return np.array([self.mass_up_to(part) for part in parts]) / self.mass

    def logpdf(self, x):
        return self.log_height(x - self.peak) - np.log(self.mass) - np.log(self.width)


def von_mises_cdf(x, mu, kappa):
    """From -pi."""
    reach = min(np.pi, 15 / np.sqrt(kappa)) if kappa > 0 else np.pi

    def mass_up_to(part):
        return integral(lambda s: np.exp(-2 * kappa * np.sin(reach * s / 2) ** 2), 0, part)

    def wound(angle):
        turns = np.round(angle / (2 * np.pi))
        part = np.clip((angle - 2 * np.pi * turns) / reach, -1, 1)
        return turns + mass_up_to(part) / whole

    whole = 2 * mass_up_to(1)
    return np.array([wound(point - mu) for point in x]) - wound(-np.pi - mu)


def wald_cdf(x, mean, scale):
    root = np.sqrt(scale) / np.sqrt(x)
    below, above = root * ((x - mean) / mean), root * (x / mean + 1)
    return special.ndtr(below) + np.exp(-(below**2) / 2) * special.erfcx(above / np.sqrt(2)) / 2


def fraction(x, low, high):
    return (x / 2 - low / 2) / (high / 2 - low / 2)


def widest(huge):
    return 3e38 if huge < 1e38 else 1.7e308


LAWS = {
    "Uniform": Law(
        lambda tiny, huge, _: [
            (0, 1),
            (-2, 5),
            (0, tiny),
            (1000, 1001),
            (-widest(huge), widest(huge)),
        ],
        fraction,
        lambda low, high: (low, high),
        lambda low, high: max(abs(low), abs(high)),
    ),
    "Normal": shifted(stats.norm),
    "TruncatedNormal": Law(
        lambda tiny, huge, _: [
            *[(0, 1, -inf, inf), (0, 1, -1.01, 1.02), (0, 1, -0.99, inf), (0, 1, -0.9, 0.9)],
            *[(2, 3, 2, inf), (2, 3, -inf, 1), (0, 1, 0.5, 0.9), (0, 1, 1, 3), (0, 1, 3, 3.4)],
            *[(0, 1, 5.5, 1e6), (0, 1, -41, -40), (-1e6, 1, 0, inf), (-1e15, 1, 0, 1e-15)],
            *[(0, 1, 2, 2.001), (5, 1, -tiny, tiny), (0, huge, tiny, 3 * tiny)],
            *[(0, tiny, 2 * tiny, 1), (huge, huge, -huge, 1)],
        ],
        lambda x, *row: Truncated(*row).cdf(x),
        lambda mean, sd, low, high: (low, high),
        lambda mean, sd, low, high: min(sd, high - low) if low < mean < high else 0,
    ),
    "LogNormal": Law(
        lambda *_: [(0, 1), (3, 1e-3), (-60, 5), (0, 1000)],
        lambda x, mean, sigma: stats.norm.cdf(np.log(x), mean, sigma),
    ),
    "Exponential": scaled(stats.expon),
    "Gamma": Law(
        lambda tiny, huge, sharp: [
            *[(a, 1) for (a,) in shapes(tiny, huge, sharp)],
            *[(0.999, 3), (1.001, tiny), (0.01, huge), (sharp, tiny)],
        ],
        gamma_cdf,
    ),
    "Beta": Law(
        lambda tiny, huge, sharp: [
            *[(1, 1), (0.5, 0.5), (2, 5), (0.3, 4), (40, 0.7), (1e-3, 1e-3), (1e-5, 3e-5)],
            *[(tiny, 3 * tiny), (2, sharp), (1e5, 2), (0.01, 1e6), (1e9, 3e9)],
        ],
        lambda x, a, b: beta_cdf(special.logit(x), a, b),
        unit_interval,
    ),
    "ChiSquare": Law(shapes, lambda x, df: gamma_cdf(x, df / 2, 2)),
    "F": Law(
        lambda tiny, huge, sharp: [
            *[(1, 1), (2, 7), (30, 0.5), (0.01, 0.02), (tiny, 3 * tiny), (1e-3, sharp)],
            *[(3, sharp), (sharp, 3), (1e8, 3e8)],
        ],
        f_cdf,
    ),
    "NoncentralChiSquare": Law(
        lambda tiny, huge, sharp: [
            *[(3, 0), (3, 2), (1, 1), (0.5, 0.1), (0.01, 4), (tiny, 1), (2, tiny), (0.3, 60)],
            *[(1e4, 10), (5, 1e4), (0.5, sharp), (1, huge)],
        ],
        noncentral_chi_square_cdf,
    ),
    "NoncentralF": Law(
        lambda *_: [(3, 5, 0), (3, 5, 2), (0.5, 0.5, 1), (0.01, 0.02, 3), (1e4, 1e6, 80)],
        noncentral_f_cdf,
    ),
    "StudentT": Law(shapes, student_cdf, everywhere),
    "Cauchy": shifted(stats.cauchy),
    "Laplace": shifted(stats.laplace),
    "Logistic": shifted(stats.logistic),
    "Gumbel": shifted(stats.gumbel_r),
    "Weibull": Law(shapes, stats.weibull_min.cdf),
    "Pareto": Law(shapes, stats.lomax.cdf),
    "Power": Law(shapes, stats.powerlaw.cdf, unit_interval),
    "Rayleigh": scaled(stats.rayleigh),
    "Triangular": Law(
        lambda tiny, huge, _: [
            *[(0, 1, 3), (0, 0, 1), (-1, 0, 0), (0, 1e-4, 1), (0, tiny, 4 * tiny)],
            *[(1000, 1000.5, 1001), (-widest(huge), huge, widest(huge))],
        ],
        lambda x, left, mode, right: stats.triang.cdf(
            fraction(x, left, right), fraction(mode, left, right)
        ),
        lambda left, mode, right: (left, right),
        lambda left, mode, right: max(abs(left), abs(right)),
    ),
    "VonMises": Law(
        lambda tiny, huge, sharp: [
            *[(0, 0), (1, tiny), (1, 1e-4), (-2, 0.5), (3, 2), (100, 8.9), (-3.1, 21), (1, 1e4)],
            *[(0, sharp), (0, huge)],
        ],
        von_mises_cdf,
        lambda *_: (-np.pi, np.pi),
        lambda mu, kappa: min(abs(mu), np.pi),
    ),
    "Wald": Law(
        lambda tiny, huge, sharp: [
            *[(1, 1), (3, 0.2), (1, 1e-6), (1, sharp)],
            *[(tiny, tiny), (huge, huge), (huge, 1)],
        ],
        wald_cdf,
    ),
}
