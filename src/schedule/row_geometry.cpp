// How a GPU's threads hold the rows of a row map.

#include <algorithm>

#include "schedule/spreading.hpp"
#include "schedule/tile_geometry.hpp"
#include "schedule/unrolling.hpp"

namespace headroom::schedule {
namespace {

/// The elements that a thread can hold in 64 registers, beside its work on them.
constexpr Count usually_held = 32;

/// The elements that one group holds of a row that is too long for it.
Count row_split_length(std::size_t item_bytes, int group_size) {
  return Count{group_size} * (item_bytes == 8 ? usually_held / 2 : usually_held);
}

/// By one thread. Less work does not repay the time to compile as many.
Count most_held_of_column(std::size_t item_bytes, bool is_large) {
  return row_split_length(item_bytes, 1) / (is_large ? 1 : 2);
}

/// There is a thread for each split's total.
Count most_row_splits(const Budget& budget) {
  return std::min<Count>(
      std::max<Count>(budget.capacity.concurrent_groups, budget.granularity.row_splits),
      budget.capacity.group_size);
}

/// A split's threads wait for each other and for the rest of the row, and smaller groups wait less.
void halve_groups(Geometry& geometry, const Window& window, const Workload& work,
                  const Budget& budget) {
  const int half = geometry.skeleton.group_size / 2;
  // One array of float16 puts few bytes in flight, so a thread holds all that its registers can.
  const bool holds_more = work.item_bytes == 2 && window.accesses.size() <= 2;
  const Count held = holds_more ? Count{half} * 50 : row_split_length(work.item_bytes, half);
  const Count splits = ceil_div(window.reduced_count(), held);
  if (work.item_bytes == 8 || splits > std::min<Count>(half, most_row_splits(budget))) return;
  geometry.skeleton.group_size /= 2;
  geometry.splits = splits;
}

/// While a group waits for the rest of its row, others must be there to keep the memory busy.
std::uint16_t resident_groups(const ir::Skeleton& skeleton, const Workload& work) {
  const bool holds_much =
      work.takes_float64 || Count{skeleton.pack} * skeleton.batch > usually_held;
  const int threads = holds_much ? 768 : 1024;  // With 80 or 64 registers each.
  return static_cast<std::uint16_t>(std::min(threads / skeleton.group_size, 32));
}

/// Where few threads share a row, each further pack of theirs spreads a store over more sectors.
Count batch_for_rows_of(Count packs, const ir::Skeleton& skeleton, const Workload& work) {
  const bool is_tiny = packs <= warp / 2;
  const bool is_short = packs <= 4 * warp;
  // With few bytes in each, a thread needs more packs to pay for its meetings with the others.
  const bool has_thin_packs = work.item_bytes == 2 && skeleton.pack <= 2;
  if (has_thin_packs) return !is_short ? 16 : packs > 5 * warp / 2 ? 8 : 5;
  if (skeleton.pack > 1) return is_tiny ? 2 : 4;
  return is_tiny ? 3 : is_short ? 4 : 8;
}

}  // namespace

void spread_row_map(Geometry& geometry, const Window& window, const Workload& work,
                    const Budget& budget) {
  ir::Skeleton& skeleton = geometry.skeleton;
  skeleton.runs_along_kept = false;
  const bool is_large = fills_device_in_batches(window, budget);
  const Count row = window.reduced_count();
  choose_pack(skeleton, window, work, is_large ? 8 : 4);
  // A long row gains nothing from a smaller pack.
  for (int most = 4; is_large && row <= 4 * warp && most > 1 && skeleton.pack == 1; most /= 2)
    choose_pack(skeleton, window, work, most);
  const Count most_held = row_split_length(work.item_bytes, skeleton.group_size);
  // One group can hold what two would.
  if (const Count splits = std::min(most_row_splits(budget), ceil_div(row, most_held));
      splits > 2) {
    geometry.splits = splits;
    if (is_large) halve_groups(geometry, window, work, budget);
  } else if (budget.capacity.has_double_groups && row > (3 * most_held / 4)) {
    skeleton.group_size *= 2;  // Each thread then has half the code to compile.
  }
  const Count group = skeleton.group_size;
  geometry.split_length = ceil_div(row / skeleton.pack, geometry.splits);
  const Count packs = geometry.split_length;
  const Count large_batch = batch_for_rows_of(packs, skeleton, work);
  const Count usual_batch = is_large ? large_batch : ceil_div<Count>(large_batch, 2);
  const Count sharing = std::min(group, power_of_two_above(ceil_div(packs, usual_batch)));
  skeleton.batch = static_cast<std::uint16_t>(ceil_div(packs, sharing));
  if (geometry.splits > 1) skeleton.resident_groups = resident_groups(skeleton, work);
  geometry.sharing_bits = log2_of(sharing);
  geometry.groups = ceil_div(window.kept_count(), group / sharing) * geometry.splits;
}

void spread_column_map(Geometry& geometry, const Window& window, const Workload& work,
                       const Budget& budget) {
  ir::Skeleton& skeleton = geometry.skeleton;
  skeleton.runs_along_kept = true;
  const bool is_large = fills_device_in_batches(window, budget);
  const Count height = window.reduced_count();
  const auto item = static_cast<Count>(std::max(work.item_bytes, work.result_bytes));
  const Count enough = is_large ? 64 / std::max<Count>(2, item) : 8;
  // Threads that share a pack meet for each of its columns, so then it is only a word.
  const Count pack = std::max(enough / height, 4 / item);
  for (int most = 4; most > 1 && skeleton.pack == 1; most /= 2) {
    if (most <= pack && most * item <= Count{widest_pack_bytes})
      choose_pack(skeleton, window, work, most);
  }

  const auto sharing_to_hold = [&](Count elements) {
    return power_of_two_above(ceil_div(height * skeleton.pack, elements));
  };
  const Count fewest = sharing_to_hold(most_held_of_column(work.item_bytes, is_large));
  const Count in_line = 4 * sector_bytes / (item * skeleton.pack);
  if (budget.capacity.has_double_groups && fewest * in_line > skeleton.group_size)
    skeleton.group_size *= 2;
  // If the registers allow, a group's columns fill a line of the cache.
  const Count group = skeleton.group_size;
  const Count sharing = std::clamp(std::min(group / in_line, sharing_to_hold(enough)),
                                   std::min(fewest, group), group);
  skeleton.batch = static_cast<std::uint16_t>(ceil_div(height, sharing));
  geometry.split_length = height;
  geometry.sharing_bits = log2_of(sharing);
  geometry.groups = ceil_div(kept_packs(skeleton, window), group / sharing);
}

Count tallest_held_column(const Slabs& slabs, std::size_t item_bytes, const Budget& budget) {
  constexpr Count narrowest = 16;
  if (slabs.width < narrowest) return 0;
  if (budget.capacity.runs_tiles) return tallest_tiled_column(slabs, item_bytes);
  const bool is_large = budget.granularity.is_large(slabs.count * slabs.height * slabs.width);
  const int group = budget.capacity.group_size * (budget.capacity.has_double_groups ? 2 : 1);
  // The columns of a group must fill a sector.
  return group * most_held_of_column(item_bytes, is_large) * static_cast<Count>(item_bytes) /
         sector_bytes;
}

Count longest_held_row(Count rows, std::size_t item_bytes, const Budget& budget) {
  if (budget.capacity.runs_tiles)
    return longest_tiled_row_bytes(rows) / static_cast<Count>(item_bytes);
  return row_split_length(item_bytes, budget.capacity.group_size) * most_row_splits(budget);
}

}  // namespace headroom::schedule
