#include <algorithm>

#include "backend/cpu/shares.hpp"
#include "schedule/spreading.hpp"

namespace headroom::schedule {
namespace {

using backend::cpu::least_sorted_span;

void spread_partition(Geometry& geometry, const Fused& fused, const backend::Capacity& capacity) {
  const Count rows = fused.space.shape.front() / fused.row_length;
  // As many of these keys as fit the shared memory of a group that has warps, in threes.
  const int tickets_per_thread = fused.kernel.inputs.front().type == uint64 ? 9 : 15;
  geometry.skeleton.batch =
      static_cast<std::uint16_t>(fused.form() == ir::Form::tally ? 8 : tickets_per_thread);
  // A span's counts must fit 32 bits.
  const Count spans = std::max(fused.most_spans / rows, ceil_div(fused.row_length, Count{1} << 30));
  // Whole tiles, and enough of them that the counts take little room beside the elements.
  const Count tile = tickets_per_thread * std::max(capacity.group_size, ir::bucket_count);
  split(geometry, fused.row_length, spans, capacity.runs_tiles ? least_sorted_span : tile,
        {.most_splits = spans});
  geometry.groups = rows * geometry.splits;
}

void spread_row_sort(Geometry& geometry, const Fused& fused, const backend::Capacity& capacity) {
  Count rows_in_group = ceil_div(least_sorted_span, fused.row_length);
  if (!capacity.runs_tiles) {
    // More would be slow to compile.
    const Count keys_per_thread = fused.kernel.inputs.front().type == uint64 ? 8 : 16;
    const Count padded = power_of_two_above(fused.row_length);
    const Count tile = std::max(padded, 4 * warp * keys_per_thread);
    ir::Skeleton& skeleton = geometry.skeleton;
    skeleton.batch = static_cast<std::uint16_t>(keys_per_thread);
    skeleton.tile_width = static_cast<std::uint16_t>(tile);
    skeleton.group_size =
        static_cast<std::uint16_t>(std::min<Count>(skeleton.group_size, tile / keys_per_thread));
    rows_in_group = tile / padded;
  }
  geometry.split_length = rows_in_group * fused.row_length;
  geometry.groups = ceil_div(fused.space.shape.front(), geometry.split_length);
}

}  // namespace

Geometry sort_geometry(const Fused& fused, const backend::Capacity& capacity) {
  Geometry geometry;
  geometry.skeleton = {.form = fused.form(),
                       .wide_indices = fused.space.shape.front() > most_narrow_index,
                       .group_size = static_cast<std::uint16_t>(capacity.group_size)};
  // Its operands are always dense, so this makes no more kernels.
  geometry.is_tailored = !capacity.runs_tiles;
  fused.form() == ir::Form::row_sort ? spread_row_sort(geometry, fused, capacity)
                                     : spread_partition(geometry, fused, capacity);
  return geometry;
}

std::int64_t longest_sorted_row(Dtype keys, const backend::Capacity& capacity) {
  const std::size_t shared_bytes = capacity.has_double_groups ? 32 << 10 : 16 << 10;
  return static_cast<std::int64_t>(shared_bytes / itemsize(keys));
}

}  // namespace headroom::schedule
