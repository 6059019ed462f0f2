#include "ir/evaluate.hpp"

#include <cmath>

#include "base/fail.hpp"
#include "ir/arithmetic.hpp"

// std::lgamma writes the global `signgam`, a data race. Every C library has this instead.
extern "C" double lgamma_r(double, int*);  // NOLINT(readability-redundant-declaration)

namespace headroom::ir {

double evaluate_transcendental(Op op, double a, double b) {
  int sign = 0;
  switch (op) {
    case Op::exp: return std::exp(a);
    case Op::exp2: return std::exp2(a);
    case Op::expm1: return std::expm1(a);
    case Op::log: return std::log(a);
    case Op::log2: return std::log2(a);
    case Op::log10: return std::log10(a);
    case Op::log1p: return std::log1p(a);
    case Op::cbrt: return std::cbrt(a);
    case Op::sin: return std::sin(a);
    case Op::cos: return std::cos(a);
    case Op::tan: return std::tan(a);
    case Op::asin: return std::asin(a);
    case Op::acos: return std::acos(a);
    case Op::atan: return std::atan(a);
    case Op::sinh: return std::sinh(a);
    case Op::cosh: return std::cosh(a);
    case Op::tanh: return std::tanh(a);
    case Op::asinh: return std::asinh(a);
    case Op::acosh: return std::acosh(a);
    case Op::atanh: return std::atanh(a);
    case Op::erf: return std::erf(a);
    case Op::erfc: return std::erfc(a);
    case Op::lgamma: return lgamma_r(a, &sign);
    case Op::pow: return std::pow(a, b);
    case Op::atan2: return std::atan2(a, b);
    case Op::hypot: return std::hypot(a, b);
    default: fail("internal error: {} is not transcendental", name(op));
  }
}

Word evaluate(const Instruction& instruction, Dtype operand_type,
              const std::array<Word, 3>& operands) {
  const Op op = instruction.op;
  const Dtype type = instruction.type;
  if (op == Op::constant) return instruction.immediate;
  if (op == Op::cast) return convert(operands[0], operand_type, type);
  if (op == Op::select) return operands[0] != 0 ? operands[1] : operands[2];
  if (op == Op::bitcast) {
    return with_computed_type(type, [&]<class T>(T) { return to_word(from_word<T>(operands[0])); });
  }
  if (is_transcendental(op)) {
    const auto at = [&](std::size_t i) { return to_scalar(operands.at(i), type).as<double>(); };
    return convert(evaluate_transcendental(op, at(0), at(1)), type);
  }
  return with_arithmetic<Word>(op, [&]<class F>(F f) {
    return with_computed_type(operand_type, [&]<class T>(T) -> Word {
      [[maybe_unused]] const auto at = [&](std::size_t i) { return from_word<T>(operands.at(i)); };
      if constexpr (arity_of<F, T> == 1) return to_word(f(at(0)));
      if constexpr (arity_of<F, T> == 2) return to_word(f(at(0), at(1)));
      if constexpr (arity_of<F, T> == 3) return to_word(f(at(0), at(1), at(2)));
      fail("internal error: {} does not take {}", name(op), operand_type);
    });
  });
}

std::vector<Word> evaluate(const Function& function, std::span<const Word> inputs) {
  const std::vector<ValueId> ends = scope_ends(function);
  std::vector<Word> values(function.code.size());
  std::vector<ValueId> loops;
  for (ValueId at = 0; at < function.code.size(); ++at) {
    const Instruction& instruction = function.code[at];
    const auto [a, b, c] = instruction.first_three();
    switch (instruction.op) {
      case Op::input: values[at] = inputs[instruction.immediate]; break;
      case Op::declare:
      case Op::read: values[at] = values[a]; break;
      case Op::assign: values[a] = values[b]; break;
      case Op::begin_if: at = values[a] != 0 ? at : ends[at]; break;
      case Op::begin_else: at = ends[at]; break;
      case Op::end_if: break;
      case Op::begin_loop: loops.push_back(at); break;
      case Op::end_loop: at = loops.back(); break;
      case Op::break_if:
        if (values[a] != 0) {
          at = ends[loops.back()];
          loops.pop_back();
        }
        break;
      default:
        values[at] = evaluate(instruction, function.type_of(a), {values[a], values[b], values[c]});
    }
  }
  std::vector<Word> results;
  results.reserve(function.outputs.size());
  for (const ValueId output : function.outputs) results.push_back(values[output]);
  return results;
}

}  // namespace headroom::ir
