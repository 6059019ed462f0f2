#pragma once

#include <span>

#include "runtime/plan.hpp"
#include "runtime/storage.hpp"

namespace headroom::exec {

/// Admits a step's memory, brings in what is still in files, and submits its commands.
/// `slots` has storage for every slot the step names; that of its outputs is given buffers here.
/// Writes the failure record's index into `parameters`.
void run_step(runtime::Device& device, const runtime::Step& step, std::span<Word> parameters,
              std::span<const runtime::StorageRef> slots);

}  // namespace headroom::exec
