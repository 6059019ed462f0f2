#include "schedule/geometry.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace headroom::schedule {
namespace {

using Count = std::int64_t;

/// The threads whose loads coalesce.
constexpr Count warp = 32;

Count power_of_two_above(Count n) {
  return static_cast<Count>(std::bit_ceil(static_cast<std::uint64_t>(n)));
}

/// Whether memory is closer together along the last kept axis than along the last reduced one.
bool kept_axis_is_denser(const Window& window) {
  const std::size_t kept = window.kept_rank - 1;
  const std::size_t reduced = window.shape.size() - 1;
  if (kept == reduced) return true;
  if (window.shape[kept] == 1 || window.shape[reduced] == 1) return window.shape[kept] > 1;
  const Access* guide = window.dominant();
  if (guide == nullptr) return window.shape[kept] > window.shape[reduced];
  const Count along_kept = std::abs(guide->view.strides[kept]);
  const Count along_reduced = std::abs(guide->view.strides[reduced]);
  return along_reduced == 0 || (along_kept != 0 && along_kept < along_reduced);
}

void split(Geometry& geometry, Count reduced, Count wanted, Count granule, const Workload& work) {
  const Count splits = std::clamp<Count>(wanted, 1, work.most_splits);
  geometry.split_length = ceil_div(ceil_div(reduced, splits), granule) * granule;
  geometry.splits = ceil_div(reduced, geometry.split_length);
}

/// A group is a task of some tens of microseconds. Their number does not depend on the
/// processors', so neither does the result.
void spread_over_tiles(Geometry& geometry, const Window& window, const Workload& work) {
  constexpr Count tile = 1024;
  ir::Skeleton& skeleton = geometry.skeleton;
  Count kept = window.kept_count();
  Count reduced = window.reduced_count();
  bool& along_kept = skeleton.runs_along_kept;
  if (skeleton.reduced_rank > 0) {
    along_kept = along_kept ? kept >= std::min<Count>(16, reduced)
                            : reduced < std::min<Count>(256, 4 * kept);
  }
  if (work.shares_work && (skeleton.reduced_rank == 0 || !along_kept) &&
      window.shape[skeleton.running_axis()] % 4 == 0) {
    skeleton.pack = 4;
    (along_kept ? kept : reduced) /= 4;
  }
  // A reduction's task ends by folding its lanes together, which a short one would feel.
  const Count task_weight = Count{1} << (skeleton.reduced_rank > 0 ? 21 : 18);
  const Count task_elements = std::max(tile, task_weight / (work.weight + 4));
  const Count most_tasks = work.is_solo ? 1 : skeleton.reduced_rank > 0 ? 128 : 512;
  const Count tasks = std::clamp<Count>(kept * reduced / task_elements, 1, most_tasks);
  const Count runs = std::min(tasks, ceil_div(kept, along_kept ? tile : 1));
  split(geometry, reduced, tasks / runs, along_kept ? 64 : tile, work);
  geometry.groups = runs * geometry.splits;
}

/// 16-byte accesses, several in flight, as far as the body's size allows it to be copied.
void unroll(ir::Skeleton& skeleton, const Window& window, const Workload& work) {
  const int weight = work.shares_work ? work.weight / 4 : work.weight;
  const int copies = work.has_loop ? 1 : weight <= 64 ? 16 : weight <= 320 ? 4 : 1;
  auto pack = std::min(copies, static_cast<int>(16 / work.item_bytes));
  // There each element of the pack has a state of its own.
  if (skeleton.reduced_rank > 0 && skeleton.runs_along_kept) pack = std::min(pack, 4);
  skeleton.pack = static_cast<std::uint8_t>(pack);
  const auto stays_whole = [&](const Access& access) {
    return access.segment_elements == 0 ||
           packing_of(access.view, window, skeleton) != ir::Packing::strided;
  };
  const Access* guide = window.dominant();
  if (window.shape[skeleton.running_axis()] % pack != 0 ||
      (guide != nullptr && !stays_whole(*guide))) {
    skeleton.pack = 1;
  }
  const int batch = copies / skeleton.pack;
  skeleton.batch =
      static_cast<std::uint8_t>(std::min(batch, skeleton.reduced_rank > 0                ? 8
                                                : skeleton.pack > 1 && !work.shares_work ? 2
                                                                                         : 4));
}

bool needs_wide_indices(const Window& window) {
  // Half the range, so that an index may overshoot its bound by a batch.
  constexpr Count most = Count{1} << 30;
  return element_count(window.shape) > most ||
         std::ranges::any_of(window.accesses, [&](const Access& access) {
           const auto [least, greatest] = index_range(window.shape, access.view);
           return greatest - least > most;
         });
}

void spread_over_threads(Geometry& geometry, const Window& window, const Workload& work,
                         const Budget& budget) {
  ir::Skeleton& skeleton = geometry.skeleton;
  if (element_count(window.shape) >= budget.granularity.unrolled_elements)
    unroll(skeleton, window, work);
  skeleton.wide_indices = needs_wide_indices(window);
  const Count group = skeleton.group_size;
  const Count kept = window.kept_count() / (skeleton.runs_along_kept ? skeleton.pack : 1);
  const Count reduced = window.reduced_count() / (skeleton.runs_along_kept ? 1 : skeleton.pack);
  if (skeleton.reduced_rank == 0) {
    geometry.groups = ceil_div(kept, group * skeleton.batch);
    return;
  }

  // Threads share an output as far as it takes to fill the device, and to keep loads coalesced.
  const Count full_groups = Count{budget.capacity.compute_units} * (work.weight > 64 ? 32 : 6);
  Count sharing = power_of_two_above(ceil_div(full_groups * group, kept));
  if (skeleton.runs_along_kept) {
    sharing = std::min(sharing, group / std::min({power_of_two_above(kept), warp, group}));
  } else {
    sharing = std::max(sharing, warp);
  }
  sharing =
      std::min({sharing, group, power_of_two_above(ceil_div<Count>(reduced, skeleton.batch))});
  geometry.sharing_bits = std::countr_zero(static_cast<std::uint64_t>(sharing));

  const Count groups = ceil_div(kept, group / sharing);
  const Count round = sharing * skeleton.batch;
  // A second kernel is not worth it for a few rounds. Bounding them keeps a group's memory in
  // the cache on a device that runs its threads one after another.
  const Count few_rounds = work.weight > 320 ? 1 : 8;
  const Count wanted = std::max(std::min(full_groups / groups, reduced / (round * few_rounds)),
                                budget.capacity.compute_units < 32 ? reduced / (sharing * 256) : 0);
  split(geometry, reduced, wanted, round, work);
  geometry.groups = groups * geometry.splits;
}

}  // namespace

