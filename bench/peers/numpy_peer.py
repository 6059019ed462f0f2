import numpy as np
from job import Peer, Step
from workloads import WALK_DECAY, WALK_STEPS, Shape


class NumPy(Peer):
    """Writes into arrays made beforehand, with NumPy's fastest bit generator."""

    rng = np.random.Generator(np.random.SFC64(0))

    def upload(self, values: np.ndarray) -> np.ndarray:
        return values

    def wait(self, result: np.ndarray) -> None:
        pass

    def download(self, result: np.ndarray) -> np.ndarray:
        return result

    def sumexp(self, shape: Shape, x: np.ndarray) -> Step:
        scratch = np.empty_like(x)
        return lambda: np.exp(x, out=scratch).sum()

    def normal(self, shape: Shape) -> Step:
        out = np.empty(shape, np.float32)
        return lambda: self.rng.standard_normal(dtype=np.float32, out=out)

    def gamma(self, shape: Shape, shapes: np.ndarray) -> Step:
        out = np.empty_like(shapes)
        return lambda: self.rng.standard_gamma(shapes, dtype=np.float32, out=out)

    def poisson(self, shape: Shape, rates: np.ndarray) -> Step:
        return lambda: self.rng.poisson(rates)

    def walk(self, shape: Shape, start: np.ndarray) -> Step:
        noise = np.empty_like(start)

        def step() -> np.ndarray:
            x = start.copy()
            for _ in range(WALK_STEPS):
                x *= WALK_DECAY
                x += self.rng.standard_normal(dtype=np.float32, out=noise)
            return x

        return step
