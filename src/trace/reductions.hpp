#pragma once

#include <cstdint>

#include "ir/reduction.hpp"

namespace headroom::trace {

/// `argmin` and `argmax` take a value and its int64 position, and give a position.
/// `best_rank` does the same, faster, from the results of `rank_function`. The others take and give
/// one value.
enum class Fold : std::uint8_t { sum, running_sum, prod, min, max, argmin, argmax, best_rank };

/// How many positions fit into one word beside a value of this type.
std::int64_t most_ranked_elements(Dtype type);

/// (a value, its int64 position) -> a word that is greatest for the first extreme or NaN.
const ir::FunctionRef& rank_function(Dtype type, bool greatest);

/// Takes each value as a `wide_number`, and gives one back in `type`. For `best_rank` that is the
/// type that was ranked. Lasts as long as the program.
const ir::Reduction& reduction_of(Fold fold, Dtype type);

}  // namespace headroom::trace
