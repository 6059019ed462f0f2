#pragma once

#include "runtime/plan.hpp"
#include "schedule/fusion.hpp"

namespace headroom::schedule {

/// Appends the step that runs a fused kernel over its whole space.  Slots are vertex numbers.
void lower(const Fused& fused, const Budget& budget, runtime::Plan& plan);

}  // namespace headroom::schedule
