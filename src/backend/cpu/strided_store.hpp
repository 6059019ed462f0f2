#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "ir/kernel.hpp"

namespace headroom::backend::cpu {

/// A store of each element at its position is no more than an output with that position's strides.
/// Both are among the kernel's inputs.
struct StridedStore {
  std::size_t buffer;
  std::size_t position;
  /// The values for each element, which go to its position and those just after.
  std::size_t width = 1;
};

/// Rewrites a body that has such stores to give their values as its results instead. Leaves it as
/// it is if it has any other effect or result, or another use for the buffer or the position.
std::optional<StridedStore> take_strided_store(ir::Function& body,
                                               std::span<const ir::Operand> inputs);

}  // namespace headroom::backend::cpu
