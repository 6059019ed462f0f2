#pragma once

#include <span>
#include <vector>

#include "graph/node.hpp"

namespace headroom::exec {

/// Gives every node its result, and does not wait for the device. The nodes share a device.
void evaluate(std::span<const graph::NodeRef> nodes);

/// Call on each new node. Evaluates it if the graph under it has grown too large to compile, or
/// keeps too many dead arrays alive.
void keep_bounded(const graph::NodeRef& node);

}  // namespace headroom::exec
