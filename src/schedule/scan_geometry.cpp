// How a GPU's threads and groups share out a scan.

#include <algorithm>

#include "schedule/spreading.hpp"
#include "schedule/unrolling.hpp"

namespace headroom::schedule {
namespace {

/// A scan's splits read their input twice, so it has none unless its groups would be very few.
bool needs_no_split(Count groups, Count full_groups) { return 6 * groups > full_groups; }

/// How many columns a group of a scan takes.
Count columns_side_by_side(const Window& window, Count group, Count full_groups) {
  const Count columns = window.kept_count();
  // Groups that shared a short row would share sectors of memory.
  if (columns <= group) return power_of_two_above(columns);
  // Narrower groups coalesce less well, but there may then be enough of them with no split. They
  // drift apart, so they must not often write to the same sector.
  const Count narrowest = window.shape[window.kept_rank - 1] % 8 == 0 ? 8 : warp;
  for (Count side = warp; side >= narrowest; side /= 2) {
    if (needs_no_split(ceil_div(columns, side), full_groups)) return std::min(side, group);
  }
  return std::min(4 * warp, group);
}

/// Whether each row of a slab carries on from the one before, in all but the ledger.
bool has_even_slabs(const Window& window) {
  const std::size_t across = window.kept_rank - 1;
  return window.shape.size() == across + 2 &&
         std::all_of(window.accesses.begin(), window.accesses.end() - 1, [&](const Access& access) {
           return access.view.strides[across + 1] ==
                  window.shape[across] * access.view.strides[across];
         });
}

/// The threads that share a row of a scan. A group that is staged down columns takes whole *slabs*,
/// which are all the columns along the last kept axis, and has only as many threads as those need.
Count share_scanned_rows(ir::Skeleton& skeleton, const Window& window, Count full_groups) {
  const Count group = skeleton.group_size;
  const Count kept = window.kept_count();
  const Count filling = power_of_two_above(ceil_div(full_groups * group, kept));
  const Count most = std::min(
      group, power_of_two_above(ceil_div<Count>(reduced_packs(skeleton, window), skeleton.batch)));
  // A warp needs no barrier.
  if (!skeleton.runs_along_kept) return std::min(most, std::max(warp, 4 * filling));
  if (!skeleton.is_staged)
    return std::min({most, filling, group / columns_side_by_side(window, group, full_groups)});
  const Count columns = window.shape[window.kept_rank - 1];
  const Count sharing = std::min(most, group / power_of_two_above(columns));
  skeleton.tile_width = static_cast<std::uint16_t>(columns);
  skeleton.group_size = static_cast<std::uint16_t>(group - group % (columns * sharing));
  skeleton.has_flat_slabs = skeleton.group_size == columns * sharing && has_even_slabs(window);
  return sharing;
}

/// How often a split scan fills the device. Short splits keep its accesses close together, but
/// each has totals to be scanned, one for every column of a slab.
Count waves_of_splits(const ir::Skeleton& skeleton, const Budget& budget) {
  if (skeleton.is_staged || !skeleton.runs_along_kept) return skeleton.tile_width > 128 ? 4 : 6;
  return 12 * budget.capacity.group_size / skeleton.group_size;
}

/// Wide rows are split if their columns are too few to fill the device. More rows in each round
/// then pay for its barriers.
bool gains_from_double_groups(const ir::Skeleton& skeleton, const Window& window,
                              Count full_groups) {
  const Count group = skeleton.group_size;
  return skeleton.runs_along_kept && skeleton.batch >= 16 &&
         window.shape[window.kept_rank - 1] > 2 * group &&
         columns_side_by_side(window, group, full_groups) > warp;
}

}  // namespace

void spread_scan(Geometry& geometry, const Window& window, const Workload& work,
                 const Budget& budget) {
  ir::Skeleton& skeleton = geometry.skeleton;
  // The totals of splits are in the cache, and cannot be split again to fill the device.
  if (work.merges) skeleton.runs_along_kept = false;
  unroll_scan(skeleton, window, work, budget);
  const Count reduced = reduced_packs(skeleton, window);
  const Count full_groups = Count{budget.capacity.compute_units} * 8;
  if (budget.capacity.has_double_groups && work.item_bytes < 8 &&
      gains_from_double_groups(skeleton, window, full_groups))
    skeleton.group_size *= 2;
  const Count sharing = share_scanned_rows(skeleton, window, full_groups);
  geometry.sharing_bits = log2_of(sharing);
  const Count groups = ceil_div(window.kept_count(), skeleton.group_size / sharing);
  const Count round = sharing * skeleton.batch;
  // A group that takes slabs keeps fewer loads in flight.
  const bool is_whole =
      reduced <= 2 * round ||
      needs_no_split(groups, skeleton.tile_width > 0 ? 4 * full_groups : full_groups);
  const Count wanted = is_whole ? 1 : waves_of_splits(skeleton, budget) * full_groups / groups;
  split(geometry, reduced, wanted, round, work);
  geometry.groups = groups * geometry.splits;
}

}  // namespace headroom::schedule
