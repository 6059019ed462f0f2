#pragma once

#include "schedule/geometry.hpp"

namespace headroom::schedule {

/// Completes a geometry for the CPU.
/// A group is a task of some tens of microseconds. Their number does not depend on the
/// processors', so neither does the result.
void spread_over_tiles(Geometry& geometry, const Window& window, const Workload& work);

/// Of a row map on such a device. One thread takes a row, which should stay in its cache, and a few
/// long ones would leave the other threads idle.
constexpr std::int64_t longest_tiled_row_bytes(std::int64_t rows) {
  return rows < 16 ? 64 << 10 : 4 << 20;
}

/// The same for one that holds columns, a strip at a time.
std::int64_t tallest_tiled_column(const Slabs& slabs, std::size_t item_bytes);

/// If a large map would use little of each line of its tables, puts its axes in their order. The
/// outputs' own last axis then comes last but one, where a `cpu::Turntable` looks for it.
/// A turntable takes no packs, so a map whose neighbours share work is left as it is.
void follow_tables(Window& window, const Workload& work, const Budget& budget);

/// If a scan's slabs each fit a tile, makes their columns its last axis, so that they are
/// taken as they lie in memory. A *slab* is a row of columns, all the way down.
bool lay_slabs_flat(Window& window);

}  // namespace headroom::schedule
