// A radix sort, a byte at a time from the least. Several rows are sorted as one array, with the
// row's number as the highest digits, so that no shape leaves the device idle.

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
#include "base/bytes.hpp"
#include "base/fail.hpp"
#include "exec/admission.hpp"
#include "exec/evaluate.hpp"
#include "exec/eviction.hpp"
#include "exec/partition.hpp"
#include "trace/reductions.hpp"
#include "trace/sort_keys.hpp"
#include "trace/tracer.hpp"

namespace headroom {
namespace {

using exec::Column;

enum class Wanted : std::uint8_t { values, positions };

/// Up to this length, comparing every pair in a row is quicker than the passes of a radix sort.
constexpr std::int64_t short_row = 16;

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

/// A node with the same elements in the same order, which spares a copy if it is stored.
graph::NodeRef behind_reshape(const graph::NodeRef& node) {
  const auto* reindex = node->as<graph::Reindex>();
  const std::vector<graph::Input> inputs = node->state().inputs;
  if (reindex == nullptr || inputs.empty()) return node;
  const graph::NodeRef& source = inputs.front().node;
  const bool is_reshape = source->size() == node->size() && reindex->view.offset == 0 &&
                          is_contiguous(node->shape(), reindex->view);
  return is_reshape && is_at_hand(*source) ? source : node;
}

/// For each element. Each pass moves the keys, and the row numbers or positions, from one buffer to
/// another.
std::uint64_t working_bytes(Dtype keys, Dtype result) {
  return 2 * (itemsize(keys) + itemsize(uint32)) + std::max(itemsize(result), itemsize(uint32));
}

/// A GPU is quickest with one tile to a span. Groups that run together then store each bucket's
/// parts side by side, and the cache joins those into whole lines. But their counts take up to a
/// byte for each element.
std::int64_t spans_for(const Array& rows) {
  runtime::Device& device = state_of(rows.device());
  if (device.capacity().runs_tiles) return 4 * std::int64_t{device.capacity().compute_units};
  const std::uint64_t bytes = rows.size() * (working_bytes(rows.dtype(), int64) + 1);
  const std::int64_t most = device.granularity().sort_spans;
  if (bytes <= device.ledger().spare()) return most;
  return std::clamp<std::int64_t>(rows.size() >> 16, 1, most);
}

class RadixSort {
 public:
  RadixSort(std::string_view operation, const Array& rows)
      : operation_(operation),
        device_(state_of(rows.device())),
        shape_(rows.shape()),
        index_(rows.size() <= std::int64_t{1} << 32 ? uint32 : uint64),
        spans_(spans_for(rows)) {}

  Array run(Array rows, Wanted wanted) {
    const Dtype type = rows.dtype();
    const std::int64_t length = shape_.back();
    const std::int64_t count = rows.size() / length;
    const Array flat = positions(device_, rows.size()).astype(index_);
    std::vector<Column> columns{column_of(std::exchange(rows, {}))};
    if (wanted == Wanted::positions) {
      columns.push_back(column_of(flat));
    } else if (count > 1) {
      columns.push_back(column_of(flat / length));
    }
    order(columns, type, bit_width(type));

    if (count > 1) {
      if (wanted == Wanted::positions)
        columns.front() = column_of(array_of(columns.back(), index_) / length);
      else
        std::ranges::reverse(columns);
      order(columns, index_,
            static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count - 1))));
    }
    if (wanted == Wanted::values) return array_of(columns.back(), type);
    const Array found = array_of(columns.back(), index_);
    return (count > 1 ? found % length : found).astype(int64);
  }

 private:
  /// By the lowest `bits` of the first column, which holds values of `type`.
  void order(std::vector<Column>& columns, Dtype type, int bits) const {
    exec::Buckets buckets{operation_, trace::key_digit_function(columns.front().type),
                          trace::key_parameters(type), spans_};
    buckets.numbers.push_back(0);
    for (Word& shift = buckets.numbers.back(); std::cmp_less(shift, bits); shift += 8) {
      columns = partition(buckets, columns, running_total(tally(buckets, columns.front())));
    }
  }

  /// `cumsum` would take 64 bits, and on a GPU two passes.
  [[nodiscard]] Column running_total(const runtime::StorageRef& tally) const {
    const Array counts = make_array(operation_, uint32, tally->bytes() / itemsize(uint32), tally);
    const graph::Reduce running{&trace::reduction_of(trace::Fold::running_sum, index_), 1U, true};
    return column_of(make_array(operation_, device_, index_, counts.shape(), running,
                                {{node_of(counts.astype(index_))}}));
  }

  /// Its bits, in one buffer.
  [[nodiscard]] Column column_of(const Array& x) const {
    const runtime::StorageRef storage = stored_in_one_buffer(x);
    return {storage, integer_dtype(itemsize(x.dtype()), false)};
  }

  [[nodiscard]] runtime::StorageRef stored_in_one_buffer(const Array& x) const {
    graph::NodeRef node = behind_reshape(node_of(x));
    const std::uint64_t most = node->is_stored() ? node->state().result->segment_bytes()
                                                 : device_.granularity().segment_bytes;
    if (node->bytes() > most) {
      fail<OutOfMemory>(
          "{}: it needs {} in one piece, but one buffer on {} holds at most {}; sort slices of the "
          "array",
          operation_, format_bytes(node->bytes()), device_.info().name, format_bytes(most));
    }
    // A recording must leave what it captured as it is.
    if (!node->is_stored() && node->is_captured()) node = node_of(copy_of(x));
    if (!node->is_stored()) exec::evaluate({&node, 1});
    return node->state().result;
  }

  [[nodiscard]] Array array_of(const Column& column, Dtype type) const {
    return make_array(operation_, type, shape_, column.storage);
  }

  std::string_view operation_;
  runtime::Device& device_;
  Shape shape_;
  Dtype index_;
  std::int64_t spans_;
};

Array sort_rows(std::string_view operation, Array rows, Wanted wanted) {
  if (rows.shape(-1) <= short_row) return sort_short_rows(operation, rows, wanted);
  RadixSort sorter(operation, rows);
  compile_ahead(operation, {&rows}, [&] {
    sorter.run(unwritten(operation, state_of(rows.device()), rows.dtype(), rows.shape()), wanted);
  });
  return sorter.run(std::move(rows), wanted);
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
  const std::uint64_t working = working_bytes(rows.dtype(), result);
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

Array sort(const Array& x, int axis) { return sorted("sort", x, axis, Wanted::values); }

Array argsort(const Array& x, int axis) {
  return sorted("argsort", x.ndim() == 0 ? ravel(x) : x, axis, Wanted::positions);
}

}  // namespace headroom
