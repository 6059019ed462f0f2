#include "ir/simplify.hpp"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <utility>

#include "ir/evaluate.hpp"
#include "ir/known_bits.hpp"

namespace headroom::ir {
namespace {

struct InstructionHash {
  std::size_t operator()(const Instruction& instruction) const {
    return headroom::digest_of(std::as_bytes(std::span(&instruction, 1))).low;
  }
};

/// One walk in program order, which rewrites the code with what is known at each point.
class Propagation {
 public:
  explicit Propagation(const Function& source)
      : source_(source),
        ends_(scope_ends(source)),
        renamed_(source.code.size()),
        held_(source.code.size()) {
    result_.inputs = source.inputs;
    result_.buffers = source.buffers;
    result_.checks = source.checks;
  }

  Function run() && {
    rewrite(0, static_cast<ValueId>(source_.code.size()));
    for (const ValueId output : source_.outputs) result_.outputs.push_back(renamed_[output]);
    return std::move(result_);
  }

 private:
  void rewrite(ValueId begin, ValueId end) {
    for (ValueId at = begin; at < end; ++at) {
      Instruction instruction = source_.code[at];
      const ValueId variable = instruction.operand[0];
      for (ValueId& operand : instruction.operands()) operand = renamed_[operand];
      switch (instruction.op) {
        case Op::begin_if: at = rewrite_if(at, instruction); break;
        case Op::begin_loop: at = rewrite_loop(at); break;
        case Op::check:
          if (constant(instruction.operand[0]) != Word{0}) result_.append(instruction);
          break;
        case Op::declare:
          renamed_[at] = result_.append(instruction);
          hold(at, instruction.operand[0]);
          break;
        case Op::assign:
          result_.append(instruction);
          hold(variable, instruction.operand[1]);
          break;
        case Op::read:
          if (const std::optional<ValueId> known = held_[variable]) {
            renamed_[at] = *known;
          } else {
            renamed_[at] = result_.append(instruction);
            hold(variable, renamed_[at]);
          }
          break;
        default:
          renamed_[at] = is_pure(instruction.op) ? pure(instruction) : result_.append(instruction);
      }
    }
  }

  ValueId rewrite_if(ValueId at, const Instruction& instruction) {
    const ValueId middle = ends_[at];
    const ValueId end = source_.code[middle].op == Op::begin_else ? ends_[middle] : middle;
    if (const std::optional<Word> taken = constant(instruction.operand[0])) {
      *taken != 0 ? rewrite(at + 1, middle) : rewrite(middle + 1, end);
      return end;
    }
    result_.append(instruction);
    rewrite_scope(at + 1, middle);
    if (middle != end) {
      result_.append(source_.code[middle]);
      rewrite_scope(middle + 1, end);
    }
    result_.append(source_.code[end]);
    forget_assigned(at, end);
    return end;
  }

  ValueId rewrite_loop(ValueId at) {
    const ValueId end = ends_[at];
    forget_assigned(at, end);
    result_.append(source_.code[at]);
    rewrite_scope(at + 1, end);
    result_.append(source_.code[end]);
    return end;
  }

  /// What is learned inside a scope does not hold after it.
  void rewrite_scope(ValueId begin, ValueId end) {
    const std::size_t first_value = result_.code.size();
    const std::size_t first_change = changes_.size();
    rewrite(begin, end);
    for (std::size_t at = first_value; at < result_.code.size(); ++at) {
      visible_.erase(result_.code[at]);
    }
    for (; changes_.size() > first_change; changes_.pop_back()) {
      held_[changes_.back().first] = changes_.back().second;
    }
  }

  void hold(ValueId variable, std::optional<ValueId> value) {
    changes_.emplace_back(variable, std::exchange(held_[variable], value));
  }

  void forget_assigned(ValueId begin, ValueId end) {
    for (ValueId at = begin; at < end; ++at) {
      if (source_.code[at].op == Op::assign) hold(source_.code[at].operand[0], std::nullopt);
    }
  }

  ValueId pure(Instruction instruction) {
    if (instruction.op == Op::select) {
      const auto [condition, if_true, if_false] = instruction.first_three();
      if (const auto known = constant(condition)) return *known != 0 ? if_true : if_false;
      if (if_true == if_false) return if_true;
    }
    if (const std::optional<ValueId> same = unchanged_operand(instruction)) return *same;
    if (instruction.op == Op::shift_right) skip_shifted_out(instruction);
    if (const std::optional<Word> value = folded(instruction)) {
      instruction = {.op = Op::constant, .type = instruction.type, .immediate = *value};
    }
    const auto [entry, is_new] = visible_.try_emplace(instruction);
    if (is_new) entry->second = result_.append(instruction);
    return entry->second;
  }

