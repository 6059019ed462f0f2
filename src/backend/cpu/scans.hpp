#pragma once

#include <cstddef>

#include "backend/cpu/tile.hpp"

namespace headroom::backend::cpu {

/// A tree that goes on from one tile to the next.
struct Tree {
  int rows_before = 0;
  /// A register, for what later rows must add.
  std::byte* totals = nullptr;
};

/// Running sums or products, as balanced trees. A sum of non-negative values never steps back.
/// These read and write up to two blocks past the last row, and cannot work in place.
struct Scans {
  /// Along each of `rows` runs of `count`.
  void (*along)(Register lanes, int count, int rows, std::byte* results);
  /// Down each of their `count` columns. Only a tree's last tile may be short of the `scan_depth`,
  /// and `results` must have room for that many rows.
  void (*down)(Register lanes, int count, int rows, Tree tree, std::byte* results);
};

}  // namespace headroom::backend::cpu
