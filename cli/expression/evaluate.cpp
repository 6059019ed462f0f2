#include <iterator>
#include <span>
#include <utility>

#include "expression/function.hpp"
#include "expression/program.hpp"
#include "expression/subscript.hpp"

namespace headroom::cli {
namespace {

Value run(const Step& step, std::span<Value> operands, const Inputs& inputs) {
  using Kind = Step::Kind;
  switch (step.kind) {
    case Kind::literal: return step.literal;
    case Kind::variable: return inputs.find(step.name)->second;
    case Kind::tuple:
    case Kind::list:
      return Sequence{{std::move_iterator(operands.begin()), std::move_iterator(operands.end())},
                      step.kind == Kind::tuple};
    case Kind::slice: return make_slice(operands[0], operands[1], operands[2]);
    case Kind::subscript: return subscript(operands[0], operands[1]);
    // `resolve` has made a literal or a function of every other kind.
    default: return step.function->apply(Arguments(*step.function, operands, step.parameter_of));
  }
}

}  // namespace

Value evaluate(const Program& program, const Inputs& inputs) {
  std::vector<Value> stack;
  for (const Step& step : program) {
    try {
      Value result = run(step, std::span(stack).last(step.operands), inputs);
      stack.resize(stack.size() - step.operands);
      stack.push_back(std::move(result));
    } catch (const OutOfMemory&) {
      throw;  // No fault of the step that happened to meet it.
    } catch (const Error& error) {
      throw Fault(step.span, error.what());
    }
  }
  return std::move(stack.back());
}

}  // namespace headroom::cli
