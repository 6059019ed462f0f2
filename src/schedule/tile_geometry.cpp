#include "schedule/tile_geometry.hpp"

#include <algorithm>

#include "backend/cpu/shares.hpp"

namespace headroom::schedule {
namespace {

using Count = std::int64_t;

namespace cpu = backend::cpu;

constexpr Count tile = cpu::tile_lanes;

/// Whether one large input of a reduction lies along its rows, and another across them. The
/// second is then turned round, in panels of many rows.
bool has_crossed_inputs(const Window& window, const Workload& work) {
  return work.form == ir::Form::reduce &&
         window.is_crossed(window.kept_rank - 1, window.shape.size() - 1);
}

/// Whether neighbouring lanes are best given to different rows.
bool runs_along_kept(const ir::Skeleton& skeleton, const Window& window, const Workload& work) {
  const Count kept = window.kept_count();
  const Count reduced = window.reduced_count();
  if (work.form == ir::Form::row_map)
    return work.holds_columns || reduced <= cpu::longest_short_row;
  if (skeleton.reduced_rank == 0) return true;
  if (work.has_flat_slabs || has_crossed_inputs(window, work)) return false;
  // A row of short pieces would use little of each line that it fetched.
  if (work.form == ir::Form::reduce && skeleton.reduced_rank > 1 && window.shape.back() < 8 &&
      window.shape[window.kept_rank - 1] >= 16)
    return true;
  // A few columns are stacked to fill the lanes.
  const bool can_stack = skeleton.reduced_rank == 1 && !work.shares_work;
  return skeleton.runs_along_kept && (can_stack || kept >= std::min<Count>(16, reduced));
}

bool gains_from_packs(const ir::Skeleton& skeleton, const Window& window, const Workload& work) {
  if (!work.shares_work || work.form == ir::Form::sift ||
      window.shape[skeleton.running_axis()] % 4 != 0)
    return false;
  return skeleton.reduced_rank == 0 ||
         (work.form == ir::Form::reduce && !skeleton.runs_along_kept &&
          !cpu::gives_each_row_a_lane(window.kept_count(), window.reduced_count()));
}

/// The kept axes from here on, which something else keeps apart, are one for the large array.
std::size_t first_joined_axis(const Window& window) {
  const Access* guide = window.dominant();
  std::size_t axis = window.kept_rank - 1;
  while (guide != nullptr && axis > 0 &&
         guide->view.strides[axis - 1] == guide->view.strides[axis] * window.shape[axis])
    --axis;
  return axis;
}

Count tasks_for(Count elements, const Workload& work) {
  const bool folds = !is_map(work.form);
  // A reduction's task ends by folding its lanes together, which a short one would feel.
  const Count task_weight = Count{1} << (folds ? 21 : 18);
  const Count task_elements = std::max(tile, task_weight / (work.weight + 4));
  const Count most_tasks = work.is_solo ? 1 : folds ? 128 : 512;
  return std::clamp<Count>(elements / task_elements, 1, most_tasks);
}

/// Where strips are too few to share out, each tree of them is a split.
void spread_scan(Geometry& geometry, const Window& window, const Workload& work) {
  ir::Skeleton& skeleton = geometry.skeleton;
  skeleton.has_flat_slabs = work.has_flat_slabs;
  const cpu::Strips strips(window.kept_count(),
                           skeleton.runs_along_kept ? window.shape[window.kept_rank - 1] : 1);
  const Count reduced = window.reduced_count();
  const Count tasks = tasks_for(element_count(window.shape), work);
  const Count tree = Count{cpu::tiles_in_tree} * cpu::scan_depth(strips.widest(), tile);
  const bool can_split =
      reduced > tree && (skeleton.reduced_rank == 1 || !skeleton.runs_along_kept);
  const bool is_split = can_split && strips.count() < std::min<Count>(tasks, 8);
  geometry.split_length = is_split ? tree : reduced;
  geometry.splits = ceil_div(reduced, geometry.split_length);
  geometry.groups = is_split ? strips.count() * geometry.splits : std::min(tasks, strips.count());
}

/// A smaller slab would not repay combining its stack, so a strip takes several.
constexpr Count least_stacked_slab = 4 * tile;

/// Narrow elements take whole lanes there.
Count most_in_held_strip(std::size_t item_bytes) {
  constexpr Count bytes = 1 << 20;
  return bytes / std::max<Count>(4, static_cast<Count>(item_bytes));
}

/// An even part of a row of columns, or else as many whole rows as may be.
Count strip_width(Count row, Count most, bool takes_several_rows) {
  if (row <= most) return takes_several_rows ? most / row * row : row;
  return std::min(most, ceil_div(row, ceil_div(row, most) * cpu::block_lanes) * cpu::block_lanes);
}

/// The rows to stack in a tile. They come from the last axis that has enough, or else the longest.
Count stack_depth(const Window& window, Count columns) {
  const Count most = tile / columns;
  // An outer axis has its rows far apart, which is slow if each is only about a cache line.
  const auto enough = ceil_div<Count>(most, columns < 2 * cpu::block_lanes ? 16 : 4);
  Count rows = 1;
  for (std::size_t axis = window.shape.size(); axis > window.kept_rank && rows < enough; --axis)
    rows = std::max(rows, window.shape[axis - 1]);
  // Among few stacks, a short last one would waste much of their room.
  const Count stacks = ceil_div(rows, most);
  return stacks < 8 ? ceil_div(rows, stacks) : most;
}

void spread_column_map(Geometry& geometry, const Window& window, const Workload& work) {
  const Count row = window.shape[window.kept_rank - 1];
  const Count height = window.reduced_count();
  const Count fitting = most_in_held_strip(std::max(work.item_bytes, work.result_bytes)) / height;
  const bool is_stacked = row * height >= least_stacked_slab;
  const Count columns =
      strip_width(row, std::clamp<Count>(fitting, is_stacked ? tile / 2 : 1, tile), !is_stacked);
  geometry.skeleton.tile_width = static_cast<std::uint16_t>(columns);
  geometry.skeleton.tile_height =
      static_cast<std::uint16_t>(is_stacked && columns == row ? stack_depth(window, row) : 1);
  geometry.split_length = height;
  geometry.groups = std::min(tasks_for(element_count(window.shape), work),
                             cpu::held_strips(window.kept_count(), row, columns).count());
}

}  // namespace

Count tallest_tiled_column(const Slabs& slabs, std::size_t item_bytes) {
  // Gathering shorter rows from several slabs takes longer than another pass.
  constexpr Count shortest_gathered_row = 64;
  if (slabs.width < shortest_gathered_row && slabs.width * slabs.height < least_stacked_slab)
    return 0;
  // A narrower strip would have short runs of memory, and few would leave threads idle.
  const Count columns = std::min(slabs.width, tile / 2);
  const bool are_few = slabs.count * ceil_div(slabs.width, tile) < 16;
  return most_in_held_strip(item_bytes) / (are_few ? 16 : 1) / columns;
}

void follow_tables(Window& window, const Workload& work, const Budget& budget) {
  if (!window.table_strides || work.form != ir::Form::map || work.has_loop || work.shares_work ||
      !budget.granularity.is_large(element_count(window.shape)))
    return;
  Indices order = all_axes(window.shape);
  sort_by_strides(order, *window.table_strides);
  const std::span lengths(window.shape.begin(), window.shape.size());
  const auto densest = static_cast<std::size_t>(order.back());
  if (densest == lengths.size() - 1) return;
  // A few columns are as many streams, and a few rows as many passes.
  if (element_count(lengths.subspan(densest + 1)) <= 16 || lengths[densest] <= 4) return;
  auto* const outputs_axis = std::ranges::find(order, std::ssize(lengths) - 1);
  std::rotate(outputs_axis, outputs_axis + 1, order.end() - 1);
  window = window.rearranged(order);
}

bool lay_slabs_flat(Window& window) {
  const std::size_t last = window.shape.size() - 1;
  const Access* guide = window.dominant();
  if (window.kept_rank < 2 || window.kept_rank != last || !window.begins || !window.ends ||
      window.shape[last - 1] * window.shape[last] > tile || guide == nullptr ||
      guide->view.strides[last - 1] != 1)
    return false;
  window.move_axis(--window.kept_rank, last);
  return true;
}

void spread_over_tiles(Geometry& geometry, const Window& window, const Workload& work) {
  ir::Skeleton& skeleton = geometry.skeleton;
  Count kept = window.kept_count();
  Count reduced = window.reduced_count();
  const bool along_kept = skeleton.runs_along_kept = runs_along_kept(skeleton, window, work);
  if (work.form == ir::Form::scan) return spread_scan(geometry, window, work);
  if (work.holds_columns) return spread_column_map(geometry, window, work);
  if (gains_from_packs(skeleton, window, work)) {
    skeleton.pack = 4;
    (along_kept ? kept : reduced) /= 4;
  }
  const Count tasks = tasks_for(kept * reduced, work);
  if (along_kept && work.form == ir::Form::reduce)
    skeleton.joined_rank = static_cast<std::uint8_t>(window.kept_rank - first_joined_axis(window));
  const Count row =
      element_count(std::span(window.shape.begin(), window.kept_rank).last(skeleton.joined_rank));
  const Count together =
      has_crossed_inputs(window, work) ? tile / 2 : cpu::kept_granule(skeleton, row, reduced);
  const Count runs = std::min(tasks, ceil_div(kept, together));
  const Count splits = std::clamp<Count>(tasks / runs, 1, work.most_splits);
  const Count granule = along_kept ? 64 : tile;
  geometry.split_length = ceil_div(ceil_div(reduced, splits), granule) * granule;
  geometry.splits = ceil_div(reduced, geometry.split_length);
  geometry.groups = runs * geometry.splits;
}

}  // namespace headroom::schedule
