#include "exec/backlog.hpp"

#include <algorithm>
#include <vector>

#include "base/bytes.hpp"
#include "exec/evaluate.hpp"
#include "graph/snapshot.hpp"

namespace headroom::exec {
namespace {

using graph::Backlog;
using graph::NodeRef;
using graph::Vertex;

bool pins_too_much(const Backlog& backlog, const graph::Node& node) {
  return backlog.leaves >= 3 && backlog.leaf_bytes > std::max(2 * node.bytes(), 16 * mib);
}

/// Past half the limit, a cut waits for the line of the loop that the last cut fell on, so that
/// a steady loop makes the same kernel every time.
bool is_too_heavy(const Backlog& backlog, const graph::Node& node) {
  return backlog.weight > graph::max_weight ||
         (backlog.weight > graph::max_weight / 2 && node.signature() == backlog.origin);
}

bool takes_room(const runtime::Storage& array) {
  const runtime::Storage::Whereabouts found = array.peek();
  return found.residence ||
         (found.backing && (found.backing->is_spill() ||
                            found.backing->kind() == runtime::Backing::Kind::placeholder));
}

/// The exact figures, counting as leaves only those that no array refers to any more.
Backlog measure(const graph::Snapshot& snapshot, std::uint64_t origin) {
  Backlog exact{.origin = origin};
  for (const Vertex& vertex : snapshot.vertices) {
    if (!vertex.storage) {
      exact.weight += vertex.node->weight();
      if (vertex.node->is_scan())
        exact.scan_bytes = std::max(exact.scan_bytes, vertex.node->bytes());
    } else if (!vertex.is_held && takes_room(*vertex.storage)) {
      ++exact.leaves;
      exact.leaf_bytes += vertex.storage->bytes();
    }
  }
  return exact;
}

/// The node, and the other state of the same loop: arrays still in use that are about as far
/// behind, and would otherwise compute the same history again.
std::vector<NodeRef> frontier(const graph::Snapshot& snapshot, const NodeRef& node) {
  constexpr std::size_t most = 8;
  std::vector<NodeRef> nodes{node};
  const auto direct_inputs = snapshot.vertices.back().inputs;
  for (auto id = static_cast<graph::VertexId>(snapshot.vertices.size() - 1);
       id-- > 0 && nodes.size() < most;) {
    const Vertex& vertex = snapshot.vertices[id];
    // The caller still holds the node's own operands, whether or not it will keep them.
    const bool is_operand = std::ranges::count(direct_inputs, id, &graph::Edge::from) > 0;
    if (vertex.is_held && !is_operand && !vertex.storage && vertex.node->size() <= node->size() &&
        vertex.node->backlog().weight > graph::max_weight / 4) {
      nodes.push_back(vertex.node);
    }
  }
  return nodes;
}

}  // namespace

int remaining_weight(const NodeRef& node) { return measure(graph::Snapshot({&node, 1}), 0).weight; }

void keep_bounded(const NodeRef& node) {
  if (node->backlog().weight <= graph::max_weight / 2 && !pins_too_much(node->backlog(), *node))
    return;
  std::vector<NodeRef> cut;
  {
    const graph::Snapshot snapshot({&node, 1});
    const Backlog exact = measure(snapshot, node->backlog().origin);
    node->set_backlog(exact);
    if (is_too_heavy(exact, *node) || pins_too_much(exact, *node)) cut = frontier(snapshot, node);
  }
  if (!cut.empty()) evaluate(cut, IfNoRoom::defer);
}

}  // namespace headroom::exec
