#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <ranges>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include <headroom/detail/access.hpp>
#include <headroom/device.hpp>
#include <headroom/dtype.hpp>
#include <headroom/shape.hpp>

namespace headroom {

/// An n-dimensional array on a device.
///
/// Arrays are values: copies are cheap and never see each other's later changes. They are lazy:
/// an expression runs, fused, when its elements are read or `eval` asks for it.
class Array {
 public:
  /// Holds nothing until assigned; any other use throws.
  Array() = default;

  [[nodiscard]] const Shape& shape() const;
  /// The length of one axis. A negative axis counts from the last.
  [[nodiscard]] std::int64_t shape(int axis) const;
  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] int ndim() const;
  [[nodiscard]] Dtype dtype() const;
  [[nodiscard]] Device device() const;

  [[nodiscard]] Array to(Device device) const;

  /// Floats saturate into integers, and NaN becomes 0. Integers wrap into narrower ones.
  [[nodiscard]] Array astype(Dtype dtype) const;

  // The reads below wait for the device. They give row-major order, and convert on the host,
  // as `astype` would, when `T` is not the array's type.

  /// The only element.
  template <Number T>
  [[nodiscard]] T item() const {
    T value{};
    read("item", &value, 1, dtype_of<T>);
    return value;
  }

  template <Number T>
  [[nodiscard]] std::vector<T> to_vector() const {
    // std::vector<bool> packs its bits, so it is filled from bytes.
    using Stored = std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>;
    std::vector<Stored> values(host_size(sizeof(T)));
    read("to_vector", values.data(), values.size(), dtype_of<T>);
    if constexpr (std::same_as<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

  /// Fills a span, or any contiguous range, of exactly `size()` numbers.
  template <std::ranges::contiguous_range Range>
    requires Number<std::ranges::range_value_t<Range>>
  void copy_to(Range&& values) const {
    read("copy_to", std::ranges::data(values), std::ranges::size(values),
         dtype_of<std::ranges::range_value_t<Range>>);
  }

 private:
  friend detail::Access;
  explicit Array(std::shared_ptr<graph::Node> node) : node_(std::move(node)) {}

  /// `size()`, once it is known that the host has room for that many items.
  [[nodiscard]] std::size_t host_size(std::size_t item_bytes) const;
  void read(const char* operation, void* values, std::size_t count, Dtype as) const;

  std::shared_ptr<graph::Node> node_;
};

/// Prints in NumPy's style. Long axes show only their ends.
std::ostream& operator<<(std::ostream& out, const Array& array);

/// Starts computing the arrays, sharing their work, and does not wait for a GPU.
void eval(std::span<const Array> arrays);

template <std::same_as<Array>... Arrays>
void eval(const Arrays&... arrays) {
  if constexpr (sizeof...(Arrays) == 1) {
    eval(std::span<const Array>(&arrays..., 1));
  } else {
    const std::array<Array, sizeof...(Arrays)> all{arrays...};
    eval(std::span<const Array>(all));
  }
}

template <std::convertible_to<const Array&>... Arrays>
void eval(const std::tuple<Arrays...>& arrays) {
  std::apply([](const auto&... each) { eval(each...); }, arrays);
}

}  // namespace headroom
