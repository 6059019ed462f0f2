"""How run.py hands one workload to a contestant, and a Python peer's side of that.

A contestant is a process with the arguments WORKLOAD FOLDER STRIDE SECONDS LENGTH... It reads
input0, input1... from FOLDER, each of the shape that the lengths give. After a warm-up it runs at
least seven times and for at least SECONDS. It writes each run's time to `seconds`, and every
STRIDEth element of each result to output0, output1... All the files hold bare float32 values.
"""

import importlib
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

# Starts one run, and returns its result or a tuple of them.
Step = Callable[[], Any]


class Peer(ABC):
    """A library. A method named for each workload takes its shape and inputs, and gives a Step."""

    def __init__(self, gpu: bool) -> None:
        self.gpu = gpu

    @abstractmethod
    def upload(self, values: np.ndarray) -> Any: ...

    @abstractmethod
    def wait(self, result: Any) -> None: ...

    @abstractmethod
    def download(self, result: Any) -> np.ndarray: ...


def repeat(run: Callable[[], None], least_runs: int, least_seconds: float) -> list[float]:
    times: list[float] = []
    total = 0.0
    while len(times) < least_runs or total < least_seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
        total += times[-1]
    return times


def serve(peer: Peer, workload: str, path: str, stride: str, seconds: str, *lengths: str) -> None:
    folder = Path(path)
    shape = tuple(map(int, lengths))
    inputs = (np.fromfile(file, np.float32) for file in sorted(folder.glob("input*")))
    step = getattr(peer, workload)(shape, *(peer.upload(x.reshape(shape)) for x in inputs))
    result: Any = None

    def run() -> None:
        nonlocal result
        result = None  # Lets the library reuse the memory.
        result = step()
        peer.wait(result)

    run()  # Compiles.
    repeat(run, 1, float(seconds) / 4)
    np.array(repeat(run, 7, float(seconds)), np.float32).tofile(folder / "seconds")
    for i, each in enumerate(result if isinstance(result, tuple) else [result]):
        sample = peer.download(each.reshape(-1)[:: int(stride)])
        sample.astype(np.float32).tofile(folder / f"output{i}")


if __name__ == "__main__":
    library, class_name, hardware, *job = sys.argv[1:]
    module = importlib.import_module(f"peers.{library}_peer")
    serve(getattr(module, class_name)(gpu=hardware == "gpu"), *job)
