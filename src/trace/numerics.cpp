#include "trace/numerics.hpp"

#include <initializer_list>
#include <limits>
#include <numbers>

namespace headroom::trace {
namespace {

using ir::Op;
using std::numbers::pi;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double half_max = 65504;

Word sign_mask(Value x) { return Word{1} << (bit_width(x.type()) - 1); }

/// `b`, or 1 where dividing by `b` could trap. The callers patch those cases.
Value safe_divisor(Value b) {
  return select(is_signed_integer(b.type()) ? (b == 0) | (b == -1) : b == 0, 1, b);
}

/// Whether truncating went the other way from flooring, given the truncated remainder.
Value truncated_upward(Value remainder, Value b) {
  return (remainder != 0) & ((remainder < 0) != (b < 0));
}

Value integer_power(Value base, Value exponent) {
  const Variable result(base.like(1));
  const Variable square(base);
  const Variable bits(bits_of(absolute(exponent)));
  while_nonzero(bits, [&] {
    result.set(select((bits.get() & 1) != 0, result.get() * square.get(), result.get()));
    square.set(square.get() * square.get());
    bits.set(bits.get() >> 1);
  });
  if (!is_signed_integer(base.type())) return result.get();
  // A negative power is a fraction, which truncates to 0 unless the base is 1 or -1.
  return select((exponent < 0) & (absolute(base) != 1), 0, result.get());
}

/// Horner's rule, highest power first.
Value polynomial(Value x, std::initializer_list<double> coefficients) {
  Value sum = x.like(*coefficients.begin());
  for (const double coefficient : std::span(coefficients).subspan(1)) {
    sum = apply(Op::fma, sum, x, x.like(coefficient));
  }
  return sum;
}

/// M. Giles, "Approximating the erfinv function" (2010). `w` is -log(1 - y^2).
Value single_erfinv(Value y, Value w) {
  const Value centre =
      polynomial(w - 2.5, {2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06,
                           0.00021858087, -0.00125372503, -0.00417768164, 0.246640727, 1.50140941});
  const Value tail =
      polynomial(apply(Op::sqrt, w) - 3,
                 {-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773,
                  -0.0076224613, 0.00943887047, 1.00167406, 2.83297682});
  return select(w < 5, centre, tail) * y;
}

/// Winitzki's estimate, good to 0.2%, then Halley's method. For y >= 0.
Value double_erfinv(Value y, Value w) {
  constexpr double a = 0.147;
  const Value t = 2 / (pi * a) - w * 0.5;
  const Variable x(apply(Op::sqrt, maximum(apply(Op::sqrt, t * t + w / a) - t, y.like(0))));
  const Variable rounds(y.like(3, int32));
  while_nonzero(rounds, [&] {
    const Value at = x.get();
    // Near 1, only the complement still has digits.
    const Value excess = select(y < 0.5, apply(Op::erf, at) - y, (1 - y) - apply(Op::erfc, at));
    const Value newton = excess * apply(Op::exp, at * at) * (0.5 / std::numbers::inv_sqrtpi);
    x.set(at - newton / (1 + at * newton));
    rounds.set(rounds.get() - 1);
  });
  return x.get();
}

}  // namespace

Value absolute(Value x) {
  if (is_float(x.type())) return apply(Op::fabs, x);
  return is_signed_integer(x.type()) ? select(x < 0, -x, x) : x;
}

Value sign(Value x) { return select(is_nan(x), x, cast(x > 0, x.type()) - cast(x < 0, x.type())); }

Value is_nan(Value x) { return is_float(x.type()) ? x != x : x.like(false, bool_); }

Value maximum(Value a, Value b) {
  return select(is_float(a.type()) ? (a > b) | is_nan(a) : a > b, a, b);
}

Value minimum(Value a, Value b) {
  return select(is_float(a.type()) ? (a < b) | is_nan(a) : a < b, a, b);
}

Value quotient(Value a, Value b) {
  if (is_float(a.type())) return a / b;
  const Value result = select(b == 0, 0, a / safe_divisor(b));
  return is_signed_integer(a.type()) ? select(b == -1, -a, result) : result;
}

Value truncated_remainder(Value a, Value b) {
  return is_float(a.type()) ? apply(Op::fmod, a, b) : a % safe_divisor(b);
}

Value floor_divide(Value a, Value b) {
  if (is_unsigned_integer(a.type())) return quotient(a, b);
  const Value remainder = truncated_remainder(a, b);
  const Value step_down = cast(truncated_upward(remainder, b), a.type());
  if (is_integer(a.type())) return quotient(a, b) - step_down;
  // Nearly an integer already; floor(a / b) would disagree with the remainder, as for 1 // 0.1.
  const Value near = (a - remainder) / b - step_down;
  const Value below = apply(Op::floor, near);
  const Value snapped = select(near - below > 0.5, below + 1, below);
  return select(b == 0, a / b, select(near == 0, copy_sign(a.like(0), a / b), snapped));
}

Value floored_remainder(Value a, Value b) {
  const Value remainder = truncated_remainder(a, b);
  if (is_unsigned_integer(a.type())) return remainder;
  const Value floored = select(truncated_upward(remainder, b), remainder + b, remainder);
  return is_integer(a.type()) ? floored : select(remainder == 0, copy_sign(remainder, b), floored);
}

Value power(Value base, Value exponent) {
  return is_float(base.type()) ? apply(Op::pow, base, exponent) : integer_power(base, exponent);
}

Value shift_left(Value x, Value count) {
  const int width = bit_width(x.type());
  return select(bits_of(count) < width, x << (count & (width - 1)), 0);
}

Value shift_right(Value x, Value count) {
  const int width = bit_width(x.type());
  const Value within = bits_of(count) < width;
  const Value shifted = x >> select(within, count, width - 1);
  return is_signed_integer(x.type()) ? shifted : select(within, shifted, 0);
}

Value gcd(Value a, Value b) {
  const Variable larger(bits_of(absolute(a)));
  const Variable smaller(bits_of(absolute(b)));
  while_nonzero(smaller, [&] {
    const Value rest = truncated_remainder(larger.get(), smaller.get());
    larger.set(smaller.get());
    smaller.set(rest);
  });
  return cast(larger.get(), a.type());
}

Value lcm(Value a, Value b) {
  return cast(quotient(bits_of(absolute(a)), bits_of(gcd(a, b))), a.type()) * absolute(b);
}

Value is_finite(Value x) { return absolute(x) < infinity; }

Value sign_bit(Value x) { return (bits_of(x) & sign_mask(x)) != 0; }

Value copy_sign(Value magnitude, Value sign) {
  const Value bits = bits_of(absolute(magnitude)) | (bits_of(sign) & sign_mask(sign));
  return bitcast(bits, magnitude.type());
}

Value next_after(Value from, Value toward, Dtype stored) {
  const Value size = absolute(from);
  const Value outward = (from == 0) | ((from < toward) == (from > 0));
  const int unit = stored == float16 ? 1 << 13 : 1;
  Value next = bitcast(select(outward, bits_of(size) + unit, bits_of(size) - unit), from.type());
  if (stored == float16) {
    const Value subnormal = select(outward, size + 0x1p-24, size - 0x1p-24);
    next = select(size <= 0x1p-14, subnormal, select(size == infinity, half_max, next));
  }
  next = copy_sign(next, select(from == 0, toward, from));
  return select(is_nan(from) | is_nan(toward), from + toward, select(from == toward, toward, next));
}

Value nan_to_num(Value x, Dtype stored) {
  const double wide_max =
      stored == float64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
  const Value largest = x.like(stored == float16 ? half_max : wide_max);
  return select(is_finite(x), x, select(is_nan(x), 0, copy_sign(largest, x)));
}

Value scale_by_power_of_two(Value x, Value exponent) {
  const int fraction_bits = x.type() == float32 ? 23 : 52;
  const int bias = x.type() == float32 ? 127 : 1023;
  // Three factors span every finite ratio. The largest goes last, so that only it rounds.
  Value rest = cast(exponent, float32);
  const auto take_factor = [&] {
    const Value part = minimum(maximum(rest, rest.like(1 - bias)), rest.like(bias));
    rest = rest - part;
    return bitcast(cast(part + bias, bits_of(x).type()) << fraction_bits, x.type());
  };
  const Value last = take_factor();
  const Value middle = take_factor();
  return x * take_factor() * middle * last;
}

Value log_add_exp(Value a, Value b) {
  // Equal infinities have no difference.
  const Value gap = select(a == b, 0, absolute(a - b));
  return maximum(a, b) + apply(Op::log1p, apply(Op::exp, -gap));
}

Value log_add_exp2(Value a, Value b) {
  const Value extra = apply(Op::log1p, apply(Op::exp2, -absolute(a - b))) * std::numbers::log2e;
  return maximum(a, b) + select(a == b, 1, extra);
}

Value sinc(Value x) {
  // Reducing x first is exact, where multiplying by pi first would lose the zeros.
  const Value whole = apply(Op::rint, x);
  const Value odd = apply(Op::floor, whole * 0.5) * 2 != whole;
  const Value sine = apply(Op::sin, (x - whole) * pi);
  return select(absolute(x) < 0x1p-30, 1, select(odd, -sine, sine) / (x * pi));
}

Value erfinv(Value y) {
  const Value size = absolute(y);
  const Value w = -apply(Op::log, (1 - size) * (1 + size));
  const Value x = y.type() == float32 ? single_erfinv(size, w) : double_erfinv(size, w);
  return copy_sign(select(size == 1, infinity, x), y);
}

Value marked_quick(Value result) {
  if (result.type() == float32) result.function().code[result.id()].immediate = ir::quick;
  return result;
}

}  // namespace headroom::trace
