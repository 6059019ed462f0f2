"""The random streams again, from the documented mapping and each algorithm's textbook form.

It shares no code with the library, computes in float64, and has no squeezes or special cases, so
it covers ordinary parameters only. Running this file writes golden.json.
"""

import json
from itertools import count
from math import acos, ceil, copysign, cos, e, exp, floor, log, log1p, pi, sin, sqrt
from pathlib import Path

import numpy as np
from scipy import stats

GOLDEN = Path(__file__).with_name("golden.json")
WORD = 2**32


def philox(counter, key):
    """Philox4x32-10, by Salmon, Moraes, Dror and Shaw (2011)."""
    (a, b, c, d), (low, high) = counter, key
    for _ in range(10):
        p, q = divmod(a * 0xD2511F53, WORD), divmod(c * 0xCD9E8D57, WORD)
        a, b, c, d = q[0] ^ b ^ low, q[1], p[0] ^ d ^ high, p[1]
        low, high = (low + 0x9E3779B9) % WORD, (high + 0xBB67AE85) % WORD
    return [a, b, c, d]


def box_muller(radial, angular):
    radius, angle = sqrt(-2 * log((radial + 0.5) / WORD)), 2 * pi * angular / WORD
    return [radius * cos(angle), radius * sin(angle)]


class Source:
    """`width` is the number of words in a uniform: 1 for float32, 2 for float64."""

    def __init__(self, width, word):
        self.width, self.word = width, word

    def bits64(self):
        return self.word() * WORD + self.word()

    def uniform(self):
        return (self.word() >> 8) / 2**24 if self.width == 1 else (self.bits64() >> 11) / 2**53

    def open_uniform(self):
        return (self.word() + 0.5) / WORD if self.width == 1 else self.fraction()[0]

    def fraction(self):
        """A 64-bit uniform, and a sign from its last bit."""
        bits = self.bits64()
        return (bits + 0.5) / WORD**2, -1 if bits % 2 else 1

    def normal(self):
        if self.width == 1:
            return box_muller(self.word(), self.word())[0]
        return sqrt(-2 * log(self.open_uniform())) * cos(2 * pi * self.uniform())


