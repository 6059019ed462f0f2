#include "schedule/unrolling.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace headroom::schedule {
namespace {

/// How often the body may be written out.
int most_copies(const Workload& work) {
  const int weight = work.shares_work ? work.weight / 4 : work.weight;
  if (work.has_loop) return 1;
  if (work.item_bytes == 1 && weight <= 24) return 32;
  return weight <= 64 ? 16 : weight <= 320 ? 4 : 1;
}

int widest_pack(const Workload& work) { return static_cast<int>(16 / work.item_bytes); }

/// Keeps the pack only if the access can move it whole.
void fit_pack(ir::Skeleton& skeleton, const Window& window, const Access* access) {
  if (window.shape[skeleton.running_axis()] % skeleton.pack != 0 ||
      (access != nullptr && packing_of(access->view, window, skeleton) == ir::Packing::strided)) {
    skeleton.pack = 1;
  }
}

int wanted_batch(const ir::Skeleton& skeleton, const Workload& work, bool is_large) {
  const int pack_bytes = static_cast<int>(work.item_bytes) * skeleton.pack;
  if (skeleton.pack == 1) return is_large ? 8 : 4;
  if (skeleton.reduced_rank > 0) return is_large ? std::max(4, 32 / pack_bytes) : 2;
  const bool is_busy_with_one = work.shares_work || (work.streams_input && pack_bytes >= 16);
  return is_large && !is_busy_with_one ? 2 : 1;
}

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

/// Whether a scan's rows are so short that batches of eight would leave too few threads to each.
bool scatters_stores(const Window& window, const Workload& work) {
  const auto length = static_cast<std::uint64_t>(window.reduced_count());
  return length <= 32 && (work.item_bytes == 8 || 4 * length > 3 * std::bit_ceil(length));
}

/// A few tall slabs are split, and more rows in each round then pay for its barriers. Two
/// columns of 4 bytes take the most shared memory, 35 KiB.
void enlarge_tall_slabs(ir::Skeleton& skeleton, const Window& window, const Workload& work,
                        const backend::Capacity& capacity) {
  const std::int64_t columns = window.shape[window.kept_rank - 1];
  const bool are_few = window.kept_count() <= columns * capacity.compute_units;
  const bool fits = capacity.has_double_groups && work.item_bytes < 8;
  if (!skeleton.runs_along_kept || columns == 1 || !are_few || !fits) return;
  skeleton.group_size *= 2;
  skeleton.batch = 11;
}

}  // namespace

bool is_worth_unrolling(const Window& window, const Budget& budget) {
  return element_count(window.shape) >= budget.granularity.unrolled_elements;
}

bool fills_device_in_batches(const Window& window, const Budget& budget) {
  return element_count(window.shape) >= 16 * budget.granularity.unrolled_elements;
}

void choose_pack(ir::Skeleton& skeleton, const Window& window, const Workload& work, int most) {
  skeleton.pack = static_cast<std::uint16_t>(std::min(most, widest_pack(work)));
  fit_pack(skeleton, window, window.dominant());
}

void unroll(ir::Skeleton& skeleton, const Window& window, const Workload& work,
            const Budget& budget) {
  if (!is_worth_unrolling(window, budget)) {
    // The whole device waits for a merge, which is a chain of loads.
    if (work.merges) skeleton.batch = 4;
    return;
  }
  const int copies = most_copies(work);
  const bool has_state_for_each = skeleton.reduced_rank > 0 && skeleton.runs_along_kept;
  // Even a pair halves the work of finding where elements are.
  for (int most = std::min({copies, widest_pack(work), has_state_for_each ? 4 : copies});
       most > 1 && skeleton.pack == 1; most /= 2) {
    choose_pack(skeleton, window, work, most);
  }
  skeleton.batch = static_cast<std::uint16_t>(
      std::min(copies / skeleton.pack,
               wanted_batch(skeleton, work, fills_device_in_batches(window, budget))));
}

int batch_for_one_round(const ir::Skeleton& skeleton, const Window& window, const Workload& work,
                        const Budget& budget) {
  const bool gains = skeleton.reduced_rank == 1 && skeleton.pack <= 2 && most_copies(work) >= 16 &&
                     fills_device_in_batches(window, budget);
  // A longer one spreads each load of wide elements over too many lines.
  return !gains ? 0 : work.item_bytes < 4 ? 17 : 9;
}

void unroll_scan(ir::Skeleton& skeleton, const Window& window, const Workload& work,
                 const Budget& budget) {
  const int copies = most_copies(work);
  const bool is_large = fills_device_in_batches(window, budget);
  const bool has_long_rows = window.reduced_count() > (is_large ? 128 : 1024);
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
    if (is_large && has_long_rows) enlarge_tall_slabs(skeleton, window, work, budget.capacity);
  } else if (is_large || has_long_rows) {
    skeleton.batch = coalesces ? 16 : scatters_stores(window, work) ? 4 : 8;
  }
}

void unroll_transposing_map(ir::Skeleton& skeleton, const Window& window, const Workload& work,
                            std::size_t crosswise_bytes) {
  const int elements =
      std::min(most_copies(work), 64 / static_cast<int>(std::bit_ceil(crosswise_bytes)));
  // Wider elements gain nothing from a pack.
  skeleton.pack = static_cast<std::uint16_t>(std::clamp(widest_pack(work) / 4, 1, elements));
  fit_pack(skeleton, window, &window.accesses.back());
  skeleton.batch = static_cast<std::uint16_t>(std::min(16, elements / skeleton.pack));
}

}  // namespace headroom::schedule
