#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include <headroom/creation.hpp>
#include <headroom/math.hpp>
#include <headroom/reductions.hpp>
#include <headroom/sorting.hpp>
#include <headroom/statistics.hpp>
#include <headroom/views.hpp>

#include "array/access.hpp"
#include "array/bin_sums.hpp"
#include "array/compile_ahead.hpp"
#include "array/element_kernel.hpp"
#include "array/equal_bins.hpp"
#include "array/slabs.hpp"
#include "base/dtype.hpp"
#include "base/fail.hpp"

namespace headroom {
namespace {

using Range = EqualBins::Range;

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

/// `find` gives the bins of any such elements. Bytes have so few values that those are counted
/// first, and only then put in their bins.
Array histogram_of(const Array& x, std::int64_t bins, const Weights& weights, const auto& find) {
  constexpr std::int64_t bytes = 256;
  if (weights || !is_integer(x.dtype()) || itemsize(x.dtype()) > 1 ||
      !node_of(x)->device().granularity().is_large(x.size()))
    return totals_by_bin("histogram", bins, find(x), weights);
  const Array values = arange(bytes, int64, x.device()).astype(x.dtype());
  return totals_by_bin("histogram", bins, find(values),
                       bin_counts("histogram", bytes, x.astype(uint8)));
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
  const Dtype index = itemsize(bins.dtype()) < 4 ? bins.dtype() : index_type(length.value);
  return totals_by_bin("bincount", length.value, bins.astype(index), weights);
}

/// `lower` has all the edges but the last.
Array count_between(const Array& x, const Array& lower, const Array& last, const Weights& weights) {
  // Integers would otherwise be rounded to the edges' type.
  const bool widens =
      !is_float(x.dtype()) && is_float(last.dtype()) && x.device().supports(float64);
  return histogram_of(x, lower.size(), weights, [&](const Array& values) {
    const Array is_within = (widens ? values.astype(float64) : values) <= reshape(last, {});
    return where(is_within, searchsorted(lower, values, Side::right) - 1, -1);
  });
}

Histogram in_equal_bins(const Array& x, const EqualBins& bins, const Weights& weights) {
  check_weights("histogram", x, weights);
  const Array& edges = bins.edges();
  const Array counts =
      fits_whole(edges) && x.size() > 0
          ? histogram_of(x, edges.size() - 1, weights,
                         [&](const Array& values) { return bins.find(values); })
          : count_between(x, slice(edges, {0}, {-1}), slice(edges, {-1}, {edges.size()}), weights);
  return {counts, edges.astype(floating(x.dtype()))};
}

Histogram over_own_range(const Array& x, std::int64_t bins, const Weights& weights) {
  const auto count = [&] { return in_equal_bins(x, EqualBins(x, bins), weights); };
  compile_ahead("histogram", {&x, weights ? &*weights : &x}, [&] { eval(count().counts); });
  return count();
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

Histogram histogram(const Array& x, std::int64_t bins) { return over_own_range(x, bins, {}); }

Histogram histogram(const Array& x, std::int64_t bins, const Array& weights) {
  return over_own_range(x, bins, weights);
}

Histogram histogram(const Array& x, std::int64_t bins, Range range) {
  return in_equal_bins(x, EqualBins(x, bins, range), {});
}

Histogram histogram(const Array& x, std::int64_t bins, Range range, const Array& weights) {
  return in_equal_bins(x, EqualBins(x, bins, range), weights);
}

Histogram histogram(const Array& x, const Array& edges) { return in_given_bins(x, edges, {}); }

Histogram histogram(const Array& x, const Array& edges, const Array& weights) {
  return in_given_bins(x, edges, weights);
}

}  // namespace headroom
