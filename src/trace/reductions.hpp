#pragma once

#include <cstdint>

#include "ir/reduction.hpp"

namespace headroom::trace {

enum class Fold : std::uint8_t {
  // These take and give one value.
  sum,
  running_sum,
  prod,
  min,
  max,
  // These give an int64 position: from a value and its int64 position,
  argmin,
  argmax,
  // faster from a value and its uint32 position,
  argmin32,
  argmax32,
  // and fastest from what `rank_function` gives.
  best_rank,
};

/// How many positions fit into 32 bits beside a value of this type.
std::int64_t most_ranked_elements(Dtype type);

/// (a value of such a type, its int64 position) -> a uint32 that is greatest for the first extreme.
const ir::FunctionRef& rank_function(Dtype type, bool greatest);

/// Takes each value as a `wide_number`, and gives one back in `type`. For `best_rank` that is the
/// type that was ranked. Lasts as long as the program.
const ir::Reduction& reduction_of(Fold fold, Dtype type);

inline constexpr int most_folded = 4;
/// (so many elements, each one value) -> what the reduction makes of them.
const ir::FunctionRef& fold_function(const ir::Reduction& reduction, std::size_t count);

}  // namespace headroom::trace
