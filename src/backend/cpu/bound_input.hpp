#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "backend/cpu/operand_io.hpp"

namespace headroom::backend::cpu {

/// What one of a kernel's inputs is in a launch.
struct BoundInput {
  ir::Operand operand;
  std::span<std::byte> memory;
  /// A number, or the offset of the first element.
  Word first = 0;
  /// Zeros unless it is strided.
  std::array<Word, most_axes> strides{};
};

}  // namespace headroom::backend::cpu
