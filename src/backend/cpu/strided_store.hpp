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
};

/// If that is all that a body is for, and all that it needs the position for: makes the value its
/// one result instead.
std::optional<StridedStore> take_strided_store(ir::Function& body,
                                               std::span<const ir::Operand> inputs);

}  // namespace headroom::backend::cpu
