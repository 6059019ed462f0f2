#include "backend/cpu/lightening.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "backend/cpu/bytecode.hpp"
#include "base/dtype.hpp"
#include "ir/simplify.hpp"

namespace headroom::backend::cpu {

using ir::Op;

std::optional<std::size_t> drop_position(ir::Function& body, std::span<const ir::Operand> inputs) {
  const ir::Instruction result = body.code[body.outputs.back()];
  if (result.op != ir::Op::input || inputs[result.immediate].source != ir::Source::position)
    return std::nullopt;
  ir::Function rest = body;
  rest.outputs.pop_back();
  rest = simplify(rest);
  if (inputs_read(rest)[result.immediate]) return std::nullopt;
  body = std::move(rest);
  return result.immediate;
}

void pair_narrow_terms(ir::Function& body, ir::Reduction& reduction) {
  const ir::Instruction term = body.code[body.outputs.front()];
  if (reduction.name != "sum" || !reduction.pair || is_float(term.type) || term.op != Op::cast)
    return;
  const ir::Instruction lane = body.code[term.operand[0]];
  if (lane.op != Op::cast || is_float(lane.type) || itemsize(body.type_of(lane.operand[0])) > 2)
    return;
  body.outputs.front() = term.operand[0];
  body = simplify(body);

  ir::Function pair;
  pair.outputs = {
      pair.append(Op::add, lane.type, {pair.add_input(lane.type), pair.add_input(lane.type)})};
  reduction.pair = simplify(pair);
  ir::Function accumulate;
  const std::array arguments{
      accumulate.add_input(term.type),
      accumulate.append(Op::cast, term.type, {accumulate.add_input(lane.type)})};
  accumulate.outputs = accumulate.call(reduction.accumulate, arguments);
  reduction.accumulate = simplify(accumulate);
}

std::optional<ir::Function> densified(const ir::Function& body, std::span<const ir::Operand> inputs,
                                      std::span<const ir::Operand> outputs) {
  const std::size_t item = outputs.empty() ? 4 : itemsize(outputs.front().type);
  const auto fits = [&](Dtype type) {
    return !is_float(type) && itemsize(type) >= item && itemsize(type) <= 4;
  };
  const auto suits = [&](const ir::Operand& operand) {
    return operand.source == ir::Source::number ||
           (operand.source == ir::Source::memory && itemsize(operand.type) == item);
  };
  if (item >= 4 || !std::ranges::all_of(inputs, suits) || !std::ranges::all_of(outputs, suits))
    return std::nullopt;

  ir::Function dense;
  dense.inputs.assign(inputs.size(), uint32);
  const auto constant = [&](Word value) { return dense.append(Op::constant, uint32, {}, value); };
  const auto repeated = [&](ir::ValueId value) {
    const Word mask = (Word{1} << 8 * item) - 1;
    return dense.append(
        Op::multiply, uint32,
        {dense.append(Op::bit_and, uint32, {value, constant(mask)}), constant(0xffff'ffff / mask)});
  };
  std::vector<ir::ValueId> renamed;
  for (ir::Instruction instruction : body.code) {
    if (!fits(std::exchange(instruction.type, uint32))) return std::nullopt;
    for (ir::ValueId& operand : instruction.operands()) operand = renamed[operand];
    switch (instruction.op) {
      case Op::cast: renamed.push_back(instruction.operand[0]); break;
      case Op::constant: renamed.push_back(repeated(dense.append(instruction))); break;
      case Op::input:
        renamed.push_back(dense.append(instruction));
        if (inputs[instruction.immediate].source == ir::Source::number)
          renamed.back() = repeated(renamed.back());
        break;
      case Op::add:
      case Op::subtract:
      case Op::multiply:
      case Op::negate:
      case Op::bit_and:
      case Op::bit_or:
      case Op::bit_xor:
        instruction.immediate = item;
        renamed.push_back(dense.append(instruction));
        break;
      default: return std::nullopt;
    }
  }
  for (const ir::ValueId output : body.outputs) dense.outputs.push_back(renamed[output]);
  return dense;
}

}  // namespace headroom::backend::cpu
