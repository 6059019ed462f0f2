#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include "ir/op.hpp"

// The meaning of each exact instruction, in C++. The constant folder calls these one at a time,
// and the CPU back end in vectorised loops.
namespace headroom::ir {

/// Signed integers compute as unsigned ones, whose overflow is defined.
template <class T>
constexpr auto wrapping(T value) {
  if constexpr (std::integral<T>) {
    return static_cast<std::make_unsigned_t<T>>(value);
  } else {
    return value;
  }
}

template <std::unsigned_integral T>
constexpr T multiply_high(T a, T b) {
  using Wide = std::conditional_t<sizeof(T) == 4, std::uint64_t, __uint128_t>;
  return static_cast<T>(static_cast<Wide>(a) * b >> (8 * sizeof(T)));
}

/// Returns `visit(f)`, where `f` computes `op` and accepts just the types that `op` does.
/// For any other kind of instruction, returns `{}`.
template <class Result, class Visitor>
Result with_arithmetic(Op op, Visitor visit) {
  using std::floating_point;
  using std::integral;
  // clang-format off
  switch (op) {
    case Op::add:        return visit([]<class T>(T a, T b) { return T(wrapping(a) + wrapping(b)); });
    case Op::subtract:   return visit([]<class T>(T a, T b) { return T(wrapping(a) - wrapping(b)); });
    case Op::multiply:   return visit([]<class T>(T a, T b) { return T(wrapping(a) * wrapping(b)); });
    case Op::negate:     return visit([]<class T>(T a) { return T(-wrapping(a)); });
    case Op::divide:     return visit([]<class T>(T a, T b) { return a / b; });
    case Op::remainder:  return visit([]<integral T>(T a, T b) { return a % b; });
    case Op::bit_and:    return visit([]<integral T>(T a, T b) { return a & b; });
    case Op::bit_or:     return visit([]<integral T>(T a, T b) { return a | b; });
    case Op::bit_xor:    return visit([]<integral T>(T a, T b) { return a ^ b; });
    case Op::shift_left: return visit([]<integral T>(T a, T b) { return T(wrapping(a) << b); });
    case Op::shift_right: return visit([]<integral T>(T a, T b) { return a >> b; });
    case Op::multiply_high:
      return visit([]<std::unsigned_integral T>(T a, T b) { return multiply_high(a, b); });
    case Op::equal:      return visit([]<class T>(T a, T b) { return a == b; });
    case Op::not_equal:  return visit([]<class T>(T a, T b) { return a != b; });
    case Op::less:       return visit([]<class T>(T a, T b) { return a < b; });
    case Op::less_equal: return visit([]<class T>(T a, T b) { return a <= b; });
    case Op::fabs:       return visit([]<floating_point T>(T a) { return std::fabs(a); });
    case Op::floor:      return visit([]<floating_point T>(T a) { return std::floor(a); });
    case Op::ceil:       return visit([]<floating_point T>(T a) { return std::ceil(a); });
    case Op::trunc:      return visit([]<floating_point T>(T a) { return std::trunc(a); });
    case Op::rint:       return visit([]<floating_point T>(T a) { return std::nearbyint(a); });
    case Op::sqrt:       return visit([]<floating_point T>(T a) { return std::sqrt(a); });
    case Op::fmod:       return visit([]<floating_point T>(T a, T b) { return std::fmod(a, b); });
    case Op::fma:        return visit([]<floating_point T>(T a, T b, T c) { return std::fma(a, b, c); });
    default:             return {};
  }
  // clang-format on
}

/// How many operands of type `T` such an `f` takes; 0 if it does not accept `T`.
template <class F, class T>
inline constexpr int arity_of = std::invocable<F, T>         ? 1
                                : std::invocable<F, T, T>    ? 2
                                : std::invocable<F, T, T, T> ? 3
                                                             : 0;

}  // namespace headroom::ir
