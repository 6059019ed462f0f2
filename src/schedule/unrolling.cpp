#include "schedule/unrolling.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/shape.hpp"

namespace headroom::schedule {
namespace {

int widest_pack(const Workload& work) {
  return static_cast<int>(widest_pack_bytes / work.item_bytes);
}

/// Keeps the pack only if the access can move it whole.
void fit_pack(ir::Skeleton& skeleton, const Window& window, const Access* access) {
  if (window.shape[skeleton.running_axis()] % skeleton.pack != 0 ||
      (access != nullptr && packing_of(access->view, window, skeleton) == ir::Packing::strided)) {
    skeleton.pack = 1;
  }
}

/// If there is no pack yet, takes the widest up to `most` that fits the access.
void find_pack(ir::Skeleton& skeleton, const Window& window, const Access* access, int most) {
  for (; most > 1 && skeleton.pack == 1; most /= 2) {
    skeleton.pack = static_cast<std::uint16_t>(most);
    fit_pack(skeleton, window, access);
  }
}

/// Loads of less than a word are too many to keep the memory busy, so a reduction takes narrow
/// elements in packs however their rows lie.
void pack_unaligned(ir::Skeleton& skeleton, const Window& window, const Workload& work) {
  const Access* guide = window.dominant();
  const std::int64_t length = window.shape[skeleton.running_axis()];
  // Too much of a shorter row would be overlap.
  constexpr std::int64_t shortest_for_four = 7;
  constexpr std::int64_t shortest_for_eight = 64;
  if (skeleton.pack * work.item_bytes >= 4 || guide == nullptr ||
      guide->view.strides[skeleton.running_axis()] != 1 || length < shortest_for_four)
    return;
  const std::int64_t pack = skeleton.runs_along_kept || length < shortest_for_eight ? 4 : 8;
  skeleton.pack = static_cast<std::uint16_t>(pack);
  skeleton.overlap = static_cast<std::uint8_t>(ceil_div(length, pack) * pack - length);
}

/// As in a filter along the rows. Each load of a pack's elements would span several lines.
bool has_unaligned_shifts(const ir::Skeleton& skeleton, const Window& window) {
  return std::ranges::count_if(window.accesses, [&](const Access& access) {
           return access.segment_elements > 0 &&
                  access.view.strides[skeleton.running_axis()] == 1 &&
                  packing_of(access.view, window, skeleton) == ir::Packing::strided;
         }) >= 3;
}

int wanted_batch(const ir::Skeleton& skeleton, const Workload& work, bool is_large) {
  const int pack_bytes = static_cast<int>(work.item_bytes) * skeleton.pack;
  // Each element of a stencil has several loads in flight already.
  if (skeleton.pack == 1) return is_large && work.buffers < 4 ? 8 : 4;
  // Such a pack is several loads.
  if (skeleton.overlap > 0) return 4;
  if (!is_map(skeleton.form)) return is_large ? std::max(4, 32 / pack_bytes) : 2;
  const bool is_busy_with_one = work.shares_work || (work.streams_input && pack_bytes >= 16);
  return is_large && !is_busy_with_one ? std::max(2, 16 / pack_bytes) : 1;
}

/// Whether a transposing map's rows lie along memory, one stride apart, and are so long that few of
/// their words are ragged. A thread needs room for several words, and a group for a row at each
/// skew.
bool suits_skewed_words(const ir::Skeleton& skeleton, const Window& window, const Workload& work) {
  const Indices& strides = window.accesses.back().view.strides;
  std::size_t axis = window.shape.size() - 1;
  std::int64_t columns = 1;
  for (int i = 0; i < skeleton.column_rank; ++i, --axis) {
    if (strides[axis] != columns) return false;
    columns *= window.shape[axis];
  }
  return work.can_store_words && most_copies(work) >= 16 && skeleton.group_size >= 32 &&
         skeleton.row_rank == 1 && window.shape[axis] >= 16 && columns >= 256;
}

}  // namespace

int most_copies(const Workload& work) {
  const int weight = work.shares_work ? work.weight / 4 : work.weight;
  // A light sampler, such as that of integers, seldom loops. Its time goes on the shared bits.
  if (work.has_loop) return work.shares_work && weight <= 96 ? 4 : 1;
  if (work.item_bytes == 1 && weight <= 24) return 32;
  return weight <= 64 ? 16 : weight <= 320 ? 4 : 1;
}

bool is_worth_unrolling(const Window& window, const Budget& budget) {
  return element_count(window.shape) >= budget.granularity.unrolled_elements;
}

bool fills_device_in_batches(const Window& window, const Budget& budget) {
  return budget.granularity.is_large(element_count(window.shape));
}

void choose_pack(ir::Skeleton& skeleton, const Window& window, const Workload& work, int most) {
  skeleton.pack = static_cast<std::uint16_t>(std::min(most, widest_pack(work)));
  fit_pack(skeleton, window, window.dominant());
}

void unroll(ir::Skeleton& skeleton, const Window& window, const Workload& work,
            const Budget& budget) {
  if (!is_worth_unrolling(window, budget)) {
    // The whole device waits for a merge, which is a chain of loads.
    if (work.merges) skeleton.batch = work.has_large_state ? 2 : 4;
    return;
  }
  const int copies = most_copies(work);
  const bool has_state_for_each = skeleton.reduced_rank > 0 && skeleton.runs_along_kept;
  const int most_states = work.has_large_state ? 2 : 4;
  // Even a pair halves the work of finding where elements are.
  find_pack(skeleton, window, window.dominant(),
            std::min({copies, widest_pack(work), has_state_for_each ? most_states : copies}));
  const bool is_large = fills_device_in_batches(window, budget);
  if (work.form == ir::Form::map && is_large && work.item_bytes >= 4 && !work.shares_work &&
      has_unaligned_shifts(skeleton, window))
    skeleton.pack = 1;
  // Narrow elements that are gathered one by one are still found and stored a few at a time.
  if (work.form == ir::Form::map && is_large && work.item_bytes < 4)
    find_pack(skeleton, window, &window.accesses.back(), std::min(copies, 4));
  if (work.form == ir::Form::reduce && is_large && copies >= 16 && !work.shares_work)
    pack_unaligned(skeleton, window, work);
  skeleton.batch = static_cast<std::uint16_t>(
      std::min(copies / skeleton.pack, wanted_batch(skeleton, work, is_large)));
  // Each of a pack's columns has a state to update. For float16 that is costly enough to be worth
  // twice the usual code.
  if (skeleton.overlap > 0 && has_state_for_each && work.item_bytes == 2) skeleton.batch *= 2;
}

int batch_for_one_round(const ir::Skeleton& skeleton, const Window& window, const Workload& work,
                        const Budget& budget) {
  if (skeleton.reduced_rank > 1 || most_copies(work) < 16 ||
      !fills_device_in_batches(window, budget))
    return 0;
  // A longer one spreads each load of wide elements over too many lines.
  if (work.item_bytes >= 4) return skeleton.pack <= 2 ? 9 : 0;
  if (skeleton.pack <= 4) return skeleton.pack < 4 ? 17 : 9;
  return skeleton.overlap > 0 && work.item_bytes == 2 ? 5 : 0;
}

void unroll_transposing_map(ir::Skeleton& skeleton, const Window& window, const Workload& work,
                            std::size_t crosswise_bytes, bool may_skew) {
  const int elements =
      std::min(most_copies(work), 64 / static_cast<int>(std::bit_ceil(crosswise_bytes)));
  // Wider elements gain nothing from a pack.
  skeleton.pack = static_cast<std::uint16_t>(std::clamp(widest_pack(work) / 4, 1, elements));
  const int in_word = skeleton.pack;
  fit_pack(skeleton, window, &window.accesses.back());
  if (skeleton.pack < in_word && may_skew && suits_skewed_words(skeleton, window, work))
    skeleton.stored_together = static_cast<std::uint8_t>(in_word);
  skeleton.batch = static_cast<std::uint16_t>(
      std::min(16, elements / (skeleton.pack * skeleton.stored_together)));
}

void unroll_across_tables(ir::Skeleton& skeleton, const Window& window, const Workload& work) {
  const int elements = std::min(work.item_bytes < 4 ? 8 : 4, most_copies(work));
  find_pack(skeleton, window, &window.accesses.back(), std::min({elements, widest_pack(work), 4}));
  skeleton.batch = static_cast<std::uint16_t>(elements / skeleton.pack);
}

}  // namespace headroom::schedule
