// How a GPU's threads and groups share out a reduction.

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "schedule/spreading.hpp"
#include "schedule/unrolling.hpp"

namespace headroom::schedule {
namespace {

/// One wave suits a reduction that is bound by memory. Any other may fit fewer groups at once, and
/// several waves then even the load out.
Count groups_per_unit(const ir::Skeleton& skeleton, const Workload& work) {
  if (work.weight > 64) return 32;
  const bool has_costly_rows =
      !skeleton.runs_along_kept &&
      (work.item_bytes == 2 || (work.has_large_state && work.takes_float64));
  const bool has_costly_elements = work.item_bytes == 1 || (skeleton.pack == 1 && work.weight >= 8);
  return has_costly_rows || has_costly_elements ? 16 : 6;
}

/// The threads that share each column, of which `filling` would be enough for the device.
Count sharing_down_columns(const ir::Skeleton& skeleton, const Window& window, const Workload& work,
                           Count filling) {
  const auto room_beside = [&](Count columns) {
    return std::max<Count>(1, skeleton.group_size / std::min(warp, power_of_two_above(columns)));
  };
  const Window packed = in_packs(window, skeleton);
  // A merge cannot be split to fill the device, and finds its input in the cache.
  if (work.merges) return std::min(filling, room_beside(std::min<Count>(2, packed.kept_count())));
  const Access* guide = window.dominant();
  if (guide == nullptr || std::abs(guide->view.strides.back()) * work.item_bytes >= 64)
    return std::min(filling, room_beside(packed.kept_count()));
  // Rows this short coalesce only with the next ones, so threads share a slab if it is tall enough.
  const Count coalescing =
      power_of_two_above(ceil_div(packed.reduced_count(), Count{4} * skeleton.batch));
  return std::min(std::max(filling, std::min(warp, coalescing)),
                  room_beside(packed.shape[skeleton.running_axis()]));
}

/// The threads that share each row, of which `filling` would be enough for the device. If they can
/// take it in one round, sets the batch for that.
Count share_rows(ir::Skeleton& skeleton, const Window& window, const Workload& work,
                 const Budget& budget, Count filling) {
  const Count reduced = reduced_packs(skeleton, window);
  if (const Count most_batch = batch_for_one_round(skeleton, window, work, budget);
      most_batch > 0) {
    const Count sharing = power_of_two_above(ceil_div(reduced, most_batch));
    if (filling <= sharing && sharing <= std::min<Count>(warp, skeleton.group_size)) {
      skeleton.batch = static_cast<std::uint16_t>(ceil_div(reduced, sharing));
      skeleton.rows_per_thread = 1;
      return sharing;
    }
  }
  const Count sharing = sharing_for_one_batch(skeleton, reduced);
  // An unaligned pack takes several loads, and with fewer threads each would touch too many lines.
  const Count fewest = std::max<Count>(filling, skeleton.overlap > 0 ? 4 : 1);
  // One batch would not pay for the start and the tree.
  if (sharing > fewest && sharing <= warp && reduced >= 16) return sharing / 2;
  return std::min(sharing, std::max(filling, warp));
}

/// Whether one large input lies along long rows, and another across them.
bool has_crossed_inputs(const Window& window, const Workload& work, const Budget& budget) {
  return !work.shares_work && fills_device_in_batches(window, budget) &&
         window.shape.back() >= 2 * warp &&
         window.is_crossed(window.kept_rank - 1, window.shape.size() - 1);
}

/// With only a few threads side by side, a warp takes neighbours from both of those.
Count sharing_in_patches(const ir::Skeleton& skeleton, const Window& window) {
  const Count group = skeleton.group_size;
  const Count side_by_side = std::min<Count>(8, group);
  const Count outputs = skeleton.runs_along_kept ? side_by_side : group / side_by_side;
  return group / std::min(outputs, power_of_two_above(kept_packs(skeleton, window)));
}

Count share_outputs(ir::Skeleton& skeleton, const Window& window, const Workload& work,
                    const Budget& budget, Count filling) {
  if (has_crossed_inputs(window, work, budget)) return sharing_in_patches(skeleton, window);
  if (!skeleton.runs_along_kept) return share_rows(skeleton, window, work, budget, filling);
  return std::min(sharing_for_one_batch(skeleton, reduced_packs(skeleton, window)),
                  sharing_down_columns(skeleton, window, work, filling));
}

/// A thread with only a few bytes of its row to load would leave the memory idle, so it takes
/// several rows. With up to a batch, it is at least spared the loops, which are half of the code.
void take_rows_at_once(ir::Skeleton& skeleton, const Workload& work, Count packs) {
  const Count elements = packs * skeleton.pack;
  const Count bytes = elements * static_cast<Count>(work.item_bytes);
  const Count rows = std::min({32 / bytes, most_copies(work) / elements, Count{8}});
  // So wide a pack of results is stored one by one, and more of those at once merge less well.
  const bool has_scattered_stores =
      skeleton.runs_along_kept && skeleton.pack * work.result_bytes > widest_pack_bytes;
  const bool takes_several = rows >= 2 && !has_scattered_stores;
  if (!takes_several && (skeleton.runs_along_kept || packs > skeleton.batch)) return;
  skeleton.batch = static_cast<std::uint16_t>(packs);
  skeleton.rows_per_thread = static_cast<std::uint8_t>(takes_several ? rows : 1);
}

}  // namespace

void spread_reduction(Geometry& geometry, const Window& window, const Workload& work,
                      const Budget& budget) {
  ir::Skeleton& skeleton = geometry.skeleton;
  unroll(skeleton, window, work, budget);
  const Count group = skeleton.group_size;
  const Count kept = kept_packs(skeleton, window);
  const Count reduced = reduced_packs(skeleton, window);

  // Threads share an output as far as it takes to fill the device, and to keep loads coalesced.
  const Count full_groups = budget.capacity.compute_units * groups_per_unit(skeleton, work);
  const Count filling = power_of_two_above(ceil_div(full_groups * group, kept));
  const Count sharing = share_outputs(skeleton, window, work, budget, filling);
  geometry.sharing_bits = log2_of(sharing);
  if (filling == 1 && fills_device_in_batches(window, budget))
    take_rows_at_once(skeleton, work, ceil_div(reduced, sharing));

  const Count groups =
      ceil_div(kept, group / sharing * std::max<Count>(1, skeleton.rows_per_thread));
  const Count round = sharing * skeleton.batch;
  // A second kernel is not worth it for a few rounds, nor a state for a few elements. Bounding
  // rounds keeps a group's memory in the cache on a device that runs its threads one after another.
  const bool is_short = reduced <= round * (work.weight > 320 ? 1 : 8);
  const Count wanted =
      std::max(is_short ? 1 : std::min(full_groups / groups, window.reduced_count() / 128),
               budget.capacity.compute_units < 32 ? reduced / (sharing * 256) : 0);
  split(geometry, reduced, wanted, round, work);
  geometry.groups = groups * geometry.splits;
}

}  // namespace headroom::schedule
