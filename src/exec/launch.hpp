#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/recording.hpp"
#include "ir/function.hpp"
#include "runtime/storage.hpp"

namespace headroom::exec {

/// What one input of a launched function is bound to.
struct LaunchArgument {
  /// For a buffer, which is a single segment.
  runtime::StorageRef storage;
  bool is_written = false;
  /// Whether it is the thread's index, plus `number`.
  bool is_index = false;
  Word number = 0;
  Cue cue = {};
};

/// Runs a function, for its effects, on `threads` threads. Does not wait for the device.
void launch(runtime::Device& device, std::string_view operation, std::int64_t threads,
            const ir::FunctionRef& function, std::span<const LaunchArgument> arguments);

}  // namespace headroom::exec
