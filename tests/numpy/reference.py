"""The right answers: NumPy's and SciPy's, but for the rules in which Headroom differs.

An answer is a pair of arrays, the least and the greatest value allowed for each element.
-0 counts as less than +0, and the range from -inf to +inf allows NaN too.
"""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np
import scipy.special

# The larger of OpenCL 1.2's and CUDA's documented errors, in units in the last place. Functions
# that are not listed must be correctly rounded.
ULPS = {
    "cbrt": 2, "hypot": 4, "power": 16,
    "exp": 3, "exp2": 3, "expm1": 3, "log": 3, "log2": 3, "log10": 3, "log1p": 2,
    "sin": 4, "cos": 4, "tan": 5, "arcsin": 4, "arccos": 4, "arctan": 5, "arctan2": 6,
    "sinh": 4, "cosh": 4, "tanh": 5, "arcsinh": 4, "arccosh": 4, "arctanh": 5,
    "erf": 16, "erfc": 16,
    # OpenCL has no erfinv, and no bound for lgamma: both are held to erf's.
    "erfinv": 16, "lgamma": 16,
    # Neither has these. The bounds are what NumPy's formulas give on the functions above.
    "deg2rad": 2, "rad2deg": 2, "sinc": 8, "logaddexp": 32, "logaddexp2": 32,
}  # fmt: skip

COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
GIVE_BOOL = {*COMPARISONS, "logical_and", "logical_or", "logical_xor", "logical_not", "isnan",
             "isinf", "isfinite", "signbit", "isclose"}  # fmt: skip
GIVE_FLOAT = {*ULPS, "true_divide", "fabs", "rint", "sqrt", "copysign", "nextafter", "heaviside",
              "fma", "ldexp"} - {"power"}  # fmt: skip
EITHER_ZERO = {"maximum", "minimum", "fmax", "fmin", "clip"}
ROUNDINGS = {"floor", "ceil", "trunc", "round"}

Bounds = tuple[np.ndarray, np.ndarray]


def promote(*dtypes: np.dtype) -> np.dtype:
    """NumPy's common type, except that nothing introduces float64."""
    floats = [dtype for dtype in dtypes if dtype.kind == "f"]
    common = np.result_type(*(floats or dtypes))
    if common.kind == "f" and not floats:
        raise TypeError("uint64 meets a signed type")
    return common


def float_type(dtype: np.dtype) -> np.dtype:
    return dtype if dtype.kind == "f" else np.dtype(np.float32)


def result_type(function: str, *dtypes: np.dtype) -> np.dtype:
    """Raises TypeError where the call is an error."""
    if function in GIVE_BOOL:
        return np.dtype(bool)
    if function == "ldexp":
        if dtypes[1].kind == "f":
            raise TypeError("the exponent is a float")
        return float_type(dtypes[0])
    common = promote(*(dtypes[1:] if function == "where" else dtypes))
    if function in GIVE_FLOAT:
        return float_type(common)
    if function in ROUNDINGS or function == "where":
        return common
    model = getattr(np, "floor_divide" if function == "quotient" else function)
    return np.asarray(model(*(np.ones(1, common) for _ in dtypes))).dtype


