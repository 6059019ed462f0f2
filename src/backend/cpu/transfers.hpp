#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>

#include "backend/cpu/tile.hpp"
#include "base/shape.hpp"

namespace headroom::backend::cpu {

/// Whether elements this far apart are neighbours, in either order, or one that is repeated.
inline bool is_along_memory(std::int64_t stride) { return std::abs(stride) <= 1; }

/// Where some lanes lie in memory: `rows` runs of `count` elements. Strides are in elements.
struct Patch {
  /// Bytes can be shuffled only within so many.
  static constexpr int shuffled_bytes = 16;

  int count = 0;
  std::int64_t stride = 0;
  int rows = 1;
  std::int64_t row_stride = 0;
  /// As for a `Register`.
  std::int32_t ahead = 0;

  /// The rows from whose start `length` neighbours lie within the patch, if its strides are
  /// positive.
  [[nodiscard]] int rows_with_room(int length) const {
    return std::max(0, rows - static_cast<int>(ceil_div<std::int64_t>(length - count, row_stride)));
  }
  /// Whether its rows are tiny and close together. They or their elements may be reversed or
  /// repeated.
  [[nodiscard]] bool has_pixels(std::int64_t item_bytes) const {
    return is_along_memory(stride) &&
           std::max<std::int64_t>(count, std::abs(row_stride)) * item_bytes < shuffled_bytes;
  }
  /// Whether it is its columns that lie along memory.
  [[nodiscard]] bool is_crosswise() const { return row_stride == 1 && !is_along_memory(stride); }
};

/// Offsets in elements that repeat, `step` further on each time. The lanes start at number `phase`.
struct Pattern {
  static constexpr int longest = 64;

  std::span<const std::int64_t> offsets;
  std::int64_t step = 0;
  int phase = 0;
  std::int32_t ahead = 0;
};

/// Columns that lie anywhere in memory, and where each of their rows is to start. All in elements.
struct Turn {
  std::span<const std::int64_t> columns;
  std::span<const std::int64_t> rows;
  /// From one row to the next in memory.
  std::int64_t step = 1;
  std::int32_t ahead = 0;
  /// Nothing is fetched ahead of a column that lies further on.
  std::int64_t last_fetching = 0;
  /// Whether `Transfers::spilled_bytes` may be read from any of its elements on.
  bool may_overread = false;
};

/// Rows of a few neighbours, each of which starts anywhere in a table. All in elements.
struct ShortRows {
  /// Unless they are left narrow, and then as many as fill those lanes.
  static constexpr int longest = 2 * block_lanes;

  std::span<const std::int64_t> starts;
  int count = 0;
  /// Each fetches the row so many further on, whose start must be there to read.
  int ahead = 0;
  std::int64_t table_size = 0;
};

/// Each row starts `pitch` lanes after the last.
using Gather = void (*)(const std::byte* memory, const Patch& patch, std::byte* lanes, int pitch);
/// It may read anything in the table.
using RowGather = void (*)(const std::byte* table, const ShortRows& rows, std::byte* lanes);

/// Moves elements of one type between memory and lanes. They stay within the span of the patch in
/// memory unless a `Turn` lets them overread, but may overwrite a block of lanes after each row.
struct Transfers {
  static constexpr std::int64_t spilled_bytes = 32;

  Gather gather;
  void (*scatter)(const std::byte* lanes, const Patch& patch, std::byte* memory);
  /// Only copies its one operand.
  Writer write;
  /// Leaves narrow elements narrow. It takes rows in order, and makes short ones up to
  /// `spilled_bytes`.
  void (*turn)(const std::byte* memory, const Turn& turn, std::byte* to);
  /// The most that it takes side by side.
  std::int64_t turned_columns;
  /// The same for a patch of up to four rows or columns, which are interleaved on one side.
  /// Returns false, having done nothing, for any other.
  bool (*turn_few)(const std::byte* memory, const Patch& patch, std::byte* to, int pitch);
  void (*gather_pattern)(const std::byte* memory, const Pattern& pattern, int count,
                         std::byte* lanes);
  RowGather gather_rows;
  /// These leave narrow elements narrow, and are null for others. The first overwrites nothing
  /// after a row, and is slow unless that `is_along_memory`.
  Gather gather_densely = nullptr;
  /// For a patch that `is_crosswise`. It overreads and overwrites by up to `spilled_bytes`.
  void (*turn_densely)(const std::byte* memory, const Patch& patch, std::byte* lanes) = nullptr;
  RowGather gather_rows_densely = nullptr;
  /// Between `count` packs of four neighbours and four registers. Null for a narrow type.
  void (*unzip)(const std::byte* memory, int count, const Register* elements) = nullptr;
  void (*zip)(const Register* elements, int count, std::byte* memory) = nullptr;
};

}  // namespace headroom::backend::cpu
