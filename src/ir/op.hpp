#pragma once

#include <cstdint>
#include <string_view>

namespace headroom::ir {

/// Scalar instructions. Arithmetic is on 32- and 64-bit types only; booleans have the bit
/// operations and equality, and narrow types are only moved, selected and cast.
///
/// Some have preconditions. The tracer meets them with `select`s, not branches, so every pure
/// instruction is safe to run on any lane at any time.
enum class Op : std::uint8_t {
  constant,  ///< The immediate is the value, as a `Word`.
  input,     ///< The immediate is its position.

  cast,  ///< Between wide types, or a narrow one and its widened type. Floats must be in range.
  bitcast,
  select,  ///< a ? b : c

  add,  ///< Integers wrap.
  subtract,
  multiply,
  divide,         ///< Integers truncate. Not by 0, and not the lowest value by -1.
  remainder,      ///< Likewise.
  multiply_high,  ///< The upper half of an unsigned product.
  negate,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,  ///< The count has the same type, and is below its width.
  shift_right,
  popcount,  ///< Of a uint32.
  equal,
  not_equal,
  less,
  less_equal,
  /// Philox4x32-10 of (four counter words, two key words). The key is the same for every element.
  philox,
  word,  ///< (philox). The immediate says which of its four.

  // On floats, named as in C. These are exact.
  fabs,
  floor,
  ceil,
  trunc,
  rint,
  sqrt,
  fma,
  fmod,
  // These are as accurate as the device's library.
  exp,
  exp2,
  expm1,
  log,
  log2,
  log10,
  log1p,
  cbrt,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  erf,
  erfc,
  lgamma,
  pow,
  atan2,
  hypot,
  // The two factors of Box-Muller, from a uint32 to a float32. Quick, and good to about 1e-5.
  normal_radius,  ///< sqrt(-2 log u), with u = (word + 1/2) / 2^32.
  turn_sine,      ///< Of an angle in units of 2^-32 turns.

  // Variables. The `declare` instruction stands for its variable.
  declare,  ///< (first value)
  read,     ///< (variable)
  assign,   ///< (variable, value)

  // Memory. A buffer is an `input` or a `local`, and an index is an int64 inside it.
  local,       ///< Zeros, as many as the immediate, for each thread.
  load,        ///< (buffer, index)
  store,       ///< (buffer, index, value)
  atomic_add,  ///< Likewise. Gives the value from before.
  atomic_min,
  atomic_max,
  /// (failed, value, limit). Reports the two uint64s and stops the element, if it has failed.
  /// The immediate is its place among the function's checks.
  check,

  // Structured control flow. A value is visible only in its own scope and those inside it.
  begin_if,  ///< (condition)
  begin_else,
  end_if,
  begin_loop,
  break_if,  ///< (condition)
  end_loop,
};

/// The immediate of a float32 `divide`, `sqrt` or `log` whose operands and result are normal
/// numbers; for any others it may give anything. A GPU then leaves out the special cases. The first
/// two round wrongly about once in ten million, and the logarithm is within 2^-21 (1 + |result|).
inline constexpr std::uint64_t quick = 1;
/// That of a float32 `divide` whose divisor is the same for several of a thread's elements. It
/// rounds as any other does.
inline constexpr std::uint64_t by_shared_divisor = 2;

/// The immediate of a `break_if` on `passes <= pass`, where `pass` counts the loop's passes from 0.
inline constexpr std::uint64_t ends_count = 1;

std::string_view name(Op op);

/// Whether the result depends on the operands alone.
constexpr bool is_pure(Op op) { return op < Op::declare; }

constexpr bool is_comparison(Op op) { return op >= Op::equal && op <= Op::less_equal; }

/// Whether devices may round it differently.
constexpr bool is_transcendental(Op op) { return op >= Op::exp && op <= Op::hypot; }

/// Whether the host can compute it, one value at a time, just as every device would.
constexpr bool is_exact(Op op) { return op < Op::exp && op != Op::philox && op != Op::word; }

/// Whether it must run even if nothing uses its value.
constexpr bool has_effect(Op op) { return op >= Op::store; }

constexpr bool is_atomic(Op op) { return op >= Op::atomic_add && op <= Op::atomic_max; }

/// Roughly the machine instructions it expands to: a guide to both compile time and run time.
int weight(Op op);

}  // namespace headroom::ir
