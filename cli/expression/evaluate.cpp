#include <charconv>
#include <iterator>
#include <span>
#include <string_view>
#include <utility>

#include "expression/function.hpp"
#include "expression/program.hpp"
#include "expression/subscript.hpp"

namespace headroom::cli {
namespace {

/// The "file" in a sampler's source location, whose "line" is the number of its step.
constexpr const char* step_marker = "<step>";

Value run(const Step& step, std::span<Value> operands, const Inputs& inputs, const Draws& draws) {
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
    default:
      return step.function->apply(Arguments(*step.function, operands, step.parameter_of, draws));
  }
}

}  // namespace

Value evaluate(const Program& program, const Inputs& inputs, Generator& generator) {
  std::vector<Value> stack;
  for (const Step& step : program) {
    const Draws draws{generator, {step_marker, static_cast<int>(&step - program.data())}};
    try {
      Value result = run(step, std::span(stack).last(step.operands), inputs, draws);
      stack.resize(stack.size() - step.operands);
      stack.push_back(std::move(result));
    } catch (const OutOfMemory&) {
      throw;  // No fault of the step that happened to meet it.
    } catch (const KernelError& error) {
      blame(program, error);
    } catch (const Error& error) {
      throw Fault(step.span, error.what());
    }
  }
  return std::move(stack.back());
}

void blame(const Program& program, const KernelError& error) {
  // "<step>:12: Normal: ..."
  const std::string_view message = error.what();
  const std::size_t marker = message.find(step_marker);
  if (marker == std::string_view::npos) throw error;
  const std::string_view rest = message.substr(message.find(':', marker) + 1);
  std::size_t step = 0;
  std::from_chars(rest.data(), rest.data() + rest.size(), step);
  throw Fault(program.at(step).span, std::string(rest.substr(rest.find(' ') + 1)));
}

}  // namespace headroom::cli
