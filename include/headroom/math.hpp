#pragma once

#include <headroom/detail/apply.hpp>

// Element-wise functions, with NumPy's names and broadcasting. Each takes arrays, a kernel's
// `Var`s or plain numbers, and gives the same sort of thing back.
namespace headroom {

// Arithmetic. Integers wrap on overflow, and give 0 when divided by 0.
auto add(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::add>(a, b);
}
auto subtract(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::subtract>(a, b);
}
auto multiply(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::multiply>(a, b);
}
auto negative(const Operand auto& x) { return detail::apply<detail::Fn::negative>(x); }
auto positive(const Operand auto& x) { return detail::apply<detail::Fn::positive>(x); }
auto abs(const Operand auto& x) { return detail::apply<detail::Fn::abs>(x); }
auto sign(const Operand auto& x) { return detail::apply<detail::Fn::sign>(x); }
auto square(const Operand auto& x) { return detail::apply<detail::Fn::square>(x); }
auto reciprocal(const Operand auto& x) { return detail::apply<detail::Fn::reciprocal>(x); }
auto power(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::power>(a, b);
}
auto floor_divide(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::floor_divide>(a, b);
}
auto remainder(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::remainder>(a, b);
}
auto fmod(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::fmod>(a, b);
}
auto gcd(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::gcd>(a, b);
}
auto lcm(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::lcm>(a, b);
}

// Rounding. Halves go to the even neighbour.
auto floor(const Operand auto& x) { return detail::apply<detail::Fn::floor>(x); }
auto ceil(const Operand auto& x) { return detail::apply<detail::Fn::ceil>(x); }
auto trunc(const Operand auto& x) { return detail::apply<detail::Fn::trunc>(x); }
auto round(const Operand auto& x) { return detail::apply<detail::Fn::round>(x); }

// `maximum` and `minimum` propagate NaN; `fmax` and `fmin` ignore it.
auto maximum(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::maximum>(a, b);
}
auto minimum(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::minimum>(a, b);
}
auto fmax(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::fmax>(a, b);
}
auto fmin(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::fmin>(a, b);
}

// Bits. A shift by the type's width or more, or by a negative count, shifts everything out.
auto bitwise_and(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::bitwise_and>(a, b);
}
auto bitwise_or(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::bitwise_or>(a, b);
}
auto bitwise_xor(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::bitwise_xor>(a, b);
}
auto invert(const Operand auto& x) { return detail::apply<detail::Fn::invert>(x); }
auto left_shift(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::left_shift>(a, b);
}
auto right_shift(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::right_shift>(a, b);
}

// Functions of floats. Booleans and integers give float32.
auto true_divide(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::true_divide>(a, b);
}
auto fabs(const Operand auto& x) { return detail::apply<detail::Fn::fabs>(x); }
auto rint(const Operand auto& x) { return detail::apply<detail::Fn::rint>(x); }
auto sqrt(const Operand auto& x) { return detail::apply<detail::Fn::sqrt>(x); }
auto cbrt(const Operand auto& x) { return detail::apply<detail::Fn::cbrt>(x); }
auto hypot(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::hypot>(a, b);
}
auto copysign(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::copysign>(a, b);
}
auto nextafter(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::nextafter>(a, b);
}
auto heaviside(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::heaviside>(a, b);
}

// Exponentials and logarithms.
auto exp(const Operand auto& x) { return detail::apply<detail::Fn::exp>(x); }
auto exp2(const Operand auto& x) { return detail::apply<detail::Fn::exp2>(x); }
auto expm1(const Operand auto& x) { return detail::apply<detail::Fn::expm1>(x); }
auto log(const Operand auto& x) { return detail::apply<detail::Fn::log>(x); }
auto log2(const Operand auto& x) { return detail::apply<detail::Fn::log2>(x); }
auto log10(const Operand auto& x) { return detail::apply<detail::Fn::log10>(x); }
auto log1p(const Operand auto& x) { return detail::apply<detail::Fn::log1p>(x); }
auto logaddexp(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::logaddexp>(a, b);
}
auto logaddexp2(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::logaddexp2>(a, b);
}

// Trigonometry, in radians.
auto sin(const Operand auto& x) { return detail::apply<detail::Fn::sin>(x); }
auto cos(const Operand auto& x) { return detail::apply<detail::Fn::cos>(x); }
auto tan(const Operand auto& x) { return detail::apply<detail::Fn::tan>(x); }
auto arcsin(const Operand auto& x) { return detail::apply<detail::Fn::arcsin>(x); }
auto arccos(const Operand auto& x) { return detail::apply<detail::Fn::arccos>(x); }
auto arctan(const Operand auto& x) { return detail::apply<detail::Fn::arctan>(x); }
auto arctan2(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::arctan2>(a, b);
}
auto sinh(const Operand auto& x) { return detail::apply<detail::Fn::sinh>(x); }
auto cosh(const Operand auto& x) { return detail::apply<detail::Fn::cosh>(x); }
auto tanh(const Operand auto& x) { return detail::apply<detail::Fn::tanh>(x); }
auto arcsinh(const Operand auto& x) { return detail::apply<detail::Fn::arcsinh>(x); }
auto arccosh(const Operand auto& x) { return detail::apply<detail::Fn::arccosh>(x); }
auto arctanh(const Operand auto& x) { return detail::apply<detail::Fn::arctanh>(x); }
auto sinc(const Operand auto& x) { return detail::apply<detail::Fn::sinc>(x); }
auto deg2rad(const Operand auto& x) { return detail::apply<detail::Fn::deg2rad>(x); }
auto rad2deg(const Operand auto& x) { return detail::apply<detail::Fn::rad2deg>(x); }

// Special functions. `lgamma` is the logarithm of the gamma function's magnitude.
auto erf(const Operand auto& x) { return detail::apply<detail::Fn::erf>(x); }
auto erfc(const Operand auto& x) { return detail::apply<detail::Fn::erfc>(x); }
auto erfinv(const Operand auto& x) { return detail::apply<detail::Fn::erfinv>(x); }
auto lgamma(const Operand auto& x) { return detail::apply<detail::Fn::lgamma>(x); }

// Comparisons are exact between signed and unsigned integers.
auto equal(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::equal>(a, b);
}
auto not_equal(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::not_equal>(a, b);
}
auto less(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::less>(a, b);
}
auto less_equal(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::less_equal>(a, b);
}
auto greater(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::greater>(a, b);
}
auto greater_equal(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::greater_equal>(a, b);
}

// Logic. Any value but zero is true.
auto logical_and(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::logical_and>(a, b);
}
auto logical_or(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::logical_or>(a, b);
}
auto logical_xor(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::logical_xor>(a, b);
}
auto logical_not(const Operand auto& x) { return detail::apply<detail::Fn::logical_not>(x); }

// Classification.
auto isnan(const Operand auto& x) { return detail::apply<detail::Fn::isnan>(x); }
auto isinf(const Operand auto& x) { return detail::apply<detail::Fn::isinf>(x); }
auto isfinite(const Operand auto& x) { return detail::apply<detail::Fn::isfinite>(x); }
auto signbit(const Operand auto& x) { return detail::apply<detail::Fn::signbit>(x); }

/// `a` where `condition` holds, else `b`.
auto where(const Operand auto& condition, const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::where>(condition, a, b);
}

/// `minimum(maximum(x, low), high)`.
auto clip(const Operand auto& x, const Operand auto& low, const Operand auto& high) {
  return detail::apply<detail::Fn::clip>(x, low, high);
}

/// `a * b + c`, rounded once. Nothing else is ever contracted.
auto fma(const Operand auto& a, const Operand auto& b, const Operand auto& c) {
  return detail::apply<detail::Fn::fma>(a, b, c);
}

/// `x` times two to an integer power.
auto ldexp(const Operand auto& x, const Operand auto& exponent) {
  return detail::apply<detail::Fn::ldexp>(x, exponent);
}

/// NaN becomes 0, and the infinities the largest finite values.
auto nan_to_num(const Operand auto& x) { return detail::apply<detail::Fn::nan_to_num>(x); }

/// Whether `|a - b| <= atol + rtol * |b|`. An infinity is close only to itself.
auto isclose(const Operand auto& a, const Operand auto& b, double rtol = 1e-5, double atol = 1e-8) {
  const auto distance = fabs(subtract(true_divide(a, 1), b));
  const auto within = less_equal(distance, add(multiply(fabs(b), rtol), atol));
  return logical_or(logical_and(within, isfinite(b)), equal(a, b));
}

// NumPy's other names for the same functions.
auto absolute(const Operand auto& x) { return detail::apply<detail::Fn::abs>(x); }
auto divide(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::true_divide>(a, b);
}
auto mod(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::remainder>(a, b);
}
auto pow(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::power>(a, b);
}
auto bitwise_not(const Operand auto& x) { return detail::apply<detail::Fn::invert>(x); }
auto asin(const Operand auto& x) { return detail::apply<detail::Fn::arcsin>(x); }
auto acos(const Operand auto& x) { return detail::apply<detail::Fn::arccos>(x); }
auto atan(const Operand auto& x) { return detail::apply<detail::Fn::arctan>(x); }
auto atan2(const Operand auto& a, const Operand auto& b) {
  return detail::apply<detail::Fn::arctan2>(a, b);
}
auto asinh(const Operand auto& x) { return detail::apply<detail::Fn::arcsinh>(x); }
auto acosh(const Operand auto& x) { return detail::apply<detail::Fn::arccosh>(x); }
auto atanh(const Operand auto& x) { return detail::apply<detail::Fn::arctanh>(x); }
auto radians(const Operand auto& x) { return detail::apply<detail::Fn::deg2rad>(x); }
auto degrees(const Operand auto& x) { return detail::apply<detail::Fn::rad2deg>(x); }

}  // namespace headroom
