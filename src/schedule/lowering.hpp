#pragma once

#include <cstdint>

#include "runtime/step.hpp"
#include "schedule/fusion.hpp"
#include "schedule/window.hpp"

namespace headroom::schedule {

/// The step that runs a fused kernel over its whole space.
runtime::Step lower(const Fused& fused, const Budget& budget);

/// The same over one tile, with at most `most_partials` partial states in the scratch buffer. Tiles
/// that share their outputs pass the total on in that buffer, so they must run in order.
runtime::Step lower(const Fused& fused, const Budget& budget, Window tile,
                    std::int64_t most_partials);

/// The scratch memory that one partial state takes. 0 for a map.
std::uint64_t partial_bytes(const Fused& fused);

}  // namespace headroom::schedule
