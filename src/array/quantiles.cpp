#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <headroom/creation.hpp>
#include <headroom/indexing.hpp>
#include <headroom/manipulation.hpp>
#include <headroom/math.hpp>
#include <headroom/operators.hpp>
#include <headroom/reductions.hpp>
#include <headroom/sorting.hpp>
#include <headroom/statistics.hpp>
#include <headroom/views.hpp>

#include "array/access.hpp"
#include "array/patchwork.hpp"
#include "array/rank_selection.hpp"
#include "array/slabs.hpp"
#include "base/dtype.hpp"
#include "base/fail.hpp"

namespace headroom {
namespace {

/// The type to interpolate in.
Dtype real_for(const Array& x) { return widened(floating(x.dtype())); }

/// One number takes no upload.
template <class T>
Array list_of(const std::vector<T>& numbers, Dtype dtype, Device device) {
  if (numbers.size() == 1) return full(1, numbers.front(), dtype, device);
  if (dtype != float32) return array(numbers, numbers.size(), device);
  return array(std::vector<float>(numbers.begin(), numbers.end()), numbers.size(), device);
}

/// The rows of a matrix, as sorting would leave them.
class SortedRows {
 public:
  explicit SortedRows(const Array& rows) : real_(real_for(rows)), rows_(rows) {
    const graph::Node& node = *node_of(rows);
    if (rows.shape(0) == 1 && !fits_whole(node.device(), 3 * node.bytes())) {
      selection_.emplace(rows.astype(real_));
    } else {
      rows_ = sort(rows);
    }
  }

  [[nodiscard]] std::int64_t length() const { return rows_.shape(1); }

  /// Floats, with a column for each rank.
  Array at(const std::vector<std::int64_t>& ranks) {
    if (!selection_) return take(rows_, list_of(ranks, int64, rows_.device()), 1).astype(real_);
    std::vector<double> found(ranks.size());
    std::ranges::transform(ranks, found.begin(), [&](auto rank) { return selection_->at(rank); });
    return expand_dims(list_of(found, real_, rows_.device()), {0});
  }

  /// NaN, if there is one.
  Array last() { return selection_ ? max(rows_, {1}, true).astype(real_) : at({length() - 1}); }

 private:
  Dtype real_;
  Array rows_;
  std::optional<RankSelection> selection_;
};

/// Gives a matrix with as many rows.
using Statistic = std::function<Array(SortedRows&)>;

Array of_rows(const Array& rows, const Statistic& statistic) {
  SortedRows sorted(rows);
  const Array last = sorted.last();
  Array result = where(isnan(last), last, statistic(sorted)).astype(floating(rows.dtype()));
  // Left lazy, it would keep all the sorted elements alive.
  eval(result);
  return result;
}

/// The result has the axes of `leading`, and then those that are not reduced.
Array order_statistic(std::string_view operation, const Array& x, const Axes& axes, bool keepdims,
                      const Shape& leading, const Statistic& statistic) {
  const AxisSet reduced = resolve_axes(operation, axes, x.shape().size());
  Shape shape = leading;
  Axes order;
  std::int64_t row_count = 1;
  for (std::size_t axis = 0; axis < x.shape().size(); ++axis) {
    if (!contains(reduced, axis)) {
      order.push_back(static_cast<std::int64_t>(axis));
      row_count *= x.shape()[axis];
      shape.push_back(x.shape()[axis]);
    } else if (keepdims) {
      shape.push_back(1);
    }
  }
  for (const std::int64_t axis : axes) order.push_back(axis);
  if (x.size() == 0 || element_count(shape) == 0)
    return full(shape, std::numeric_limits<double>::quiet_NaN(), floating(x.dtype()), x.device());

  const Array rows = reshape(transpose(x, order), {row_count, -1});
  runtime::Device& device = node_of(x)->device();
  claim_room_for_scans(x);
  const std::int64_t step =
      fits_whole(device, 3 * x.size() * (itemsize(x.dtype()) + itemsize(uint32)))
          ? row_count
          : std::max<std::int64_t>(slab_elements(device, itemsize(int64)) / rows.shape(1), 1);
  const auto part_from = [=](std::int64_t first) {
    return of_rows(slice(rows, {first}, {first + step}), statistic);
  };
  // Joining holds the parts beside the result, and the slabs need room too.
  const Dtype real = floating(x.dtype());
  if (step < row_count && !fits_whole(device, 3 * element_count(shape) * itemsize(real))) {
    std::vector<std::int64_t> starts;
    for (std::int64_t first = 0; first < row_count; first += step)
      starts.push_back(first * element_count(leading));
    starts.push_back(element_count(shape));
    const Array flat =
        chain(operation, real, std::move(starts), std::array{rows},
              [=](std::size_t i) { return part_from(static_cast<std::int64_t>(i) * step); });
    return reshape(transpose(reshape(flat, {row_count, -1})), shape);
  }
  std::vector<Array> parts;
  for (std::int64_t first = 0; first < row_count; first += step) parts.push_back(part_from(first));
  return reshape(transpose(concatenate(parts)), shape);
}

Array interpolate(SortedRows& sorted, std::span<const double> fractions) {
  const std::int64_t last = sorted.length() - 1;
  std::vector<std::int64_t> below;
  std::vector<std::int64_t> above;
  std::vector<double> shares;
  for (const double fraction : fractions) {
    const double position = fraction * static_cast<double>(last);
    below.push_back(std::min(static_cast<std::int64_t>(position), last));
    above.push_back(std::min(below.back() + 1, last));
    // From the nearer neighbour, so that the result is exact at both.
    const double share = position - std::floor(position);
    shares.push_back(share < 0.5 ? share : share - 1);
  }
  const Array low = sorted.at(below);
  const Array high = sorted.at(above);
  const Array share = list_of(shares, low.dtype(), low.device());
  return where(share < 0, high, low) + (high - low) * share;
}

Array middle(SortedRows& sorted) {
  const std::int64_t length = sorted.length();
  const Array upper = sorted.at({length / 2});
  return length % 2 == 1 ? upper : (sorted.at({length / 2 - 1}) + upper) * 0.5;
}

}  // namespace

Array quantile(const Array& x, const Fractions& q) { return quantile(x, q, all_axes(x.shape())); }

Array quantile(const Array& x, const Fractions& q, const Axes& axes, bool keepdims) {
  for (const double fraction : q.values) {
    if (std::isnan(fraction) || fraction < 0 || fraction > 1)
      fail("quantile: q is {}, but must be from 0 to 1", fraction);
  }
  return order_statistic("quantile", x, axes, keepdims, q.shape,
                         [q](SortedRows& sorted) { return interpolate(sorted, q.values); });
}

Array median(const Array& x) { return median(x, all_axes(x.shape())); }

Array median(const Array& x, const Axes& axes, bool keepdims) {
  return order_statistic("median", x, axes, keepdims, {}, middle);
}

}  // namespace headroom
