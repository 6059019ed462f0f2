#include "ir/reduction.hpp"

#include <array>

#include "base/dtype.hpp"
#include "ir/simplify.hpp"

namespace headroom::ir {

namespace {

ValueId pair_inputs(Function& function, const Function& pair, std::size_t count) {
  if (count == 1) return function.add_input(pair.inputs.front());
  const ValueId lower = pair_inputs(function, pair, count - count / 2);
  const ValueId upper = pair_inputs(function, pair, count / 2);
  return function.call(pair, std::array{lower, upper}).front();
}

}  // namespace

Function folding(const Reduction& reduction, std::size_t count) {
  Function fold;
  const Function& pair = reduction.pair.value();
  const ValueId total = pair_inputs(fold, pair, count);
  std::vector<ValueId> state;
  for (const Dtype type : reduction.state_types())
    state.push_back(fold.append(Op::constant, type, {}, reduction.identity[state.size()]));
  // Adding the identity makes a sum of negative zeros positive, as `accumulate` does.
  const bool may_lose_sign = reduction.name == "sum" && is_float(fold.type_of(total));
  state.front() = may_lose_sign ? fold.call(pair, std::array{state.front(), total}).front() : total;
  fold.outputs = fold.call(reduction.finish, state);
  return simplify(fold);
}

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
