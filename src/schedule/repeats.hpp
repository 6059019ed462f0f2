#pragma once

#include "graph/snapshot.hpp"

namespace headroom::schedule {

/// The same graph, but a reduction that repeats an earlier one is only a view of that. So
/// `(x - mean(x)) / std(x)` sums `x` once.
graph::Snapshot without_repeated_reductions(graph::Snapshot graph);

}  // namespace headroom::schedule
