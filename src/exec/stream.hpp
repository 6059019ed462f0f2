#pragma once

#include <cstdint>
#include <span>

#include "exec/job.hpp"

namespace headroom::exec {

/// Runs a job a tile at a time, and returns when it has finished. Inputs that are away are read
/// from their backings. Outputs that are not on the device go to `sinks`, which has an entry for
/// every output, or nowhere if that is null. Reading, computing and writing overlap.
runtime::VerdictRef stream(const Job& job, std::span<runtime::Sink* const> sinks);

/// The same for `count` elements of each output, from `first`, which is the sinks' offset 0.
runtime::VerdictRef stream(const Job& job, std::span<runtime::Sink* const> sinks,
                           std::int64_t first, std::int64_t count);

}  // namespace headroom::exec
