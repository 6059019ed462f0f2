#include "graph/snapshot.hpp"

#include <array>
#include <memory_resource>

#include <unordered_map>
#include <utility>

namespace headroom::graph {
namespace {

void find_held(std::vector<Vertex>& vertices) {
  std::vector<long> references(vertices.size(), 1);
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
  std::array<std::byte, 2048> arena;  // NOLINT(*-member-init): most graphs never reach the heap
  std::pmr::monotonic_buffer_resource memory(arena.data(), arena.size());
  std::pmr::unordered_map<const Node*, VertexId> seen(&memory);
  std::pmr::vector<Visit> path(&memory);
  const auto descend = [&](const NodeRef& node) {
    Visit visit{node, node->state(), {}};
    visit.edges.reserve(visit.state.inputs.size());
    path.push_back(std::move(visit));
  };

  vertices.reserve(8);
  for (const NodeRef& root : nodes) {
    if (!seen.contains(root.get())) descend(root);
    while (!path.empty()) {
      Visit& visit = path.back();
      if (visit.edges.size() == visit.state.inputs.size()) {
        seen.emplace(visit.node.get(), vertices.size());
        vertices.push_back(
            {std::move(visit.node), std::move(visit.state.result), std::move(visit.edges)});
        vertices.back().reads = visit.state.reads;
        path.pop_back();
        continue;
      }
      const Input& input = visit.state.inputs[visit.edges.size()];
      if (!input.node) {
        visit.edges.push_back({Edge::none, input.number, input.cue});
      } else if (const auto found = seen.find(input.node.get()); found != seen.end()) {
        visit.edges.push_back({found->second});
      } else {
        descend(input.node);
      }
    }
    roots.push_back(seen.at(root.get()));
  }
  find_held(vertices);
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
