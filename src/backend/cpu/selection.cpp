#include "backend/cpu/selection.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "backend/cpu/lightening.hpp"

namespace headroom::backend::cpu {
namespace {

using ir::Instruction;
using ir::Op;
using ir::ValueId;

/// How far an expression has been matched.
struct Match {
  std::span<const Term> rest;
  std::array<ValueId, 6> operands{};
  unsigned bound = 0;
};

bool commutes(Op op) {
  return op == Op::add || op == Op::multiply || op == Op::bit_and || op == Op::bit_or;
}

bool suits(const Term& operand, Dtype type) {
  if (operand.is_opaque) return lane_bytes(type) == lane_bytes(operand.type);
  return with_computed_type(type, []<class T>(T) { return dtype_of<T>; }) == operand.type;
}

/// Takes the terms of one subexpression. It may include the instructions that `is_free` allows.
template <class Predicate>
std::optional<Match> match(const ir::Function& function, ValueId value, Match state,
                           Predicate is_free) {
  const Term term = state.rest.front();
  const Instruction& instruction = function.code[value];
  state.rest = state.rest.subspan(1);
  if (term.op == Op::input) {
    const bool is_bound = (state.bound >> term.operand & 1U) != 0;
    if (!suits(term, instruction.type) || (is_bound && state.operands[term.operand] != value))
      return std::nullopt;
    state.operands[term.operand] = value;
    state.bound |= 1U << term.operand;
    return state;
  }
  if (instruction.op != term.op || is_dense(instruction) ||
      (term.op == Op::cast && instruction.type != term.type) || !is_free(value))
    return std::nullopt;
  const auto match_all = [&](std::span<const ValueId> operands) {
    std::optional<Match> next = state;
    for (const ValueId operand : operands) {
      if (next) next = match(function, operand, *next, is_free);
    }
    return next;
  };
  const std::optional<Match> in_order = match_all(instruction.operands());
  if (in_order || !commutes(term.op)) return in_order;
  return match_all(std::array{instruction.operand[1], instruction.operand[0]});
}

/// Goes backwards, so that an expression takes all that it can before its parts are tried.
class Selector {
 public:
  Selector(ir::Function& function, std::span<const ir::Variation> variation)
      : function_(function),
        code_(function.code),
        variation_(variation),
        uses_(code_.size()),
        scope_(code_.size()),
        selections_(code_.size()) {
    const std::vector<ValueId> ends = scope_ends(function);
    std::vector<ValueId> open{0};
    for (ValueId at = 0; at < code_.size(); ++at) {
      for (const ValueId operand : code_[at].operands()) ++uses_[operand];
      scope_[at] = open.back();
      if (at > 0 && at == open.back()) open.pop_back();
      if (ends[at] != 0) open.push_back(ends[at]);
    }
    for (const ValueId output : function.outputs) ++uses_[output];
  }

  std::vector<Selection> run() && {
    for (auto at = static_cast<ValueId>(code_.size()); at-- > 0;) {
      const Op op = code_[at].op;
      if (op == Op::begin_if || op == Op::break_if || op == Op::check) {
        select_test(at);
      } else if (op == Op::load || op == Op::store) {
        narrow_index(at);
      } else if (is_pure(op) && !selections_[at].is_absorbed) {
        select_routine(at);
      }
    }
    return std::move(selections_);
  }

 private:
  void select_routine(ValueId at) {
    const auto is_long = [](Op op) { return is_pure(op) && !is_exact(op); };
    Selection& selection = selections_[at];
    selection.is_long = is_long(code_[at].op);
    std::vector<ValueId> operands;
    const Fusion* fusion = fuse(at, at, operands);
    if (fusion == nullptr) return;
    selection.routine = fusion->routine;
    selection.writers = fusion->writers;
    selection.is_long = std::ranges::any_of(fusion->terms, is_long, &Term::op);
    replace_operands(at, operands);
  }

