#include "backend/cpu/bytecode.hpp"

#include <algorithm>
#include <utility>

#include "backend/cpu/hoisting.hpp"
#include "backend/cpu/lightening.hpp"
#include "backend/cpu/memory_routines.hpp"
#include "backend/cpu/routines.hpp"
#include "backend/cpu/selection.hpp"
#include "backend/cpu/transfers.hpp"
#include "ir/uniformity.hpp"

namespace headroom::backend::cpu {
namespace {

using ir::Instruction;
using ir::Op;
using ir::ValueId;
using ir::Variation;

/// Assigns registers by liveness, reusing the most recently freed, which is still in the cache.
class Assembler {
 public:
  Assembler(ir::Function function, const std::vector<bool>& uniform_inputs)
      : function_(std::move(function)),
        code_(function_.code),
        variation_(find_variation(function_, uniform_inputs)),
        selections_(select_routines(function_, variation_)),
        ends_(scope_ends(function_)),
        values_(code_.size()),
        expiring_(code_.size() + 1) {
    result_.inputs = function_.inputs;
    for (const ValueId output : function_.outputs)
      result_.outputs.push_back(function_.type_of(output));
  }

  Bytecode run(Overlap overlap) && {
    find_last_uses();
    share_registers();
    place_inputs();
    if (overlap == Overlap::none) inputs_end_ = 0;
    for (ValueId at = 0; at < code_.size(); ++at) translate(at);
    find_results();
    fill_outputs(overlap);
    if (result_.outputs.size() == 1) result_.writers = writers_of_last_step();
    return std::move(result_);
  }

 private:
  struct Value {
    /// The value whose register it uses: itself, unless it needs no step.
    ValueId owner = 0;
    ValueId last_use = 0;
    RegisterId home = 0;
    /// Whether that register is one of those that are passed from value to value.
    bool is_pooled = false;
  };

  /// A branch or a loop that has not ended yet.
  struct Open {
    std::uint32_t step;
    bool is_jump;
  };

  [[nodiscard]] Writers writers_of_last_step() const {
    const ValueId output = values_[function_.outputs.front()].owner;
    if (values_[output].home != output_register(0)) {  // `fill_outputs` ended with its copy.
      const Dtype type = widened(result_.outputs.front());
      return {routines().transfers(type).write,
              type == float32 ? routines().transfers(float16).write : nullptr};
    }
    const Step& last = result_.steps.back();
    const bool gives_it = last.routine == selections_[output].routine &&
                          last.registers.at(code_[output].arity) == output_register(0);
    return gives_it ? selections_[output].writers : Writers{};
  }

  void find_results() {
    std::vector<RegisterId>& results = result_.results;
    for (const ValueId output : function_.outputs) results.push_back(register_of(output));
    result_.computing_steps = result_.steps.size();
    const auto is_first = [&](RegisterId result) { return result == results.front(); };
    if (result_.steps.empty() && !results.empty() && results.front() < result_.inputs.size() &&
        std::ranges::all_of(results, is_first))
      result_.forwarded = results.front();
  }

  /// Those that no step has written.
  void fill_outputs(Overlap overlap) {
    const auto copy = [&](std::size_t output, RegisterId from, RegisterId to) {
      result_.steps.push_back(
          {.routine = routines().copy(result_.outputs[output]), .registers = {from, to}});
    };
    std::vector<RegisterId> sources = result_.results;
    // An input may be the memory of an output that is filled before this one.
    for (std::size_t i = 1; overlap == Overlap::possible && i < sources.size(); ++i) {
      if (sources[i] >= result_.inputs.size()) continue;
      const RegisterId saved = new_register(false);
      copy(i, std::exchange(sources[i], saved), saved);
    }
    for (std::size_t i = 0; i < sources.size(); ++i) {
      if (sources[i] != output_register(i)) copy(i, sources[i], output_register(i));
    }
  }

  void place_inputs() {
    for (ValueId at = 0; at < code_.size(); ++at) {
      if (code_[at].op != Op::input) continue;
      values_[at].home = static_cast<RegisterId>(code_[at].immediate);
      if (varies(at)) inputs_end_ = std::max(inputs_end_, values_[at].last_use);
    }
  }

