from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from job import Peer, Step
from workloads import WALK_DECAY, WALK_STEPS, Shape


def compiled(function: Callable[..., jax.Array], *arguments: jax.Array) -> Step:
    return partial(jax.jit(function), *arguments)


class Jax(Peer):
    """Every run takes the same key, so that splitting it is not timed."""

    def __init__(self, gpu: bool) -> None:
        super().__init__(gpu)
        # Naming the platform makes a missing GPU an error, and not a quiet run on the CPU.
        jax.config.update("jax_platforms", "cuda" if gpu else "cpu")
        self.key = jax.random.key(0)

    def upload(self, values: np.ndarray) -> jax.Array:
        return jnp.asarray(values)

    def wait(self, result: jax.Array | tuple[jax.Array, ...]) -> None:
        for each in result if isinstance(result, tuple) else [result]:
            each.block_until_ready()

    def download(self, result: jax.Array) -> np.ndarray:
        return np.asarray(result)

    def sumexp(self, shape: Shape, x: jax.Array) -> Step:
        return compiled(lambda x: jnp.exp(x).sum(), x)

    def normal(self, shape: Shape) -> Step:
        return compiled(lambda key: jax.random.normal(key, shape), self.key)

    def gamma(self, shape: Shape, shapes: jax.Array) -> Step:
        return compiled(jax.random.gamma, self.key, shapes)

    def poisson(self, shape: Shape, rates: jax.Array) -> Step:
        return compiled(jax.random.poisson, self.key, rates)

    def walk(self, shape: Shape, start: jax.Array) -> Step:
        def advance(x: jax.Array, key: jax.Array) -> tuple[jax.Array, None]:
            return WALK_DECAY * x + jax.random.normal(key, shape), None

        def whole_walk(key: jax.Array, x: jax.Array) -> jax.Array:
            keys = jax.random.split(key, WALK_STEPS)
            return jax.lax.scan(advance, x, keys, unroll=8 if self.gpu else 1)[0]

        return compiled(whole_walk, self.key, start)
