#pragma once

#include "codegen/frame.hpp"

// What the two skeletons of an `ir::Form::partition` know of each other.
namespace headroom::codegen {

/// Adds to `earlier` the `total` of each thread before this one, and makes that the group's.
void sum_earlier_threads(Frame& frame, const Values& mailbox);

bool suits_warp_partition(const ir::Kernel& kernel);
/// It needs the dialect's WARP.
void write_warp_partition(Frame& frame);

}  // namespace headroom::codegen
