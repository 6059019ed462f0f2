#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <ranges>
#include <span>
#include <vector>

#include <headroom/array.hpp>
#include <headroom/scalar.hpp>

namespace headroom {

namespace detail {
Array upload(const void* values, std::size_t count, Dtype dtype, const Shape& shape, Device device);
}

template <class Range>
concept NumberRange = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
                      Number<std::ranges::range_value_t<Range>>;

/// Copies `values`, in row-major order, to the device. The array keeps their type.
template <NumberRange Range>
Array array(const Range& values, const Shape& shape, Device device = default_device()) {
  return detail::upload(std::ranges::data(values), std::ranges::size(values),
                        dtype_of<std::ranges::range_value_t<Range>>, shape, device);
}
template <NumberRange Range>
Array array(const Range& values) {
  return array(values, Shape(std::ranges::size(values)));
}
template <Number T>
Array array(std::initializer_list<T> values, const Shape& shape, Device device = default_device()) {
  return array(std::span(values), shape, device);
}
template <Number T>
Array array(std::initializer_list<T> values) {
  return array(std::span(values));
}
Array array(const std::vector<bool>& values, const Shape& shape, Device device = default_device());
Array array(const std::vector<bool>& values);

// The arrays below take no memory until they are evaluated. Where no type is given, it is bool,
// int64 or float32, by the kind of the numbers.

Array zeros(const Shape& shape, Dtype dtype = float32, Device device = default_device());
Array ones(const Shape& shape, Dtype dtype = float32, Device device = default_device());
Array full(const Shape& shape, Scalar value, std::optional<Dtype> dtype = {},
           Device device = default_device());

Array zeros_like(const Array& x);
Array ones_like(const Array& x);
Array full_like(const Array& x, Scalar value);

/// `start`, `start + step`, ... up to but not including `stop`.
Array arange(Scalar start, Scalar stop, Scalar step, std::optional<Dtype> dtype = {},
             Device device = default_device());
Array arange(Scalar start, Scalar stop, std::optional<Dtype> dtype = {},
             Device device = default_device());
Array arange(Scalar stop, std::optional<Dtype> dtype = {}, Device device = default_device());

/// `count` evenly spaced values from `start` to `stop`, both included.
Array linspace(double start, double stop, std::int64_t count = 50, Dtype dtype = float32,
               Device device = default_device());

/// The n x n identity matrix.
Array eye(std::int64_t n, Dtype dtype = float32, Device device = default_device());

}  // namespace headroom
