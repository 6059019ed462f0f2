// How a GPU's threads and groups share out a scan.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "schedule/spreading.hpp"
#include "schedule/unrolling.hpp"

namespace headroom::schedule {
namespace {

/// In a large scan.
constexpr Count longest_short_row = 128;

/// Odd, so that the runs start in different banks of shared memory.
std::uint16_t longest_staged_run(const Workload& work, std::int64_t columns, bool is_large) {
  if (!is_large) return 5;
  return work.item_bytes == 8 || columns > 1 ? 7 : 15;
}

/// Shares a short row out evenly, in staged runs of up to `most`.
std::uint16_t even_batch(const Window& window, std::uint64_t most) {
  const auto length = static_cast<std::uint64_t>(window.reduced_count());
  const std::uint64_t runs = std::bit_ceil(ceil_div<std::uint64_t>(length, most));
  return static_cast<std::uint16_t>(ceil_div(length, runs) | 1);
}

/// Shares some rows out evenly, or much of the last round would be idle.
std::uint16_t even_rounds(Count rows, Count most) {
  return static_cast<std::uint16_t>(ceil_div(rows, ceil_div(rows, most)));
}

/// Whether a scan's rows are so short that batches of eight would leave too few threads to each.
bool scatters_stores(const Window& window, const Workload& work) {
  const auto length = static_cast<std::uint64_t>(window.reduced_count());
  return length <= 32 && (work.item_bytes == 8 || 4 * length > 3 * std::bit_ceil(length));
}

void unroll_scan(ir::Skeleton& skeleton, const Window& window, const Workload& work,
                 const Budget& budget) {
  const int copies = most_copies(work);
  const bool is_large = fills_device_in_batches(window, budget);
  const bool has_long_rows = window.reduced_count() > (is_large ? longest_short_row : 1024);
  // Each pack is a run, and a run of two is not worth its tree.
  if (!skeleton.runs_along_kept && is_worth_unrolling(window, budget) &&
      (work.item_bytes < 8 || !has_long_rows))
    choose_pack(skeleton, window, work, std::min(copies, 8));
  skeleton.batch = copies == 1 ? 1 : skeleton.pack > 1 ? 2 : 4;
  if (skeleton.pack > 1 || copies <= 4 || window.reduced_count() <= 4) return;

  // Along a kept axis a batch is consecutive rows, which coalesce only if they are wide.
  const std::int64_t columns = skeleton.runs_along_kept ? window.shape[window.kept_rank - 1] : 1;
  const bool coalesces = columns >= skeleton.group_size;
  skeleton.is_staged = !coalesces && (has_long_rows || (is_large && columns > 1));
  if (skeleton.is_staged) {
    const std::uint16_t most = longest_staged_run(work, columns, is_large);
    skeleton.batch = has_long_rows ? most : even_batch(window, most);
  } else if (coalesces && is_large) {
    const Count rows = window.reduced_count();
    skeleton.batch = rows > longest_short_row ? 16 : even_rounds(rows, 20);
  } else if (is_large || has_long_rows) {
    skeleton.batch = coalesces ? 16 : scatters_stores(window, work) ? 4 : 8;
  }
}

/// A scan's splits read their input twice, so it has none unless its groups would be very few.
bool needs_no_split(Count groups, Count full_groups) { return 6 * groups > full_groups; }

/// Whether the rows of a scan down columns start within sectors of memory. Groups drift apart, so
/// the card must then read and write a sector that two of them share twice over.
bool has_ragged_rows(const Window& window, const Workload& work) {
  return window.shape[window.kept_rank - 1] * work.item_bytes % sector_bytes != 0;
}

/// The columns in each of enough strips that none is split, if those coalesce well enough.
std::optional<Count> unsplit_width(const Window& window, const Workload& work, Count full_groups) {
  const bool is_ragged = has_ragged_rows(window, work);
  const Count in_sector = std::max<Count>(8, sector_bytes / static_cast<Count>(work.item_bytes));
  const Count narrowest = in_sector * (is_ragged ? 4 : 1);
  for (Count width = is_ragged ? 8 * warp : warp; width >= narrowest; width /= 2) {
    if (needs_no_split(ceil_div(window.kept_count(), width), full_groups)) return width;
  }
  return std::nullopt;
}

/// How many columns a group of a scan takes.
Count columns_side_by_side(const Window& window, const Workload& work, Count group,
                           Count full_groups) {
  // Groups that shared a short row would share sectors of memory.
  if (window.kept_count() <= group) return power_of_two_above(window.kept_count());
  const Count widest = group > 4 * warp ? group / 2 : group;
  return std::min(unsplit_width(window, work, full_groups).value_or(4 * warp), widest);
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
Count share_scanned_rows(ir::Skeleton& skeleton, const Window& window, const Workload& work,
                         Count full_groups) {
  const Count group = skeleton.group_size;
  const Count kept = window.kept_count();
  const Count filling = power_of_two_above(ceil_div(full_groups * group, kept));
  const Count most = sharing_for_one_batch(skeleton, reduced_packs(skeleton, window));
  // A warp needs no barrier.
  if (!skeleton.runs_along_kept) return std::min(most, std::max(warp, 4 * filling));
  if (!skeleton.is_staged)
    return std::min(
        {most, filling, group / columns_side_by_side(window, work, group, full_groups)});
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

/// A scan down columns is split if they are too few to fill the device. More rows in each round
/// then pay for its barriers.
void lengthen_rounds(ir::Skeleton& skeleton, const Window& window, const Workload& work,
                     const Budget& budget, Count full_groups) {
  const Count group = skeleton.group_size;
  const Count columns = window.shape[window.kept_rank - 1];
  const bool has_few_tall_slabs = skeleton.is_staged && columns > 1 &&
                                  fills_device_in_batches(window, budget) &&
                                  window.reduced_count() > longest_short_row &&
                                  window.kept_count() <= columns * budget.capacity.compute_units;
  const bool splits_wide_rows =
      skeleton.batch >= 16 && columns > 2 * group && !unsplit_width(window, work, full_groups);
  // A larger group waits longer at barriers, so it pays only where a column would have one thread.
  const bool has_wide_slabs = has_few_tall_slabs && columns > group / 2 && work.item_bytes == 4;
  if (has_wide_slabs || splits_wide_rows) skeleton.group_size *= 2;
  // Two columns of 4 bytes then take the most shared memory, 30 KiB.
  if (has_few_tall_slabs) skeleton.batch = has_wide_slabs ? 11 : 19;
}

/// A scan down enough columns is not split, and each group takes a strip of them. Larger groups
/// make for fewer ragged edges, or put more threads on a few strips.
void widen_strips(ir::Skeleton& skeleton, const Window& window, const Workload& work,
                  Count full_groups) {
  const std::optional<Count> width = unsplit_width(window, work, full_groups);
  if (!width || window.shape[window.kept_rank - 1] < skeleton.group_size) return;
  if (has_ragged_rows(window, work)) {
    skeleton.group_size *= 2;
    // Short rounds are quicker too, probably because the groups then drift less.
    skeleton.batch = std::min(skeleton.batch, even_rounds(window.reduced_count(), 8));
  } else if (*width < warp && work.item_bytes == 2) {
    skeleton.group_size *= 2;
  }
}

/// Only what the waiting groups hold keeps the memory busy, so in a large scan each takes most of
/// the 32 KiB that OpenCL promises. The run is rounded down to odd, so that no banks conflict.
std::uint8_t relayed_run(const ir::Skeleton& skeleton, const Workload& work, bool is_large) {
  const std::size_t held_bytes = is_large ? 112 : 48;
  const std::size_t pack_bytes = skeleton.pack * std::max<std::size_t>(work.item_bytes, 4);
  return static_cast<std::uint8_t>((held_bytes / pack_bytes - 1) | 1);
}

}  // namespace

std::optional<Geometry> relayed_geometry(const Window& window, const Workload& work,
                                         const Budget& budget) {
  Geometry geometry = choose_geometry(window, work, budget);
  ir::Skeleton& skeleton = geometry.skeleton;
  const Count group = budget.capacity.group_size;
  // With this many, whole rows need no splits and do not wait.
  const bool rows_fill_device = window.kept_count() > 4 * Count{budget.capacity.compute_units};
  if (!is_worth_unrolling(window, budget) || skeleton.runs_along_kept || group < warp ||
      rows_fill_device || most_copies(work) < 16)
    return std::nullopt;

  skeleton.is_split = true;
  skeleton.is_staged = false;
  skeleton.sharing = skeleton.group_size;
  choose_pack(skeleton, window, work, 4);
  skeleton.relayed_run = relayed_run(skeleton, work, geometry.is_tailored);
  // More loads at a time gain nothing, and are slow to compile.
  skeleton.batch = std::min<std::uint16_t>(skeleton.relayed_run, skeleton.pack > 1 ? 4 : 7);
  geometry.sharing_bits = log2_of(group);
  geometry.split_length = group * skeleton.relayed_run;
  geometry.splits = ceil_div(reduced_packs(skeleton, window), geometry.split_length);
  geometry.groups = window.kept_count() * geometry.splits;
  // A shorter row is as quick in one group's rounds.
  return geometry.splits >= 4 ? std::optional(geometry) : std::nullopt;
}

void spread_scan(Geometry& geometry, const Window& window, const Workload& work,
                 const Budget& budget) {
  ir::Skeleton& skeleton = geometry.skeleton;
  // The totals of splits are in the cache, and cannot be split again to fill the device.
  if (work.merges) skeleton.runs_along_kept = false;
  unroll_scan(skeleton, window, work, budget);
  const Count reduced = reduced_packs(skeleton, window);
  const Count full_groups = Count{budget.capacity.compute_units} * 8;
  if (budget.capacity.has_double_groups && skeleton.runs_along_kept) {
    if (work.item_bytes < 8) lengthen_rounds(skeleton, window, work, budget, full_groups);
    if (fills_device_in_batches(window, budget)) widen_strips(skeleton, window, work, full_groups);
  }
  const Count sharing = share_scanned_rows(skeleton, window, work, full_groups);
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
