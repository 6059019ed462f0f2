#pragma once

#include <cstdint>
#include <optional>

#include "graph/snapshot.hpp"

namespace headroom::schedule {

/// The coordinates that a kernel runs over.
struct Space {
  Shape shape;
  AxisSet reduced = 0;

  friend bool operator==(const Space&, const Space&) = default;
};

/// The space of the kernel that would store this vertex, without axes of length 1.
Space space_of(const graph::Snapshot& graph, graph::VertexId vertex);

/// The same coordinates, with one axis cut in two.
Space refined(const Space& space, graph::Refinement cut);

/// An array as `count` matrices, each of which is reduced down its columns.
struct Slabs {
  std::int64_t count = 1;
  std::int64_t height = 1;
  std::int64_t width = 1;

  friend bool operator==(const Slabs&, const Slabs&) = default;
};

/// None if a kept axis comes between two of the reduced ones.
std::optional<Slabs> slabs_of(const Shape& shape, AxisSet reduced);

}  // namespace headroom::schedule
