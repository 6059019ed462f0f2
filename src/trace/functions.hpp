#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include <headroom/detail/fn.hpp>

#include "trace/value.hpp"

// The table of element-wise functions: what each is called, takes and computes.
namespace headroom::trace {

using detail::Fn;

/// How a function settles on the type that it computes in.
enum class Typing : std::uint8_t {
  common,        ///< The operands' common type.
  numeric,       ///< Likewise, but booleans compute as int8.
  no_boolean,    ///< Likewise, but booleans are refused.
  bitwise,       ///< Likewise, but floats are refused.
  integer,       ///< Floats are refused, and booleans compute as int8.
  divisibility,  ///< Floats and booleans are refused.
  floating,      ///< The common type if it is a float, else float32.
  comparison,    ///< The common type, though uint64 may meet a signed type.
  logical,       ///< Each operand's truth.
  selection,     ///< The truth of the first operand; the common type of the others.
  scaling,       ///< A float, then an integer.
};

/// A definition's operands, already converted and widened.
struct Operands {
  std::span<const Value> values;
  /// The type that the result will be narrowed to.
  Dtype result;

  Value operator[](std::size_t index) const { return values[index]; }
};

struct Definition {
  std::string_view name;
  Typing typing;
  Value (*compute)(Operands);
};

Definition definition_of(Fn fn);

}  // namespace headroom::trace
