#pragma once

#include <memory>
#include <vector>

#include "graph/node.hpp"

// Keeps track of the arrays that are large enough to matter when memory runs out.
namespace headroom::graph {

/// Passes over a node of a recording, and one that neither takes nor pins more than a few
/// kilobytes.
void enrol(const NodeRef& node);

/// Oldest first. They are weak, so that looking keeps nothing alive.
std::vector<std::weak_ptr<Node>> census();

}  // namespace headroom::graph
