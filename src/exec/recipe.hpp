#pragma once

#include "exec/job.hpp"

namespace headroom::exec {

/// Whether `defer` may be called. Recipes that read recipes nest on the stack, so the depth is
/// bounded.
bool can_defer(const Job& job);

/// Runs nothing, but backs each of the job's outputs by the job itself: whoever reads a part of one
/// computes that part.
void defer(const Job& job);

}  // namespace headroom::exec
