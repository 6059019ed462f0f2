#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "schedule/geometry.hpp"

// What the geometries of a GPU's kernels are made with.
namespace headroom::schedule {

using Count = std::int64_t;

/// The threads whose loads coalesce.
inline constexpr Count warp = 32;
/// The least that memory moves.
inline constexpr Count sector_bytes = 32;
/// Half the range, so that an index may overshoot its bound by a batch.
inline constexpr Count most_narrow_index = Count{1} << 30;

inline Count power_of_two_above(Count n) {
  return static_cast<Count>(std::bit_ceil(static_cast<std::uint64_t>(n)));
}

inline int log2_of(Count power_of_two) {
  return std::countr_zero(static_cast<std::uint64_t>(power_of_two));
}

inline Count kept_packs(const ir::Skeleton& skeleton, const Window& window) {
  return in_packs(window, skeleton).kept_count();
}

inline Count reduced_packs(const ir::Skeleton& skeleton, const Window& window) {
  return in_packs(window, skeleton).reduced_count();
}

/// The threads that would take a row of so many packs in one batch each, up to a group.
inline Count sharing_for_one_batch(const ir::Skeleton& skeleton, Count packs) {
  return std::min<Count>(skeleton.group_size,
                         power_of_two_above(ceil_div<Count>(packs, skeleton.batch)));
}

/// Into about `wanted` splits, each a multiple of `granule` long.
inline void split(Geometry& geometry, Count reduced, Count wanted, Count granule,
                  const Workload& work) {
  const Count splits = std::clamp<Count>(wanted, 1, work.most_splits);
  geometry.split_length = ceil_div(ceil_div(reduced, splits), granule) * granule;
  geometry.splits = ceil_div(reduced, geometry.split_length);
}

void spread_row_map(Geometry& geometry, const Window& window, const Workload& work,
                    const Budget& budget);
void spread_column_map(Geometry& geometry, const Window& window, const Workload& work,
                       const Budget& budget);
void spread_reduction(Geometry& geometry, const Window& window, const Workload& work,
                      const Budget& budget);
void spread_scan(Geometry& geometry, const Window& window, const Workload& work,
                 const Budget& budget);

}  // namespace headroom::schedule
