#pragma once

#include "backend/cpu/tile.hpp"
#include "ir/op.hpp"

// The instructions that index a buffer. They touch only the active lanes' elements.
namespace headroom::backend::cpu {

/// For a load, a store or an atomic update. A local buffer keeps the lanes' copies of an element
/// side by side. The index of a load or a store may be a uint32.
Routine memory_routine(ir::Op op, Dtype type, Dtype index, bool is_local);

/// (buffer, its bytes for each lane)
void clear_local(Operands operands, const Active& active);

}  // namespace headroom::backend::cpu
