// Chooses among the sorts, and takes the rows in slabs where room is short.

#include <algorithm>
#include <array>
#include <vector>

#include <headroom/control.hpp>
#include <headroom/creation.hpp>
#include <headroom/kernel.hpp>
#include <headroom/operators.hpp>
#include <headroom/sorting.hpp>
#include <headroom/views.hpp>

#include "array/access.hpp"
#include "array/compile_ahead.hpp"
#include "array/patchwork.hpp"
#include "array/sorts.hpp"
#include "base/bytes.hpp"
#include "base/dtype.hpp"
#include "base/fail.hpp"
#include "exec/admission.hpp"
#include "exec/evaluate.hpp"
#include "exec/eviction.hpp"

namespace headroom {
namespace {

/// Up to this length, comparing every pair in a row is quickest on a GPU, where it takes one pass.
std::int64_t longest_short_row(Dtype type, Wanted wanted) {
  // That kernel would widen them, and lose the bits of NaNs.
  if (type == float16) return 0;
  return std::int64_t{itemsize(type) == 8 ? 10 : 5} * (wanted == Wanted::positions ? 2 : 1);
}

/// Each element counts those that belong before it.
Array sort_short_rows(std::string_view operation, const Array& rows, Wanted wanted) {
  runtime::Device& device = state_of(rows.device());
  Array sorted =
      unwritten(operation, device, wanted == Wanted::values ? rows.dtype() : int64, rows.shape());
  detail::KernelCall call(operation, false);
  const Buffer values = call.read_only(rows, "it is being sorted");
  const Buffer results = call.writable(sorted);
  const Var length = call.number(rows.shape(-1));
  const Var flat = call.thread_index();
  const Var own = values[flat];
  const Var place = flat % length;
  const Var first = flat - place;
  Var rank = 0;
  loop(length, [&](const Var& i) {
    const Var other = values[first + i];
    const auto precedes = [](const Var& a, const Var& b) {
      return a < b || (isnan(b) && !isnan(a));
    };
    rank += where(i < place, !precedes(own, other), precedes(other, own));
  });
  results[first + rank] = wanted == Wanted::values ? own : place;
  call.finish_launch(rows.size());
  return sorted;
}

Array sort_rows(std::string_view operation, Array rows, Wanted wanted) {
  runtime::Device& device = state_of(rows.device());
  if (!device.capacity().runs_tiles && rows.shape(-1) <= longest_short_row(rows.dtype(), wanted))
    return sort_short_rows(operation, rows, wanted);
  const auto sorter = suits_comparison_sort(rows, wanted) ? comparison_sort : radix_sort;
  compile_ahead(operation, {&rows}, [&] {
    sorter(operation, unwritten(operation, device, rows.dtype(), rows.shape()), wanted);
  });
  return sorter(operation, std::move(rows), wanted);
}

/// A slab of rows at a time, if there is no room to sort them all at once.
Array sort_in_slabs(std::string_view operation, Array rows, Wanted wanted) {
  runtime::Device& device = state_of(rows.device());
  const std::int64_t length = rows.shape(-1);
  const Dtype result = wanted == Wanted::values ? rows.dtype() : int64;
  if (const std::uint64_t bytes = 2 * length * itemsize(rows.dtype());
      exec::exceeds_limit(device, bytes)) {
    fail<OutOfMemory>(
        "{}: a row of {} elements needs at least {}, but the limit on {} is {}; sort shorter rows, "
        "or raise the limit",
        operation, length, format_bytes(bytes), device.info().name,
        format_bytes(device.limit().bytes));
  }
  claim_room_for_scans(rows);
  const std::uint64_t widest = std::max(itemsize(result), itemsize(uint32));
  const std::uint64_t working = sort_working_bytes(rows.dtype(), result);
  const bool fits = fits_whole(rows) && fits_whole(device, rows.size() * widest) &&
                    (current_recording() != 0 || exec::could_fit(device, rows.size() * working));
  if (fits || length == rows.size()) return sort_rows(operation, std::move(rows), wanted);

  const std::int64_t most = std::max(slab_elements(device, itemsize(int64)), length);
  const std::vector<Box> slabs = boxes_along(rows.shape(), 0, rows.size(), most);
  const auto sort_slab = [=](std::size_t i) {
    return sort_rows(operation, slabs[i].of(rows), wanted);
  };
  return reshape(chain(operation, result, starts_of(slabs), std::array{rows}, sort_slab),
                 rows.shape());
}

Array sorted(std::string_view operation, const Array& x, int axis, Wanted wanted) {
  resolve_axis(operation, axis, x.shape().size());
  if (x.size() == 0 || x.shape(axis) == 1)
    return wanted == Wanted::values ? x : zeros(x.shape(), int64, x.device());
  return swapaxes(sort_in_slabs(operation, swapaxes(x, axis, -1), wanted), axis, -1);
}

}  // namespace

// Two copies of the keys with their positions, and the result.
std::uint64_t sort_working_bytes(Dtype keys, Dtype result) {
  return 2 * (itemsize(keys) + itemsize(uint32)) + std::max(itemsize(result), itemsize(uint32));
}

exec::Column column_of(std::string_view operation, const Array& x) {
  graph::NodeRef node = behind_reshape(node_of(x));
  runtime::Device& device = node->device();
  const std::uint64_t most = node->is_stored() ? node->state().result->segment_bytes()
                                               : device.granularity().segment_bytes;
  if (node->bytes() > most) {
    fail<OutOfMemory>(
        "{}: it needs {} in one piece, but one buffer on {} holds at most {}; sort slices of the "
        "array",
        operation, format_bytes(node->bytes()), device.info().name, format_bytes(most));
  }
  // A recording must leave what it captured as it is.
  if (!node->is_stored() && node->is_captured()) node = node_of(copy_of(x));
  if (!node->is_stored()) exec::evaluate({&node, 1});
  return {node->state().result, integer_dtype(itemsize(x.dtype()), false)};
}

Array sort(const Array& x, int axis) { return sorted("sort", x, axis, Wanted::values); }

Array argsort(const Array& x, int axis) {
  return sorted("argsort", x.ndim() == 0 ? ravel(x) : x, axis, Wanted::positions);
}

}  // namespace headroom
