#pragma once

#include "graph/snapshot.hpp"
#include "schedule/budget.hpp"

namespace headroom::schedule {

/// The same graph, but a large `sum(exp(x - max(x)))` whose rows are not held is taken straight
/// from `x`, and so in the same pass as that maximum. Only a GPU has the arithmetic to spare.
graph::Snapshot with_early_softmax_divisors(graph::Snapshot graph, const Budget& budget);

}  // namespace headroom::schedule
