#pragma once

#include <cstddef>
#include <cstdint>

#include "base/extent.hpp"
#include "base/shape.hpp"
#include "graph/view.hpp"

namespace headroom::schedule {

/// Runs of bytes of one length, spaced evenly along any number of axes.
struct Runs {
  Extent first;
  /// For each axis, the innermost first: how many runs, and how many bytes apart.
  Shape counts = {};
  Indices strides = {};

  [[nodiscard]] std::uint64_t bytes() const { return first.bytes * element_count(counts); }

  template <class Visitor>
  void each(Visitor visit) const {
    for (std::int64_t run = 0, count = element_count(counts); run < count; ++run) {
      Extent extent = first;
      std::int64_t rest = run;
      for (std::size_t axis = 0; axis < counts.size(); rest /= counts[axis++])
        extent.offset += rest % counts[axis] * strides[axis];
      visit(extent);
    }
  }
};

/// The part of an array that a tile uses, and how to find its elements once those runs have been
/// laid end to end.
struct Staged {
  Runs runs;
  graph::View view;
};

/// A run passes over unused gaps of up to `longest_gap` bytes.
Staged stage(const Shape& tile, const graph::View& view, std::size_t item_bytes,
             std::size_t longest_gap);

}  // namespace headroom::schedule