  void narrow_index(ValueId at) {
    Instruction access = code_[at];
    const ValueId index = access.operand[1] = unwidened(access.operand[1]);
    if (code_[access.operand[0]].op == Op::input && code_[index].type == uint32)
      replace_operands(at, access.operands());
  }

  void select_test(ValueId at) {
    Selection& selection = selections_[at];
    std::vector<ValueId> operands;
    if (code_[at].op == Op::check)
      operands = {unwidened(code_[at].operand[1]), code_[at].operand[2]};
    ValueId condition = code_[at].operand[0];
    bool is_own = uses_[condition] == 1;
    while (is_negation(code_[condition])) {
      selection.negates = !selection.negates;
      condition = code_[condition].operand[0];
      is_own = is_own && uses_[condition] == 1;
    }
    const Fusion* fusion = is_own ? fuse(at, condition, operands) : nullptr;
    if (fusion == nullptr) operands.push_back(condition);
    selection.test = fusion != nullptr ? fusion->test : routines().is_true;
    replace_operands(at, operands);
  }

  [[nodiscard]] bool is_negation(const Instruction& instruction) const {
    if (instruction.op != Op::bit_xor || instruction.type != bool_) return false;
    const Instruction& other = code_[instruction.operand[1]];
    return other.op == Op::constant && other.immediate == 1;
  }

  /// For a user that can widen a 32-bit integer itself, if and when it needs to.
  [[nodiscard]] ValueId unwidened(ValueId value) const {
    if (code_[value].op != Op::cast) return value;
    const ValueId source = code_[value].operand[0];
    return code_[source].type == int32 || code_[source].type == uint32 ? source : value;
  }

  /// The longest fusion that gives `value` at `user`. Appends its operands.
  const Fusion* fuse(ValueId user, ValueId value, std::vector<ValueId>& operands) const {
    const auto is_free = [&](ValueId part) {
      // Both uses of a squared difference are within its fusion.
      const bool is_squared = code_[part].op == Op::subtract && code_[value].op == Op::multiply &&
                              std::ranges::count(code_[value].operands(), part) == 2;
      return variation_[part] == ir::Variation::varying && scope_[part] == scope_[user] &&
             (part == value || uses_[part] == (is_squared ? 2 : 1));
    };
    for (const Fusion& fusion : routines().fusions) {
      if (fusion.terms.front().op != code_[value].op || (user != value && fusion.test == nullptr))
        continue;
      if (const std::optional<Match> found = match(function_, value, {fusion.terms}, is_free)) {
        operands.insert(operands.end(), found->operands.begin(),
                        found->operands.begin() + std::popcount(found->bound));
        return &fusion;
      }
    }
    return nullptr;
  }

  void replace_operands(ValueId at, std::span<const ValueId> operands) {
    const Instruction before = code_[at];
    code_[at].arity = static_cast<std::uint16_t>(operands.size());
    std::ranges::copy(operands, code_[at].operand.begin());
    for (const ValueId operand : operands) ++uses_[operand];
    for (const ValueId operand : before.operands()) release(operand);
  }

  void release(ValueId value) {
    if (--uses_[value] > 0 || !is_pure(code_[value].op)) return;
    selections_[value].is_absorbed = true;
    replace_operands(value, {});
  }

  const ir::Function& function_;
  std::vector<Instruction>& code_;
  std::span<const ir::Variation> variation_;
  std::vector<int> uses_;
  /// For each instruction, where its scope ends.
  std::vector<ValueId> scope_;
  std::vector<Selection> selections_;
};

}  // namespace

std::vector<Selection> select_routines(ir::Function& function,
                                       std::span<const ir::Variation> variation) {
  return Selector(function, variation).run();
}

bool computes(const ir::Function& function, std::span<const Term> terms) {
  if (function.outputs.size() != 1) return false;
  const std::optional<Match> found =
      match(function, function.outputs.front(), {terms}, [](ValueId) { return true; });
  return found &&
         std::ranges::all_of(std::span(found->operands).first(std::popcount(found->bound)),
                             [&](ValueId at) { return function.code[at].op == Op::input; });
}

}  // namespace headroom::backend::cpu
