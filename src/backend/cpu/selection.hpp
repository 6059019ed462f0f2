#pragma once

#include <span>
#include <vector>

#include "backend/cpu/routines.hpp"
#include "ir/function.hpp"
#include "ir/uniformity.hpp"

namespace headroom::backend::cpu {

/// How one instruction is carried out.
struct Selection {
  /// Null unless it ends a fusion.
  Routine routine = nullptr;
  Writers writers;
  /// Whether it takes several times as long as an addition, as `exp` does.
  bool is_long = false;
  /// For one that acts on a condition: how to find that, and whether to take the opposite.
  Test test = nullptr;
  bool negates = false;
  /// Whether a later one does its work.
  bool is_absorbed = false;
};

/// Finds what can be fused, and gives each instruction the operands that its routine or its test
/// takes. A check's value and limit come first. That value, and the index of a load or a store, may
/// become a 32-bit integer.
std::vector<Selection> select_routines(ir::Function& function,
                                       std::span<const ir::Variation> variation);

/// Whether the function is that expression of its inputs, and no more.
bool computes(const ir::Function& function, std::span<const Term> terms);

}  // namespace headroom::backend::cpu
