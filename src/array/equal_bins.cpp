#include "array/equal_bins.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include <headroom/control.hpp>
#include <headroom/creation.hpp>
#include <headroom/math.hpp>
#include <headroom/reductions.hpp>
#include <headroom/views.hpp>

#include "array/access.hpp"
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

using Range = EqualBins::Range;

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

/// Gives a value a *place*, counted in bins, that keeps the order of values. If each edge's place
/// is within a half of its number, only the edge that is nearest to a value's place can be in
/// doubt.
struct Scale {
  Array first;
  Array last;
  Array bins_per_unit;
  /// Whether rounding has left the edges that close. None if it is certain.
  std::optional<Array> is_faithful;
};

/// From here on floats are whole numbers, and their bits count up.
double first_whole(Dtype real) { return real == float32 ? 0x1p23 : 0x1p52; }

/// Modulo 2^32, for a float from 0 to that. For any other it gives anything. `astype` would take
/// several times as long, to look after those.
Var nearest_whole_number(const Var& x) {
  const double rounder = first_whole(x.dtype());
  trace::Tracer& tracer = trace::Tracer::current();
  const auto low_bits = [&](const Var& y) {
    return tracer.make(bits_of(tracer.read(y))).astype(uint32);
  };
  return low_bits(x + rounder) - low_bits(Var(rounder, x.dtype()));
}

Scale measured_scale(const Array& edges) {
  const std::int64_t bins = edges.size() - 1;
  const Array wide = edges.astype(widened(edges.dtype()));
  const Array first = reshape(slice(wide, {0}, {1}), {});
  const Array last = reshape(slice(wide, {bins}, {bins + 1}), {});
  const Array bins_per_unit = static_cast<double>(bins) / (last - first);
  const Array numbers = positions(node_of(edges)->device(), bins + 1).astype(wide.dtype());
  const Array errors = abs((wide - first) * bins_per_unit - numbers);
  const bool can_round = static_cast<double>(bins) < first_whole(wide.dtype());
  return {first, last, bins_per_unit, all(errors < 0.5) & can_round};
}

/// It takes no launch. None unless the bins are so wide that rounding the edges moves them by at
/// most a third of one, and computing a place by a tenth, with no float32 near its limits.
std::optional<Scale> certain_scale(const Array& edges, Range range) {
  const Dtype type = edges.dtype();
  const auto epsilon = [](Dtype of) {
    return of == float16 ? 0x1p-10 : of == float32 ? 0x1p-23 : 0x1p-52;
  };
  const auto rounded = [&](double x) { return to_scalar(convert(x, type), type).as<double>(); };
  const double first = rounded(range.first);
  const double last = rounded(range.second);
  const double width = (last - first) / static_cast<double>(edges.size() - 1);
  const double size =
      std::max({std::abs(first), std::abs(last), type == float16 ? 0x1p-14 : 1e-20});
  if (size > 1e30 || width < (4 * epsilon(type) + 32 * epsilon(widened(type))) * size)
    return std::nullopt;
  const auto number = [&](double x) { return full({}, x, widened(type), edges.device()); };
  return Scale{number(first), number(last), number(1 / width), std::nullopt};
}

}  // namespace

EqualBins::EqualBins(const Array& x, std::int64_t count) : edges_(edges_around(x, count)) {}

EqualBins::EqualBins(const Array& x, std::int64_t count, Range range)
    : edges_(edges_over(range, count, edge_type(x), x.device())), range_(range) {}

Array EqualBins::find(const Array& x) const {
  const std::int64_t bins = edges_.size() - 1;
  const std::optional<Scale> certain = range_ ? certain_scale(edges_, *range_) : std::nullopt;
  const Scale scale = certain ? *certain : measured_scale(edges_);
  claim_room_for(edges_);

  ElementKernel kernel("histogram");
  const Buffer table = kernel.read(edges_);
  const Var first = kernel.element_of(scale.first);
  const Var value = kernel.element_of(x).astype(first.dtype());
  const auto edge = [&](const Var& i) { return trace::load_at(table, i).astype(first.dtype()); };
  const Var place = (value - first) * kernel.element_of(scale.bins_per_unit);
  const Var nearest = minimum(nearest_whole_number(place), kernel.number(bins - 1, uint32));
  Var bin = nearest - (value < edge(nearest)).astype(uint32);
  if (scale.is_faithful) {
    when(!kernel.element_of(*scale.is_faithful), [&] {
      bin = count_leading(kernel, bins, x, [&](const Var& i) { return edge(i) <= value; }) - 1;
    });
  }
  const Var is_within = first <= value && value <= kernel.element_of(scale.last);
  return kernel.map(where(is_within, bin, kernel.number(bins, uint32)));
}

}  // namespace headroom
