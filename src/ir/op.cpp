#include "ir/op.hpp"

#include <array>
#include <cstddef>

namespace headroom::ir {

std::string_view name(Op op) {
  // clang-format off
  static constexpr std::array names{
      "constant", "input", "cast", "bitcast", "select",
      "add", "subtract", "multiply", "divide", "remainder", "multiply_high", "negate",
      "bit_and", "bit_or", "bit_xor", "shift_left", "shift_right", "popcount",
      "equal", "not_equal", "less", "less_equal", "philox", "word",
      "fabs", "floor", "ceil", "trunc", "rint", "sqrt", "fma", "fmod",
      "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt",
      "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
      "erf", "erfc", "lgamma", "pow", "atan2", "hypot", "normal_radius", "turn_sine",
      "declare", "read", "assign",
      "local", "load", "store", "atomic_add", "atomic_min", "atomic_max", "check",
      "begin_if", "begin_else", "end_if", "begin_loop", "break_if", "end_loop"};
  // clang-format on
  static_assert(names.size() == static_cast<std::size_t>(Op::end_loop) + 1);
  return names.at(static_cast<std::size_t>(op));
}

int weight(Op op) {
  switch (op) {
    case Op::constant:
    case Op::input:
    case Op::bitcast:
    case Op::word:
    case Op::declare:
    case Op::read: return 0;
    case Op::philox: return 40;
    case Op::normal_radius:
    case Op::divide:
    case Op::remainder:
    case Op::sqrt:
    case Op::exp:
    case Op::exp2: return 8;
    // Their argument reduction is long, and is inlined at every use.
    case Op::sin:
    case Op::cos:
    case Op::tan:
    case Op::pow:
    case Op::fmod:
    case Op::lgamma:
    // However short its body, a loop may run for long.
    case Op::begin_loop: return 64;
    default: return is_transcendental(op) ? 24 : 1;
  }
}

}  // namespace headroom::ir
