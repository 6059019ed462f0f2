#pragma once

#include <cstdint>

namespace headroom::detail {

/// The element-wise functions, grouped by the type they give.
// clang-format off
enum class Fn : std::uint8_t {
  // The operands' common type.
  add, subtract, multiply, negative, positive, abs, sign, square, reciprocal, power, floor_divide,
  remainder, fmod, gcd, lcm, floor, ceil, trunc, round, maximum, minimum, fmax, fmin, bitwise_and,
  bitwise_or, bitwise_xor, invert, left_shift, right_shift, quotient, where, clip, nan_to_num,
  // A float.
  true_divide, fabs, rint, sqrt, cbrt, hypot, copysign, nextafter, heaviside, exp, exp2, expm1,
  log, log2, log10, log1p, logaddexp, logaddexp2, sin, cos, tan, arcsin, arccos, arctan, arctan2,
  sinh, cosh, tanh, arcsinh, arccosh, arctanh, sinc, deg2rad, rad2deg, erf, erfc, erfinv, lgamma,
  fma, ldexp,
  // A boolean.
  equal, not_equal, less, less_equal, greater, greater_equal, logical_and, logical_or,
  logical_xor, logical_not, isnan, isinf, isfinite, signbit,
};
// clang-format on

constexpr bool gives_bool(Fn fn) { return fn >= Fn::equal; }
constexpr bool gives_float(Fn fn) { return fn >= Fn::true_divide && !gives_bool(fn); }

}  // namespace headroom::detail
