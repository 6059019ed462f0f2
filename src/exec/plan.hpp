#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "exec/recorder.hpp"

namespace headroom::exec {

/// A script as one list of commands, with its memory laid out. Each `Binding` names one of the
/// plan's arrays: first those passed to a replay, inputs and then outputs, and then those it keeps.
struct Plan {
  /// `inputs` and `outputs` are numbers in the script, each at most once.
  Plan(runtime::Device& device, Script script, std::span<const std::size_t> inputs,
       std::span<const std::size_t> outputs);

  std::vector<runtime::Command> commands;
  std::size_t passed_count = 0;
  /// The captured arrays, and the buffers that all others share.
  std::vector<runtime::StorageRef> kept;
  std::uint64_t scratch_bytes = 0;
  std::uint64_t peak_bytes = 0;
  /// Those that can fail, in the order in which the commands number their checks. Null if none can.
  runtime::Failures::Functions fallible;
};

}  // namespace headroom::exec
