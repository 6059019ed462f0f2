#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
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
  std::array<ValueId, 3> operand{};
  Word immediate = 0;

  [[nodiscard]] std::span<const ValueId> operands() const { return {operand.data(), arity}; }
  std::span<ValueId> operands() { return {operand.data(), arity}; }

  friend bool operator==(const Instruction&, const Instruction&) = default;
};

/// What happens to one element: scalars in, scalars out. It knows nothing of shapes or addresses.
struct Function {
  std::vector<Dtype> inputs;
  std::vector<Instruction> code;
  std::vector<ValueId> outputs;

  // Derived from the above by `simplify`.
  Digest digest;
  int weight = 0;

  [[nodiscard]] Dtype type_of(ValueId value) const { return code[value].type; }
  [[nodiscard]] Dtype output_type(std::size_t output) const { return type_of(outputs[output]); }

  // Building. Each appends code, and returns the new value.
  ValueId append(const Instruction& instruction);
  ValueId append(Op op, Dtype type, std::initializer_list<ValueId> operands = {},
                 Word immediate = 0);
  ValueId add_input(Dtype type);
  /// Appends a copy of `callee`, and returns its outputs.
  std::vector<ValueId> call(const Function& callee, std::span<const ValueId> arguments);
};

using FunctionRef = std::shared_ptr<const Function>;

Digest digest_of(const Function& function);

/// For each instruction that opens a scope, the position of the one that closes it.
/// `begin_else` does both.
std::vector<ValueId> scope_ends(const Function& function);

}  // namespace headroom::ir
