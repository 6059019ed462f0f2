#include "exec/evaluate.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "exec/admission.hpp"
#include "exec/run.hpp"
#include "graph/snapshot.hpp"
#include "schedule/schedule.hpp"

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

/// The exact figures, counting as leaves only those that no array refers to any more.
Backlog measure(const graph::Snapshot& snapshot, std::uint64_t origin) {
  Backlog exact{.origin = origin};
  for (const Vertex& vertex : snapshot.vertices) {
    if (!vertex.storage) {
      exact.weight += vertex.node->weight();
    } else if (!vertex.is_held) {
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

/// One kernel gives all of a `map`'s results, so those still in use are stored together.
std::vector<NodeRef> with_siblings(std::span<const NodeRef> nodes) {
  std::vector<NodeRef> all(nodes.begin(), nodes.end());
  for (const NodeRef& node : nodes) {
    const auto* apply = node->as<graph::Apply>();
    if (apply == nullptr || !apply->siblings) continue;
    for (const std::weak_ptr<graph::Node>& sibling : *apply->siblings) {
      if (NodeRef alive = sibling.lock()) all.push_back(std::move(alive));
    }
  }
  return all;
}

}  // namespace

void evaluate(std::span<const NodeRef> nodes) {
  runtime::Device& device = nodes.front()->device();
  for (const NodeRef& node : nodes) {
    if (!node->is_stored()) check_possible(device, node->bytes(), node->name());
  }
  graph::Snapshot snapshot(with_siblings(nodes));
  runtime::Plan plan = schedule::make_plan(snapshot, {device.capacity(), device.granularity()});

  // From here each array is held only until its last reader has run, so that a long plan reuses
  // its buffers as it goes.
  std::vector<runtime::StorageRef> slots(snapshot.vertices.size());
  std::vector<NodeRef> outputs(slots.size());
  std::vector<std::size_t> last_step(slots.size());
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    for (const runtime::Slot slot : plan.steps[i].outputs)
      outputs[slot] = snapshot.vertices[slot].node;
    for (const runtime::Command& command : plan.steps[i].commands) {
      for (const runtime::Binding binding : command.buffers) {
        if (binding.slot != runtime::Binding::scratch) last_step[binding.slot] = i;
      }
    }
  }
  for (std::size_t slot = 0; slot < slots.size(); ++slot) {
    slots[slot] = std::move(snapshot.vertices[slot].storage);
    snapshot.vertices[slot].node->note_fused();
  }
  snapshot.vertices.clear();

  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    const runtime::Step& step = plan.steps[i];
    for (const runtime::Slot slot : step.outputs) {
      slots[slot] = std::make_shared<runtime::Storage>(device, outputs[slot]->bytes());
    }
    run_step(device, step, plan.parameters, slots);
    for (const runtime::Slot slot : step.outputs)
      std::exchange(outputs[slot], nullptr)->set_result(slots[slot]);
    for (std::size_t slot = 0; slot < slots.size(); ++slot) {
      if (last_step[slot] == i) slots[slot] = nullptr;
    }
  }
}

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
  if (!cut.empty()) evaluate(cut);
}

}  // namespace headroom::exec
