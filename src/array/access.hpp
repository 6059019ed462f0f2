#pragma once

#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <headroom/array.hpp>

#include "graph/node.hpp"

namespace headroom {

/// The one way in behind the public handles.
struct detail::Access {
  static Device handle(runtime::Device& state) { return Device(&state); }
  static runtime::Device& state(Device device) { return *device.state_; }
  static Array handle(graph::NodeRef node) { return Array(std::move(node)); }
  static const graph::NodeRef& node(const Array& array) { return array.node_; }
  // Templates, so that their users alone need the definitions.
  template <class AnyGenerator>
  static auto& generator_state(AnyGenerator& generator) {
    return generator.state_;
  }
  template <class AnyGenerator>
  static auto& origin(AnyGenerator& generator) {
    return generator.origin_;
  }
  template <class AnyDistribution>
  static auto& parameters(AnyDistribution& distribution) {
    return distribution.parameters_;
  }
  template <class AnyDistribution>
  static auto law_and_place(const AnyDistribution& distribution) {
    return std::pair(distribution.law_, distribution.where_);
  }
};

inline runtime::Device& state_of(Device device) { return detail::Access::state(device); }

/// Throws for an array that holds nothing.
const graph::NodeRef& node_of(const Array& array);

/// Whether it is stored on the device, in one buffer.
bool is_at_hand(const graph::Node& node);

/// A node with the same elements in the same order, which spares a copy if it is stored.
graph::NodeRef behind_reshape(const graph::NodeRef& node);

/// A lazy array. Checks its shape and type, and keeps the graph under it bounded.
Array make_array(std::string_view operation, runtime::Device& device, Dtype dtype,
                 const Shape& shape, graph::Operation recipe, std::vector<graph::Input> inputs);

/// An array that already has its elements.
Array make_array(std::string_view operation, Dtype dtype, const Shape& shape,
                 runtime::StorageRef storage);

/// An array whose elements are whatever its memory last held, for kernels that store every one.
Array unwritten(std::string_view operation, runtime::Device& device, Dtype dtype,
                const Shape& shape);

/// A new lazy array with the same elements.
Array copy_of(std::string_view operation, const Array& x);
Array copy_of(const Array& x);

/// `x`, seen through a view of this shape.
Array make_view(std::string_view operation, const Array& x, const Shape& shape,
                const graph::View& view);

/// Each element is its own flat index, plus the word that a replay gives for `first`.
Array positions(runtime::Device& device, const Shape& shape, Cue first = {});

/// The narrowest type in which a kernel can index so many elements. Its arithmetic may wrap.
inline Dtype index_type(std::int64_t size) {
  return std::in_range<std::uint32_t>(size) ? uint32 : int64;
}

/// NumPy's rule. Throws in the name of `operation`.
Shape broadcast_shapes(std::string_view operation, const Shape& a, const Shape& b);

/// Throws unless the node is on that device.
void require_same_device(std::string_view operation, const runtime::Device& device,
                         const graph::Node& node);

}  // namespace headroom
