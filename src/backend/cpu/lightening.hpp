#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "ir/kernel.hpp"

// Changes that spare a reduction's body its 64-bit lanes.
namespace headroom::backend::cpu {

/// Drops a body's last result, if that is a position input which nothing else needs. Returns which.
std::optional<std::size_t> drop_position(ir::Function& body, std::span<const ir::Operand> inputs);

/// Has a sum of narrow integers pair them in 32 bits, which have room for a `Folder`'s chunk.
void pair_narrow_terms(ir::Function& body, ir::Reduction& reduction);

}  // namespace headroom::backend::cpu