def astype(x: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Floats saturate into integers, and NaN becomes 0."""
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype)
    limits = np.iinfo(dtype)
    whole = (int(value) for value in np.nan_to_num(x.astype(float)).tolist())
    return np.array([min(max(value, limits.min), limits.max) for value in whole], dtype)


def around(exact: np.ndarray, dtype: np.dtype, ulps: float, floor: np.ndarray | float) -> Bounds:
    """Allows `ulps` last places of `exact`, or of `floor` where that is larger.

    float16 computes in float32 and rounds once, so its bounds are float32's, rounded.
    """
    working = np.finfo(np.result_type(dtype, np.float32))
    exact = np.asarray(exact, np.longdouble)
    size = np.fmax(np.abs(exact), floor)
    place = np.maximum(np.frexp(size)[1] - 1, working.minexp) - working.nmant
    slack = ulps * np.ldexp(np.longdouble(1), place)
    rigid = (size == 0) | ~np.isfinite(size)
    low, high = (np.where(rigid, exact, exact + sign * slack) for sign in (-1, 1))
    return low.astype(working.dtype).astype(dtype), high.astype(working.dtype).astype(dtype)


def either_zero(x: np.ndarray) -> Bounds:
    zero = np.zeros_like(x)
    return (
        (np.where(x == 0, -zero, x), np.where(x == 0, zero, x)) if x.dtype.kind == "f" else (x, x)
    )


def truncated_quotient(a: int, b: int) -> int:
    return int(Fraction(a, b)) if b else 0


def truncated_power(base: int, exponent: int) -> int:
    return pow(base, abs(exponent), 2**64) if exponent >= 0 or abs(base) == 1 else 0


def of_integers(function: str, dtype: np.dtype, *operands: np.ndarray) -> np.ndarray:
    if function in ROUNDINGS:
        return operands[0]
    if function == "reciprocal":
        return of_integers("quotient", dtype, np.ones_like(operands[0]), operands[0])
    if function in ("quotient", "power"):
        scalar = truncated_power if function == "power" else truncated_quotient
        results = map(scalar, *(x.astype(dtype).tolist() for x in operands))
        return np.array([value % 2**64 for value in results], np.uint64).astype(dtype)
    return np.asarray(getattr(np, function)(*operands))


def fma(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    """In long double, and again in exact arithmetic wherever that leaves the rounding in doubt."""
    product = a.astype(np.longdouble) * b
    result: np.ndarray = product + c
    error = 2 * np.finfo(np.longdouble).eps * (np.abs(product) + np.abs(c))
    in_doubt = (result - error).astype(a.dtype) != (result + error).astype(a.dtype)
    for i in np.flatnonzero(np.isfinite(result) & in_doubt):
        exact = Fraction(float(a[i])) * Fraction(float(b[i])) + Fraction(float(c[i]))
        # Keep 62 bits, the last of them sticky, so that the cast below is the only rounding.
        place = exact.numerator.bit_length() - exact.denominator.bit_length() - 61
        whole, rest = divmod(exact / Fraction(2) ** place, 1)
        result[i] = np.ldexp(np.longdouble(whole | (rest != 0)), place)
    return result.astype(a.dtype)


def lgamma(x: np.ndarray) -> np.ndarray:
    # SciPy gives -inf at -inf, and overflows on subnormals.
    tiny_or_infinite = (np.abs(x) < 1e-300) | np.isinf(x)
    regular: np.ndarray = scipy.special.gammaln(x)
    return np.where(tiny_or_infinite, np.abs(np.log(np.abs(x))), regular)


SPECIAL: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "erf": scipy.special.erf,
    # SciPy's erfc is hundreds of last places out in float64's tail; the C library's is not.
    "erfc": np.vectorize(math.erfc),
    # An odd function, but SciPy's drops the sign of -0.
    "erfinv": lambda x: np.copysign(scipy.special.erfinv(x), x),
    "lgamma": lgamma,
}


def approximately(function: str, *operands: np.ndarray) -> Bounds:
    x = operands[0]
    wide = [operand.astype(np.longdouble) for operand in operands]
    if function in SPECIAL:
        exact = SPECIAL[function](x.astype(float))
    else:
        exact = getattr(np, function)(*wide)

    # Near their zeros, these are differences of larger terms, and are judged by the terms' size.
    floor: np.ndarray | float = 0
    if function == "lgamma":
        floor = np.where(x < 0, 16.0, 1.0)
    elif function == "sinc":
        floor = 1
    elif function.startswith("logaddexp"):
        floor = np.abs(np.maximum(*wide))
    low, high = around(exact, x.dtype, ULPS[function], floor)

    if function == "sinc":  # NumPy itself gives NaN once pi * x overflows.
        overflows = np.isfinite(x) & np.isinf(x * np.float32(np.pi))
        low[overflows], high[overflows] = -np.inf, np.inf
    return low, high


def of_floats(function: str, dtype: np.dtype, *operands: np.ndarray) -> Bounds:
    if function in ULPS:
        return approximately(function, *operands)
    if dtype == np.float16 and function not in ("nextafter", "nan_to_num"):
        operands = tuple(x.astype(np.float32) if x.dtype == dtype else x for x in operands)
    name = "true_divide" if function == "quotient" else function
    model: Callable[..., np.ndarray] = fma if name == "fma" else getattr(np, name)
    exact = model(*operands).astype(dtype)
    if function == "nextafter":  # C's rule, which NumPy follows for all but float16.
        exact = np.where(operands[0] == operands[1], operands[1], exact)
    return either_zero(exact) if function in EITHER_ZERO else (exact, exact)


def elementwise(function: str, *operands: np.ndarray) -> Bounds:
    dtypes = [x.dtype for x in operands]
    dtype = result_type(function, *dtypes)
    if function not in ("where", "ldexp") and any(each.kind == "f" for each in dtypes):
        operands = tuple(x.astype(promote(*dtypes)) for x in operands)

    if function in GIVE_BOOL:
        exact = getattr(np, function)(*operands)
    elif dtype.kind != "f":
        exact = of_integers(function, dtype, *operands)
    elif function == "ldexp":
        return of_floats(function, dtype, operands[0].astype(dtype), operands[1])
    else:
        return of_floats(function, dtype, *(x.astype(dtype) for x in operands))
    return exact, exact


def reduction(function: str, x: np.ndarray, axes: tuple[int, ...]) -> Bounds:
    count = math.prod(x.shape[axis] for axis in axes)
    if function in ("argmin", "argmax"):  # NumPy's take one axis only.
        moved = np.moveaxis(x, axes, range(-len(axes), 0))
        exact = getattr(np, function)(moved.reshape(*moved.shape[: -len(axes)], count), -1)
        return exact, exact
    if function in ("min", "max", "any", "all") or (
        function in ("sum", "prod") and x.dtype.kind != "f"
    ):
        return either_zero(np.asarray(getattr(np, function)(x, axes)))

    dtype = float_type(x.dtype)
    wide = x.astype(dtype).astype(np.longdouble)
    pairwise_ulps = math.log2(count) + 2
    if function == "logsumexp":
        exact = np.logaddexp.reduce(wide, axes)
        return around(exact, dtype, pairwise_ulps + ULPS["exp"] + ULPS["log"], 1)
    model = getattr(np, function)
    floor = model(np.abs(wide), axes) if function in ("sum", "mean") else 0
    ulps = {"prod": count, "var": 2 * pairwise_ulps}.get(function, pairwise_ulps)
    low, high = around(model(wide, axes), dtype, ulps, floor)
    return either_zero(low)[0], either_zero(high)[1]
