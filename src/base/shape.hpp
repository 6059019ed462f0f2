#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <headroom/dtype.hpp>
#include <headroom/shape.hpp>

namespace headroom {

/// As NumPy writes it: "(2, 3)", "(5,)", "()".
std::string to_string(const Indices& indices);

/// The product of a shape that `check_shape` has accepted.
inline std::int64_t element_count(const Indices& shape) {
  std::int64_t count = 1;
  for (const std::int64_t length : shape) count *= length;
  return count;
}

/// Throws if a length is negative, or if the array's size in bytes would overflow.
void check_shape(std::string_view operation, const Shape& shape, Dtype dtype);

/// Takes an axis that may be negative into [0, ndim), or throws.
std::size_t resolve_axis(std::string_view operation, std::int64_t axis, std::size_t ndim);

/// 0, 1, 2 and so on, for each axis of the shape.
Axes all_axes(const Shape& shape);

/// A bit for each axis named. Throws if one is out of range or repeated.
using AxisSet = std::uint32_t;
AxisSet resolve_axes(std::string_view operation, const Axes& axes, std::size_t ndim);

constexpr bool contains(AxisSet axes, std::size_t axis) { return (axes >> axis & 1U) != 0; }

template <class T>
constexpr T ceil_div(T a, T b) {
  return a / b + (a % b != 0 ? 1 : 0);
}

}  // namespace headroom
