#include <algorithm>
#include <array>
#include <cmath>
#include <deque>

#include <headroom/math.hpp>

#include "base/dtype.hpp"
#include "base/fail.hpp"
#include "expression/function.hpp"

namespace headroom::cli {
namespace {

using detail::Fn;

/// The widest float type among the arrays.
std::optional<Dtype> float_type_among(std::span<const Value> operands) {
  std::optional<Dtype> widest;
  for (const Value& operand : operands) {
    const auto* x = operand.as<Array>();
    if (x != nullptr && is_float(x->dtype()))
      widest = std::max(widest.value_or(float16), x->dtype());
  }
  return widest;
}

/// Goes through the run-time entry that all of math.hpp shares, so that a function costs a row
/// below and not a template instance for every mix of arrays and numbers.
Value apply(std::string_view name, Fn fn, std::span<const Value> operands) {
  std::vector<HostNumber> numbers;
  for (const Value& operand : operands) {
    if (const auto* number = operand.as<HostNumber>()) numbers.push_back(*number);
  }
  if (numbers.size() == operands.size()) return compute(fn, numbers);

  const std::optional<Dtype> float_type = float_type_among(operands);
  const std::string what = fmt::format("{}: each operand", name);
  std::deque<Array> arrays;  // Borrowed by `arguments`, so they must not move.
  std::vector<detail::Argument> arguments;
  for (const Value& operand : operands) {
    if (const auto* number = operand.as<HostNumber>()) {
      const bool past_int64 = std::abs(to_double(*number)) >= 0x1p63;
      const bool as_float = past_int64 && (float_type || detail::gives_float(fn));
      arguments.emplace_back(as_float ? Scalar(to_double(*number)) : to_scalar(*number));
    } else {
      const Dtype for_lists = std::max(float_type.value_or(float32), float32);
      arguments.emplace_back(arrays.emplace_back(to_array(what, operand, {}, for_lists)));
    }
  }
  return detail::apply_to<Array>(fn, arguments);
}

template <Fn F>
Value call(const Arguments& arguments) {
  return apply(arguments.function_name(), F, arguments.values());
}

template <Fn F>
constexpr Function unary(std::string_view name) {
  return {name, "x", call<F>};
}

template <Fn F>
constexpr Function binary(std::string_view name) {
  return {name, "x1, x2", call<F>};
}

Value clip_between(const Arguments& in) {
  if (in.has("min") && in.has("max")) return call<Fn::clip>(in);
  if (in.has("min")) return apply("clip", Fn::maximum, std::array{in["a"], in["min"]});
  if (in.has("max")) return apply("clip", Fn::minimum, std::array{in["a"], in["max"]});
  return in.array("a");
}

Value is_close(const Arguments& in) {
  const auto* a = in["a"].as<HostNumber>();
  const auto* b = in["b"].as<HostNumber>();
  const double rtol = in.real("rtol");
  const double atol = in.real("atol");
  if (a != nullptr && b != nullptr)
    return HostNumber(isclose(to_double(*a), to_double(*b), rtol, atol));
  const Dtype float_type = std::max(float_type_among(in.values()).value_or(float32), float32);
  return isclose(to_array("isclose: a", in["a"], {}, float_type),
                 to_array("isclose: b", in["b"], {}, float_type), rtol, atol);
}

constexpr auto table = std::to_array<Function>({
    binary<Fn::add>("add"),
    binary<Fn::subtract>("subtract"),
    binary<Fn::multiply>("multiply"),
    unary<Fn::negative>("negative"),
    unary<Fn::positive>("positive"),
    unary<Fn::abs>("abs"),
    unary<Fn::sign>("sign"),
    unary<Fn::square>("square"),
    unary<Fn::reciprocal>("reciprocal"),
    binary<Fn::power>("power"),
    binary<Fn::floor_divide>("floor_divide"),
    binary<Fn::remainder>("remainder"),
    binary<Fn::fmod>("fmod"),
    binary<Fn::gcd>("gcd"),
    binary<Fn::lcm>("lcm"),
    unary<Fn::floor>("floor"),
    unary<Fn::ceil>("ceil"),
    unary<Fn::trunc>("trunc"),
    unary<Fn::round>("round"),
    binary<Fn::maximum>("maximum"),
    binary<Fn::minimum>("minimum"),
    binary<Fn::fmax>("fmax"),
    binary<Fn::fmin>("fmin"),
    binary<Fn::bitwise_and>("bitwise_and"),
    binary<Fn::bitwise_or>("bitwise_or"),
    binary<Fn::bitwise_xor>("bitwise_xor"),
    unary<Fn::invert>("invert"),
    binary<Fn::left_shift>("left_shift"),
    binary<Fn::right_shift>("right_shift"),
    binary<Fn::true_divide>("true_divide"),
    unary<Fn::fabs>("fabs"),
    unary<Fn::rint>("rint"),
    unary<Fn::sqrt>("sqrt"),
    unary<Fn::cbrt>("cbrt"),
    binary<Fn::hypot>("hypot"),
    binary<Fn::copysign>("copysign"),
    binary<Fn::nextafter>("nextafter"),
    binary<Fn::heaviside>("heaviside"),
    unary<Fn::exp>("exp"),
    unary<Fn::exp2>("exp2"),
    unary<Fn::expm1>("expm1"),
    unary<Fn::log>("log"),
    unary<Fn::log2>("log2"),
    unary<Fn::log10>("log10"),
    unary<Fn::log1p>("log1p"),
    binary<Fn::logaddexp>("logaddexp"),
    binary<Fn::logaddexp2>("logaddexp2"),
    unary<Fn::sin>("sin"),
    unary<Fn::cos>("cos"),
    unary<Fn::tan>("tan"),
    unary<Fn::arcsin>("arcsin"),
    unary<Fn::arccos>("arccos"),
    unary<Fn::arctan>("arctan"),
    binary<Fn::arctan2>("arctan2"),
    unary<Fn::sinh>("sinh"),
    unary<Fn::cosh>("cosh"),
    unary<Fn::tanh>("tanh"),
    unary<Fn::arcsinh>("arcsinh"),
    unary<Fn::arccosh>("arccosh"),
    unary<Fn::arctanh>("arctanh"),
    unary<Fn::sinc>("sinc"),
    unary<Fn::deg2rad>("deg2rad"),
    unary<Fn::rad2deg>("rad2deg"),
    unary<Fn::erf>("erf"),
    unary<Fn::erfc>("erfc"),
    unary<Fn::erfinv>("erfinv"),
    unary<Fn::lgamma>("lgamma"),
    binary<Fn::equal>("equal"),
    binary<Fn::not_equal>("not_equal"),
    binary<Fn::less>("less"),
    binary<Fn::less_equal>("less_equal"),
    binary<Fn::greater>("greater"),
    binary<Fn::greater_equal>("greater_equal"),
    binary<Fn::logical_and>("logical_and"),
    binary<Fn::logical_or>("logical_or"),
    binary<Fn::logical_xor>("logical_xor"),
    unary<Fn::logical_not>("logical_not"),
    unary<Fn::isnan>("isnan"),
    unary<Fn::isinf>("isinf"),
    unary<Fn::isfinite>("isfinite"),
    unary<Fn::signbit>("signbit"),
    binary<Fn::ldexp>("ldexp"),
    unary<Fn::nan_to_num>("nan_to_num"),
    unary<Fn::abs>("absolute"),
    binary<Fn::true_divide>("divide"),
    binary<Fn::remainder>("mod"),
    binary<Fn::power>("pow"),
    unary<Fn::invert>("bitwise_not"),
    unary<Fn::arcsin>("asin"),
    unary<Fn::arccos>("acos"),
    unary<Fn::arctan>("atan"),
    binary<Fn::arctan2>("atan2"),
    unary<Fn::arcsinh>("asinh"),
    unary<Fn::arccosh>("acosh"),
    unary<Fn::arctanh>("atanh"),
    unary<Fn::deg2rad>("radians"),
    unary<Fn::rad2deg>("degrees"),
    {"where", "condition, x, y", call<Fn::where>},
    {"fma", "x1, x2, x3", call<Fn::fma>},
    {"clip", "a, min=None, max=None", clip_between},
    {"isclose", "a, b, rtol=1e-5, atol=1e-8", is_close},
});

}  // namespace

std::span<const Function> elementwise_functions() { return table; }

}  // namespace headroom::cli