Geometry choose_geometry(const Window& window, const Workload& work, const Budget& budget) {
  Geometry geometry;
  geometry.skeleton = {
      .kept_rank = static_cast<std::uint8_t>(window.kept_rank),
      .reduced_rank = static_cast<std::uint8_t>(window.shape.size() - window.kept_rank),
      .runs_along_kept = kept_axis_is_denser(window),
      .group_size = static_cast<std::uint16_t>(budget.capacity.group_size)};
  if (budget.capacity.group_size == 1) {
    spread_over_tiles(geometry, window, work);
  } else {
    spread_over_threads(geometry, window, work, budget);
  }
  return geometry;
}

ir::Packing packing_of(const graph::View& view, const Window& window,
                       const ir::Skeleton& skeleton) {
  // With single elements the difference is one multiplication, not worth another kernel.
  if (skeleton.pack == 1) return ir::Packing::strided;
  const std::size_t running = skeleton.running_axis();
  if (view.strides[running] == 0) return ir::Packing::repeated;
  bool aligned = view.strides[running] == 1 && view.offset % skeleton.pack == 0;
  for (std::size_t axis = 0; axis < window.shape.size(); ++axis) {
    aligned = aligned && (axis == running || view.strides[axis] % skeleton.pack == 0);
  }
  return aligned ? ir::Packing::aligned : ir::Packing::strided;
}

}  // namespace headroom::schedule
