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

/// A reduction's shape is left out, since that only says whether it keeps its axes.
bool have_same_operation(const graph::Node& a, const graph::Node& b) {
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
  // The same elements in another shape would broadcast another way.
  const auto is_same_input = [&](const Edge& a, const Edge& b) {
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
      return have_same_operation(*all[other].node, *vertex.node) &&
             std::ranges::equal(all[other].inputs, vertex.inputs, is_same_input);
    });
    originals[id] = original != earlier.end() ? *original : earlier.emplace_back(id);
  }
  return originals;
}

}  // namespace

std::vector<Repeat> merge_repeated_reductions(graph::Snapshot& graph) {
  if (std::ranges::count_if(graph.vertices, is_lazy_reduction) < 2) return {};
  const std::vector<VertexId> originals = originals_of(graph.vertices);
  std::vector<Repeat> repeats;
  for (VertexId id = 0; id < originals.size(); ++id) {
    Vertex& vertex = graph.vertices[id];
    if (!is_lazy_reduction(vertex) || originals[id] == id) continue;
    repeats.push_back({id, originals[id]});
    const graph::Node& repeat = *vertex.node;
    vertex.inputs = {{.from = originals[id]}};
    vertex.node = std::make_shared<graph::Node>(
        repeat.name(), repeat.device(), repeat.dtype(), repeat.shape(),
        graph::Reindex{graph::contiguous(repeat.shape())}, std::vector<graph::Input>{});
  }
  return repeats;
}

}  // namespace headroom::schedule
