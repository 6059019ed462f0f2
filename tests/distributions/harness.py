"""Talks to driver.cpp, and judges samples against exact distribution functions."""

import os
import subprocess
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import stats

# Draws for each row of a grid. A GPU can afford many more.
DRAWS = int(os.environ.get("HEADROOM_TEST_DRAWS", 1 << 17))

# Above 1, samples of cases become all of them.
SCALE = float(os.environ.get("HEADROOM_TEST_SCALE", 1))

FLOATS = [np.float32, np.float64]
FORMS = ["array", "kernel"]

# The forms differ only in where words come from, so by default each type is fitted in one of them.
FITS = list(product(FLOATS, FORMS) if SCALE > 1 else zip(FLOATS, FORMS, strict=True))

# The chance that one comparison fails for a correct sampler. There are about 200,000 in all, so a
# fresh seed would fail the whole suite about once in 500 times.
SIGNIFICANCE = 1e-8


class HostError(Exception):
    """An hr::Error that is not a KernelError."""


class KernelError(Exception):
    """An hr::KernelError."""


@dataclass
class Job:
    """Each argument is a host number or a NumPy array. For the forms, see driver.cpp."""

    name: str
    arguments: list[object]
    shape: tuple[int, ...] = ()
    dtype: object = None
    form: str = "array"
    seed: int = 1
    use: int = 0
    first_element: int = 0
    skip: int = 0
    device: str = "default"


class Driver:
    def __init__(self, program, folder):
        self.folder = folder
        self.process = subprocess.Popen(
            [os.path.abspath(program)],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )

    def close(self):
        self.process.communicate()
        assert self.process.returncode == 0

    def run(self, jobs):
        """Evaluates the jobs together, and returns an array for each."""
        try:
            print(*map(self._words, jobs, range(len(jobs))), file=self.process.stdin, flush=True)
            kind, _, message = self.process.stdout.readline().strip().partition(" ")
            if kind != "ok":
                errors = {"Error": HostError, "KernelError": KernelError}
                raise errors.get(kind, RuntimeError)(message or "the driver has stopped")
            return [np.load(self.folder / f"{i}.npy") for i in range(len(jobs))]
        finally:
            for file in self.folder.glob("*.npy"):
                file.unlink()

    def sample(self, name, parameters, shape, dtype=None, **options):
        return self.run([Job(name, parameters, shape, dtype, **options)])[0]

    def log_prob(self, name, parameters, x, **options):
        return self.run([Job(name, [*parameters, x], form="log_prob", **options)])[0]

    def _words(self, job, number):
        dtype = "-" if job.dtype is None else np.dtype(job.dtype).name
        words = [f"{number}.npy", job.device, job.name, job.form, dtype, job.seed, job.use]
        words += [job.first_element, job.skip, len(job.shape), *job.shape]
        for i, argument in enumerate(job.arguments):
            if isinstance(argument, np.ndarray):
                words.append(f"{number}_{i}.npy")
                np.save(self.folder / words[-1], argument)
            else:
                words.append(argument)
        return " ".join(map(str, [*words, ";"]))


def columns(rows, dtype):
    """A grid's parameters as column vectors, so that one kernel draws a row of samples for each."""
    return [np.array(column, dtype)[:, None] for column in zip(*rows, strict=True)]


def ranks(count):
    """The order statistics to look at: evenly through the body, and ever closer in both tails."""
    tail = np.geomspace(1, count / 50, 25).astype(int)
    body = np.linspace(0, count, 50)[1:-1].astype(int)
    return np.unique(np.concatenate([tail, body, count + 1 - tail]))


def misfit(sample, bounds):
    """Says how the sample departs from a distribution, or returns None.

    The distribution function of the kth least of n draws follows Beta(k, n + 1 - k) exactly.
    `bounds(x)` gives the least and the greatest value that the function has over the true draws
    that x may stand for: (cdf(x - 1), cdf(x)) for counts, and a little to each side for floats.
    """
    k = ranks(sample.size)
    x = np.sort(sample)[k - 1]
    with np.errstate(all="ignore"):
        least, greatest = bounds(x)
    order = stats.beta(k, sample.size + 1 - k)
    chance = 2 * np.minimum(order.sf(least), order.cdf(greatest))
    worst = np.argmin(chance)  # NaN comes first.
    if chance[worst] >= SIGNIFICANCE:
        return None
    return (
        f"draw {k[worst]} of {sample.size} in order is {x[worst]!r}, where the distribution "
        f"function is {least[worst]:.9g} to {greatest[worst]:.9g} (p = {chance[worst]:.2g})"
    )
