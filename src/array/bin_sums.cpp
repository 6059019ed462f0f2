#include "array/bin_sums.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <utility>

#include <headroom/control.hpp>
#include <headroom/creation.hpp>
#include <headroom/indexing.hpp>
#include <headroom/math.hpp>
#include <headroom/reductions.hpp>
#include <headroom/views.hpp>

#include "array/access.hpp"
#include "array/compile_ahead.hpp"
#include "array/gather.hpp"
#include "array/patchwork.hpp"
#include "base/bytes.hpp"
#include "base/dtype.hpp"
#include "base/fail.hpp"
#include "base/word.hpp"
#include "ir/kernel.hpp"
#include "trace/indexing.hpp"

// Each total is two words, and an atomic addition to the first tells what is owed to the second:
// for integers the carry, and for floats the rounding error. So 32-bit atomics give 64-bit sums,
// and floats that barely depend on the order of the threads. Narrower floats take one float64
// instead, if the device can add to that.
namespace headroom {
namespace {

using trace::atomic_add_at;

/// And not negative.
Var is_below(const Var& bin, const Var& count) { return bin.astype(uint64) < count.astype(uint64); }

void add_integer(const Buffer& words, const Var& at, const Var& value) {
  const Var wide = value.astype(uint64);
  const Var low = wide.astype(uint32);
  const Var carries = atomic_add_at(words, at, low) + low < low;
  const Var high = (wide >> 32).astype(uint32) + carries.astype(uint32);
  when(high != 0, [&] { atomic_add_at(words, at + 1, high); });
}

void add_float(const Buffer& words, const Var& at, const Var& value) {
  const Var term = value.astype(words.dtype());
  const Var before = atomic_add_at(words, at, term);
  const Var after = before + term;
  const Var taken = after - before;
  const Var lost = (before - (after - taken)) + (term - taken);
  // It is NaN once the total is not finite.
  when(abs(lost) > 0, [&] { atomic_add_at(words, at + 1, lost); });
}

void add_narrow_float(const Buffer& words, const Var& at, const Var& value) {
  atomic_add_at(words, at, value.astype(float64));
}

/// How the totals of some values are kept.
struct Layout {
  Dtype word;
  std::int64_t words;
  void (*add)(const Buffer& words, const Var& at, const Var& value);
};

Layout layout_for(const Array& values) {
  if (!is_float(values.dtype())) return {uint32, 2, add_integer};
  const DeviceInfo& device = node_of(values)->device().info();
  if (values.dtype() != float64 && device.float64 && device.atomics64)
    return {float64, 1, add_narrow_float};
  return {widened(values.dtype()), 2, add_float};
}

/// Copies of the totals, so that threads seldom meet and no word takes many terms. Index number `i`
/// goes to copy `(i >> shift) % count`.
struct Replicas {
  Replicas(runtime::Device& device, std::int64_t indices, std::int64_t bins,
           std::uint64_t bytes_each) {
    // Clearing and summing them should stay a small part of the work. But past 2^16 terms, a
    // float32's second word starts to lose digits too, and one bin may get them all.
    const std::uint64_t worthwhile = indices / std::clamp<std::int64_t>(8 * bins, 256, 1 << 16);
    const std::uint64_t room = current_recording() != 0
                                   ? 16 * mib
                                   : std::min<std::uint64_t>(16 * mib, slab_elements(device, 1));
    count = std::bit_floor(std::max<std::uint64_t>(std::min(worthwhile, room / bytes_each), 1));
    // A GPU's neighbouring threads run together. A processor's cores take neighbouring shares of
    // the work, of which there are up to this many.
    constexpr std::uint64_t shares = 512;
    const std::uint64_t blocks = std::max(count, 2 * shares);
    if (!device.info().gpu)
      shift = 64 - std::countl_zero(static_cast<std::uint64_t>(indices - 1) / blocks);
  }

