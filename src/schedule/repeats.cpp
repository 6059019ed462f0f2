#include "schedule/repeats.hpp"

#include <algorithm>
#include <memory>
#include <numeric>
#include <vector>

namespace headroom::schedule {
namespace {

using graph::Edge;
using graph::Vertex;
using graph::VertexId;

bool is_lazy_reduction(const Vertex& vertex) {
  return !vertex.storage && vertex.node->as<graph::Reduce>() != nullptr && !vertex.node->is_scan();
}

/// To the same inputs. A reduction's shape only says whether it keeps its axes.
bool do_the_same(const graph::Node& a, const graph::Node& b) {
  const auto* fold = a.as<graph::Reduce>();
  const auto* other_fold = b.as<graph::Reduce>();
  if (fold != nullptr && other_fold != nullptr) {
    return fold->reduction == other_fold->reduction && fold->axes == other_fold->axes &&
           !a.is_scan() && !b.is_scan();
  }
  const auto* map = a.as<graph::Apply>();
  const auto* other_map = b.as<graph::Apply>();
  return map != nullptr && other_map != nullptr && map->function == other_map->function &&
         map->output == other_map->output && a.shape() == b.shape();
}

/// For each vertex, the first that is sure to have its elements. One that takes a host number is
/// its own, since a schedule is used again with other numbers.
std::vector<VertexId> originals_of(const std::vector<Vertex>& all) {
  std::vector<VertexId> originals(all.size());
  std::iota(originals.begin(), originals.end(), 0);
  const auto broadcast_alike = [&](const Edge& a, const Edge& b) {
    return originals[a.from] == originals[b.from] &&
           all[a.from].node->shape() == all[b.from].node->shape();
  };
  // The originals that take each original as their first input.
  std::vector<std::vector<VertexId>> users(all.size());
  for (VertexId id = 0; id < all.size(); ++id) {
    const Vertex& vertex = all[id];
    if (vertex.inputs.empty() || std::ranges::any_of(vertex.inputs, &Edge::is_number)) continue;
    std::vector<VertexId>& earlier = users[originals[vertex.inputs.front().from]];
    const auto original = std::ranges::find_if(earlier, [&](VertexId other) {
      return do_the_same(*all[other].node, *vertex.node) &&
             std::ranges::equal(all[other].inputs, vertex.inputs, broadcast_alike);
    });
    originals[id] = original != earlier.end() ? *original : earlier.emplace_back(id);
  }
  return originals;
}

/// Whether each vertex may outlive the evaluation, under an array that stays lazy. Unless such a
/// reduction gets its own result, it keeps its input alive.
std::vector<bool> may_outlive(const graph::Snapshot& graph) {
  std::vector<bool> outlives(graph.vertices.size());
  for (auto id = static_cast<VertexId>(outlives.size()); id-- > 0;) {
    const Vertex& vertex = graph.vertices[id];
    if (vertex.is_held) outlives[id] = true;
    if (!outlives[id] || is_lazy_reduction(vertex) || std::ranges::count(graph.roots, id) > 0)
      continue;
    for (const Edge& edge : vertex.inputs) {
      if (!edge.is_number()) outlives[edge.from] = true;
    }
  }
  return outlives;
}

}  // namespace

graph::Snapshot without_repeated_reductions(graph::Snapshot graph) {
  if (std::ranges::count_if(graph.vertices, is_lazy_reduction) < 2) return graph;
  const std::vector<VertexId> originals = originals_of(graph.vertices);
  const std::vector<bool> outlives = may_outlive(graph);
  for (VertexId id = 0; id < originals.size(); ++id) {
    Vertex& vertex = graph.vertices[id];
    if (!is_lazy_reduction(vertex) || originals[id] == id || outlives[id]) continue;
    const graph::Node& repeat = *vertex.node;
    vertex.inputs = {{.from = originals[id]}};
    vertex.node = std::make_shared<graph::Node>(
        repeat.name(), repeat.device(), repeat.dtype(), repeat.shape(),
        graph::Reindex{graph::contiguous(repeat.shape())}, std::vector<graph::Input>{});
  }
  return graph;
}

}  // namespace headroom::schedule
