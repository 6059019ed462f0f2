// Each pass orders the rows by one byte of their keys, from the least.

#include <algorithm>
#include <utility>
#include <vector>

#include <headroom/views.hpp>

#include "array/access.hpp"
#include "array/gather.hpp"
#include "array/sorts.hpp"
#include "base/dtype.hpp"
#include "trace/reductions.hpp"
#include "trace/sort_keys.hpp"

namespace headroom {
namespace {

using exec::Column;

/// A GPU is quickest with one tile to a span. Groups that run together then store each bucket's
/// parts side by side, and the cache joins those into whole lines. But their counts take up to a
/// byte for each element.
std::int64_t spans_for(const Array& rows) {
  runtime::Device& device = state_of(rows.device());
  if (device.capacity().runs_tiles) return 4 * std::int64_t{device.capacity().compute_units};
  const std::uint64_t bytes = rows.size() * (sort_working_bytes(rows.dtype(), int64) + 1);
  const std::int64_t most = device.granularity().sort_spans;
  if (bytes <= device.ledger().spare()) return most;
  return std::clamp<std::int64_t>(rows.size() >> 16, 1, most);
}

/// `cumsum` would take 64 bits, and on a GPU two passes.
Column running_total(std::string_view operation, const runtime::StorageRef& tally, Dtype index) {
  const Array counts = make_array(operation, uint32, tally->bytes() / itemsize(uint32), tally);
  const graph::Reduce running{&trace::reduction_of(trace::Fold::running_sum, index), 1U, true};
  return column_of(operation, make_array(operation, tally->device(), index, counts.shape(), running,
                                         {{node_of(counts.astype(index))}}));
}

}  // namespace

Array radix_sort(std::string_view operation, Array rows, Wanted wanted) {
  const Dtype type = rows.dtype();
  const Shape shape = rows.shape();
  const Dtype index = rows.size() <= std::int64_t{1} << 32 ? uint32 : uint64;
  const Array places = broadcast_to(positions_along(rows, shape.size() - 1, shape.back()), shape);
  const std::int64_t spans = spans_for(rows);
  std::vector<Column> columns{column_of(operation, std::exchange(rows, {}))};
  if (wanted == Wanted::positions) columns.push_back(column_of(operation, places.astype(index)));

  const auto [sign, infinity] = trace::key_parameters(type);
  for (Word shift = 0; std::cmp_less(shift, bit_width(type)); shift += 8) {
    const exec::Buckets buckets{operation,
                                shape.back(),
                                trace::key_digit_function(columns.front().type),
                                {sign, infinity, shift},
                                spans};
    columns = partition(buckets, columns,
                        running_total(operation, tally(buckets, columns.front()), index));
  }
  if (wanted == Wanted::values) return make_array(operation, type, shape, columns.back().storage);
  return make_array(operation, index, shape, columns.back().storage).astype(int64);
}

}  // namespace headroom
