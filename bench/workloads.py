"""Each workload's size, its inputs, and the check of its results."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.special

Shape = tuple[int, ...]

WALK_STEPS = 256
WALK_DECAY = 0.99
REPLAY_STEPS = 1000


class WrongResult(Exception):
    pass


@dataclass(frozen=True)
class Trial:
    """`outputs` hold every `stride`th element of the results."""

    inputs: list[np.ndarray]
    outputs: list[np.ndarray]
    size: int
    stride: int

    def sampled_input(self, index: int) -> np.ndarray:
        return self.inputs[index].ravel()[:: self.stride].astype(float)

    def output(self, index: int, full_size: int) -> np.ndarray:
        expected = len(range(0, full_size, self.stride))
        if index >= len(self.outputs) or self.outputs[index].size != expected:
            raise WrongResult(f"output {index} does not have {expected} values")
        return self.outputs[index].astype(float)


@dataclass(frozen=True)
class Workload:
    gpu_shape: Shape
    cpu_shape: Shape | None  # None for a workload that is timed only on GPUs.
    input_ranges: list[tuple[float, float]]  # Each input is uniform over its range.
    check: Callable[[Trial], str]  # Says how close the result is, or raises WrongResult.


def judge(measure: str, value: float, limit: float) -> str:
    verdict = f"{measure} {value:.2g}"
    if not value <= limit:
        raise WrongResult(f"{verdict}, over {limit:.2g}")
    return verdict


def judge_uniform(quantiles: np.ndarray) -> str:
    """Kolmogorov-Smirnov. A right sampler passes the limit about once in a million runs."""
    n = quantiles.size
    distance = np.abs(np.sort(quantiles) - (np.arange(n) + 0.5) / n).max()
    return judge("KS statistic", distance * np.sqrt(n), 2.7)


def check_sumexp(trial: Trial) -> str:
    exact = sum(np.exp(row, dtype=float).sum() for row in trial.inputs[0])
    return judge("relative error", abs(trial.output(0, 1)[0] / exact - 1), 1e-5)


def check_normal(trial: Trial) -> str:
    return judge_uniform(scipy.special.ndtr(trial.output(0, trial.size)))


def check_gamma(trial: Trial) -> str:
    draws = trial.output(0, trial.size)
    return judge_uniform(scipy.special.gammainc(trial.sampled_input(0), draws))


def check_poisson(trial: Trial) -> str:
    counts, rates = trial.output(0, trial.size), trial.sampled_input(0)
    below = np.where(counts > 0, scipy.special.pdtr(counts - 1, rates), 0)
    through = scipy.special.pdtr(counts, rates)
    # A point drawn within each count's share of the distribution is exactly uniform.
    return judge_uniform(below + (through - below) * np.random.default_rng(1).random(counts.size))


def check_walk(trial: Trial) -> str:
    kept = WALK_DECAY**WALK_STEPS
    deviation = np.sqrt((1 - kept**2) / (1 - WALK_DECAY**2))
    noise = trial.output(0, trial.size) - kept * trial.sampled_input(0)
    return judge_uniform(scipy.special.ndtr(noise / deviation))


def check_replay(trial: Trial) -> str:
    expected = trial.sampled_input(0).astype(np.float32)
    for _ in range(REPLAY_STEPS):
        expected *= np.float32(1.0001)
    return judge("largest error", np.abs(trial.output(0, trial.size) - expected).max(), 0)


WORKLOADS = {
    "sumexp": Workload((8192, 8192), (8192, 8192), [(0, 1)], check_sumexp),
    "normal": Workload((2**28,), (2**24,), [], check_normal),
    "gamma": Workload((2**26,), (2**22,), [(0.1, 10)], check_gamma),
    "poisson": Workload((2**26,), (2**22,), [(1, 100)], check_poisson),
    # Starting far from zero lets the check count the steps.
    "walk": Workload((2**24,), (2**18,), [(500, 1000)], check_walk),
    "replay": Workload((1024,), None, [(0, 1)], check_replay),
}
