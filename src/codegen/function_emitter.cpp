#include "codegen/function_emitter.hpp"

#include <string>
#include <vector>

#include <fmt/ranges.h>

#include "codegen/spelling.hpp"

namespace headroom::codegen {
namespace {

using ir::Instruction;
using ir::Op;

/// C's operator for an instruction, if it has one.
std::string_view infix(Op op) {
  switch (op) {
    case Op::add: return "+";
    case Op::subtract: return "-";
    case Op::multiply: return "*";
    case Op::divide: return "/";
    case Op::remainder: return "%";
    case Op::bit_and: return "&";
    case Op::bit_or: return "|";
    case Op::bit_xor: return "^";
    case Op::shift_left: return "<<";
    case Op::shift_right: return ">>";
    case Op::equal: return "==";
    case Op::not_equal: return "!=";
    case Op::less: return "<";
    case Op::less_equal: return "<=";
    default: return {};
  }
}

/// Kernel compilers treat signed overflow as undefined, so these are done unsigned.
bool may_overflow(const Instruction& instruction) {
  const Op op = instruction.op;
  return is_signed_integer(instruction.type) &&
         (op == Op::add || op == Op::subtract || op == Op::multiply || op == Op::negate ||
          op == Op::shift_left);
}

class FunctionEmitter {
 public:
  FunctionEmitter(Writer& out, const Dialect& dialect, const ir::Function& function)
      : out_(out), dialect_(dialect), function_(function) {}

  void emit(std::string_view name) {
    std::vector<std::string> parameters;
    for (std::size_t i = 0; i < function_.inputs.size(); ++i) {
      parameters.push_back(fmt::format("const {} in{}", value_type(function_.inputs[i]), i));
    }
    for (std::size_t i = 0; i < function_.outputs.size(); ++i) {
      parameters.push_back(
          fmt::format("PRIVATE {}* out{}", value_type(function_.output_type(i)), i));
    }
    out_.open("FUNCTION void {}({})", name, fmt::join(parameters, ", "));
    for (ir::ValueId at = 0; at < function_.code.size(); ++at) statement(at);
    for (std::size_t i = 0; i < function_.outputs.size(); ++i) {
      out_.line("*out{} = v{};", i, function_.outputs[i]);
    }
    out_.close();
  }

 private:
  void statement(ir::ValueId at) {
    const Instruction& instruction = function_.code[at];
    const std::string_view type = value_type(instruction.type);
    const auto [a, b, c] = instruction.operand;
    switch (instruction.op) {
      case Op::declare: return out_.line("{} v{} = v{};", type, at, a);
      case Op::assign: return out_.line("v{} = v{};", a, b);
      case Op::begin_if: return out_.open("if (v{})", a);
      case Op::begin_else: out_.close(); return out_.open("else");
      case Op::begin_loop: return out_.open("for (;;)");
      case Op::break_if: return out_.line("if (v{}) break;", a);
      case Op::end_if:
      case Op::end_loop: return out_.close();
      default: return out_.line("const {} v{} = {};", type, at, expression(instruction));
    }
  }

  [[nodiscard]] std::string expression(const Instruction& instruction) const {
    const Dtype type = instruction.type;
    const auto [a, b, c] = instruction.operand;
    if (may_overflow(instruction)) return wrapping_expression(instruction);
    if (const std::string_view symbol = infix(instruction.op); !symbol.empty()) {
      return fmt::format("v{} {} v{}", a, symbol, b);
    }
    switch (instruction.op) {
      case Op::constant: return literal(type, instruction.immediate);
      case Op::input: return fmt::format("in{}", instruction.immediate);
      case Op::read: return fmt::format("v{}", a);
      case Op::negate: return fmt::format("-v{}", a);
      case Op::select: return fmt::format("v{} ? v{} : v{}", a, b, c);
      case Op::cast:
        if (type == float16) return fmt::format("half_to_f32(f32_to_half(v{}))", a);
        return fmt::format("({})v{}", value_type(type), a);
      case Op::bitcast: return bitcast(a, type);
      case Op::multiply_high:
        return fmt::format("multiply_high_{}(v{}, v{})", value_type(type), a, b);
      default:
        return fmt::format("{}{}(v{})", name(instruction.op),
                           type == float32 ? dialect_.float32_suffix : "",
                           fmt::join(instruction.operands(), ", v"));
    }
  }

  static std::string wrapping_expression(const Instruction& instruction) {
    const std::string_view type = value_type(instruction.type);
    const std::string_view bits = instruction.type == int32 ? "u32" : "u64";
    const auto [a, b, c] = instruction.operand;
    if (instruction.op == Op::negate) return fmt::format("({})(0 - ({})v{})", type, bits, a);
    return fmt::format("({0})(({1})v{2} {3} ({1})v{4})", type, bits, a, infix(instruction.op), b);
  }

  [[nodiscard]] std::string bitcast(ir::ValueId value, Dtype to) const {
    const Dtype from = function_.type_of(value);
    if (!is_float(from)) return from_parameter(to, fmt::format("v{}", value));
    return fmt::format("({})bits_of_{}(v{})", value_type(to), value_type(from), value);
  }

  Writer& out_;
  const Dialect& dialect_;
  const ir::Function& function_;
};

}  // namespace

void emit_function(Writer& out, const Dialect& dialect, std::string_view name,
                   const ir::Function& function) {
  FunctionEmitter(out, dialect, function).emit(name);
}

}  // namespace headroom::codegen
