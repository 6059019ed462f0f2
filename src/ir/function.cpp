#include "ir/function.hpp"

#include <algorithm>
#include <type_traits>

namespace headroom::ir {

ValueId Function::append(const Instruction& instruction) {
  code.push_back(instruction);
  return static_cast<ValueId>(code.size() - 1);
}

ValueId Function::append(Op op, Dtype type, std::initializer_list<ValueId> operands,
                         Word immediate) {
  Instruction instruction{op, type, static_cast<std::uint16_t>(operands.size()), {}, immediate};
  std::ranges::copy(operands, instruction.operand.begin());
  return append(instruction);
}

ValueId Function::add_input(Dtype type) {
  inputs.push_back(type);
  return append(Op::input, type, {}, inputs.size() - 1);
}

ValueId Function::add_buffer(Dtype type) {
  buffers.push_back(static_cast<std::uint32_t>(inputs.size()));
  return add_input(type);
}

std::vector<ValueId> Function::call(const Function& callee, std::span<const ValueId> arguments) {
  std::vector<ValueId> renamed;
  renamed.reserve(callee.code.size());
  for (Instruction instruction : callee.code) {
    for (ValueId& operand : instruction.operands()) operand = renamed[operand];
    if (instruction.op == Op::check) instruction.immediate += checks.size();
    renamed.push_back(instruction.op == Op::input ? arguments[instruction.immediate]
                                                  : append(instruction));
  }
  checks.insert(checks.end(), callee.checks.begin(), callee.checks.end());
  std::vector<ValueId> results = callee.outputs;
  for (ValueId& result : results) result = renamed[result];
  return results;
}

Digest digest_of(const Function& function) {
  static_assert(std::has_unique_object_representations_v<Instruction>);
  const auto of = [](const auto& items) {
    return headroom::digest_of(std::as_bytes(std::span(items)));
  };
  return of(std::array{of(function.inputs), of(function.code), of(function.outputs),
                       of(function.buffers)});
}

std::vector<ValueId> scope_ends(const Function& function) {
  std::vector<ValueId> ends(function.code.size());
  std::vector<ValueId> open;
  for (ValueId at = 0; at < function.code.size(); ++at) {
    const Op op = function.code[at].op;
    if (op == Op::begin_else || op == Op::end_if || op == Op::end_loop) {
      ends[open.back()] = at;
      open.pop_back();
    }
    if (op == Op::begin_if || op == Op::begin_else || op == Op::begin_loop) open.push_back(at);
  }
  return ends;
}

}  // namespace headroom::ir
