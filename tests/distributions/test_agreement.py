"""The default device against the CPU. agreement.py prints the figures.

Each kernel costs a run of a compiler, so by default this draws float32 arrays from a sample of the
distributions. HEADROOM_TEST_SCALE above 1 adds the rest, float64 and the kernel form.
"""

import numpy as np
import pytest
from agreement import EXACT, MAY_FLIP, ROWS, compare, parameters
from harness import FITS, FLOATS, SCALE

MAX_FLIP_RATE = 1e-4

# Between them, these use every method that the others do.
SAMPLED = [*EXACT, "Normal", "Exponential", "Cauchy", "Gamma", "StudentT", "TruncatedNormal"]
SAMPLED += ["VonMises", "Poisson", "Binomial", "Hypergeometric", "Zipf"]
DENSITIES = ["Gamma", "TruncatedNormal", "Binomial"]
CALLS, TYPES = FITS[:1], FLOATS[:1]
if SCALE > 1:
    SAMPLED, CALLS, TYPES = list(ROWS), FITS, FLOATS
    DENSITIES = [name for name in ROWS if not name.startswith("Noncentral")]


@pytest.mark.parametrize(("dtype", "form"), CALLS)
@pytest.mark.parametrize("name", SAMPLED)
def test_draws(driver, name, dtype, form):
    tally = compare(driver, "default", name, dtype, [form])
    if name in EXACT:
        assert tally.largest == 0
    assert tally.flips <= (MAX_FLIP_RATE * tally.draws if name in MAY_FLIP else 0)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("name", DENSITIES)
def test_log_prob(driver, name, dtype):
    given = parameters(name, dtype)
    points = driver.sample(name, given, (len(ROWS[name]), 100), device="cpu")
    x, y = (driver.log_prob(name, given, points, device=device) for device in ("default", "cpu"))
    tolerance = 160 * np.finfo(x.dtype).eps
    np.testing.assert_allclose(x, y, tolerance, tolerance)
