#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/cpu/transfers.hpp"

namespace headroom::backend::cpu {

/// Pairs up neighbouring lanes, as a balanced tree.
struct Folds {
  /// Leaves a block, to be folded in its turn. Reads no lane past `count`.
  void (*to_block)(Register lanes, int count, std::byte* block);
  /// Likewise leaves one lane.
  void (*to_lane)(Register lanes, int count, std::byte* result);
  /// Leaves one lane for each of `rows` runs of `count`. May overrun either by two blocks.
  void (*to_lanes)(Register lanes, int count, int rows, std::byte* results);
};

/// Pairs elements where they lie in memory, eight into each of `count` lanes: a block or more.
struct StoredFolds {
  static constexpr int ways = 8;
  static constexpr int tallest_patch = 16 * ways;
  /// It must fill a vector.
  static constexpr int shortest_row = 8;

  /// Each whole block of lanes takes the next eight blocks of memory.
  void (*along)(Register memory, int count, std::byte* lanes);
  /// Each lane takes a column, whose rows are `pitch` elements apart. The rows to be read next lie
  /// `onward` elements from these.
  void (*down)(const std::byte* memory, std::int64_t pitch, std::int64_t onward, int count,
               std::byte* lanes);
  /// The same for the short rows of a patch, whose stride is 1, and for columns of any `height` up
  /// to the tallest. May overwrite a block after the lanes.
  void (*down_patch)(const std::byte* memory, const Patch& patch, std::int64_t pitch, int height,
                     std::byte* lanes);
  /// Each lane takes one of some rows that follow on, of `shortest_row` or more. May overwrite a
  /// block after the lanes. Null for a wide type, which `Folds` reads in place.
  void (*across_rows)(Register memory, int length, int rows, std::byte* lanes) = nullptr;
};

}  // namespace headroom::backend::cpu
