#pragma once

#include <functional>

#include "random/row.hpp"

// Weights are added up as integers, "ticks". Those sums are exact in any order, so a search of
// running totals and a walk along the weights pick the same index, with no drift towards the end.
namespace headroom::random {

inline constexpr VectorSpec categorical_weights{"Categorical", "weights"};

/// Calls its argument with each index and weight, in order.
using WeightWalk = std::function<void(const std::function<void(const Var&, const Var&)>&)>;

WeightWalk walk_along(const Row& weights);

/// The ticks of a valid weight, one of `count`. The `heaviest` gets 2^62 / count.
Var ticks_of(const Var& weight, const Var& heaviest, const Var& count);
void require_some_weight(const Terms& terms, const Var& heaviest);

/// One of `total` ticks. The draw is the first index whose running total passes it.
Var draw_tick(Stream& stream, const Var& total);

/// An int64.
Var draw_categorical(Stream& stream, const Terms& terms, const WeightWalk& weights);

/// The logarithm of a weight's share of the `total` ticks. The weight is 0 if `x` is no index.
Var categorical_log_prob(const Var& x, const Var& weight, const Var& heaviest, const Var& count,
                         const Var& total);

}  // namespace headroom::random
