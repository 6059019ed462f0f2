#include "array/searching.hpp"

#include <array>
#include <bit>
#include <cstdint>
#include <limits>

#include <headroom/control.hpp>
#include <headroom/creation.hpp>
#include <headroom/math.hpp>
#include <headroom/sorting.hpp>

#include "array/access.hpp"
#include "array/element_kernel.hpp"
#include "array/patchwork.hpp"
#include "base/dtype.hpp"
#include "base/fail.hpp"
#include "trace/indexing.hpp"

namespace headroom {
namespace {

/// The array that `x` is the start of, if it is only a view, so that it needs no copy.
Array whole_behind(const Array& x) {
  const auto* reindex = node_of(x)->as<graph::Reindex>();
  if (reindex == nullptr || reindex->view != graph::contiguous(x.shape())) return x;
  const graph::Node::State state = node_of(x)->state();
  if (state.result) return x;
  const Array source = detail::Access::handle(state.inputs.front().node);
  return source.size() <= 2 * x.size() && fits_whole(source) ? source : x;
}

Dtype widest_float(Device device) { return device.supports(float64) ? float64 : float32; }

/// Integers would otherwise be rounded to the floats that they meet. NumPy compares in float64.
Array comparable(const Array& values, const Array& sorted) {
  if (is_float(values.dtype()) == is_float(sorted.dtype())) return values;
  return values.astype(widest_float(values.device()));
}

Array search_whole(const Array& sorted, const Array& values, Side side) {
  const Array source = whole_behind(sorted);
  claim_room_for(source);
  ElementKernel kernel("searchsorted");
  const Buffer table = kernel.read(source);
  const Var value = kernel.element_of(values);
  // No comparison with NaN holds, which puts the table's own last. A NaN value follows all the
  // rest.
  const Var is_nan = isnan(value);
  const bool may_be_nan = is_float(values.dtype());
  const Var bound_for_nan = where(is_nan, std::numeric_limits<float>::infinity(),
                                  std::numeric_limits<float>::quiet_NaN());
  const auto comes_before = [&](const Var& i) {
    const Var element = trace::load_at(table, i);
    if (side == Side::right) return element <= value;
    return may_be_nan ? element < value || element <= bound_for_nan : element < value;
  };
  Var rank = count_leading(kernel, sorted.size(), values, comes_before);
  if (side == Side::right) rank = where(is_nan, kernel.number(sorted.size(), rank.dtype()), rank);
  return kernel.map(rank.astype(int64));
}

/// A value's position is the sum of its positions in the slabs.
Array search_in_passes(const Array& sorted, const Array& values, Side side) {
  const std::int64_t most = slab_elements(node_of(sorted)->device(), itemsize(sorted.dtype()));
  Array ranks = zeros(values.shape(), int64, values.device());
  for (const Box& slab : boxes_along(sorted.shape(), 0, sorted.size(), most)) {
    ranks += search_whole(slab.of(sorted), values, side);
    eval(ranks);
  }
  return ranks;
}

}  // namespace

Var count_leading(ElementKernel& kernel, std::int64_t count, const Array& values,
                  const std::function<Var(const Var&)>& passes) {
  const Var size = kernel.number(count, index_type(count));
  // With no loop, a GPU's thread can make several searches at once. That takes a kernel for each
  // power of two, so it is kept for large work.
  runtime::Device& device = node_of(values)->device();
  if (device.capacity().runs_tiles || values.size() < device.granularity().unrolled_elements)
    return trace::count_leading(size, passes);
  const auto power_of_two = std::bit_floor(static_cast<std::uint64_t>(count));
  return trace::count_leading(size, static_cast<std::int64_t>(power_of_two), passes);
}

Array searchsorted(const Array& sorted, const Array& values, Side side) {
  if (sorted.ndim() != 1) {
    fail("searchsorted: the sorted array has shape {}, but must have one axis",
         to_string(sorted.shape()));
  }
  runtime::Device& device = node_of(sorted)->device();
  require_same_device("searchsorted", device, *node_of(values));
  if (sorted.size() == 0 || values.size() == 0)
    return zeros(values.shape(), int64, sorted.device());
  if (const Array exact = comparable(values, sorted); exact.dtype() != values.dtype())
    return searchsorted(sorted, exact, side);
  claim_room_for_scans(sorted);
  claim_room_for_scans(values);
  if (fits_whole(sorted) && claim_room_for(whole_behind(sorted)))
    return search_whole(sorted, values, side);
  if (values.size() <= slab_elements(device, itemsize(int64)))
    return search_in_passes(sorted, values, side);
  return patchwork("searchsorted", int64, values.shape(), std::array{sorted, values},
                   [=](const Box& box) { return search_in_passes(sorted, box.of(values), side); });
}

Array searchsorted(const Array& sorted, Scalar value, Side side) {
  const Kind kind = kind_of(value.held_as());
  // An integer that the array's own type cannot hold still has a position.
  const Dtype dtype = kind != Kind::floating     ? value.held_as()
                      : is_float(sorted.dtype()) ? sorted.dtype()
                                                 : widest_float(sorted.device());
  return searchsorted(sorted, full({}, value, dtype, sorted.device()), side);
}

}  // namespace headroom
