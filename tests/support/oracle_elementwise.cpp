#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <string>

#include "support/oracle.hpp"

namespace headroom::oracle {
namespace {

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

int kind(Dtype dtype) { return is_float(dtype) ? 2 : static_cast<int>(dtype != bool_); }

Dtype promote(Dtype a, Dtype b) {
  if (kind(a) != kind(b)) return kind(a) > kind(b) ? a : b;
  if (is_float(a)) return width(a) > width(b) ? a : b;
  for (const Dtype dtype : {bool_, uint8, int8, uint16, int16, uint32, int32, uint64, int64}) {
    if (lowest(dtype) <= std::min(lowest(a), lowest(b)) &&
        highest(dtype) >= std::max(highest(a), highest(b))) {
      return dtype;
    }
  }
  throw NoAnswer();
}

double round_to_half(double x) {
  if (!std::isfinite(x) || x == 0) return x;
  const int last_place = std::max(std::ilogb(x), -14) - 10;
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(x, -last_place)), last_place);
  return std::abs(rounded) > 65504 ? x * std::numeric_limits<double>::infinity() : rounded;
}

Integer wrap(Integer x, Dtype dtype) {
  if (dtype == bool_) return x != 0 ? 1 : 0;
  const Integer modulus = Integer{1} << width(dtype);
  x &= modulus - 1;
  return x > highest(dtype) ? x - modulus : x;
}

/// Modulo 2^64, which is all that any type keeps.
Integer product(Integer a, Integer b) {
  return Integer{static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b)};
}

Integer power(Integer base, Integer exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? power(base, -exponent) : 0;
  if (exponent == 0) return 1;
  const Integer root = power(base, exponent / 2);
  return product(product(root, root), exponent % 2 == 1 ? base : 1);
}

Integer floor_divide(Integer a, Integer b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

Integer divide(std::string_view f, Integer a, Integer b) {
  if (b == 0) return 0;
  if (f == "quotient") return a / b;
  if (f == "fmod") return a % b;
  if (f == "floor_divide") return floor_divide(a, b);
  if (f == "remainder") return a - b * floor_divide(a, b);
  throw std::logic_error("the oracle has no integer " + std::string(f));
}

Integer of_integers(std::string_view f, Dtype dtype, Integer a, Integer b) {
  if (f == "add") return a + b;
  if (f == "subtract") return a - b;
  if (f == "multiply") return product(a, b);
  if (f == "negative") return -a;
  if (f == "abs") return a < 0 ? -a : a;
  if (f == "sign") return std::clamp<Integer>(a, -1, 1);
  if (f == "square") return product(a, a);
  if (f == "power") return power(a, b);
  if (f == "maximum") return std::max(a, b);
  if (f == "minimum") return std::min(a, b);
  if (f == "bitwise_and") return a & b;
  if (f == "bitwise_or") return a | b;
  if (f == "bitwise_xor") return a ^ b;
  if (f == "invert") return dtype == bool_ ? 1 - a : ~a;
  if (is_one_of(f, {"floor", "ceil", "trunc", "round"})) return a;

  const bool shifts_out = b < 0 || b >= width(dtype);
  if (f == "left_shift") return shifts_out ? 0 : product(a, Integer{1} << b);
  if (f == "right_shift") return a >> (shifts_out ? 64 : b);

  return divide(f, a, b);
}

/// A device need only come close to these.
template <class T>
T transcendental(std::string_view f, T a, T b) {
  if (f == "exp") return std::exp(a);
  if (f == "log") return std::log(a);
  if (f == "sin") return std::sin(a);
  if (f == "tanh") return std::tanh(a);
  if (f == "erf") return std::erf(a);
  if (f == "arctan2") return std::atan2(a, b);
  throw NoAnswer();
}

/// `T` is float for float16 too: it computes in float32 and rounds once.
template <class T>
T of_floats(std::string_view f, T a, T b, T c) {
  if (f == "add") return a + b;
  if (f == "subtract") return a - b;
  if (f == "multiply") return a * b;
  if (f == "quotient" || f == "true_divide") return a / b;
  if (f == "negative") return -a;
  if (f == "abs") return std::abs(a);
  if (f == "sign") return std::isnan(a) ? a : static_cast<T>(int{a > 0} - int{a < 0});
  if (f == "square") return a * a;
  if (f == "sqrt") return std::sqrt(a);
  if (f == "fma") return std::fma(a, b, c);
  if (f == "maximum") return std::isnan(a) || a > b ? a : b;
  if (f == "minimum") return std::isnan(a) || a < b ? a : b;
  if (f == "floor") return std::floor(a);
  if (f == "ceil") return std::ceil(a);
  if (f == "trunc") return std::trunc(a);
  if (f == "round") return std::nearbyint(a);
  if (f == "fmod") return std::fmod(a, b);
  return transcendental(f, a, b);
}

template <class T>
bool compare(std::string_view f, T a, T b) {
  if (f == "equal") return a == b;
  if (f == "not_equal") return a != b;
  if (f == "less") return a < b;
  if (f == "less_equal") return a <= b;
  if (f == "greater") return a > b;
  return a >= b;
}

/// The type that `f` converts its operands to.
Dtype working_type(std::string_view f, const std::vector<Tensor>& operands) {
  Dtype dtype = bool_;
  for (const Tensor& operand : operands) dtype = promote(dtype, operand.dtype);
  if (is_float(dtype)) return dtype;
  if (is_one_of(f, {"true_divide", "sqrt", "fma", "exp", "log", "sin", "tanh", "erf", "arctan2"})) {
    return float32;
  }
  if (dtype != bool_) return dtype;
  if (is_one_of(f, {"subtract", "negative", "sign"})) throw NoAnswer();
  const bool needs_number = is_one_of(f, {"square", "power", "quotient", "fmod", "floor_divide",
                                          "remainder", "left_shift", "right_shift"});
  return needs_number ? int8 : bool_;
}

/// Calls `each(a, b, c)` on the broadcast operands. The last stands in for any that are missing.
template <class Each>
Tensor zip(Dtype dtype, std::vector<Tensor> operands, Each each) {
  Tensor result{dtype, {}, {}};
  for (const Tensor& x : operands) result.shape = broadcast_shapes(result.shape, x.shape);
  for (Tensor& x : operands) x = broadcast_to(x, result.shape);
  const auto& second = operands[std::min<std::size_t>(1, operands.size() - 1)];
  for (std::int64_t i = 0; i < size_of(result.shape); ++i) {
    result.values.push_back(
        each(operands.front().values[i], second.values[i], operands.back().values[i]));
  }
  return result;
}

Value truth(bool value) { return {.integer = value ? 1 : 0}; }

Tensor comparison(std::string_view f, const Tensor& x, const Tensor& y) {
  if (!is_float(x.dtype) && !is_float(y.dtype)) {
    return zip(bool_, {x, y},
               [&](Value a, Value b, Value) { return truth(compare(f, a.integer, b.integer)); });
  }
  const Dtype dtype = promote(x.dtype, y.dtype);
  return zip(bool_, {astype(x, dtype), astype(y, dtype)},
             [&](Value a, Value b, Value) { return truth(compare(f, a.real, b.real)); });
}

}  // namespace

