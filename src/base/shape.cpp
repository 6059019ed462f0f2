#include "base/shape.hpp"

#include <numeric>
#include <ostream>

#include <fmt/ranges.h>

#include "base/fail.hpp"

namespace headroom {

void Indices::throw_too_long() {
  fail("an array can have at most {} axes; merge some of them with reshape", max_ndim);
}

std::string to_string(const Indices& indices) {
  return fmt::format("({}{})", fmt::join(indices, ", "), indices.size() == 1 ? "," : "");
}

std::ostream& operator<<(std::ostream& out, const Indices& indices) {
  return out << to_string(indices);
}

void check_shape(std::string_view operation, const Shape& shape, Dtype dtype) {
  auto bytes = static_cast<std::int64_t>(itemsize(dtype));
  for (const std::int64_t length : shape) {
    if (length < 0) fail("{}: the shape {} has a negative length", operation, to_string(shape));
    // Empty axes are passed over, so that no stride can overflow either.
    if (length > 0 && __builtin_mul_overflow(bytes, length, &bytes)) {
      fail("{}: the shape {} is too large: its size in bytes as {} overflows 64 bits", operation,
           to_string(shape), dtype);
    }
  }
}

std::size_t resolve_axis(std::string_view operation, std::int64_t axis, std::size_t ndim) {
  const auto count = static_cast<std::int64_t>(ndim);
  if (axis < -count || axis >= count) {
    fail("{}: axis {} is out of range for an array with {} {}", operation, axis, ndim,
         ndim == 1 ? "axis" : "axes");
  }
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

Axes all_axes(const Shape& shape) {
  Axes axes = shape;
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

AxisSet resolve_axes(std::string_view operation, const Axes& axes, std::size_t ndim) {
  AxisSet set = 0;
  for (const std::int64_t given : axes) {
    const std::size_t axis = resolve_axis(operation, given, ndim);
    if (contains(set, axis)) {
      fail("{}: axis {} is repeated in {}", operation, axis, to_string(axes));
    }
    set |= 1U << axis;
  }
  return set;
}

}  // namespace headroom
