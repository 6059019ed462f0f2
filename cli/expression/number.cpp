#include "expression/number.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <string>
#include <vector>

#include <headroom/detail/apply.hpp>

#include "base/fail.hpp"

namespace headroom::cli {
namespace {

using detail::Fn;

constexpr int value_bits = 127;

[[noreturn]] void fail_as_too_large() {
  fail("the integer is too large: it needs over {} bits; use a float, such as 1e40", value_bits);
}

Integer checked_add(Integer a, Integer b) {
  if (__builtin_add_overflow(a, b, &a)) fail_as_too_large();
  return a;
}

Integer checked_subtract(Integer a, Integer b) {
  if (__builtin_sub_overflow(a, b, &a)) fail_as_too_large();
  return a;
}

Integer checked_multiply(Integer a, Integer b) {
  if (__builtin_mul_overflow(a, b, &a)) fail_as_too_large();
  return a;
}

Integer checked_power(Integer base, Integer exponent) {
  Integer result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) result = checked_multiply(result, base);
    if (exponent > 1) base = checked_multiply(base, base);
  }
  return result;
}

Integer floored_remainder(Integer a, Integer b) {
  if (b == 0 || b == -1) return 0;
  const Integer rest = a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

Integer floored_quotient(Integer a, Integer b) {
  if (b == 0) return 0;
  if (b == -1) return checked_subtract(0, a);
  return a / b - (floored_remainder(a, b) != a % b ? 1 : 0);
}

/// Python's operators, which are the functions whose integer results can outgrow 64 bits on the
/// way to one that fits. Nothing for any other function.
std::optional<HostNumber> compute_exactly(Fn fn, Integer a, Integer b) {
  if ((fn == Fn::left_shift || fn == Fn::right_shift) && b < 0) fail("the shift count is negative");
  switch (fn) {
    case Fn::add: return checked_add(a, b);
    case Fn::subtract: return checked_subtract(a, b);
    case Fn::multiply: return checked_multiply(a, b);
    case Fn::square: return checked_multiply(a, a);
    case Fn::power: return checked_power(a, b);
    case Fn::negative: return checked_subtract(0, a);
    case Fn::positive: return a;
    case Fn::abs: return a < 0 ? checked_subtract(0, a) : a;
    case Fn::floor_divide: return floored_quotient(a, b);
    case Fn::remainder: return floored_remainder(a, b);
    case Fn::bitwise_and: return a & b;
    case Fn::bitwise_or: return a | b;
    case Fn::bitwise_xor: return a ^ b;
    case Fn::invert: return ~a;
    case Fn::left_shift: return a == 0 ? a : checked_multiply(a, checked_power(2, b));
    case Fn::right_shift: return a >> std::min<Integer>(b, value_bits);
    case Fn::equal: return a == b;
    case Fn::not_equal: return a != b;
    case Fn::less: return a < b;
    case Fn::less_equal: return a <= b;
    case Fn::greater: return a > b;
    case Fn::greater_equal: return a >= b;
    default: return std::nullopt;
  }
}

HostNumber from_scalar(Scalar scalar) {
  switch (scalar.held_as()) {
    case bool_: return scalar.as<bool>();
    case int64: return Integer{scalar.as<std::int64_t>()};
    case uint64: return Integer{scalar.as<std::uint64_t>()};
    default: return scalar.as<double>();
  }
}

HostNumber compute_as(Dtype common, Fn fn, std::span<const HostNumber> operands) {
  std::vector<detail::Argument> arguments;
  for (const HostNumber& operand : operands) {
    arguments.emplace_back(common == float64 ? Scalar(to_double(operand)) : to_scalar(operand));
  }
  const Scalar result = detail::apply_to_numbers(fn, common, arguments);
  return detail::gives_bool(fn) ? HostNumber(result.as<bool>()) : from_scalar(result);
}

/// Of a boolean or an integer.
Integer to_integer(const HostNumber& number) {
  if (const bool* truth = std::get_if<bool>(&number)) return *truth ? 1 : 0;
  return std::get<Integer>(number);
}

int digit_value(char c) {
  constexpr std::string_view digits = "0123456789abcdef";
  return static_cast<int>(std::min(digits.find(c), digits.size()));
}

std::optional<HostNumber> read_integer(std::string_view digits, int base) {
  const auto is_digit = [&](char c) { return digit_value(c) < base; };
  if (digits.empty() || !std::ranges::all_of(digits, is_digit)) return std::nullopt;
  Integer value = 0;
  for (const char c : digits) value = checked_add(checked_multiply(value, base), digit_value(c));
  return value;
}

}  // namespace

std::optional<HostNumber> read_number(std::string_view text) {
  if (text.find_first_of(".0123456789") != 0 || text.ends_with('_')) return std::nullopt;
  std::string plain;
  for (const char c : text) {
    if (c != '_') plain += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  if (plain.starts_with("0x")) return read_integer(plain.substr(2), 16);
  if (plain.starts_with("0o")) return read_integer(plain.substr(2), 8);
  if (plain.starts_with("0b")) return read_integer(plain.substr(2), 2);
  if (plain.find_first_of(".e") == std::string::npos) {
    // 010 is eight in C and ten to most people, so Python refuses it.
    return read_integer(plain, plain.starts_with('0') ? 1 : 10);
  }
  char* end = nullptr;
  const double value = std::strtod(plain.c_str(), &end);
  if (end != plain.data() + plain.size()) return std::nullopt;
  return value;
}

double to_double(const HostNumber& number) {
  return std::visit([](auto value) { return static_cast<double>(value); }, number);
}

Scalar to_scalar(const HostNumber& number) {
  if (const bool* truth = std::get_if<bool>(&number)) return *truth;
  if (const double* real = std::get_if<double>(&number)) return *real;
  const Integer value = std::get<Integer>(number);
  if (value == static_cast<std::int64_t>(value)) return static_cast<std::int64_t>(value);
  if (value == static_cast<std::uint64_t>(value)) return static_cast<std::uint64_t>(value);
  fail("the integer {} does not fit in 64 bits; write it as a float", value);
}

Dtype integer_type_of(std::span<const HostNumber> numbers) {
  Integer least = 0;
  Integer most = 0;
  for (const HostNumber& number : numbers) {
    least = std::min(least, to_integer(number));
    most = std::max(most, to_integer(number));
  }
  if (most <= std::numeric_limits<std::int64_t>::max()) return int64;
  if (least < 0) fail("no integer type holds both {} and {}; write one as a float", least, most);
  return uint64;
}

HostNumber compute(Fn fn, std::span<const HostNumber> operands) {
  const auto is_float = [](const HostNumber& x) { return std::holds_alternative<double>(x); };
  const auto is_bool = [](const HostNumber& x) { return std::holds_alternative<bool>(x); };
  if (detail::gives_float(fn) || std::ranges::any_of(operands, is_float)) {
    return compute_as(float64, fn, operands);
  }
  const bool bitwise =
      fn == Fn::bitwise_and || fn == Fn::bitwise_or || fn == Fn::bitwise_xor || fn == Fn::invert;
  if (bitwise && std::ranges::all_of(operands, is_bool)) return compute_as(bool_, fn, operands);

  const Integer first = to_integer(operands.front());
  const Integer last = to_integer(operands.back());
  if (fn == Fn::power && last < 0) return compute_as(float64, fn, operands);
  if (const auto exact = compute_exactly(fn, first, last)) return *exact;
  return compute_as(integer_type_of(operands), fn, operands);
}

}  // namespace headroom::cli