  [[nodiscard]] bool varies(ValueId at) const { return variation_[at] == Variation::varying; }

  /// A value from outside a loop is needed until that loop ends.
  void find_last_uses() {
    std::vector<ValueId> loops;
    for (ValueId at = 0; at < code_.size(); ++at) {
      values_[at] = {.owner = at, .last_use = at};
      if (code_[at].op == Op::begin_loop) loops.push_back(at);
      if (code_[at].op == Op::end_loop) loops.pop_back();
      for (const ValueId operand : code_[at].operands()) {
        const auto outermost = std::ranges::upper_bound(loops, operand);
        const ValueId until = outermost == loops.end() ? at : ends_[*outermost];
        values_[operand].last_use = std::max(values_[operand].last_use, until);
      }
    }
    for (const ValueId output : function_.outputs) {
      values_[output].last_use = static_cast<ValueId>(code_.size());
    }
  }

  /// Goes backwards, so that each value's life already includes those of the ones that share it.
  void share_registers() {
    for (auto at = static_cast<ValueId>(code_.size()); at-- > 0;) {
      if (selections_[at].is_absorbed) continue;
      if (needs_no_step(at)) values_[at].owner = code_[at].operand[0];
      if (values_[at].owner == at && !only_chooses(at)) continue;
      for (const ValueId shared : code_[at].operands())
        values_[shared].last_use = std::max(values_[shared].last_use, values_[at].last_use);
    }
    for (Value& value : values_) value.owner = values_[value.owner].owner;
  }

  /// Not for an output, which might then point at an input that another output overwrites.
  [[nodiscard]] bool only_chooses(ValueId at) const {
    return code_[at].op == Op::select && selections_[at].routine == nullptr && varies(at) &&
           !varies(code_[at].operand[0]) && values_[at].last_use < code_.size();
  }

  [[nodiscard]] bool needs_no_step(ValueId at) const {
    if (selections_[at].routine != nullptr) return false;
    const Instruction& instruction = code_[at];
    const ValueId source = instruction.operand[0];
    if (instruction.op == Op::read) {
      return std::none_of(code_.begin() + at, code_.begin() + values_[at].last_use,
                          [&](const Instruction& later) {
                            return later.op == Op::assign && later.operand[0] == source;
                          });
    }
    if (instruction.op != Op::cast) return instruction.op == Op::bitcast;
    const Dtype from = function_.type_of(source);
    const Dtype to = instruction.type;
    return to == widened(to) && lane_bytes(from) == lane_bytes(to) &&
           is_float(from) == is_float(to);
  }

  void translate(ValueId at) {
    const Instruction& instruction = code_[at];
    Value& value = values_[at];
    if (selections_[at].is_absorbed) return;
    if (instruction.op == Op::constant) {
      value.home = new_register(true);
      result_.constants.push_back({value.home, instruction.type, instruction.immediate});
    } else if (instruction.op == Op::local) {
      add_local(at);
    } else if (instruction.op == Op::philox) {
      add_philox(at);
    } else if (instruction.op >= Op::check) {
      add_control(at);
    } else if (value.owner == at && instruction.op != Op::word && instruction.op != Op::input) {
      add_step(at);
    }
    for (const ValueId expired : expiring_[at]) free_.push_back(values_[expired].home);
  }

  [[nodiscard]] Step step_for(const Instruction& instruction, Routine routine) const {
    Step step{.routine = routine};
    std::ranges::transform(instruction.operands(), step.registers.begin(),
                           [&](ValueId operand) { return register_of(operand); });
    return step;
  }

  /// The step clears it, since it may be inside a loop.
  void add_local(ValueId at) {
    const std::size_t bytes = code_[at].immediate * itemsize(code_[at].type);
    const RegisterId size = new_register(true);
    values_[at].home = new_register(true);
    result_.locals.push_back({values_[at].home, bytes});
    result_.constants.push_back({size, uint64, bytes});
    result_.steps.push_back({.routine = clear_local, .registers = {values_[at].home, size}});
  }

