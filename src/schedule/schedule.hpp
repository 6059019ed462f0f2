#pragma once

#include "graph/snapshot.hpp"
#include "runtime/plan.hpp"
#include "schedule/budget.hpp"

namespace headroom::schedule {

/// The plan that stores the graph's roots, with slots that are vertex numbers.
/// A pure function: it touches no device.
runtime::Plan make_plan(const graph::Snapshot& graph, const Budget& budget);

}  // namespace headroom::schedule
