#include "ir/reduction.hpp"

#include <array>

#include "base/dtype.hpp"
#include "ir/simplify.hpp"

namespace headroom::ir {

void pair_narrow_terms(Function& body, Reduction& reduction) {
  const Instruction term = body.code[body.outputs.front()];
  if (reduction.name != "sum" || !reduction.pair || is_float(term.type) || term.op != Op::cast)
    return;
  const Instruction lane = body.code[term.operand[0]];
  if (lane.op != Op::cast || is_float(lane.type) || itemsize(body.type_of(lane.operand[0])) > 2)
    return;
  body.outputs.front() = term.operand[0];
  body = simplify(body);

  Function pair;
  pair.outputs = {
      pair.append(Op::add, lane.type, {pair.add_input(lane.type), pair.add_input(lane.type)})};
  reduction.pair = simplify(pair);
  Function accumulate;
  const std::array arguments{
      accumulate.add_input(term.type),
      accumulate.append(Op::cast, term.type, {accumulate.add_input(lane.type)})};
  accumulate.outputs = accumulate.call(reduction.accumulate, arguments);
  reduction.accumulate = simplify(accumulate);
}

}  // namespace headroom::ir
