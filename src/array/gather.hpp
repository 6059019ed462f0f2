#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "array/element_kernel.hpp"

namespace headroom {

/// Where along one axis each element of a result comes from.
struct Lookup {
  std::size_t axis = 0;
  /// It has as many axes as the result, and broadcasts to that.
  Array indices;
  /// Takes one of them to an integer position inside the axis.
  std::function<Var(ElementKernel&, const Var&)> position;
};

/// An array with the axes of `x`. On those without a lookup, each element keeps its position.
/// It is lazy if a kernel can have `x` whole, and otherwise takes passes over slabs of `x`.
Array gather(std::string_view operation, const Array& x, std::span<const Lookup> lookups);

/// Whether `gather` could take the axes from this one on as a single axis, with no copy.
bool follow_on_in_table(const Array& x, std::size_t first_axis);

/// 0 to `length - 1`, along one of the axes of `x`, with length 1 on the others.
Array positions_along(const Array& x, std::size_t axis, std::int64_t length);

/// Throws unless they are integers on the device of `x`.
void check_indices(std::string_view operation, const Array& x, const Array& indices);

}  // namespace headroom
