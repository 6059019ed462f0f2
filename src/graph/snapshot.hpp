#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "graph/node.hpp"

namespace headroom::graph {

using VertexId = std::uint32_t;

/// An input of a vertex.
struct Edge {
  static constexpr VertexId none = std::numeric_limits<VertexId>::max();

  VertexId from = none;
  Word number = 0;
  Cue cue = {};

  [[nodiscard]] bool is_number() const { return from == none; }
};

struct Vertex {
  NodeRef node;
  /// Null for a lazy node.
  runtime::StorageRef storage;
  std::vector<Edge> inputs;
  /// Whether anything outside the snapshot refers to the node.
  bool is_held = false;
  /// Whether storing the roots would free it: every way to it leads through them.
  bool is_doomed = false;
  /// See `Node::State`.
  std::uint32_t reads = 0;
};

/// The graph under some nodes as it stood at one moment, which other threads cannot disturb.
/// Each vertex comes after its inputs.
struct Snapshot {
  explicit Snapshot(std::span<const NodeRef> nodes);

  std::vector<Vertex> vertices;
  std::vector<VertexId> roots;

  /// The bytes that storing the roots would free.
  [[nodiscard]] std::uint64_t doomed_bytes() const;
};

}  // namespace headroom::graph
