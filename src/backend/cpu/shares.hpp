#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "backend/cpu/tile.hpp"
#include "base/shape.hpp"
#include "ir/kernel.hpp"

// What the scheduler, which cuts a launch into groups, and the workers must agree on.
namespace headroom::backend::cpu {

/// Rows up to this length share a tile.
inline constexpr int longest_short_row = tile_lanes / 2;

/// Whether rows are so many and so short that each is best reduced in a lane of its own.
inline bool gives_each_row_a_lane(std::int64_t rows, std::int64_t length) {
  return length < std::min<std::int64_t>(256, 4 * rows);
}

/// The kept elements that go to one group together. Of a reduction's columns that is a `row`, if it
/// is work enough.
inline std::int64_t kept_granule(const ir::Skeleton& skeleton, std::int64_t row,
                                 std::int64_t reduced) {
  if (!skeleton.runs_along_kept || skeleton.form == ir::Form::row_map) return 1;
  // Down a single axis, a row is stacked to fill enough lanes sooner.
  const std::int64_t enough = (skeleton.reduced_rank == 1 ? 2 : 16) * tile_lanes;
  const bool takes_rows =
      skeleton.form == ir::Form::reduce && row < tile_lanes && row * reduced >= enough;
  return takes_rows ? row : tile_lanes;
}

/// Fewer elements of a sort are not worth another thread.
inline constexpr std::int64_t least_sorted_span = 1 << 15;

/// The tiles that are scanned as one tree. They stay in the cache.
inline constexpr int tiles_in_tree = 64;

/// The rows to stack in a tile of a scan.
inline int scan_depth(std::int64_t columns, std::int64_t rows) {
  return static_cast<int>(std::min(std::bit_floor<std::uint64_t>(tile_lanes / columns),
                                   std::bit_ceil<std::uint64_t>(rows)));
}

/// The kept elements, in the parts that are scanned or held side by side: each is one element, or
/// some columns from one row of them.
class Strips {
 public:
  Strips(std::int64_t kept, std::int64_t row, std::int64_t widest = tile_lanes)
      : kept_(kept), row_(row), widest_(std::min(row, widest)), in_row_(ceil_div(row_, widest_)) {}

  [[nodiscard]] std::int64_t count() const { return kept_ / row_ * in_row_; }
  [[nodiscard]] std::int64_t widest() const { return widest_; }
  /// The first element of a strip, or the end of them all.
  [[nodiscard]] std::int64_t start(std::int64_t strip) const {
    return std::min(kept_, strip / in_row_ * row_ + strip % in_row_ * widest_);
  }

 private:
  std::int64_t kept_;
  std::int64_t row_;
  std::int64_t widest_;
  std::int64_t in_row_;
};

/// Those of a row map that holds so many columns at a time, which may be from several rows.
inline Strips held_strips(std::int64_t kept, std::int64_t row, std::int64_t columns) {
  return {kept, columns > row ? kept : row, columns};
}

}  // namespace headroom::backend::cpu