  /// The `x` of an integer `x + 0` or `x | 0`.
  [[nodiscard]] std::optional<ValueId> unchanged_operand(const Instruction& instruction) const {
    const bool ignores_zero = instruction.op == Op::add || instruction.op == Op::bit_or;
    if (!ignores_zero || is_float(instruction.type) || constant(instruction.operand[1]) != Word{0})
      return std::nullopt;
    return instruction.operand[0];
  }

  /// `(x | 3) >> 2` is `x >> 2`.
  void skip_shifted_out(Instruction& shift) const {
    const Instruction& shifted = result_.code[shift.operand[0]];
    if (shifted.op != Op::bit_or) return;
    const std::optional<Word> count = constant(shift.operand[1]);
    const std::optional<Word> bits = constant(shifted.operand[1]);
    if (count && bits && *count < 64 && *bits >> *count == 0) shift.operand[0] = shifted.operand[0];
  }

  [[nodiscard]] std::optional<Word> folded(const Instruction& instruction) const {
    if (instruction.arity == 0 || !is_exact(instruction.op)) return std::nullopt;
    if (instruction.op == Op::bit_and) {
      const std::optional<Word> mask = constant(instruction.operand[1]);
      const KnownBits known = known_bits(result_, instruction.operand[0]);
      if (mask && known.covers(*mask)) return known.ones & *mask;
    }
    std::array<Word, 3> operands{};
    for (std::size_t i = 0; i < instruction.arity; ++i) {
      const std::optional<Word> value = constant(instruction.operand.at(i));
      if (!value) return std::nullopt;
      operands.at(i) = *value;
    }
    return evaluate(instruction, result_.type_of(instruction.operand[0]), operands);
  }

  [[nodiscard]] std::optional<Word> constant(ValueId value) const {
    const Instruction& instruction = result_.code[value];
    return instruction.op == Op::constant ? std::optional(instruction.immediate) : std::nullopt;
  }

  const Function& source_;
  Function result_;
  std::vector<ValueId> ends_;
  std::vector<ValueId> renamed_;
  /// For each of the source's variables, the value that it is known to hold.
  std::vector<std::optional<ValueId>> held_;
  std::vector<std::pair<ValueId, std::optional<ValueId>>> changes_;
  std::unordered_map<Instruction, ValueId, InstructionHash> visible_;
};

/// The instructions that an output or an effect depends on.
std::vector<bool> find_needed(const Function& function) {
  std::unordered_multimap<ValueId, ValueId> assignments;
  std::vector<ValueId> pending = function.outputs;
  for (ValueId at = 0; at < function.code.size(); ++at) {
    const Instruction& instruction = function.code[at];
    if (instruction.op == Op::assign) assignments.emplace(instruction.operand[0], at);
    if (has_effect(instruction.op)) pending.push_back(at);
  }
  std::vector<bool> needed(function.code.size());
  while (!pending.empty()) {
    const ValueId at = pending.back();
    pending.pop_back();
    if (needed[at]) continue;
    needed[at] = true;
    for (const ValueId operand : function.code[at].operands()) pending.push_back(operand);
    for (auto [it, end] = assignments.equal_range(at); it != end; ++it) {
      pending.push_back(it->second);
    }
  }
  return needed;
}

Function without_dead_code(const Function& function) {
  const std::vector<bool> needed = find_needed(function);
  Function result = function;
  result.code.clear();
  std::vector<ValueId> renamed(function.code.size());
  for (ValueId at = 0; at < function.code.size(); ++at) {
    if (!needed[at]) continue;
    Instruction instruction = function.code[at];
    for (ValueId& operand : instruction.operands()) operand = renamed[operand];
    renamed[at] = result.append(instruction);
  }
  for (ValueId& output : result.outputs) output = renamed[output];
  if (!result.has(Op::check)) result.checks.clear();
  return result;
}

}  // namespace

Function simplify(const Function& function) {
  Function result = without_dead_code(Propagation(function).run());
  result.digest = digest_of(result);
  for (const Instruction& instruction : result.code) result.weight += weight(instruction.op);
  return result;
}

Function for_storing(Function function) {
  const std::vector<ValueId> rounded = function.outputs;
  for (ValueId& output : function.outputs) {
    const Instruction& last = function.code[output];
    if (last.op == Op::cast && last.type != widened(last.type)) output = last.operand[0];
  }
  return function.outputs == rounded ? function : simplify(function);
}

}  // namespace headroom::ir
