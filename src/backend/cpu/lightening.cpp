#include "backend/cpu/lightening.hpp"

#include <array>
#include <utility>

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

}  // namespace headroom::backend::cpu
