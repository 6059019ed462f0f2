#include "graph/census.hpp"

#include <algorithm>
#include <mutex>

#include "base/bytes.hpp"
#include "base/immortal.hpp"

namespace headroom::graph {
namespace {

struct Roll {
  std::mutex mutex;
  std::vector<std::weak_ptr<Node>> nodes;
  /// The length at which the dead are next struck off.
  std::size_t prune_at = 0;
};

Roll& roll() {
  static const Immortal<Roll> instance;
  return *instance;
}

}  // namespace

void enrol(const NodeRef& node) {
  if (std::max(node->bytes(), node->backlog().leaf_bytes) < 16 * kib || node->recording() != 0)
    return;
  auto& [mutex, nodes, prune_at] = roll();
  const std::lock_guard lock(mutex);
  if (nodes.size() >= prune_at) {
    std::erase_if(nodes, [](const std::weak_ptr<Node>& each) { return each.expired(); });
    prune_at = 2 * nodes.size() + 8;
  }
  nodes.push_back(node);
}

std::vector<std::weak_ptr<Node>> census() {
  const std::lock_guard lock(roll().mutex);
  return roll().nodes;
}

}  // namespace headroom::graph
