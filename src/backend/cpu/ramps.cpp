#include "backend/cpu/ramps.hpp"

#include <algorithm>
#include <functional>

#include "ir/evaluate.hpp"
#include "ir/uniformity.hpp"

namespace headroom::backend::cpu {
namespace {

using ir::Op;
using ir::ValueId;

template <class Operation>
Ramp combined(const Ramp& a, const Ramp& b, Operation operation) {
  return {operation(a.corner, b.corner),
          {operation(a.slope[0], b.slope[0]), operation(a.slope[1], b.slope[1])}};
}

Ramp operator+(const Ramp& a, const Ramp& b) { return combined(a, b, std::plus{}); }
Ramp operator-(const Ramp& a, const Ramp& b) { return combined(a, b, std::minus{}); }
Ramp operator*(const Ramp& a, Word b) { return combined(a, {b, {b, b}}, std::multiplies{}); }

bool is_level(const Ramp& ramp) { return (ramp.slope[0] | ramp.slope[1]) == 0; }

/// The one word that stands for these low bits.
Word canonical(Word word, Dtype type) {
  return with_computed_type(type, [&]<class T>(T) { return to_word(from_word<T>(word)); });
}

constexpr std::array linear{Op::cast, Op::bitcast, Op::select, Op::add, Op::subtract, Op::negate};

bool is_wide_integer(Dtype type) { return is_integer(type) && type == widened(type); }

}  // namespace

std::vector<bool> find_ramps(const ir::Function& function, const std::vector<bool>& is_position,
                             const std::vector<bool>& is_number) {
  const std::vector<ir::Variation> variation = find_variation(function, is_number);
  const auto varies = [&](ValueId value) { return variation[value] == ir::Variation::varying; };
  std::vector<bool> is_ramp;
  const auto gives_ramp = [&](const ir::Instruction& instruction) -> bool {
    const Op op = instruction.op;
    const std::span operands = instruction.operands();
    if (instruction.type != bool_ && !is_wide_integer(instruction.type)) return false;
    if (op == Op::input)
      return is_position[instruction.immediate] || is_number[instruction.immediate];
    if (!is_exact(op) || !std::ranges::all_of(operands, [&](ValueId x) { return is_ramp[x]; }))
      return false;
    return instruction.type == bool_ || std::ranges::count(linear, op) > 0 ||
           std::ranges::count_if(operands, varies) <= (op == Op::multiply ? 1 : 0);
  };
  for (const ir::Instruction& instruction : function.code)
    is_ramp.push_back(gives_ramp(instruction));
  return is_ramp;
}

Ramp RampEvaluator::evaluate(std::span<const Ramp> inputs, BoxSize& box) {
  box_ = box;
  std::ranges::transform(function_.code, values_.begin(), [&](const ir::Instruction& instruction) {
    return instruction.op == Op::input ? inputs[instruction.immediate] : result_of(instruction);
  });
  const Ramp result = unwrapped(values_[function_.outputs.front()], function_.output_type(0));
  box = box_;
  return result;
}

Ramp RampEvaluator::result_of(const ir::Instruction& instruction) {
  const auto [first, second, third] = instruction.first_three();
  const Ramp& a = values_[first];
  const Ramp& b = values_[second];
  const Dtype type = function_.type_of(first);
  const auto truth = [](bool holds) { return Ramp{to_word(holds)}; };
  const auto differ = [&] { return is_less(a, b, type) || is_less(b, a, type); };
  switch (instruction.op) {
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::negate: return Ramp{} - a;
    case Op::multiply: return is_level(a) ? b * a.corner : a * levelled(b);
    case Op::select: return a.corner != 0 ? b : values_[third];
    case Op::less: return truth(is_less(a, b, type));
    case Op::less_equal: return truth(!is_less(b, a, type));
    case Op::equal: return truth(!differ());
    case Op::not_equal: return truth(differ());
    case Op::bitcast: return a;
    case Op::cast:
      if (instruction.type == bool_) break;
      return itemsize(instruction.type) > itemsize(type) ? unwrapped(a, type) : a;
    default: break;
  }
  std::array<Word, 3> operands{};
  std::ranges::transform(instruction.operands(), operands.begin(), [&](ValueId operand) {
    return canonical(levelled(values_[operand]), function_.type_of(operand));
  });
  return {ir::evaluate(instruction, type, operands)};
}

bool RampEvaluator::is_less(const Ramp& a, const Ramp& b, Dtype type) {
  const Ramp lead = unwrapped(a, type) - unwrapped(b, type);
  const Word least = lowest(wide_number(type));
  const bool holds = canonical(a.corner, type) - least < canonical(b.corner, type) - least;
  const Ramp closing = holds ? lead : Ramp{} - lead;
  limit_rise(closing.slope, holds ? -lead.corner - 1 : lead.corner);
  return holds;
}

Word RampEvaluator::levelled(const Ramp& ramp) {
  for (std::size_t axis = 0; axis < box_.size(); ++axis) {
    if (ramp.slope[axis] != 0) box_[axis] = 1;
  }
  return ramp.corner;
}

Ramp RampEvaluator::unwrapped(Ramp ramp, Dtype type) {
  // So that the difference of two slopes keeps its sign.
  constexpr Word steepest = Word{1} << 61;
  ramp.corner = canonical(ramp.corner, type);
  for (std::size_t axis = 0; axis < box_.size(); ++axis) {
    Word& slope = ramp.slope[axis];
    slope = canonical(slope, itemsize(type) == 8 ? int64 : int32);
    if (slope + steepest > 2 * steepest) box_[axis] = 1;
  }
  if (is_level(ramp)) return ramp;
  limit_rise(ramp.slope, highest(type) - ramp.corner);
  limit_rise((Ramp{} - ramp).slope, ramp.corner - lowest(type));
  return ramp;
}

void RampEvaluator::limit_rise(std::array<Word, 2> slope, Word room) {
  for (std::size_t axis = 0; axis < box_.size(); ++axis) {
    if (static_cast<std::int64_t>(slope[axis]) <= 0) continue;
    const Word steps = std::min<Word>(box_[axis] - 1, room / slope[axis]);
    box_[axis] = static_cast<std::int64_t>(steps) + 1;
    room -= steps * slope[axis];
  }
}

}  // namespace headroom::backend::cpu
