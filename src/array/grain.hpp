#pragma once

#include <cstddef>
#include <optional>

#include <headroom/array.hpp>

#include "graph/view.hpp"

namespace headroom {

/// The order in which the axes of a transposed array lie in memory. A map turns such an input round
/// as it goes, but a kernel that must keep an order of its own would use little of each line.
class Grain {
 public:
  /// None unless `x` is large, and is or is computed from a view whose densest axis is not its
  /// last.
  static std::optional<Grain> across(const Array& x);
  /// The same, given the view that leads to its memory.
  static std::optional<Grain> across(const Array& x, const graph::View& view);

  /// A view with the axes in that order.
  [[nodiscard]] Array follow(const Array& x) const;
  /// Where an axis is in such a view.
  [[nodiscard]] std::size_t place_of(std::size_t axis) const;
  /// Undoes `follow`.
  [[nodiscard]] Array leave(const Array& x) const;

 private:
  explicit Grain(const Axes& order) : order_(order) {}

  Axes order_;
};

}  // namespace headroom
