#pragma once

#include <cstddef>

#include "backend/cpu/tile.hpp"

namespace headroom::backend::cpu {

/// A tree that goes on from one tile to the next.
struct Tree {
  int rows_before = 0;
  /// The rows in each tile but the last.
  int depth = 0;
  /// For what later rows must add: a row, or else a block, for each level.
  std::byte* totals = nullptr;
};

/// Running sums or products, as balanced trees. A sum of non-negative values never steps back.
/// These read and write up to two blocks past the last row, and cannot work in place.
struct Scans {
  /// Down each of some whole slabs, which have `rows` of `count`.
  void (*within)(Register lanes, int count, int rows, int slabs, std::byte* results);
  /// Down each of `count` columns.
  void (*down)(Register lanes, int count, int rows, Tree tree, std::byte* results);
  /// For a tile of one row, whose tree would crowd the nearest cache. Accumulates each of `count`
  /// columns onto its state, as the reduction does. `results` may be the state's first register.
  void (*onward)(Register lanes, int count, const Register* state, std::byte* results);
};

}  // namespace headroom::backend::cpu
