#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <span>

#include <headroom/indexing.hpp>
#include <headroom/math.hpp>
#include <headroom/views.hpp>

#include "array/access.hpp"
#include "array/gather.hpp"
#include "base/fail.hpp"
#include "trace/indexing.hpp"

namespace headroom {
namespace {

/// Whether the CPU would spend long on checking each index again for each element of its row. As an
/// array of their own, the checked indices are stored like anything costly that is broadcast.
bool is_worth_checking_apart(const Array& x, const Array& indices, std::size_t axis) {
  std::int64_t row = 1;
  for (std::size_t other = 0; other < x.shape().size(); ++other)
    row *= other != axis && indices.shape()[other] == 1 ? x.shape()[other] : 1;
  runtime::Device& device = node_of(x)->device();
  return device.capacity().runs_tiles && x.size() > 0 && row >= 2 &&
         indices.size() <= std::numeric_limits<std::int64_t>::max() / row &&
         indices.size() * row >= device.granularity().unrolled_elements;
}

Array look_up(std::string_view operation, const Array& x, const Array& indices, std::size_t axis) {
  check_indices(operation, x, indices);
  const std::int64_t length = x.shape()[axis];
  const auto checked = [&](ElementKernel& kernel, const Var& index) {
    return trace::checked_position(
        operation, index, kernel.number(length, trace::type_for_checking(index.dtype(), length)),
        trace::Negative::counts_from_the_end);
  };
  if (!is_worth_checking_apart(x, indices, axis))
    return gather(operation, x, std::array{Lookup{axis, indices, checked}});

  const Dtype type = length <= std::numeric_limits<std::uint32_t>::max() ? uint32 : uint64;
  const Array places = [&] {
    ElementKernel kernel(operation);
    return kernel.map(checked(kernel, kernel.element_of(indices)).astype(type));
  }();
  // A failed check leaves anything in its place.
  const auto clamped = [&](ElementKernel& kernel, const Var& place) {
    return minimum(place, kernel.number(length - 1, type));
  };
  return gather(operation, x, std::array{Lookup{axis, places, clamped}});
}

}  // namespace

Array take(const Array& x, const Array& indices) { return take(ravel(x), indices, 0); }

Array take(const Array& x, const Array& indices, int axis) {
  const std::size_t along = resolve_axis("take", axis, x.shape().size());
  Shape column = x.shape();
  std::ranges::fill(column, 1);
  column[along] = indices.size();

  const std::span lengths(x.shape().begin(), x.shape().size());
  Shape shape = lengths.first(along);
  for (const std::int64_t length : indices.shape()) shape.push_back(length);
  for (const std::int64_t length : lengths.subspan(along + 1)) shape.push_back(length);
  return reshape(look_up("take", x, reshape(indices, column), along), shape);
}

Array take_along_axis(const Array& x, const Array& indices, int axis) {
  const std::size_t along = resolve_axis("take_along_axis", axis, x.shape().size());
  if (indices.ndim() != x.ndim()) {
    fail(
        "take_along_axis: the indices have shape {}, but need as many axes as the array, of shape "
        "{}; add them with expand_dims",
        to_string(indices.shape()), to_string(x.shape()));
  }
  Shape rows = x.shape();
  rows[along] = indices.shape()[along];
  broadcast_shapes("take_along_axis", rows, indices.shape());
  return look_up("take_along_axis", x, indices, along);
}

}  // namespace headroom
