#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include <headroom/control.hpp>
#include <headroom/creation.hpp>
#include <headroom/math.hpp>
#include <headroom/reductions.hpp>
#include <headroom/sorting.hpp>
#include <headroom/statistics.hpp>
#include <headroom/views.hpp>

#include "array/access.hpp"
#include "array/bin_sums.hpp"
#include "array/element_kernel.hpp"
#include "array/searching.hpp"
#include "array/slabs.hpp"
#include "base/dtype.hpp"
#include "base/fail.hpp"
#include "base/word.hpp"
#include "exec/admission.hpp"
#include "trace/indexing.hpp"

namespace headroom {
namespace {

using Range = std::pair<double, double>;

/// With none, each element counts once.
using Weights = std::optional<Array>;

void check_weights(std::string_view operation, const Array& x, const Weights& weights) {
  if (!weights) return;
  require_same_device(operation, node_of(x)->device(), *node_of(*weights));
  if (weights->shape() == x.shape()) return;
  fail("{}: the weights have shape {}, but must have the array's, {}", operation,
       to_string(weights->shape()), to_string(x.shape()));
}

/// In the type that `sum` gives.
Array totals_by_bin(std::string_view operation, std::int64_t bins, const Array& indices,
                    const Weights& weights) {
  if (!weights) return bin_counts(operation, bins, indices);
  const Dtype given = weights->dtype();
  return bin_sums(operation, bins, indices, *weights)
      .astype(is_float(given)              ? given
              : is_unsigned_integer(given) ? uint64
                                           : int64);
}

void check_counted(const Array& x, std::int64_t length) {
  if (x.ndim() != 1 || is_float(x.dtype())) {
    fail("bincount: the array is {} with shape {}, but must be integers with one axis", x.dtype(),
         to_string(x.shape()));
  }
  if (length < 0) fail("bincount: the length is {}, which is negative", length);
}

Length length_for(const Array& x, std::int64_t minlength) {
  check_counted(x, minlength);
  refuse_while_recording("bincount",
                         "the length of its result depends on the values; fix it in advance, as in "
                         "bincount(x, hr::Length{8})");
  if (x.size() == 0) return Length(minlength);
  const Array least = min(x);
  const Array greatest = max(x);
  eval(least, greatest);
  if (least.item<double>() < 0)
    fail("bincount: the array holds {}, which is negative", least.item<std::int64_t>());
  const auto last = greatest.item<std::uint64_t>();
  if (std::cmp_greater_equal(last, std::numeric_limits<std::int64_t>::max()))
    fail("bincount: the array holds {}, and no result can be that long", last);
  return Length(std::max(minlength, static_cast<std::int64_t>(last) + 1));
}

Array count_integers(const Array& x, const Weights& weights, Length length) {
  check_counted(x, length.value);
  check_weights("bincount", x, weights);
  const Array bins =
      checked_bins("bincount", x.dtype() == bool_ ? x.astype(uint8) : x, length.value);
  return totals_by_bin("bincount", length.value, bins.astype(index_type(length.value)), weights);
}

/// The type that equal bins are computed in. NumPy places integers in float64.
Dtype edge_type(const Array& x) {
  return !is_float(x.dtype()) && x.device().supports(float64) ? float64 : floating(x.dtype());
}

void check_bins(std::int64_t bins) {
  if (bins >= 1 && bins <= std::numeric_limits<std::int32_t>::max()) return;
  fail("histogram: there are {} bins, but there must be from 1 to 2^31 - 1", bins);
}

/// On the host, since NumPy rounds them from float64.
Array edges_over(Range range, std::int64_t bins, Dtype dtype, Device device) {
  check_bins(bins);
  auto [low, high] = range;
  if (!std::isfinite(high - low) || low > high)
    fail("histogram: the range is ({}, {}), but must be finite and in order", low, high);
  if (low == high) {
    low -= 0.5;
    high += 0.5;
  }
  exec::check_host_room((bins + 1) * itemsize(dtype), "histogram");
  std::vector<std::byte> edges((bins + 1) * itemsize(dtype));
  const double step = (high - low) / static_cast<double>(bins);
  for (std::int64_t i = 0; i <= bins; ++i) {
    const double offset = static_cast<double>(i) * step;
    store_word(edges.data(), i, dtype, convert(Scalar(i == bins ? high : offset + low), dtype));
  }
  return detail::upload(edges.data(), bins + 1, dtype, bins + 1, device);
}

/// On the device, so that nothing waits.
Array edges_around(const Array& x, std::int64_t bins) {
  const Dtype real = edge_type(x);
  if (x.size() == 0) return edges_over({0, 1}, bins, real, x.device());
  check_bins(bins);
  if (real == float16 && bins > 65504)
    fail("histogram: float16 cannot count to {} bins; convert the array with astype", bins);
  const Array least = min(x).astype(real);
  const Array greatest = max(x).astype(real);
  ElementKernel kernel("histogram");
  Var low = kernel.element_of(least);
  Var high = kernel.element_of(greatest);
  kernel.require(isfinite(high - low), "the elements span {0}, which is not finite; give a range",
                 high - low);
  const Var margin = (low == high).astype(real) * 0.5;
  low -= margin;
  high += margin;
  const Var i = kernel.element_of(positions(node_of(x)->device(), bins + 1));
  const Var count = kernel.number(bins);
  const Var step = (high - low) / count.astype(real);
  return kernel.map(where(i == count, high, minimum(i.astype(real) * step + low, high)));
}

/// `lower` has all the edges but the last.
Array count_between(const Array& x, const Array& lower, const Array& last, const Weights& weights) {
  // Integers would otherwise be rounded to the edges' type.
  const bool widens =
      !is_float(x.dtype()) && is_float(last.dtype()) && x.device().supports(float64);
  const Array is_within = (widens ? x.astype(float64) : x) <= reshape(last, {});
  const Array bins = where(is_within, searchsorted(lower, x, Side::right) - 1, -1);
  return totals_by_bin("histogram", lower.size(), bins, weights);
}

/// Each element's uint32 bin, or one past the last. Arithmetic finds its *place* on a scale of
/// bins, which keeps the order of values. The edges were rounded, and lie a little off the whole
/// numbers on that scale, so they decide for a place that is as close to one.
Array find_equal_bins(const Array& x, const Array& edges) {
  const std::int64_t bins = edges.size() - 1;
  const Dtype real = widened(edges.dtype());
  const Array first = reshape(slice(edges, {0}, {1}), {}).astype(real);
  const Array last = reshape(slice(edges, {bins}, {bins + 1}), {}).astype(real);
  const Array bins_per_unit = static_cast<double>(bins) / (last - first);
  const Array doubt = max(abs((edges.astype(real) - first) * bins_per_unit -
                              positions(node_of(x)->device(), bins + 1).astype(real)));
  claim_room_for(edges);

  ElementKernel kernel("histogram");
  const Buffer table = kernel.read(edges);
  const auto edge = [&](const Var& i) { return trace::load_at(table, i).astype(real); };
  const Var value = kernel.element_of(x).astype(real);
  const Var low = kernel.element_of(first);
  const Var place = (value - low) * kernel.element_of(bins_per_unit);
  const Var is_within = low <= value && value <= kernel.element_of(last);
  const Var is_clear = kernel.element_of(doubt) < abs(place - rint(place));
  const Var count = kernel.number(bins, uint32);
  Var bin = where(is_within, place.astype(uint32), count);
  when(is_within && !is_clear, [&] {
    bin = minimum(bin, count - 1);
    when(!(edge(bin) <= value && value < edge(bin + 1)), [&] {
      bin = count_leading(kernel, bins, x, [&](const Var& i) { return edge(i) <= value; }) - 1;
    });
  });
  return kernel.map(bin);
}

Histogram in_equal_bins(const Array& x, const Array& edges, const Weights& weights) {
  check_weights("histogram", x, weights);
  const Array counts =
      fits_whole(edges) && x.size() > 0
          ? totals_by_bin("histogram", edges.size() - 1, find_equal_bins(x, edges), weights)
          : count_between(x, slice(edges, {0}, {-1}), slice(edges, {-1}, {edges.size()}), weights);
  return {counts, edges.astype(floating(x.dtype()))};
}

Histogram in_given_bins(const Array& x, const Array& edges, const Weights& weights) {
  if (edges.ndim() != 1 || edges.size() < 2) {
    fail("histogram: the edges have shape {}, but must be at least two, along one axis",
         to_string(edges.shape()));
  }
  require_same_device("histogram", node_of(x)->device(), *node_of(edges));
  check_weights("histogram", x, weights);
  const Array all_but_last = slice(edges, {0}, {-1});
  const Array all_but_first = slice(edges, {1}, {edges.size()});
  Array lower;
  {
    ElementKernel kernel("histogram");
    const Var edge = kernel.element_of(all_but_last);
    kernel.require(edge <= kernel.element_of(all_but_first),
                   "the edges must not decrease, but do after {0}", edge);
    lower = kernel.map(edge);
  }
  return {count_between(x, lower, slice(edges, {-1}, {edges.size()}), weights), edges};
}

}  // namespace

Array bincount(const Array& x, std::int64_t minlength) {
  return bincount(x, length_for(x, minlength));
}

Array bincount(const Array& x, const Array& weights, std::int64_t minlength) {
  return bincount(x, weights, length_for(x, minlength));
}

Array bincount(const Array& x, Length length) { return count_integers(x, {}, length); }

Array bincount(const Array& x, const Array& weights, Length length) {
  const Dtype real = weights.dtype() == float64 ? float64 : float32;
  return count_integers(x, weights.astype(real), length);
}

Histogram histogram(const Array& x, std::int64_t bins) {
  return in_equal_bins(x, edges_around(x, bins), {});
}

Histogram histogram(const Array& x, std::int64_t bins, const Array& weights) {
  return in_equal_bins(x, edges_around(x, bins), weights);
}

Histogram histogram(const Array& x, std::int64_t bins, Range range) {
  return in_equal_bins(x, edges_over(range, bins, edge_type(x), x.device()), {});
}

Histogram histogram(const Array& x, std::int64_t bins, Range range, const Array& weights) {
  return in_equal_bins(x, edges_over(range, bins, edge_type(x), x.device()), weights);
}

Histogram histogram(const Array& x, const Array& edges) { return in_given_bins(x, edges, {}); }

Histogram histogram(const Array& x, const Array& edges, const Array& weights) {
  return in_given_bins(x, edges, weights);
}

}  // namespace headroom