  /// One step gives all four words. Those that nothing needs share a register.
  void add_philox(ValueId at) {
    Step step = step_for(code_[at], routines().philox);
    const auto words = std::span(step.registers).subspan(code_[at].arity);
    std::ranges::fill(words, values_[at].home = take_register(at));
    for (ValueId user = at + 1; user <= values_[at].last_use; ++user) {
      if (code_[user].op != Op::word || code_[user].operand[0] != at) continue;
      words[code_[user].immediate] = values_[user].home = take_register(user);
    }
    result_.steps.push_back(step);
  }

  void add_step(ValueId at) {
    const Instruction& instruction = code_[at];
    Step step = step_for(instruction, routine_for(at));
    step.is_uniform = !varies(at);
    if (selections_[at].is_long && varies(at) && open_.empty())
      step.fetches = static_cast<std::uint8_t>(lane_bytes(instruction.type));
    if (instruction.op == Op::assign) {
      std::swap(step.registers[0], step.registers[1]);
      if (varies(at) && is_spent(instruction.operand[1], at)) step.action = Action::hand_over;
    } else if (only_chooses(at)) {
      step.action = Action::choose;
      values_[at].home = step.registers[3] = new_register(true);
    } else if (instruction.op != Op::store) {
      values_[at].home = step.registers.at(instruction.arity) = place(at);
      if (instruction.op == Op::declare && values_[at].home == step.registers[0]) return;
    }
    const bool hoists = is_pure(instruction.op) && variation_[at] == Variation::invariant;
    (hoists ? result_.prologue : result_.steps).push_back(step);
  }

  void add_control(ValueId at) {
    const Instruction& instruction = code_[at];
    const Op op = instruction.op;
    Step step = step_for(instruction, nullptr);
    step.test = selections_[at].test;
    step.negates = selections_[at].negates;
    step.is_uniform = step.test == routines().is_true && !varies(instruction.operands().back());
    if (op == Op::check) {
      step.target = static_cast<std::uint32_t>(instruction.immediate);
      step.value_type = function_.type_of(instruction.operand[0]);
    }

    const auto here = static_cast<std::uint32_t>(result_.steps.size());
    bool is_jump = op == Op::begin_if && step.is_uniform;
    if (op == Op::begin_else || op == Op::end_if || op == Op::end_loop) {
      is_jump = open_.back().is_jump;
      result_.steps[open_.back().step].target = is_jump && op == Op::begin_else ? here + 1 : here;
      open_.pop_back();
      if (is_jump && op == Op::end_if) return;
    }
    if (ends_[at] != 0) open_.push_back({here, is_jump});
    if (ends_[at] != 0 && !is_jump) {
      step.boundary = static_cast<std::uint32_t>(result_.boundaries.size());
      result_.boundaries.push_back(boundary_of(at));
      result_.depth = std::max(result_.depth, open_.size());
    }
    step.action = !is_jump             ? action_of(op)
                  : op == Op::begin_if ? Action::jump_unless
                                       : Action::jump;
    result_.steps.push_back(step);
  }

  static Action action_of(Op control) {
    switch (control) {
      case Op::begin_if: return Action::begin_if;
      case Op::begin_else: return Action::begin_else;
      case Op::end_if: return Action::end_if;
      case Op::begin_loop: return Action::begin_loop;
      case Op::break_if: return Action::break_if;
      case Op::end_loop: return Action::end_loop;
      default: return Action::check;
    }
  }

  [[nodiscard]] Boundary boundary_of(ValueId begin) const {
    Boundary boundary;
    for (ValueId at = begin + 1; at < ends_[begin]; ++at) {
      const Instruction& instruction = code_[at];
      if (instruction.op == Op::word) continue;
      if (variation_[at] == Variation::varying) boundary.weight += weight(instruction.op);
      for (const ValueId& operand : instruction.operands()) {
        if (code_[operand].op == Op::local) return {};
        if (!crosses(values_[operand].owner, begin)) continue;
        std::vector<Boundary::Crossing>& all = boundary.crossings;
        auto crossing = std::ranges::find(all, register_of(operand), &Boundary::Crossing::id);
        if (crossing == all.end()) {
          crossing =
              all.insert(crossing, {register_of(operand), lane_bytes(code_[operand].type), false});
        }
        crossing->is_assigned |=
            instruction.op == Op::assign && &operand == instruction.operand.data();
      }
    }
    return boundary;
  }

