#pragma once

#include <vector>

#include "graph/snapshot.hpp"

namespace headroom::schedule {

/// A reduction that has the same elements as an earlier one.
struct Repeat {
  graph::VertexId vertex = 0;
  graph::VertexId original = 0;
};

/// Makes each a view of its original, so that `(x - mean(x)) / std(x)` sums `x` once. If the
/// original is stored, the repeat's own node must be given that result: no stage reads its input
/// for it, so that may then be overwritten.
std::vector<Repeat> merge_repeated_reductions(graph::Snapshot& graph);

}  // namespace headroom::schedule
