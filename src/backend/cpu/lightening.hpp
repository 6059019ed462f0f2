#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "ir/kernel.hpp"

// Changes that give a body narrower lanes, or fewer.
namespace headroom::backend::cpu {

/// Drops a body's last result, if that is a position input which nothing else needs. Returns which.
std::optional<std::size_t> drop_position(ir::Function& body, std::span<const ir::Operand> inputs);

/// Masks and shifts these inputs in 32 bits, as a random stream does to its position. They must
/// fit.
ir::Function with_narrow_inputs(const ir::Function& body, const std::vector<bool>& is_narrow);

/// Leaves an integer wide between steps whose high bits are dropped later anyway.
ir::Function with_fewer_narrowings(ir::Function body);

/// Retypes as uint32 the positions of which a body needs no more. It takes each of `inputs` as
/// often as a pack has it.
void narrow_positions(ir::Function& body, std::span<ir::Operand> inputs, int pack);

/// For a map of narrow integers or booleans whose every bit depends on no higher one, or of plain
/// arithmetic in float16, and of selections among those: the same over lanes that hold elements as
/// memory does, two or four to each. Such lanes may not be aligned, and the immediate of each
/// instruction on them is the type of an element: uint8, uint16 or float16.
std::optional<ir::Function> densified(const ir::Function& body, std::span<const ir::Operand> inputs,
                                      std::span<const ir::Operand> outputs);

/// For an exact instruction: whether it works on such lanes.
inline bool is_dense(const ir::Instruction& instruction) {
  return instruction.type == uint32 && instruction.immediate != 0;
}

}  // namespace headroom::backend::cpu
