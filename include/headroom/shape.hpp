#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <limits>
#include <ranges>
#include <type_traits>

namespace headroom {

/// The most axes an array can have.
inline constexpr std::size_t max_ndim = 16;

/// One 64-bit integer for each axis, built from any mix of integer types: `{rows, 3}`.
class Indices {
 public:
  /// Accepts any integer type without a narrowing error.
  struct Item {
    template <std::integral T>
    constexpr Item(T item) : value(static_cast<std::int64_t>(item)) {
      if (std::is_unsigned_v<T> && value < 0) value = std::numeric_limits<std::int64_t>::max();
    }
    std::int64_t value;
  };
  using value_type = std::int64_t;
  using const_iterator = const std::int64_t*;

  Indices() = default;
  Indices(std::initializer_list<Item> items) {
    for (const Item item : items) push_back(item.value);
  }
  template <std::ranges::input_range Range>
    requires std::integral<std::ranges::range_value_t<Range>>
  Indices(const Range& items) {
    for (const Item item : items) push_back(item.value);
  }

  /// Throws past `max_ndim` items.
  void push_back(std::int64_t item) {
    if (size_ == max_ndim) throw_too_long();
    items_[size_++] = item;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  std::int64_t operator[](std::size_t axis) const { return items_[axis]; }
  std::int64_t& operator[](std::size_t axis) { return items_[axis]; }
  [[nodiscard]] std::int64_t front() const { return items_[0]; }
  [[nodiscard]] std::int64_t back() const { return items_[size_ - 1]; }
  [[nodiscard]] const std::int64_t* begin() const { return items_.data(); }
  [[nodiscard]] const std::int64_t* end() const { return items_.data() + size_; }
  std::int64_t* begin() { return items_.data(); }
  std::int64_t* end() { return items_.data() + size_; }

  friend bool operator==(const Indices& a, const Indices& b) { return std::ranges::equal(a, b); }

 private:
  [[noreturn]] static void throw_too_long();

  std::array<std::int64_t, max_ndim> items_{};
  std::size_t size_ = 0;
};

/// Axis numbers. Negative ones count from the last axis.
using Axes = Indices;

/// The length of each axis. A single integer is a 1-D shape.
class Shape : public Indices {
 public:
  using Indices::Indices;
  Shape() = default;
  Shape(const Indices& lengths) : Indices(lengths) {}
  template <std::integral T>
  Shape(T length) : Indices{length} {}
};

/// Prints as NumPy does: `(2, 3)`, `(5,)`, `()`.
std::ostream& operator<<(std::ostream& out, const Indices& indices);

}  // namespace headroom
