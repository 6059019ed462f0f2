#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/function.hpp"

namespace headroom::backend::cpu {

/// Of a box of elements: its columns, and then its rows.
using BoxSize = std::array<std::int64_t, 2>;

/// An integer that changes evenly over a box, and wraps round as its type does.
struct Ramp {
  Word corner = 0;
  /// For each step along an axis.
  std::array<Word, 2> slope{};
};

/// For each instruction, whether it is a ramp until a comparison turns or a value wraps round. The
/// inputs that `is_position` marks are ramps, and those that `is_number` marks are level.
std::vector<bool> find_ramps(const ir::Function& function, const std::vector<bool>& is_position,
                             const std::vector<bool>& is_number);

/// Runs a function of such instructions on a whole box at once.
class RampEvaluator {
 public:
  explicit RampEvaluator(const ir::Function& function)
      : function_(function), values_(function.code.size()) {}

  /// Gives the function's one result, having shrunk the box until every branch goes one way in it.
  Ramp evaluate(std::span<const Ramp> inputs, BoxSize& box);

 private:
  Ramp result_of(const ir::Instruction& instruction);

  // Each shrinks the box until its answer holds throughout.
  bool is_less(const Ramp& a, const Ramp& b, Dtype type);
  /// Its one value.
  Word levelled(const Ramp& ramp);
  /// The same ramp, as numbers that stay within the type's range.
  Ramp unwrapped(Ramp ramp, Dtype type);
  /// So that a ramp of this slope rises by no more than `room`.
  void limit_rise(std::array<Word, 2> slope, Word room);

  const ir::Function& function_;
  std::vector<Ramp> values_;
  BoxSize box_{};
};

}  // namespace headroom::backend::cpu