class Stream(Source):
    def __init__(self, dtype, form, seed, use, element):
        super().__init__(np.dtype(dtype).itemsize // 4, lambda: self.take(0, lambda block: block))
        self.is_fill, self.seed, self.use, self.element = form == "array", seed, use, element
        self.position = 0
        self.queues = {0: [], 127: []}

    def block(self, owner, position, attempt):
        last = self.use >> 32 | owner >> 32 << 16 | attempt << 24 | (not self.is_fill) << 31
        counter = [owner % WORD, position, self.use % WORD, last]
        return philox(counter, [self.seed % WORD, self.seed >> 32])

    def take(self, attempt, transform):
        queue = self.queues[attempt]
        if not queue:
            owner = self.element // 4 if self.is_fill else self.element
            four = transform(self.block(owner, self.position, attempt))
            queue += [four[self.element % 4]] if self.is_fill else four
            self.position += 1
        return queue.pop(0)

    def normal(self):
        if self.width == 2:
            return super().normal()
        return self.take(127, lambda block: box_muller(*block[:2]) + box_muller(*block[2:]))

    def attempts(self, words):
        positions = range(self.position, self.position + ceil(words / 4))
        self.position = positions.stop
        for attempt in count(1):
            blocks = [self.block(self.element, position, attempt) for position in positions]
            yield Source(self.width, (word for block in blocks for word in block).__next__)


def inverse(reference):
    return lambda stream, *row: reference.ppf(stream.open_uniform(), *row)


def exponential(source):
    return -log1p(-source.open_uniform())


def truncated_normal(stream, mean, sd, low, high):
    """Robert (1995), for a wide interval above the mean."""
    start, stop = (low - mean) / sd, (high - mean) / sd
    rate = (start + sqrt(start**2 + 4)) / 2
    for source in stream.attempts(4 * stream.width):
        source.normal()  # These words are for intervals around the mean.
        z = start + stats.truncexpon.ppf(source.open_uniform(), rate * (stop - start)) / rate
        if source.open_uniform() <= exp(-((z - rate) ** 2) / 2):
            break
    return mean + sd * z


def gamma(stream, shape, scale=1):
    """Marsaglia and Tsang (2000)."""
    d = shape + (shape < 1) - 1 / 3
    for source in stream.attempts(4 * stream.width):
        z, u, spare = source.normal(), 1 - source.open_uniform(), 1 - source.open_uniform()
        v = (1 + z / sqrt(9 * d)) ** 3
        if v > 0 and log(u) < z * z / 2 + d - d * v + d * log(v):
            break
    return scale * d * v * (spare ** (1 / shape) if shape < 1 else 1)


def chi_square(stream, df):
    return gamma(stream, df / 2, 2)


def noncentral_chi_square(stream, df, nonc):
    left, z = nonc - 2 * exponential(stream), stream.normal()
    return (
        chi_square(stream, df + 1) + (z + sqrt(left)) ** 2 if left > 0 else chi_square(stream, df)
    )


def beta(stream, a, b):
    x, y = gamma(stream, a), gamma(stream, b)
    return x / (x + y)


def von_mises(stream, mu, kappa):
    """Best and Fisher (1979)."""
    tau = 1 + sqrt(1 + 4 * kappa**2)
    rho = (tau - sqrt(2 * tau)) / (2 * kappa)
    r = (1 + rho**2) / (2 * rho)
    for source in stream.attempts(2 * stream.width):
        angle = 2 * pi * (source.open_uniform() - 0.5)
        f = (1 + r * cos(angle)) / (r + cos(angle))
        c = kappa * (r - f)
        if source.open_uniform() <= c * exp(1 - c):
            break
    return (mu + copysign(acos(f), angle) + pi) % (2 * pi) - pi


def wald(stream, mean, scale):
    """Michael, Schucany and Haas (1976)."""
    y = mean * stream.normal() ** 2
    x = mean + mean / (2 * scale) * (y - sqrt(4 * scale * y + y * y))
    return mean**2 / x if stream.open_uniform() < x / (mean + x) else x


def transformed_rejection(stream, centre, a, b, height, mass):
    """Hoermann (1993)."""
    for source in stream.attempts(4):
        (across, sign), (v, _) = source.fraction(), source.fraction()
        edge = across / 2
        k = floor((2 * a / edge + b) * sign * (0.5 - edge) + centre)
        if v * height / (a / edge**2 + b) < mass(k):
            break
    return k


def poisson(stream, rate):
    if rate < 10:
        return stats.poisson.ppf(next(stream.attempts(4)).fraction()[0], rate)
    b = 0.931 + 2.53 * sqrt(rate)
    hat = rate + 0.445, 0.02483 * b - 0.059, b, 1.1239 + 1.1328 / (b - 3.4)
    return transformed_rejection(stream, *hat, lambda k: stats.poisson.pmf(k, rate))


def binomial(stream, n, p):
    """For p up to 1/2, and a mean from 10."""
    sd = sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * sd
    height = (2.83 + 5.1 / b) * sd * stats.binom.pmf(floor((n + 1) * p), n, p)
    hat = n * p + 0.5, 0.0248 * b + 0.01 * p - 0.0873, b, height
    return transformed_rejection(stream, *hat, lambda k: stats.binom.pmf(k, n, p))


def geometric(stream, p):
    return ceil(log1p(-stream.fraction()[0]) / log1p(-p))


def hypergeometric(stream, good, bad, taken):
    """Stadlober (1989)."""
    urn = good + bad, good, taken
    mean, variance = stats.hypergeom.stats(*urn)
    half_width = sqrt(2 / e * (variance + 0.5)) + 1.5 - sqrt(3 / e)
    peak = stats.hypergeom.pmf((good + 1) * (taken + 1) // (good + bad + 2), *urn)
    for source in stream.attempts(4):
        (across, sign), (u, _) = source.fraction(), source.fraction()
        k = floor(mean + 0.5 + sign * half_width * across / u)
        if u * u * peak <= stats.hypergeom.pmf(k, *urn):
            break
    return k


def zipf(stream, a):
    """A geometric power of 2, and uniform bits below it."""
    for source in stream.attempts(4 + stream.width):
        start = 2 ** (geometric(source, 1 - 2 ** (1 - a)) - 1)
        k = start + source.bits64() % start
        if source.open_uniform() <= (start / k) ** a:
            break
    return k


# For each distribution, ordinary parameters and a function of a stream and those.
SAMPLERS = {
    "Uniform": ((-1, 2), lambda s, low, high: low + (high - low) * s.uniform()),
    "Normal": ((1, 2), lambda s, mean, sd: mean + sd * s.normal()),
    "TruncatedNormal": ((0, 1, 1, 3), truncated_normal),
    "LogNormal": ((0, 1), lambda s, mean, sigma: exp(mean + sigma * s.normal())),
    "Exponential": ((2,), lambda s, scale: scale * exponential(s)),
    "Gamma": ((0.5, 3), gamma),
    "Beta": ((0.5, 3), beta),
    "ChiSquare": ((3,), chi_square),
    "F": ((3, 5), lambda s, m, n: chi_square(s, m) / m / (chi_square(s, n) / n)),
    "NoncentralChiSquare": ((3, 2), noncentral_chi_square),
    "NoncentralF": (
        (3, 5, 2),
        lambda s, m, n, nonc: noncentral_chi_square(s, m, nonc) / m / (chi_square(s, n) / n),
    ),
    "StudentT": ((3,), lambda s, df: s.normal() / sqrt(chi_square(s, df) / df)),
    "Cauchy": ((1, 2), inverse(stats.cauchy)),
    "Laplace": ((1, 2), inverse(stats.laplace)),
    "Logistic": ((1, 2), inverse(stats.logistic)),
    "Gumbel": ((1, 2), lambda s, loc, scale: loc - scale * log(exponential(s))),
    "Weibull": ((2,), inverse(stats.weibull_min)),
    "Pareto": ((2,), inverse(stats.lomax)),
    "Power": ((2,), lambda s, a: (1 - s.open_uniform()) ** (1 / a)),
    "Rayleigh": ((2,), lambda s, scale: scale * sqrt(2 * exponential(s))),
    "Triangular": (
        (0, 1, 3),
        lambda s, a, mode, b: stats.triang.ppf(s.open_uniform(), (mode - a) / (b - a), a, b - a),
    ),
    "VonMises": ((1, 2), von_mises),
    "Wald": ((1, 2), wald),
    "Integers": ((-5, 1000), lambda s, low, high: low + (s.bits64() * (high - low) >> 64)),
    "Bernoulli": ((0.375,), lambda s, p: s.word() < p * WORD),
    "Poisson": ((30,), poisson),
    "Binomial": ((100, 0.375), binomial),
    "NegativeBinomial": ((5, 0.375), lambda s, n, p: poisson(s, gamma(s, n, (1 - p) / p))),
    "Geometric": ((0.125,), geometric),
    "Hypergeometric": ((50, 70, 30), hypergeometric),
    "LogSeries": ((0.875,), lambda s, p: geometric(s, (1 - p) ** s.open_uniform())),
    "Zipf": ((1.75,), zipf),
}


def draws(name, size, dtype, form, seed, use=0, first_element=0, skip=0):
    row, sampler = SAMPLERS[name]
    streams = [Stream(dtype, form, seed, use, first_element + i) for i in range(size)]
    return [float([sampler(stream, *row) for _ in range(skip + 1)][-1]) for stream in streams]


# The golden values are three draws for each of these, with seed 42.
GOLDEN_CALLS = [(dtype, form) for dtype in (np.float32, np.float64) for form in ("array", "kernel")]


def golden(name):
    return [float(f"{x:.6g}") for call in GOLDEN_CALLS for x in draws(name, 3, *call, seed=42)]


if __name__ == "__main__":
    lines = [f'  "{name}": {json.dumps(golden(name))}' for name in SAMPLERS]
    GOLDEN.write_text("{\n" + ",\n".join(lines) + "\n}\n")
