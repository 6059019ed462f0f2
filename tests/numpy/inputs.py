"""Seeded operands that cover each type's whole range and its awkward values."""

import numpy as np

# Halves, edges of domains, and where exp, exp2, sinh, erfc and lgamma overflow or underflow.
LANDMARKS = [0.1, 0.5, 1, 1.5, 2, 2.5, 3, 7, 9.5, 10.05, 11.09, 26.5, 27.2, 87.4, 88.72, 88.73, 89,
             89.42, 103.9, 127.99, 128, 149, 708.4, 709.78, 709.79, 710.4, 710.5, 745, 1024, 1074,
             1e10, 1e30, 4e36, 1e200, 2e305, np.pi / 2, np.pi]  # fmt: skip


def float_edges(dtype: np.dtype) -> np.ndarray:
    info = np.finfo(dtype)
    limits = [0, info.smallest_subnormal, info.tiny, 1 - info.epsneg, 1 + info.eps, info.max]
    last_half = 2.0**info.nmant - 0.5
    sizes = np.unique(np.array([*limits, last_half, np.inf, *LANDMARKS]).astype(dtype))
    return np.concatenate([sizes, -sizes, np.array([np.nan], dtype)])


def integer_edges(dtype: np.dtype) -> np.ndarray:
    if dtype.kind == "b":
        return np.array([False, True])
    info = np.iinfo(dtype)
    sizes = [0, 1, 2, 3, 6, 7, 8, 12, 31, 32, 33, 63, 64, info.bits - 1, info.bits, 2**24 + 1]
    edges = {info.min, info.min + 1, info.max - 1, info.max, info.max // 2 + 1, *sizes}
    edges |= {-size for size in sizes}
    return np.array(sorted(x for x in edges if info.min <= x <= info.max), dtype)


def spread_floats(rng: np.random.Generator, dtype: np.dtype, n: int) -> np.ndarray:
    """`n` values from each of several ranges."""
    info = np.finfo(dtype)
    parts = [
        np.exp2(rng.uniform(info.minexp - info.nmant, info.maxexp, n)),
        np.exp2(rng.uniform(-30, 30, n)),
        *(rng.uniform(0, top, n) for top in (1, 3, 12, 110, 760)),
        1 + rng.uniform(-1, 1, n) * np.exp2(rng.uniform(-info.nmant, 0, n)),
        rng.integers(0, 60, n) / 2,
        np.floor(np.exp2(rng.uniform(0, 30, n))) * (np.pi / 2),
    ]
    values = np.concatenate(parts)
    return rng.permutation(values * rng.choice([-1, 1], values.size)).astype(dtype)


def spread_integers(rng: np.random.Generator, dtype: np.dtype, n: int) -> np.ndarray:
    """Values of every length in bits."""
    if dtype.kind == "b":
        return rng.random(n) < 0.5
    info = np.iinfo(dtype)
    values = rng.integers(info.min, info.max, n, dtype, endpoint=True)
    return np.asarray(values >> rng.integers(0, info.bits, n, dtype))


def operands(rng: np.random.Generator, dtype: np.dtype) -> list[np.ndarray]:
    """Three operands. The first two hold every pair of the type's edges."""
    edges = float_edges(dtype) if dtype.kind == "f" else integer_edges(dtype)
    x, y = (grid.ravel() for grid in np.meshgrid(edges, edges))
    spread = spread_floats if dtype.kind == "f" else spread_integers
    columns = [[start, spread(rng, dtype, 1000)] for start in (x, y, rng.choice(edges, x.size))]
    if dtype == np.float16:
        every = np.arange(2**16, dtype=np.uint16).view(dtype)
        every = every[~np.isnan(every)]
        for column in columns:
            column.append(rng.permutation(every))
    x, y, z = (np.concatenate(column) for column in columns)
    if dtype.kind == "f":  # Where x * y and z cancel, only a true fma is right.
        z[::5] = np.nan_to_num(-x[::5] * y[::5])
    return [x, y, z]


def exponents(rng: np.random.Generator, n: int) -> np.ndarray:
    reach = rng.choice([4, 40, 300, 2200, 2**31], n)
    return rng.integers(-reach, reach, dtype=np.int32)


def cast_operand(rng: np.random.Generator, dtype: np.dtype) -> np.ndarray:
    """Values beside the limits of every type, and beside ties that rounding twice gets wrong."""
    centres = [2**bits for bits in (0, 7, 8, 15, 16, 31, 32, 63, 64)]
    centres += [2049, 2051, 65520, 2**24 + 1, 2**53 + 1, 2**60 + 2**36, 2**63 + 2**39]
    near = [sign * centre + step for centre in centres for sign in (1, -1) for step in (-1, 0, 1)]
    if dtype.kind == "f":
        x = np.array([*near, 2.0**-25, 3 * 2.0**-25, 2.0**-150], float).astype(dtype)
        parts = [x, np.nextafter(x, np.inf), np.nextafter(x, -np.inf), float_edges(dtype)]
        parts.append(spread_floats(rng, dtype, 100))
    else:
        x = np.array([value % 2**64 for value in near], np.uint64).astype(dtype)
        parts = [x, integer_edges(dtype), spread_integers(rng, dtype, 1000)]
    return np.resize(np.concatenate(parts), 1500)


REDUCED_SHAPE = (6, 7, 37)


def plain_block(rng: np.random.Generator, dtype: np.dtype) -> np.ndarray:
    """Values with ties, whose product stays in range however it is ordered."""
    if dtype.kind == "f":
        sizes = np.exp2(np.arange(-40, 41) / 300).astype(dtype)
        return rng.choice(np.concatenate([sizes, sizes, -sizes]), REDUCED_SHAPE)
    if dtype.kind == "b":
        return rng.random(REDUCED_SHAPE) < np.linspace(0, 1, REDUCED_SHAPE[1])[:, None]
    odd = np.arange(-99 if dtype.kind == "i" else 1, 100, 2, dtype=dtype)
    return rng.choice(odd, REDUCED_SHAPE)


def awkward_block(rng: np.random.Generator, dtype: np.dtype) -> np.ndarray:
    """Infinities, NaN and zeros for floats; the type's limits for integers."""
    if dtype.kind != "f":
        return rng.choice(integer_edges(dtype), REDUCED_SHAPE)
    x = plain_block(rng, dtype)
    x[0, 0, [5, 30]] = np.nan
    x[1, 1, [0, 9]] = np.inf
    x[1, 2, [3, 36]] = np.inf, -np.inf
    x[2, 3] = -np.inf
    x[3, 4] = rng.choice([0.0, -0.0], REDUCED_SHAPE[2])
    return x
