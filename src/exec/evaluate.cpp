#include "exec/evaluate.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "exec/admission.hpp"
#include "exec/room.hpp"
#include "exec/run.hpp"
#include "graph/snapshot.hpp"
#include "schedule/schedule.hpp"

namespace headroom::exec {
namespace {

using graph::NodeRef;
using runtime::Slot;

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

/// Runs one plan once. Each array is held only until its last reader has run, so that a long plan
/// reuses its buffers as it goes.
class Evaluation {
 public:
  explicit Evaluation(std::span<const NodeRef> nodes) : device_(nodes.front()->device()) {
    graph::Snapshot snapshot(with_siblings(nodes));
    plan_ = schedule::make_plan(snapshot, {device_.capacity(), device_.granularity()});
    storage_.resize(snapshot.vertices.size());
    slots_.resize(storage_.size());
    for (std::size_t i = 0; i < plan_.steps.size(); ++i) {
      for (const Slot slot : plan_.steps[i].outputs)
        slots_[slot].output = snapshot.vertices[slot].node;
      for (const runtime::Command& command : plan_.steps[i].commands) {
        for (const runtime::Binding binding : command.buffers) {
          if (binding.slot != runtime::Binding::scratch) slots_[binding.slot].last_step = i;
        }
      }
    }
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
      graph::Vertex& vertex = snapshot.vertices[slot];
      storage_[slot] = std::move(vertex.storage);
      // With several roots, another might still lead to it.
      slots_[slot].is_doomed = vertex.is_doomed && snapshot.roots.size() == 1;
      slots_[slot].reads = vertex.reads;
      vertex.node->note_fused();
    }
  }

  void run() {
    for (std::size_t i = 0; i < plan_.steps.size(); ++i) {
      run(plan_.steps[i]);
      for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
        if (slots_[slot].last_step == i) storage_[slot] = nullptr;
      }
    }
  }

 private:
  struct SlotState {
    /// The node that a step will store here.
    NodeRef output;
    std::size_t last_step = 0;
    bool is_doomed = false;
    std::uint32_t reads = 0;
  };
  struct ReleaseClaim {
    void operator()(graph::Node* node) const { node->release_claim(); }
  };

  void run(const runtime::Step& step) {
    for (const Slot slot : step.outputs) {
      storage_[slot] = std::make_shared<runtime::Storage>(device_, slots_[slot].output->bytes());
    }
    const Slot first = step.outputs.front();
    const NodeRef node = slots_[first].output;
    std::unique_ptr<graph::Node, ReleaseClaim> claim;
    const std::optional<Slot> donor = find_donor(step);
    if (donor && permit_.acquire() && node->claim(slots_[first].reads)) {
      claim.reset(node.get());
      storage_[first]->place(0, storage_[*donor]->lease(0));
    } else {
      permit_.release();
    }
    run_step(device_, step, plan_.parameters, storage_);
    for (const Slot slot : step.outputs)
      std::exchange(slots_[slot].output, nullptr)->set_result(storage_[slot]);
  }

  /// An input that dies with the last step, and whose buffer can take that step's result.
  [[nodiscard]] std::optional<Slot> find_donor(const runtime::Step& step) const {
    if (&step != &plan_.steps.back() || step.overwritable.empty()) return std::nullopt;
    const Slot output = step.outputs.front();
    // Bringing in a file may have to make room, which must not happen under a claim.
    for (const auto [slot, segment] : step.commands.front().buffers) {
      if (slot != output && !storage_[slot]->lease(segment)) return std::nullopt;
    }
    const auto donor = std::ranges::find_if(step.overwritable, [&](Slot slot) {
      // Only its node and this evaluation hold the storage.
      return slots_[slot].is_doomed && storage_[slot].use_count() == 2 &&
             storage_[slot]->bytes() == storage_[output]->bytes();
    });
    return donor == step.overwritable.end() ? std::nullopt : std::optional(*donor);
  }

  runtime::Device& device_;
  OverwritePermit permit_;
  runtime::Plan plan_;
  std::vector<runtime::StorageRef> storage_;
  std::vector<SlotState> slots_;
};

}  // namespace

void evaluate(std::span<const NodeRef> nodes) {
  for (const NodeRef& node : nodes) {
    if (!node->is_stored()) check_possible(node->device(), node->bytes(), node->name());
  }
  Evaluation(nodes).run();
}

}  // namespace headroom::exec