  /// Whether a value's lanes are filled before the scope that starts at `begin`.
  [[nodiscard]] bool crosses(ValueId value, ValueId begin) const {
    const Instruction& instruction = code_[value];
    if (variation_[value] != Variation::varying) return false;
    if (instruction.op == Op::input) return !function_.is_buffer(instruction.immediate);
    return (instruction.op == Op::word ? instruction.operand[0] : value) < begin;
  }

  [[nodiscard]] Routine routine_for(ValueId at) const {
    const Instruction& instruction = code_[at];
    const Op op = instruction.op;
    if (selections_[at].routine != nullptr) return selections_[at].routine;
    if (op >= Op::load)
      return memory_routine(op, instruction.type, function_.type_of(instruction.operand[1]),
                            code_[instruction.operand[0]].op == Op::local);
    const Dtype operand = function_.type_of(instruction.operands().back());
    if (is_exact(op) && is_dense(instruction))
      return routines().dense(op, static_cast<Dtype>(instruction.immediate));
    if (is_exact(op)) return routines().exact(op, operand, instruction.type);
    if (is_pure(op)) return routines().approximate(op, instruction.type);
    return op == Op::assign ? routines().assign(operand) : routines().copy(operand);
  }

  /// Whether `user` may do as it likes with the operand's register.
  [[nodiscard]] bool is_spent(ValueId operand, ValueId user) const {
    const Value& owner = values_[values_[operand].owner];
    return owner.is_pooled && owner.last_use == user;
  }

  RegisterId place(ValueId at) {
    if (!varies(at)) return new_register(true);
    // An output may be the memory of an input, so it is written only after the last is read.
    for (std::size_t i = 0; at >= inputs_end_ && i < function_.outputs.size(); ++i) {
      if (values_[function_.outputs[i]].owner == at && code_[at].op != Op::declare)
        return output_register(i);
    }
    // Working in place touches the least memory.
    for (const ValueId operand : code_[at].operands()) {
      if (is_spent(operand, at) && lane_bytes(code_[operand].type) == lane_bytes(code_[at].type)) {
        std::erase(expiring_[at], values_[operand].owner);
        free_.push_back(register_of(operand));
        break;
      }
    }
    return take_register(at);
  }

  RegisterId take_register(ValueId at) {
    expiring_[values_[at].last_use].push_back(at);
    values_[at].is_pooled = true;
    if (free_.empty()) return new_register(false);
    const RegisterId reused = free_.back();
    free_.pop_back();
    return reused;
  }

  RegisterId new_register(bool uniform) {
    result_.is_uniform.push_back(uniform);
    return output_register(result_.outputs.size() + result_.is_uniform.size() - 1);
  }

  [[nodiscard]] RegisterId output_register(std::size_t output) const {
    return static_cast<RegisterId>(result_.inputs.size() + output);
  }

  [[nodiscard]] RegisterId register_of(ValueId value) const {
    return values_[values_[value].owner].home;
  }

  ir::Function function_;
  const std::vector<Instruction>& code_;
  std::vector<Variation> variation_;
  std::vector<Selection> selections_;
  std::vector<ValueId> ends_;
  std::vector<Value> values_;
  /// For each instruction, the values whose registers are free after it.
  std::vector<std::vector<ValueId>> expiring_;
  std::vector<RegisterId> free_;
  std::vector<Open> open_;
  /// The last instruction to read an input that has lanes or is a buffer, if an output may be
  /// its memory.
  ValueId inputs_end_ = 0;
  Bytecode result_;
};

}  // namespace

Bytecode assemble(const ir::Function& function, const std::vector<bool>& uniform_inputs,
                  Overlap overlap) {
  return Assembler(hoisted(function, uniform_inputs), uniform_inputs).run(overlap);
}

std::vector<bool> inputs_read(const ir::Function& function) {
  std::vector<bool> is_read(function.inputs.size());
  for (const Instruction& instruction : function.code) {
    if (instruction.op == Op::input) is_read[instruction.immediate] = true;
  }
  return is_read;
}

}  // namespace headroom::backend::cpu
