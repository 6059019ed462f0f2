import cupy
import numpy as np
from job import Peer, Step
from workloads import WALK_DECAY, WALK_STEPS, Shape


class CuPy(Peer):
    """With `RandomState`. CuPy's two random interfaces have different kernels."""

    def __init__(self, gpu: bool) -> None:
        super().__init__(gpu)
        self.rng = cupy.random.RandomState(0)
        self.device = cupy.cuda.Device()

    def upload(self, values: np.ndarray) -> cupy.ndarray:
        return cupy.asarray(values)

    def wait(self, result: cupy.ndarray) -> None:
        self.device.synchronize()

    def download(self, result: cupy.ndarray) -> np.ndarray:
        return np.asarray(result.get())

    def sumexp(self, shape: Shape, x: cupy.ndarray) -> Step:
        return lambda: cupy.exp(x).sum()

    def normal(self, shape: Shape) -> Step:
        return lambda: self.rng.standard_normal(shape, dtype=np.float32)

    def gamma(self, shape: Shape, shapes: cupy.ndarray) -> Step:
        return lambda: self.rng.standard_gamma(shapes, shape, dtype=np.float32)

    def poisson(self, shape: Shape, rates: cupy.ndarray) -> Step:
        return lambda: self.rng.poisson(rates, shape)

    def walk(self, shape: Shape, start: cupy.ndarray) -> Step:
        advance = cupy.ElementwiseKernel(
            "float32 x, float32 z", "float32 y", f"y = {WALK_DECAY}f * x + z", "advance"
        )
        noise = self.normal(shape)

        def step() -> cupy.ndarray:
            x = start
            for _ in range(WALK_STEPS):
                x = advance(x, noise())
            return x

        return step


class WithGenerator(CuPy):
    def __init__(self, gpu: bool) -> None:
        super().__init__(gpu)
        self.rng = cupy.random.default_rng(0)
