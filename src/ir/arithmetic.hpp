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

/// Unlike `std::popcount`, this vectorises on every processor.
constexpr std::uint32_t count_ones(std::uint32_t x) {
  x -= x >> 1 & 0x5555'5555U;
  x = (x & 0x3333'3333U) + (x >> 2 & 0x3333'3333U);
  x = (x + (x >> 4)) & 0x0f0f'0f0fU;
  x += x >> 8;
  return (x + (x >> 16)) & 0x3fU;
}

/// Computes `Operation`, and accepts just the types that it does.
template <Op Operation>
struct Exact;

// clang-format off
#define HEADROOM_EXACT(X) \
  X(add,           typename,               (T a, T b),      T(wrapping(a) + wrapping(b)))          \
  X(subtract,      typename,               (T a, T b),      T(wrapping(a) - wrapping(b)))          \
  X(multiply,      typename,               (T a, T b),      T(wrapping(a) * wrapping(b)))          \
  X(negate,        typename,               (T a),           T(-wrapping(a)))                       \
  X(divide,        typename,               (T a, T b),      a / b)                                 \
  X(remainder,     std::integral,          (T a, T b),      a % b)                                 \
  X(bit_and,       std::integral,          (T a, T b),      a & b)                                 \
  X(bit_or,        std::integral,          (T a, T b),      a | b)                                 \
  X(bit_xor,       std::integral,          (T a, T b),      a ^ b)                                 \
  X(shift_left,    std::integral,          (T a, T b),      T(wrapping(a) << b))                   \
  X(shift_right,   std::integral,          (T a, T b),      a >> b)                                \
  X(multiply_high, std::unsigned_integral, (T a, T b),      multiply_high(a, b))                   \
  X(popcount,      std::same_as<std::uint32_t>, (T a),      count_ones(a))                         \
  X(equal,         typename,               (T a, T b),      a == b)                                \
  X(not_equal,     typename,               (T a, T b),      a != b)                                \
  X(less,          typename,               (T a, T b),      a < b)                                 \
  X(less_equal,    typename,               (T a, T b),      a <= b)                                \
  X(fabs,          std::floating_point,    (T a),           std::fabs(a))                          \
  X(floor,         std::floating_point,    (T a),           std::floor(a))                         \
  X(ceil,          std::floating_point,    (T a),           std::ceil(a))                          \
  X(trunc,         std::floating_point,    (T a),           std::trunc(a))                         \
  X(rint,          std::floating_point,    (T a),           std::nearbyint(a))                     \
  X(sqrt,          std::floating_point,    (T a),           std::sqrt(a))                          \
  X(fmod,          std::floating_point,    (T a, T b),      std::fmod(a, b))                       \
  X(fma,           std::floating_point,    (T a, T b, T c), std::fma(a, b, c))
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses)
#define HEADROOM_DEFINE(name, Kind, parameters, ...) \
  template <>                                        \
  struct Exact<Op::name> {                           \
    template <Kind T>                                \
    auto operator() parameters const {               \
      return __VA_ARGS__;                            \
    }                                                \
  };
// NOLINTEND(bugprone-macro-parentheses)
HEADROOM_EXACT(HEADROOM_DEFINE)
#undef HEADROOM_DEFINE

/// Returns `visit(Exact<op>{})`. For any other kind of instruction, returns `{}`.
template <class Result, class Visitor>
Result with_arithmetic(Op op, Visitor visit) {
#define HEADROOM_CASE(name, ...) \
  case Op::name: return visit(Exact<Op::name>{});
  switch (op) {
    HEADROOM_EXACT(HEADROOM_CASE)
    default: return {};
  }
#undef HEADROOM_CASE
}
#undef HEADROOM_EXACT

/// How many operands of type `T` such a function takes; 0 if it does not accept `T`.
template <class F, class T>
inline constexpr int arity_of = std::invocable<F, T>         ? 1
                                : std::invocable<F, T, T>    ? 2
                                : std::invocable<F, T, T, T> ? 3
                                                             : 0;

}  // namespace headroom::ir
