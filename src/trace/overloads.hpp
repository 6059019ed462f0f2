#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>

#include <headroom/detail/fn.hpp>

#include "ir/function.hpp"

// Type promotion: finds the code for a function over particular operands.
namespace headroom::trace {

inline constexpr std::size_t max_operands = 3;

/// A value of a fixed type, or a host number, which adapts to what it meets.
struct OperandType {
  OperandType() = default;
  OperandType(Dtype fixed) : type(fixed) {}
  OperandType(Scalar host) : type(host.held_as()), number(host) {}

  Dtype type{};
  std::optional<Scalar> number;
};

using Types = std::array<Dtype, max_operands>;

/// The type that each operand is converted to.
Types working_types(detail::Fn fn, std::span<const OperandType> operands);

struct Overload {
  /// Takes each fixed operand as it is, and each number as its entry in `numbers`.
  ir::FunctionRef function;
  std::array<Word, max_operands> numbers{};
};

/// Throws if the function does not take these types, or a number does not fit.
Overload resolve(detail::Fn fn, std::span<const OperandType> operands);

/// `astype`. Between equal types it is a copy.
const ir::FunctionRef& cast_function(Dtype from, Dtype to);

/// Applies a function on the host, to numbers taken as the type `common`.
Scalar compute(detail::Fn fn, Dtype common, std::span<const Scalar> numbers);

}  // namespace headroom::trace
