#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/cpu/tile.hpp"

namespace headroom::backend::cpu {

/// Those of a row's elements: a lane each or, if `lanes` is null, the same even steps in every row.
struct Positions {
  const std::int64_t* lanes = nullptr;
  std::int64_t first = 0;
  std::int64_t step = 0;
};

/// Finds where a minimum or a maximum is.
struct Searches {
  /// For each of `rows` runs of `count`, the least position among the lanes that equal its result.
  /// May overrun as `Folds::to_lanes` does.
  void (*locate)(Register lanes, const Positions& positions, int count, int rows,
                 const std::byte* results, std::int64_t* found);
  /// For two single lanes.
  bool (*beats)(const std::byte* rival, const std::byte* leader);
  /// Where a lane beats its leader it takes its place, and leaves `round` in `rounds`, whose lanes
  /// are as wide. In round 0 they all do.
  void (*challenge)(Register lanes, int count, int round, std::byte* leaders, std::byte* rounds);
  /// Of `depth` rows of leaders, leaves each column's winner in the first row. Its round comes with
  /// it, plus the number of the row that it was in.
  void (*knock_out)(std::byte* leaders, std::byte* rounds, int columns, int depth);
  /// Moves each position on by `step` for each of those rounds.
  void (*advance)(const std::int64_t* from, const std::byte* rounds, std::int64_t step, int count,
                  std::int64_t* to);
};

}  // namespace headroom::backend::cpu
