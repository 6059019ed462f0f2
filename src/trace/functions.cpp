#include "trace/functions.hpp"

#include <limits>
#include <numbers>

#include "base/fail.hpp"
#include "trace/numerics.hpp"

namespace headroom::trace {
namespace {

using ir::Op;
using std::numbers::pi;

constexpr double infinity = std::numeric_limits<double>::infinity();

template <Op Instruction>
Value unary(Operands x) {
  return apply(Instruction, x[0]);
}

template <Op Instruction>
Value binary(Operands x) {
  return apply(Instruction, x[0], x[1]);
}

template <Value (*F)(Value)>
Value unary_call(Operands x) {
  return F(x[0]);
}

template <Value (*F)(Value, Value)>
Value binary_call(Operands x) {
  return F(x[0], x[1]);
}

template <Op Rounding>
Value rounded(Operands x) {
  return is_float(x.result) ? apply(Rounding, x[0]) : x[0];
}

template <Value (*Extreme)(Value, Value)>
Value ignoring_nan(Operands x) {
  return select(is_nan(x[0]), x[1], select(is_nan(x[1]), x[0], Extreme(x[0], x[1])));
}

template <Op Comparison, std::size_t Left = 0, std::size_t Right = 1>
Value compare(Operands x) {
  const Value a = x[Left];
  const Value b = x[Right];
  if (a.type() == b.type()) return apply(Comparison, a, b);
  // One is uint64 and the other int64: a negative value is below all others.
  const Value a_rank = select(a < 0, 0, a.like(1, int32));
  const Value b_rank = select(b < 0, 0, b.like(1, int32));
  return select(a_rank == b_rank, apply(Comparison, bits_of(a), bits_of(b)),
                apply(Comparison, a_rank, b_rank));
}

Value heaviside(Operands x) {
  return select(is_nan(x[0]), x[0], select(x[0] == 0, x[1], cast(x[0] > 0, x[0].type())));
}

}  // namespace

Definition definition_of(Fn fn) {
  using enum Typing;
  switch (fn) {
    case Fn::add: return {"add", common, binary<Op::add>};
    case Fn::subtract: return {"subtract", no_boolean, binary<Op::subtract>};
    case Fn::multiply: return {"multiply", common, binary<Op::multiply>};
    case Fn::negative: return {"negative", no_boolean, unary<Op::negate>};
    case Fn::positive: return {"positive", no_boolean, [](Operands x) { return x[0]; }};
    case Fn::abs: return {"abs", common, unary_call<absolute>};
    case Fn::sign: return {"sign", no_boolean, unary_call<sign>};
    case Fn::square: return {"square", numeric, [](Operands x) { return x[0] * x[0]; }};
    case Fn::reciprocal:
      return {"reciprocal", numeric, [](Operands x) { return quotient(x[0].like(1), x[0]); }};
    case Fn::power: return {"power", numeric, binary_call<power>};
    case Fn::quotient: return {"operator/", numeric, binary_call<quotient>};
    case Fn::floor_divide: return {"floor_divide", numeric, binary_call<floor_divide>};
    case Fn::remainder: return {"remainder", numeric, binary_call<floored_remainder>};
    case Fn::fmod: return {"fmod", numeric, binary_call<truncated_remainder>};
    case Fn::gcd: return {"gcd", divisibility, binary_call<gcd>};
    case Fn::lcm: return {"lcm", divisibility, binary_call<lcm>};
    case Fn::floor: return {"floor", common, rounded<Op::floor>};
    case Fn::ceil: return {"ceil", common, rounded<Op::ceil>};
    case Fn::trunc: return {"trunc", common, rounded<Op::trunc>};
    case Fn::round: return {"round", common, rounded<Op::rint>};
    case Fn::maximum: return {"maximum", common, binary_call<maximum>};
    case Fn::minimum: return {"minimum", common, binary_call<minimum>};
    case Fn::fmax: return {"fmax", common, ignoring_nan<maximum>};
    case Fn::fmin: return {"fmin", common, ignoring_nan<minimum>};
    case Fn::clip:
      return {"clip", common, [](Operands x) { return minimum(maximum(x[0], x[1]), x[2]); }};
    case Fn::where:
      return {"where", selection, [](Operands x) { return select(x[0], x[1], x[2]); }};
    case Fn::nan_to_num:
      return {"nan_to_num", common,
              [](Operands x) { return is_float(x.result) ? nan_to_num(x[0], x.result) : x[0]; }};
    case Fn::bitwise_and: return {"bitwise_and", bitwise, binary<Op::bit_and>};
    case Fn::bitwise_or: return {"bitwise_or", bitwise, binary<Op::bit_or>};
    case Fn::bitwise_xor: return {"bitwise_xor", bitwise, binary<Op::bit_xor>};
    case Fn::invert: return {"invert", bitwise, [](Operands x) { return ~x[0]; }};
    case Fn::left_shift: return {"left_shift", integer, binary_call<shift_left>};
    case Fn::right_shift: return {"right_shift", integer, binary_call<shift_right>};
    case Fn::true_divide: return {"true_divide", floating, binary<Op::divide>};
    case Fn::fabs: return {"fabs", floating, unary<Op::fabs>};
    case Fn::rint: return {"rint", floating, unary<Op::rint>};
    case Fn::sqrt: return {"sqrt", floating, unary<Op::sqrt>};
    case Fn::cbrt: return {"cbrt", floating, unary<Op::cbrt>};
    case Fn::exp: return {"exp", floating, unary<Op::exp>};
    case Fn::exp2: return {"exp2", floating, unary<Op::exp2>};
    case Fn::expm1: return {"expm1", floating, unary<Op::expm1>};
    case Fn::log: return {"log", floating, unary<Op::log>};
    case Fn::log2: return {"log2", floating, unary<Op::log2>};
    case Fn::log10: return {"log10", floating, unary<Op::log10>};
    case Fn::log1p: return {"log1p", floating, unary<Op::log1p>};
    case Fn::sin: return {"sin", floating, unary<Op::sin>};
    case Fn::cos: return {"cos", floating, unary<Op::cos>};
    case Fn::tan: return {"tan", floating, unary<Op::tan>};
    case Fn::sinh: return {"sinh", floating, unary<Op::sinh>};
    case Fn::cosh: return {"cosh", floating, unary<Op::cosh>};
    case Fn::tanh: return {"tanh", floating, unary<Op::tanh>};
    case Fn::erf: return {"erf", floating, unary<Op::erf>};
    case Fn::erfc: return {"erfc", floating, unary<Op::erfc>};
    case Fn::lgamma: return {"lgamma", floating, unary<Op::lgamma>};
    case Fn::arcsin: return {"arcsin", floating, unary<Op::asin>};
    case Fn::arccos: return {"arccos", floating, unary<Op::acos>};
    case Fn::arctan: return {"arctan", floating, unary<Op::atan>};
    case Fn::arcsinh: return {"arcsinh", floating, unary<Op::asinh>};
    case Fn::arccosh: return {"arccosh", floating, unary<Op::acosh>};
    case Fn::arctanh: return {"arctanh", floating, unary<Op::atanh>};
    case Fn::arctan2: return {"arctan2", floating, binary<Op::atan2>};
    case Fn::hypot: return {"hypot", floating, binary<Op::hypot>};
    case Fn::copysign: return {"copysign", floating, binary_call<copy_sign>};
    case Fn::logaddexp: return {"logaddexp", floating, binary_call<log_add_exp>};
    case Fn::logaddexp2: return {"logaddexp2", floating, binary_call<log_add_exp2>};
    case Fn::sinc: return {"sinc", floating, unary_call<sinc>};
    case Fn::erfinv: return {"erfinv", floating, unary_call<erfinv>};
    case Fn::nextafter:
      return {"nextafter", floating, [](Operands x) { return next_after(x[0], x[1], x.result); }};
    case Fn::heaviside: return {"heaviside", floating, heaviside};
    case Fn::deg2rad: return {"deg2rad", floating, [](Operands x) { return x[0] * (pi / 180); }};
    case Fn::rad2deg: return {"rad2deg", floating, [](Operands x) { return x[0] * (180 / pi); }};
    case Fn::fma:
      return {"fma", floating, [](Operands x) { return apply(Op::fma, x[0], x[1], x[2]); }};
    case Fn::ldexp: return {"ldexp", scaling, binary_call<scale_by_power_of_two>};
    case Fn::equal: return {"equal", comparison, compare<Op::equal>};
    case Fn::not_equal: return {"not_equal", comparison, compare<Op::not_equal>};
    case Fn::less: return {"less", comparison, compare<Op::less>};
    case Fn::less_equal: return {"less_equal", comparison, compare<Op::less_equal>};
    case Fn::greater: return {"greater", comparison, compare<Op::less, 1, 0>};
    case Fn::greater_equal: return {"greater_equal", comparison, compare<Op::less_equal, 1, 0>};
    case Fn::logical_and: return {"logical_and", logical, binary<Op::bit_and>};
    case Fn::logical_or: return {"logical_or", logical, binary<Op::bit_or>};
    case Fn::logical_xor: return {"logical_xor", logical, binary<Op::bit_xor>};
    case Fn::logical_not: return {"logical_not", logical, [](Operands x) { return !x[0]; }};
    case Fn::isnan: return {"isnan", floating, unary_call<is_nan>};
    case Fn::isinf:
      return {"isinf", floating, [](Operands x) { return absolute(x[0]) == infinity; }};
    case Fn::isfinite: return {"isfinite", floating, unary_call<is_finite>};
    case Fn::signbit: return {"signbit", floating, unary_call<sign_bit>};
  }
  fail("internal error: unknown element-wise function {}", static_cast<int>(fn));
}

}  // namespace headroom::trace
