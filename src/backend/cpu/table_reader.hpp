#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/cpu/transfers.hpp"

namespace headroom::backend::cpu {

/// Whether narrow elements are widened to a lane each, or go several to one as they are stored.
enum class Density : bool { widened, dense };

/// Moves a table's elements into a register.
struct TableReader {
  TableReader(Dtype type, Density density);

  /// Whether routines could read so many neighbours where they lie. They read whole blocks.
  [[nodiscard]] bool can_leave(std::int64_t count) const {
    return item_bytes == staged_bytes && count % block == 0;
  }

  std::int64_t item_bytes;
  /// Of an element in the register.
  std::int64_t staged_bytes;
  /// The elements in a block.
  int block;
  Gather gather;
  /// Writes no lane but the patch's own.
  Gather gather_exactly;
  RowGather gather_rows;
};

}  // namespace headroom::backend::cpu