bool is_float(Dtype dtype) { return dtype == float16 || dtype == float32 || dtype == float64; }

bool is_signed(Dtype dtype) {
  return dtype == int8 || dtype == int16 || dtype == int32 || dtype == int64;
}

int width(Dtype dtype) {
  if (dtype == bool_) return 1;
  if (dtype == int8 || dtype == uint8) return 8;
  if (dtype == int16 || dtype == uint16 || dtype == float16) return 16;
  return dtype == int32 || dtype == uint32 || dtype == float32 ? 32 : 64;
}

int precision(Dtype dtype) {
  if (dtype == float16) return 11;
  return dtype == float32 ? 24 : 53;
}

Integer lowest(Dtype dtype) { return is_signed(dtype) ? -highest(dtype) - 1 : 0; }

Integer highest(Dtype dtype) {
  return (Integer{1} << (width(dtype) - (is_signed(dtype) ? 1 : 0))) - 1;
}

Value convert(Value value, Dtype from, Dtype to) {
  const double real = is_float(from) ? value.real : static_cast<double>(value.integer);
  if (to == float64) return {.real = real};
  if (to == float16) return {.real = round_to_half(real)};
  if (to == float32) {
    return {.real = is_float(from) ? static_cast<float>(real) : static_cast<float>(value.integer)};
  }
  if (!is_float(from)) return {.integer = wrap(value.integer, to)};
  if (to == bool_) return truth(real != 0);
  if (std::isnan(real)) return {};
  const auto whole = static_cast<Integer>(std::clamp(real, -1e30, 1e30));
  return {.integer = std::clamp(whole, lowest(to), highest(to))};
}

Value convert(Scalar number, Dtype to) {
  const Dtype from = number.held_as();
  if (from == float64) return convert({.real = number.as<double>()}, from, to);
  return convert({.integer = wrap(number.as<std::uint64_t>(), from)}, from, to);
}

Tensor astype(const Tensor& x, Dtype dtype) {
  Tensor result{dtype, x.shape, x.values};
  for (Value& value : result.values) value = convert(value, x.dtype, dtype);
  return result;
}

Tensor host_number(Scalar number, Dtype other) {
  const Dtype held = number.held_as();
  Dtype dtype = other;
  if (kind(held) > kind(other)) dtype = is_float(held) ? float32 : int64;
  const Value value = convert(number, dtype);
  if (!is_float(dtype) && value.integer != convert(number, held).integer) throw NoAnswer();
  return {dtype, {}, {value}};
}

Tensor elementwise(std::string_view f, std::vector<Tensor> operands) {
  if (is_one_of(f, {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"})) {
    return comparison(f, operands[0], operands[1]);
  }
  if (f == "isnan") return comparison("not_equal", operands[0], operands[0]);
  if (f == "logical_not") return elementwise("invert", {astype(operands[0], bool_)});
  if (f == "where") {
    const Dtype dtype = promote(operands[1].dtype, operands[2].dtype);
    return zip(dtype,
               {astype(operands[0], bool_), astype(operands[1], dtype), astype(operands[2], dtype)},
               [](Value condition, Value a, Value b) { return condition.integer != 0 ? a : b; });
  }

  const Dtype dtype = working_type(f, operands);
  if (f.starts_with("logical_")) {
    return elementwise(f == "logical_and" ? "bitwise_and" : "bitwise_or",
                       {astype(operands[0], bool_), astype(operands[1], bool_)});
  }
  for (Tensor& operand : operands) operand = astype(operand, dtype);
  const auto compute = [&](Value a, Value b, Value c) -> Value {
    if (!is_float(dtype))
      return {.integer = wrap(of_integers(f, dtype, a.integer, b.integer), dtype)};
    if (dtype == float64) return {.real = of_floats(f, a.real, b.real, c.real)};
    const auto single = [](Value x) { return static_cast<float>(x.real); };
    return convert({.real = of_floats(f, single(a), single(b), single(c))}, float32, dtype);
  };
  compute({}, {}, {});  // A function that the type lacks has no answer for empty operands either.
  return zip(dtype, std::move(operands), compute);
}

}  // namespace headroom::oracle
