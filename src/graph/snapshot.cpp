#include "graph/snapshot.hpp"

#include <array>
#include <memory_resource>

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace headroom::graph {
namespace {

/// Finds nodes among a growing list of vertices. Most lists are too short to be worth a table.
class Finder {
 public:
  explicit Finder(const std::vector<Vertex>& vertices) : vertices_(vertices) {}

  VertexId find(const NodeRef& node) {
    if (vertices_.size() <= 64) {
      const auto found = std::ranges::find(vertices_, node, &Vertex::node);
      return found == vertices_.end() ? Edge::none
                                      : static_cast<VertexId>(found - vertices_.begin());
    }
    for (auto id = static_cast<VertexId>(table_.size()); id < vertices_.size(); ++id)
      table_.emplace(vertices_[id].node.get(), id);
    const auto found = table_.find(node.get());
    return found == table_.end() ? Edge::none : found->second;
  }

 private:
  const std::vector<Vertex>& vertices_;
  std::unordered_map<const Node*, VertexId> table_;
};

void find_held(std::vector<Vertex>& vertices, std::pmr::memory_resource& memory) {
  std::pmr::vector<long> references(vertices.size(), 1, &memory);
  for (auto id = static_cast<VertexId>(vertices.size()); id-- > 0;) {
    Vertex& vertex = vertices[id];
    vertex.is_held = vertex.node.use_count() > references[id];
    for (const Edge& edge : vertex.inputs) {
      if (!edge.is_number()) ++references[edge.from];
    }
  }
}

void find_doomed(std::vector<Vertex>& vertices, std::span<const VertexId> roots) {
  for (Vertex& vertex : vertices) vertex.is_doomed = !vertex.is_held;
  for (const VertexId root : roots) vertices[root].is_doomed = true;
  for (auto vertex = vertices.rbegin(); vertex != vertices.rend(); ++vertex) {
    if (vertex->is_doomed) continue;
    for (const Edge& edge : vertex->inputs) {
      if (!edge.is_number()) vertices[edge.from].is_doomed = false;
    }
  }
  for (const VertexId root : roots) vertices[root].is_doomed = false;
}

}  // namespace

Snapshot::Snapshot(std::span<const NodeRef> nodes) {
  struct Visit {
    NodeRef node;
    Node::State state;
    std::vector<Edge> edges;
  };
  std::array<std::byte, 1024> arena;  // NOLINT(*-member-init): most paths never reach the heap
  std::pmr::monotonic_buffer_resource memory(arena.data(), arena.size());
  std::pmr::vector<Visit> path(&memory);
  Finder seen(vertices);
  const auto descend = [&](const NodeRef& node) {
    Visit& visit = path.emplace_back(Visit{node, node->state(), {}});
    visit.edges.reserve(visit.state.inputs.size());
  };

  path.reserve(8);
  vertices.reserve(8);
  for (const NodeRef& root : nodes) {
    if (seen.find(root) == Edge::none) descend(root);
    while (!path.empty()) {
      Visit& visit = path.back();
      if (visit.edges.size() == visit.state.inputs.size()) {
        vertices.push_back(
            {std::move(visit.node), std::move(visit.state.result), std::move(visit.edges)});
        vertices.back().reads = visit.state.reads;
        path.pop_back();
        continue;
      }
      const Input& input = visit.state.inputs[visit.edges.size()];
      const VertexId known = input.node ? seen.find(input.node) : Edge::none;
      if (input.node && known == Edge::none) {
        descend(input.node);
      } else {
        visit.edges.push_back({known, input.number, input.cue});
      }
    }
    roots.push_back(seen.find(root));
  }
  find_held(vertices, memory);
  find_doomed(vertices, roots);
}

std::uint64_t Snapshot::doomed_bytes() const {
  std::uint64_t bytes = 0;
  for (const Vertex& vertex : vertices) {
    // Beyond its node and this snapshot, an evaluation that is under way may hold the storage.
    if (vertex.is_doomed && vertex.storage.use_count() == 2 && vertex.storage->is_resident())
      bytes += vertex.storage->bytes();
  }
  return bytes;
}

}  // namespace headroom::graph