  std::uint64_t count = 1;
  int shift = 0;
};

/// The indices, with an axis of length 1 for each axis of a row.
Array as_column(const Array& indices, std::size_t ndim) {
  Shape shape = indices.shape();
  while (shape.size() < ndim) shape.push_back(1);
  return reshape(indices, shape);
}

Shape row_shape(const Array& indices, const Array& values) {
  return std::span(values.shape().begin() + indices.ndim(), values.shape().end());
}

Shape prefixed(Shape first, const Shape& rest) {
  for (const std::int64_t length : rest) first.push_back(length);
  return first;
}

/// With one atomic addition for each value, and no pass over `x`.
void add_in_place(Array& x, const Array& indices, const Array& values) {
  const Array column = as_column(indices, values.shape().size());
  const Array offsets = positions(node_of(x)->device(), row_shape(indices, values));
  const std::int64_t rows = x.shape(0);
  ElementKernel kernel("add_at");
  const Buffer buffer = kernel.write(x);
  const Var bin = kernel.element_of(column).astype(int64);
  const Var row = bin * kernel.number(offsets.size());
  const Var at = row + kernel.element_of(offsets);
  const Var value = kernel.element_of(values);
  when(is_below(bin, kernel.number(rows)), [&] { atomic_add_at(buffer, at, value); });
  kernel.scatter();
}

Array add_totals(const Array& x, const Array& indices, const Array& values) {
  const Array totals = bin_sums("add_at", x.shape(0), indices, values);
  // Where nothing is added, a negative zero stays.
  return where(totals == 0, x, (x.astype(totals.dtype()) + totals).astype(x.dtype()));
}

/// Whether there is a bin for every value of this type.
bool covers(std::int64_t bins, Dtype index) {
  return is_unsigned_integer(index) && std::cmp_greater(bins, highest(index));
}

Array count_in_groups(std::string_view operation, std::int64_t bins, const Array& indices) {
  Array counts = zeros(bins, int64, indices.device());
  ElementKernel kernel(operation);
  const Dtype place = itemsize(indices.dtype()) > 4 ? uint64 : uint32;
  const Var bin = kernel.element_of(indices).astype(place);
  kernel.count(covers(bins, indices.dtype())
                   ? bin
                   : where(bin < kernel.number(bins, place), bin.astype(uint32), ir::no_bin),
               counts);
  return counts;
}

void check_kind(Dtype values, const Array& x) {
  if (kind_of(values) <= kind_of(x.dtype())) return;
  fail(
      "add_at: adding {} values to an array of {} would lose part of them; convert one with astype",
      values, x.dtype());
}

}  // namespace

Array bin_sums(std::string_view operation, std::int64_t bins, const Array& indices,
               const Array& values) {
  const Layout layout = layout_for(values);
  const Dtype result = is_float(values.dtype()) ? widened(values.dtype()) : uint64;
  const Shape row = row_shape(indices, values);
  const Shape shape = prefixed(bins, row);
  check_shape(operation, prefixed(layout.words, shape), layout.word);
  const std::int64_t size = element_count(shape);
  if (values.size() == 0 || size == 0) return zeros(shape, result, values.device());

  runtime::Device& device = node_of(values)->device();
  const Replicas replicas(device, indices.size(), bins,
                          size * layout.words * itemsize(layout.word));
  const Array column = as_column(indices, values.shape().size());
  Array words = zeros({replicas.count, size, layout.words}, layout.word, values.device());
  {
    ElementKernel kernel(operation);
    const Buffer buffer = kernel.write(words);
    const Var bin = kernel.element_of(column).astype(int64);
    const Var value = kernel.element_of(values);
    const Var number = kernel.element_of(positions(device, column.shape()));
    const Var block = number >> kernel.number(replicas.shift);
    const Var replica = block & kernel.number(static_cast<std::int64_t>(replicas.count) - 1);
    const Var bin_count = kernel.number(bins);
    Var at = replica * bin_count + bin;
    if (!row.empty()) {
      at *= kernel.number(element_count(row));
      at += kernel.element_of(positions(device, row));
    }
    when(is_below(bin, bin_count), [&] { layout.add(buffer, at * layout.words, value); });
    kernel.scatter();
  }
  const auto plane = [&](int i) { return slice(words, {0, 0, i}, {replicas.count, size, i + 1}); };
  const Array totals = layout.words == 1  ? plane(0)
                       : is_float(result) ? plane(0) + plane(1)
                                          : plane(0).astype(uint64) | plane(1).astype(uint64) << 32;
  return reshape(replicas.count > 1 ? sum(totals, {0}) : totals, shape).astype(result);
}

Array bin_counts(std::string_view operation, std::int64_t bins, const Array& indices) {
  if (bins == 0 || bins > ir::no_bin) {
    const Array each = ones(indices.shape(), bool_, indices.device());
    return bin_sums(operation, bins, indices, each).astype(int64);
  }
  compile_ahead(operation, {&indices}, [&] { count_in_groups(operation, bins, indices); });
  return count_in_groups(operation, bins, indices);
}

Array checked_bins(std::string_view operation, const Array& indices, std::int64_t bins) {
  if (bins == 0 && indices.size() > 0)
    fail("{}: there are {} indices, but no place for them to go", operation, indices.size());
  if (covers(bins, indices.dtype())) return indices;
  ElementKernel kernel(operation);
  const Var index = kernel.element_of(indices);
  const Var length = kernel.number(bins, trace::type_for_checking(index.dtype(), bins));
  return kernel.map(trace::checked_position(operation, index, length, trace::Negative::is_refused));
}

Array add_at(Array x, const Array& indices, const Array& values) {
  if (x.ndim() == 0) fail("add_at: the array has no axis to index");
  check_indices("add_at", x, indices);
  require_same_device("add_at", node_of(x)->device(), *node_of(values));
  check_kind(values.dtype(), x);
  const Shape shape = prefixed(indices.shape(), std::span(x.shape().begin() + 1, x.shape().end()));
  if (broadcast_shapes("add_at", values.shape(), shape) != shape) {
    fail("add_at: the values have shape {}, which does not broadcast to {}, a row for each index",
         to_string(values.shape()), to_string(shape));
  }
  const Array bins = checked_bins("add_at", indices, x.shape(0));
  const Array terms = broadcast_to(values.astype(x.dtype()), shape);
  if (terms.size() == 0) return x;

  claim_room_for_scans(x);
  claim_room_for_scans(bins);
  claim_room_for_scans(terms);
  const bool has_atomics = itemsize(x.dtype()) == 4 || x.dtype() == float64;
  const graph::NodeRef& node = node_of(x);
  const bool needs_copy = node.use_count() > 1 || node->is_captured();
  if (has_atomics && terms.size() <= x.size() && fits_whole(x) &&
      (!needs_copy || fits_whole(node->device(), node->bytes()))) {
    if (node_of(x)->is_captured()) x = copy_of(x);
    add_in_place(x, bins, terms);
    return x;
  }
  const std::uint64_t total_bytes = x.dtype() == float64 ? 16 : 8;
  if (fits_whole(node_of(x)->device(), x.size() * total_bytes)) return add_totals(x, bins, terms);
  return patchwork("add_at", x.dtype(), x.shape(), std::array{x, bins, terms}, [=](const Box& box) {
    Box of_terms(terms.shape());
    std::copy_backward(box.start.begin() + 1, box.start.end(), of_terms.start.end());
    std::copy_backward(box.stop.begin() + 1, box.stop.end(), of_terms.stop.end());
    return add_totals(box.of(x), bins - box.start[0], of_terms.of(terms));
  });
}

Array add_at(Array x, const Array& indices, Scalar value) {
  check_kind(default_dtype(kind_of(value.held_as())), x);
  const Array values = full({}, value, x.dtype(), x.device());
  return add_at(std::move(x), indices, values);
}

}  // namespace headroom
