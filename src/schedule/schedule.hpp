#pragma once

#include <vector>

#include "graph/snapshot.hpp"
#include "schedule/budget.hpp"
#include "schedule/fusion.hpp"
#include "schedule/repeats.hpp"

namespace headroom::schedule {

/// One pass over some arrays, which stores others.
struct Stage {
  Fused fused;
  /// Why its first output is stored.
  Store reason = Store::no;
  /// Of its outputs.
  std::vector<Repeat> repeats = {};
};

/// The stages that store the graph's roots, in order. A pure function: it touches no device.
std::vector<Stage> make_stages(const graph::Snapshot& graph, const Budget& budget);

}  // namespace headroom::schedule
