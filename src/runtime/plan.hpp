#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "ir/kernel.hpp"

namespace headroom::runtime {

/// Stands for an array's storage, which is bound when the plan runs.
using Slot = std::uint32_t;

struct Binding {
  /// The step's own scratch buffer.
  static constexpr Slot scratch = std::numeric_limits<Slot>::max();

  Slot slot = 0;
  std::size_t segment = 0;
};

struct Command {
  ir::Kernel kernel;
  std::vector<Binding> buffers;
  /// Its part of the plan's parameter block.
  std::size_t first_parameter = 0;
  std::size_t parameter_count = 0;
  std::int64_t groups = 0;
};

/// The commands that fill some slots. Its memory is admitted as a whole.
struct Step {
  /// What the user called, for messages.
  std::string_view operation;
  /// Why these slots are stored, for the log.
  std::string_view reason;
  /// Those that it fills or, for a launch, updates.
  std::vector<Slot> outputs;
  std::uint64_t scratch_bytes = 0;
  std::vector<Command> commands;
  /// Inputs that a lone command reads element for element with its lone output, which could
  /// therefore overwrite them.
  std::vector<Slot> overwritable;
};

struct Plan {
  std::vector<Step> steps;
  std::vector<Word> parameters;
};

}  // namespace headroom::runtime
