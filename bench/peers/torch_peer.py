import numpy as np
import torch
from job import Peer, Step
from workloads import WALK_DECAY, WALK_STEPS, Shape


class Eager(Peer):
    """Writes into tensors made beforehand, where PyTorch can."""

    @property
    def device(self) -> str:
        return "cuda" if self.gpu else "cpu"

    def upload(self, values: np.ndarray) -> torch.Tensor:
        return torch.tensor(values, device=self.device)

    def wait(self, result: torch.Tensor) -> None:
        if self.gpu:
            torch.cuda.synchronize()

    def download(self, result: torch.Tensor) -> np.ndarray:
        return np.asarray(result.cpu())

    def sumexp(self, shape: Shape, x: torch.Tensor) -> Step:
        scratch = torch.empty_like(x)
        return lambda: torch.exp(x, out=scratch).sum()

    def normal(self, shape: Shape) -> Step:
        out = torch.empty(shape, device=self.device)
        return lambda: out.normal_()

    def gamma(self, shape: Shape, shapes: torch.Tensor) -> Step:
        # What torch.distributions.Gamma calls, without its division by the rate.
        return lambda: torch._standard_gamma(shapes)

    def poisson(self, shape: Shape, rates: torch.Tensor) -> Step:
        return lambda: torch.poisson(rates)

    def walk(self, shape: Shape, start: torch.Tensor) -> Step:
        noise = torch.empty_like(start)

        def step() -> torch.Tensor:
            x = start.clone()
            for _ in range(WALK_STEPS):
                torch.add(noise.normal_(), x, alpha=WALK_DECAY, out=x)
            return x

        return step


class Compiled(Eager):
    def sumexp(self, shape: Shape, x: torch.Tensor) -> Step:
        compiled = torch.compile(lambda x: x.exp().sum(), fullgraph=True, dynamic=False)
        return lambda: compiled(x)

    def normal(self, shape: Shape) -> Step:
        like = torch.empty(shape, device=self.device)
        compiled = torch.compile(lambda x: torch.randn_like(x), fullgraph=True, dynamic=False)
        return lambda: compiled(like)

    def walk(self, shape: Shape, start: torch.Tensor) -> Step:
        fused_steps = 16  # Enough to hide the memory traffic, and still quick to compile.

        def advance(x: torch.Tensor) -> torch.Tensor:
            for _ in range(fused_steps):
                x = WALK_DECAY * x + torch.randn_like(x)
            return x

        compiled = torch.compile(advance, fullgraph=True, dynamic=False)

        def step() -> torch.Tensor:
            x = start
            for _ in range(WALK_STEPS // fused_steps):
                x = compiled(x)
            return x

        return step
