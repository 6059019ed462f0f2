"""Prints how far each device's draws are from the CPU's, as a Markdown table.

    agreement.py build/tests/distributions/distribution_driver DEVICE...

It needs only NumPy and SciPy. HEADROOM_TEST_DRAWS sets the draws for each set of parameters.
"""

import sys
import tempfile
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from harness import DRAWS, FLOATS, FORMS, Driver, columns

inf = np.inf

# Closed-form draws may differ by this, times the greater of 1 and their size. A greater difference
# is a flip: the devices took different sides of a comparison, as in accepting a proposal.
TOLERANCES = {np.float32: 1e-4, np.float64: 1e-11}

# Each row takes a different path through its sampler.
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
MAY_FLIP = {
    "Gamma": [(0.1, 1), (1, 1), (10, 1), (1e6, 1)],
    "ChiSquare": [(1,), (5,)],
    "Beta": [(0.5, 0.5), (2, 5)],
    "StudentT": [(1,), (10,)],
    "F": [(1, 3), (10, 20)],
    "NoncentralChiSquare": [(0.5, 1), (3, 20)],
    "NoncentralF": [(3, 5, 2)],
    "TruncatedNormal": [(0, 1, -2, 2), (0, 1, 0, 0.5), (0, 1, 5, inf)],
    "VonMises": [(0, 0.1), (1, 50)],
    "Wald": [(1, 1), (1, 100)],
    "Poisson": [(3,), (30,), (1e4,)],
    "Binomial": [(20, 0.3), (1000, 0.4)],
    "NegativeBinomial": [(5, 0.3)],
    "Geometric": [(0.3,), (0.01,)],
    "Hypergeometric": [(5, 7, 4), (500, 700, 300)],
    "LogSeries": [(0.6,), (0.99,)],
    "Zipf": [(2,), (4,)],
}
ROWS = EXACT | CLOSED_FORM | MAY_FLIP


@dataclass
class Tally:
    """The largest difference that is not a flip, and the flips among the draws."""

    largest: float = 0
    flips: int = 0
    draws: int = 0

    def __str__(self):
        return f"{self.largest:.1e}, {self.flips}" if self.largest or self.flips else "equal"


def parameters(name, dtype):
    return columns(ROWS[name], np.int64 if name == "Integers" else dtype)


def compare(driver, device, name, dtype, forms):
    tally = Tally()
    request = name, parameters(name, dtype), (len(ROWS[name]), DRAWS)
    # Without float parameters, only the result's type can ask for float64 arithmetic.
    result = dtype if name == "Hypergeometric" else None
    for form in forms:
        x, y = (driver.sample(*request, result, form=form, device=on) for on in (device, "cpu"))
        is_real = x.dtype == dtype and result is None
        gap = abs(x - y) / np.maximum(1, abs(y)) if is_real else 1.0 * (x != y)
        is_close = gap <= TOLERANCES[dtype]
        tally.largest = max(tally.largest, gap[is_close].max(initial=0))
        tally.flips += np.count_nonzero(~is_close)
        tally.draws += gap.size
    return tally


def main(program, *devices):
    cases = list(product(devices, FLOATS))
    headings = [f"{device}, {np.dtype(dtype).name}" for device, dtype in cases]
    print("Each cell: the largest difference that is not a flip, and the number of flips.\n")
    print("| Distribution | Draws |", " | ".join(headings), "|")
    print("|---" * (2 + len(cases)) + "|")
    with tempfile.TemporaryDirectory() as folder:
        driver = Driver(program, Path(folder))
        for name in ROWS:
            tallies = [compare(driver, device, name, dtype, FORMS) for device, dtype in cases]
            cells = " | ".join(map(str, tallies))
            print(f"| `{name}` | {tallies[0].draws:,} | {cells} |", flush=True)
        driver.close()


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
