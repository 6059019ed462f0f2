#include "backend/cpu/strided_store.hpp"

#include <algorithm>
#include <utility>

#include "backend/cpu/bytecode.hpp"
#include "ir/simplify.hpp"

namespace headroom::backend::cpu {
namespace {

using ir::Op;

/// A store with no check is the library's own, which narrows an index only if it fits.
ir::ValueId uncast(const ir::Function& body, ir::ValueId index) {
  while (body.code[index].op == Op::cast && itemsize(body.type_of(index)) >= 4 &&
         is_integer(body.type_of(index)))
    index = body.code[index].operand[0];
  return index;
}

/// An index as a value and a constant that is added to it.
std::pair<ir::ValueId, Word> taken_apart(const ir::Function& body, ir::ValueId index) {
  const ir::Instruction& sum = body.code[uncast(body, index)];
  if (sum.op != Op::add || body.code[sum.operand[1]].op != Op::constant)
    return {uncast(body, index), 0};
  return {uncast(body, sum.operand[0]), body.code[sum.operand[1]].immediate};
}

}  // namespace

std::optional<StridedStore> take_strided_store(ir::Function& body,
                                               std::span<const ir::Operand> inputs) {
  if (!body.outputs.empty() || body.code.empty() || body.code.back().op != Op::store)
    return std::nullopt;
  const ir::ValueId buffer = body.code.back().operand[0];
  const ir::ValueId position = taken_apart(body, body.code.back().operand[1]).first;
  if (body.code[buffer].op != Op::input || body.code[position].op != Op::input ||
      inputs[body.code[position].immediate].source != ir::Source::position)
    return std::nullopt;

  ir::Function map = body;
  for (ir::Instruction& instruction : map.code) {
    if (!has_effect(instruction.op)) continue;
    const auto [to, index, value] = instruction.first_three();
    if (instruction.op != Op::store || to != buffer ||
        taken_apart(body, index) != std::pair(position, Word{map.outputs.size()}))
      return std::nullopt;
    map.outputs.push_back(value);
    instruction = {.op = Op::constant, .type = bool_};  // Keeps the numbering, and is then dropped.
  }
  map = simplify(map);
  const StridedStore store{body.code[buffer].immediate, body.code[position].immediate,
                           map.outputs.size()};
  const std::vector<bool> reads = inputs_read(map);
  if (reads[store.buffer] || reads[store.position]) return std::nullopt;
  body = std::move(map);
  return store;
}

}  // namespace headroom::backend::cpu
