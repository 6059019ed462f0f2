#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/digest.hpp"
#include "base/word.hpp"
#include "ir/op.hpp"

namespace headroom::ir {

/// A value is named by the position of the instruction that gives it.
using ValueId = std::uint32_t;

/// Has no padding, so that code can be hashed as bytes.
struct Instruction {
  Op op{};
  Dtype type{};
  std::uint16_t arity = 0;
  std::array<ValueId, 7> operand{};
  Word immediate = 0;

  [[nodiscard]] std::span<const ValueId> operands() const { return {operand.data(), arity}; }
  std::span<ValueId> operands() { return {operand.data(), arity}; }
  /// For the many that have at most three.
  [[nodiscard]] std::array<ValueId, 3> first_three() const {
    return {operand[0], operand[1], operand[2]};
  }

  friend bool operator==(const Instruction&, const Instruction&) = default;
};

/// What to say when a `check` fails.
struct Check {
  /// A format string: {0} is the value, and {1} the limit.
  std::string message;
  Dtype value_type{};

  friend bool operator==(const Check&, const Check&) = default;
};

/// What happens to one element: scalars in, scalars out. Only a user's kernel indexes memory.
struct Function {
  std::vector<Dtype> inputs;
  std::vector<Instruction> code;
  std::vector<ValueId> outputs;
  /// The inputs that are whole buffers of their type, not values.
  std::vector<std::uint32_t> buffers;
  std::vector<Check> checks;

  // Derived from the above by `simplify`.
  Digest digest;
  int weight = 0;

  [[nodiscard]] Dtype type_of(ValueId value) const { return code[value].type; }
  [[nodiscard]] Dtype output_type(std::size_t output) const { return type_of(outputs[output]); }

  [[nodiscard]] bool is_buffer(std::size_t input) const {
    return std::ranges::count(buffers, input) > 0;
  }
  [[nodiscard]] bool has(Op op) const { return std::ranges::count(code, op, &Instruction::op) > 0; }

  // Building. Each appends code, and returns the new value.
  ValueId append(const Instruction& instruction);
  ValueId append(Op op, Dtype type, std::initializer_list<ValueId> operands = {},
                 Word immediate = 0);
  ValueId add_input(Dtype type);
  ValueId add_buffer(Dtype type);
  /// Appends a copy of `callee`, and returns its outputs.
  std::vector<ValueId> call(const Function& callee, std::span<const ValueId> arguments);
};

using FunctionRef = std::shared_ptr<const Function>;

/// Of all but the checks' messages.
Digest digest_of(const Function& function);

/// For each instruction that opens a scope, the position of the one that closes it.
/// `begin_else` does both.
std::vector<ValueId> scope_ends(const Function& function);

}  // namespace headroom::ir
