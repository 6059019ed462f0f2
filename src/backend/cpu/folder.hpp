#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/cpu/accumulator.hpp"
#include "backend/cpu/folds.hpp"

namespace headroom::backend::cpu {

/// Folds rows that lie along the lanes, each into one lane of an accumulator's next tile.
class Folder {
 public:
  /// As many as may be paired up before the accumulator's careful step.
  static constexpr std::int64_t chunk_lanes = std::int64_t{32} * tile_lanes;

  Folder(const ReductionCode::Part& part, Accumulator& accumulator, Workspace& workspace);

  /// Whole rows, which go to the lanes from `first_row` on. Positions are for an argmax.
  void fold_rows(Register values, const Positions& positions, int length, int rows,
                 std::int64_t first_row);

  /// Takes a tile of a longer row. A chunk may have any number of them, or for an argmax up to
  /// `tile_lanes`.
  void add(Register values, const Positions& positions, int count);
  /// For an argmax of at least a block.
  [[nodiscard]] int first_winner(Register values, int count) const;
  /// Sends the tiles since the last call to this lane.
  void end_chunk(std::int64_t row);

 private:
  [[nodiscard]] std::byte* value_of(std::int64_t row) const;
  [[nodiscard]] std::int64_t* position_of(std::int64_t row) const;

  const Folds& folds_;
  std::optional<Searches> searches_;
  std::size_t value_;
  Accumulator& accumulator_;
  std::int64_t lane_bytes_;
  /// What the tiles of a chunk have left: a block each, or a winner and its position.
  Register partials_;
  Register places_;
  int partial_count_ = 0;
};

}  // namespace headroom::backend::cpu
