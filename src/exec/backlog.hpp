#pragma once

#include "graph/node.hpp"

namespace headroom::exec {

/// Call on each new node. Evaluates it if the graph under it has grown too large to compile, or
/// keeps too many dead arrays alive.
void keep_bounded(const graph::NodeRef& node);

/// Unlike its `Backlog`, this leaves out the work that has been done since it was made.
int remaining_weight(const graph::NodeRef& node);

}  // namespace headroom::exec
