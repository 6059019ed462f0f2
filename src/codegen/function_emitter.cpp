#include "codegen/function_emitter.hpp"

#include <optional>
#include <string>
#include <vector>

#include <fmt/ranges.h>
#include <set>

#include "codegen/helpers.hpp"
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
      : out_(out), dialect_(dialect), function_(function), ends_(scope_ends(function)) {}

  void emit(std::string_view name) {
    std::vector<std::string> parameters;
    if (!function_.checks.empty())
      parameters.emplace_back("GLOBAL u64* failure, const u32 first_check");
    for (std::size_t i = 0; i < function_.inputs.size(); ++i) {
      const Dtype type = function_.inputs[i];
      parameters.push_back(function_.is_buffer(i)
                               ? fmt::format("GLOBAL {}* in{}", stored_type(type), i)
                               : fmt::format("const {} in{}", value_type(type), i));
    }
    for (std::size_t i = 0; i < function_.outputs.size(); ++i) {
      parameters.push_back(
          fmt::format("PRIVATE {}* out{}", value_type(function_.output_type(i)), i));
    }
    out_.open("FUNCTION void {}({})", name, fmt::join(parameters, ", "));
    for (std::size_t i = 0; !function_.checks.empty() && i < function_.outputs.size(); ++i) {
      out_.line("*out{} = 0;", i);
    }
    statements(0, static_cast<ir::ValueId>(function_.code.size()));
    for (std::size_t i = 0; i < function_.outputs.size(); ++i) {
      out_.line("*out{} = v{};", i, function_.outputs[i]);
    }
    out_.close();
  }

 private:
  void statements(ir::ValueId begin, ir::ValueId end) {
    for (ir::ValueId at = begin; at < end; ++at) {
      if (function_.code[at].op == Op::begin_loop && refills_every_fourth_pass(at)) {
        unrolled_loop(at);
        at = ends_[at];
      } else {
        statement(at);
      }
    }
  }

  /// Written out, since compilers will not unroll a loop that has several exits.
  void unrolled_loop(ir::ValueId loop) {
    if (const std::optional<ir::ValueId> exit = only_counted_exit(loop))
      return counted_loop(loop, *exit);
    statement(loop);
    for (int pass = 0; pass < 4; ++pass) {
      out_.open("/* pass {} */", pass);
      statements(loop + 1, ends_[loop]);
      out_.close();
    }
    statement(ends_[loop]);
  }

  /// The count is tested once for four passes, and a second, plain loop does the rest. If the body
  /// writes no memory, a check that fails only raises a flag: the plain loop then starts over, and
  /// reports it. That leaves the four passes without a branch.
  void counted_loop(ir::ValueId loop, ir::ValueId exit) {
    const ir::ValueId end = ends_[loop];
    const auto body = std::span(function_.code).subspan(loop, end - loop);
    std::set<ir::ValueId> changed;
    for (const Instruction& instruction : body) {
      if (instruction.op == Op::assign && instruction.operand[0] < loop)
        changed.insert(instruction.operand[0]);
    }
    out_.open("/* counted loop */");
    out_.line("bool failed = false;");
    for (const ir::ValueId variable : changed)
      out_.line("const {0} first{1} = v{1};", value_type(function_.type_of(variable)), variable);

    defers_checks_ = std::ranges::none_of(body, [](const Instruction& instruction) {
      return instruction.op == Op::store || is_atomic(instruction.op);
    });
    const Instruction& test = function_.code[function_.code[exit].operand[0]];
    statement(loop);
    for (int pass = 0; pass < 4; ++pass) {
      out_.open("/* pass {} */", pass);
      statements(loop + 1, exit);
      if (pass == 0)
        out_.line("if (failed | ((v{} & -4) <= v{})) break;", test.operand[0], test.operand[1]);
      statements(exit + 1, end);
      out_.close();
    }
    statement(end);
    defers_checks_ = false;

    for (const ir::ValueId variable : changed) out_.line("if (failed) v{0} = first{0};", variable);
    out_.verbatim("#pragma unroll 1\n");
    statement(loop);
    statements(loop + 1, end + 1);
    out_.close();
  }

  [[nodiscard]] std::optional<ir::ValueId> only_counted_exit(ir::ValueId loop) const {
    const auto body = std::span(function_.code).subspan(loop, ends_[loop] - loop);
    if (std::ranges::count(body, Op::break_if, &Instruction::op) != 1) return std::nullopt;
    const auto exit = std::ranges::find(body, Op::break_if, &Instruction::op);
    if (exit->immediate != ir::ends_count || function_.code[exit->operand[0]].op != Op::less_equal)
      return std::nullopt;
    return loop + static_cast<ir::ValueId>(exit - body.begin());
  }

  void statement(ir::ValueId at) {
    const Instruction& instruction = function_.code[at];
    const std::string_view type = value_type(instruction.type);
    const auto [a, b, c] = instruction.first_three();
    switch (instruction.op) {
      case Op::declare: return out_.line("{} v{} = v{};", type, at, a);
      case Op::assign: return out_.line("v{} = v{};", a, b);
      case Op::begin_if: return out_.open("if (v{})", a);
      case Op::begin_else: out_.close(); return out_.open("else");
      case Op::begin_loop: return out_.open("for (;;)");
      case Op::philox:
        return out_.line("const Block v{} = philox(v{});", at,
                         fmt::join(instruction.operands(), ", v"));
      case Op::local:
        return out_.line("{} v{}[{}] = {{0}};", stored_type(instruction.type), at,
                         instruction.immediate);
      case Op::store:
        return out_.line("v{}[v{}] = {};", a, b,
                         to_stored(instruction.type, fmt::format("v{}", c)));
      case Op::check:
        if (defers_checks_) return out_.line("failed |= v{};", a);
        return out_.line("if (v{}) {{ report(failure, first_check + {}, v{}, v{}); return; }}", a,
                         instruction.immediate + 1, b, c);
      case Op::input:
        if (function_.is_buffer(instruction.immediate)) {
          return out_.line("GLOBAL {}* v{} = in{};", stored_type(instruction.type), at,
                           instruction.immediate);
        }
        return out_.line("const {} v{} = in{};", type, at, instruction.immediate);
      case Op::break_if: return out_.line("if (v{}) break;", a);
      case Op::end_if:
      case Op::end_loop: return out_.close();
      default: return out_.line("const {} v{} = {};", type, at, expression(instruction));
    }
  }

  /// Whether a short loop draws from a queue of four random values. Unrolled, it needs neither the
  /// branch that refills the queue nor the choice among the four.
  [[nodiscard]] bool refills_every_fourth_pass(ir::ValueId loop) const {
    const auto body = std::span(function_.code).subspan(loop + 1, ends_[loop] - loop);
    int total = 0;
    int depth = 0;
    bool refills = false;
    for (const Instruction& instruction : body) {
      total += weight(instruction.op);
      depth += instruction.op == Op::begin_if ? 1 : instruction.op == Op::end_if ? -1 : 0;
      refills = refills || (instruction.op == Op::philox && depth == 1);
      if (instruction.op == Op::begin_loop) return false;
    }
    return refills && total <= 256;
  }

  [[nodiscard]] std::string expression(const Instruction& instruction) const {
    const Dtype type = instruction.type;
    const auto [a, b, c] = instruction.first_three();
    if (may_overflow(instruction)) return wrapping_expression(instruction);
    if (is_quick(instruction))
      return fmt::format("ordinary_{}(v{})", name(instruction.op),
                         fmt::join(instruction.operands(), ", v"));
    if (is_single_erf(instruction)) return fmt::format("single_erf(v{})", a);
    if (divides_halves(function_, instruction)) return fmt::format("divide_halves(v{}, v{})", a, b);
    if (has_shared_divisor(instruction)) return fmt::format("divide_by_shared(v{}, v{})", a, b);
    if (const std::optional<ir::ValueId> angle = cosine_angle(instruction))
      return fmt::format("turn_cosine(v{})", *angle);
    if (const std::string_view symbol = infix(instruction.op); !symbol.empty()) {
      return fmt::format("v{} {} v{}", a, symbol, b);
    }
    switch (instruction.op) {
      case Op::constant: return literal(type, instruction.immediate);
      case Op::word: return fmt::format("v{}.w{}", a, instruction.immediate);
      case Op::load:
        return (defers_checks_ ? "failed ? 0 : " : "") +
               from_stored(type, fmt::format("v{}[v{}]", a, b));
      case Op::atomic_add:
      case Op::atomic_min:
      case Op::atomic_max:
        return fmt::format("{}(v{} + v{}, v{})", atomic_name(dialect_, instruction.op, type), a, b,
                           c);
      case Op::normal_radius:
      case Op::turn_sine: return fmt::format("{}(v{})", name(instruction.op), a);
      case Op::read: return fmt::format("v{}", a);
      case Op::negate: return fmt::format("-v{}", a);
      case Op::select: return fmt::format("v{} ? v{} : v{}", a, b, c);
      case Op::cast: return converted(type, fmt::format("v{}", a));
      case Op::bitcast: return bitcast(a, type);
      case Op::multiply_high:
        return fmt::format("multiply_high_{}(v{}, v{})", value_type(type), a, b);
      default:
        return fmt::format("{}{}(v{})", name(instruction.op),
                           type == float32 ? dialect_.float32_suffix : "",
                           fmt::join(instruction.operands(), ", v"));
    }
  }

  /// The sine of a quarter turn more is the cosine, which can share its angle's conversion.
  [[nodiscard]] std::optional<ir::ValueId> cosine_angle(const Instruction& instruction) const {
    if (instruction.op != Op::turn_sine) return std::nullopt;
    const Instruction& sum = function_.code[instruction.operand[0]];
    const Instruction& offset = function_.code[sum.operand[1]];
    const bool is_cosine =
        sum.op == Op::add && offset.op == Op::constant && offset.immediate == 1U << 30;
    return is_cosine ? std::optional(sum.operand[0]) : std::nullopt;
  }

  static std::string wrapping_expression(const Instruction& instruction) {
    const std::string_view type = value_type(instruction.type);
    const std::string_view bits = instruction.type == int32 ? "u32" : "u64";
    const auto [a, b, c] = instruction.first_three();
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
  std::vector<ir::ValueId> ends_;
  bool defers_checks_ = false;
};

}  // namespace

void emit_function(Writer& out, const Dialect& dialect, std::string_view name,
                   const ir::Function& function) {
  FunctionEmitter(out, dialect, function).emit(name);
}

}  // namespace headroom::codegen
