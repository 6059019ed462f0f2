#pragma once

#include <span>

#include "graph/node.hpp"

namespace headroom::exec {

/// Gives every node its result, and does not wait for the device. The nodes share a device.
void evaluate(std::span<const graph::NodeRef> nodes);

}  // namespace headroom::exec
