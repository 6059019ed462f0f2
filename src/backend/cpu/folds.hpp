#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/cpu/transfers.hpp"

namespace headroom::backend::cpu {

/// Pairs up neighbouring lanes, as a balanced tree.
struct Folds {
  /// Leaves a block, to be folded in its turn. Reads no lane past `count`. A whole tile's block may
  /// be its own first.
  void (*to_block)(Register lanes, int count, std::byte* block);
  /// Likewise leaves one lane.
  void (*to_lane)(Register lanes, int count, std::byte* result);
  /// Leaves one lane for each of `rows` runs of `count`. May overrun either by two blocks.
  void (*to_lanes)(Register lanes, int count, int rows, std::byte* results);
};

/// Some rows of neighbours in memory. Distances are in elements.
struct StoredRows {
  const std::byte* memory;
  int count;
  int height;
  std::int64_t pitch;
  /// To the rows that will be read next.
  std::int64_t onward;
};

/// Pairs elements where they lie in memory, eight into each of `count` lanes: a block or more.
struct StoredFolds {
  static constexpr int ways = 8;
  static constexpr int tallest_patch = 16 * ways;
  /// It must fill a vector.
  static constexpr int shortest_row = 8;

  /// The elements behind each block of lanes that `along` gives.
  static constexpr std::int64_t span = std::int64_t{ways} * block_lanes;

  /// Each whole block of lanes takes the next eight blocks of memory.
  void (*along)(Register memory, int count, std::byte* lanes);
  /// Each lane takes a column of up to eight rows.
  void (*down)(const StoredRows& rows, std::byte* lanes);
  /// The same for the short rows of a patch, whose stride is 1, and for columns of any `height` up
  /// to the tallest. May overwrite a block after the lanes.
  void (*down_patch)(const std::byte* memory, const Patch& patch, std::int64_t pitch, int height,
                     std::byte* lanes);
  /// Each lane takes one of some rows that follow on, of `shortest_row` or more. May overwrite a
  /// block after the lanes. Null for a wide type, which `Folds` reads in place.
  void (*across_rows)(Register memory, int length, int rows, std::byte* lanes) = nullptr;
  /// `Searches::challenge` with each of up to eight rows, whose rounds are `step` apart. Null
  /// unless it pairs extremes.
  void (*challenge)(const StoredRows& rows, int round, int step, std::byte* leaders,
                    std::byte* rounds) = nullptr;
};

/// Takes each of many rows where it lies in memory, to a lane of its own. Anything done between two
/// rows would leave the memory idle.
struct RowFolds {
  static constexpr int shortest_row = 16;
  static constexpr int longest_row = 4096;
  static constexpr int most_rows = 256;

  /// As a balanced tree. May overwrite a block after the lanes.
  void (*fold)(const StoredRows& rows, std::byte* lanes);
  /// Also gives the place of the first winner, plus `first`. Null unless it pairs extremes.
  void (*search)(const StoredRows& rows, std::byte* lanes, std::int64_t first,
                 std::int64_t* places) = nullptr;
};

}  // namespace headroom::backend::cpu
