#include "schedule/space.hpp"

namespace headroom::schedule {

std::optional<Slabs> slabs_of(const Shape& shape, AxisSet reduced) {
  Slabs slabs;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!contains(reduced, axis)) {
      (slabs.height > 1 ? slabs.width : slabs.count) *= shape[axis];
    } else if (slabs.width > 1 && shape[axis] > 1) {
      return std::nullopt;
    } else {
      slabs.height *= shape[axis];
    }
  }
  return slabs;
}

Space space_of(const graph::Snapshot& graph, graph::VertexId vertex) {
  const graph::Vertex& output = graph.vertices[vertex];
  const auto* reduce = output.node->as<graph::Reduce>();
  const Shape& shape =
      (reduce != nullptr ? graph.vertices[output.inputs[0].from] : output).node->shape();
  Space space;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (reduce != nullptr && contains(reduce->axes, axis))
      space.reduced |= 1U << space.shape.size();
    space.shape.push_back(shape[axis]);
  }
  return space;
}

Space refined(const Space& space, graph::Refinement cut) {
  Space result;
  for (std::size_t axis = 0; axis < space.shape.size(); ++axis) {
    const auto add = [&](std::int64_t length) {
      if (contains(space.reduced, axis)) result.reduced |= 1U << result.shape.size();
      result.shape.push_back(length);
    };
    if (axis == cut.axis) add(space.shape[axis] / cut.row_length);
    add(axis == cut.axis ? cut.row_length : space.shape[axis]);
  }
  return result;
}

}  // namespace headroom::schedule
