#include "exec/evaluate.hpp"

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/bytes.hpp"
#include "exec/eviction.hpp"
#include "exec/lowered.hpp"
#include "exec/recorder.hpp"
#include "exec/room.hpp"
#include "exec/run.hpp"
#include "exec/scheduled.hpp"
#include "exec/stream.hpp"
#include "exec/transfer.hpp"
#include "graph/snapshot.hpp"
#include "schedule/lowering.hpp"

namespace headroom::exec {
namespace {

using graph::NodeRef;
using graph::VertexId;
using runtime::StorageRef;
using schedule::Argument;

bool has_siblings(const NodeRef& node) {
  const auto* apply = node->as<graph::Apply>();
  return apply != nullptr && apply->siblings;
}

/// One kernel gives all of a `map`'s results, so those still in use are stored together if they
/// fit.
std::vector<NodeRef> with_siblings(std::span<const NodeRef> nodes) {
  std::vector<NodeRef> all(nodes.begin(), nodes.end());
  for (const NodeRef& node : nodes) {
    if (!has_siblings(node)) continue;
    for (const std::weak_ptr<graph::Node>& sibling : *node->as<graph::Apply>()->siblings) {
      if (NodeRef alive = sibling.lock()) all.push_back(std::move(alive));
    }
  }
  if (all.size() == nodes.size() || Recorder::current() != nullptr) return all;
  std::uint64_t bytes = 0;
  for (const NodeRef& sibling : std::span(all).subspan(nodes.size())) bytes += sibling->bytes();
  if (!could_fit(nodes.front()->device(), bytes)) all.resize(nodes.size());
  return all;
}

/// Stores an array that is being read, for next time, if that takes nothing that may be missed.
bool try_to_keep(const NodeRef& node) {
  const bool is_small = node->bytes() <= 64 * kib;
  const std::uint64_t live = is_small ? 0 : node->device().ledger().stats().live;
  if (!is_small &&
      (node->bytes() > 256 * mib || live + 2 * node->bytes() > node->device().ledger().spare()))
    return false;
  try {
    evaluate({&node, 1});
  } catch (const OutOfMemory&) {
    if (is_small) throw;
  }
  return node->is_stored();
}

/// The same kernel, storing nothing but what its body does.
schedule::Fused for_effect(schedule::Fused fused) {
  fused.outputs.clear();
  fused.kernel.outputs.clear();
  // A map has no use for the root's value. The results before that are what a row map reduces.
  if (is_map(fused.form())) fused.kernel.results.pop_back();
  return fused;
}

/// Runs the stages under some nodes, once. Each array is held only until its last reader has run,
/// so that a long evaluation reuses its buffers as it goes.
class Evaluation {
 public:
  explicit Evaluation(std::span<const NodeRef> nodes)
      : Evaluation(nodes.front()->device(), graph::Snapshot(nodes)) {}

  Evaluation(runtime::Device& device, graph::Snapshot snapshot)
      : device_(device), scheduled_(snapshot, device, budget()), stages_(scheduled_.stages()) {
    arrays_.resize(snapshot.vertices.size());
    for (std::size_t i = 0; i < stages_.size(); ++i) {
      const schedule::Fused& fused = stages_[i].fused;
      elements_ += static_cast<double>(element_count(fused.space.shape));
      for (std::size_t input = 0; input < fused.arguments.size(); ++input) {
        if (fused.kernel.inputs[input].has_buffer())
          arrays_[fused.arguments[input].vertex].last_stage = i;
      }
      for (const Argument& output : fused.outputs) {
        arrays_[output.vertex].node = snapshot.vertices[output.vertex].node;
        arrays_[output.vertex].last_stage = i;
      }
      for (const auto [repeat, original] : stages_[i].repeats)
        arrays_[original].repeats.push_back(snapshot.vertices[repeat].node);
    }
    for (const VertexId root : snapshot.roots) arrays_[root].is_root = true;
    for (std::size_t id = 0; id < arrays_.size(); ++id) {
      graph::Vertex& vertex = snapshot.vertices[id];
      arrays_[id].storage = std::move(vertex.storage);
      // With several roots, another might still lead to it.
      arrays_[id].is_doomed = vertex.is_doomed && snapshot.roots.size() == 1;
      arrays_[id].reads = vertex.reads;
      if (!arrays_[id].storage && !vertex.node->is_captured()) vertex.node->note_fused();
    }
  }

  void store(IfNoRoom if_no_room) {
    const Meter meter(elements_);
    if (has_several_new_stages()) prepare_kernels(stages_.back().fused);
    for (std::size_t stage = 0; stage < stages_.size(); ++stage) store(stage, if_no_room);
    scheduled_.keep();
  }

  /// For a single root. Returns false if another thread has stored it since.
  bool deliver(runtime::Sink& sink) {
    if (stages_.empty()) return false;
    const Meter meter(elements_);
    for (std::size_t stage = 0; stage + 1 < stages_.size(); ++stage) store(stage, IfNoRoom::defer);
    permit_.release();
    runtime::Sink* const sinks = &sink;
    device_.failures().require_success(stream(bind(stages_.back()), {&sinks, 1}));
    return true;
  }

  /// For a single root.
  void scatter(std::span<const StorageRef> targets) {
    const Meter meter(elements_);
    if (has_several_new_stages()) prepare_kernels(for_effect(stages_.back().fused));
    for (std::size_t stage = 0; stage + 1 < stages_.size(); ++stage) store(stage, IfNoRoom::defer);
    permit_.release();
    schedule::Stage last = stages_.back();
    Job job = bind(last);
    job.arrays.pop_back();
    job.fused = for_effect(std::move(job.fused));
    recorder_ ? recorder_->add(job) : run_for_effect(job, targets);
    scheduled_.keep();
  }

 private:
  struct ArrayState {
    StorageRef storage;
    /// Until a stage has stored it.
    NodeRef node;
    /// Likewise, others that are to have the same result.
    std::vector<NodeRef> repeats;
    std::size_t last_stage = 0;
    bool is_root = false;
    bool is_doomed = false;
    std::uint32_t reads = 0;
  };
  struct ReleaseClaim {
    void operator()(graph::Node* node) const { node->release_claim(); }
  };
  using Claim = std::unique_ptr<graph::Node, ReleaseClaim>;

  static Claim claim(const ArrayState& array) {
    return Claim(array.node->claim(array.reads) ? array.node.get() : nullptr);
  }

  [[nodiscard]] schedule::Budget budget() const {
    // A recording has all its arrays on the device.
    return {device_.capacity(), device_.granularity(),
            recorder_ ? std::numeric_limits<std::uint64_t>::max() : device_.ledger().spare()};
  }

  [[nodiscard]] bool has_several_new_stages() const {
    return scheduled_.is_new() && stages_.size() > 1 && recorder_ == nullptr;
  }

  /// One after another, their compilers would take most of the time to a first result. `last` is
  /// what the last stage will run.
  void prepare_kernels(const schedule::Fused& last) {
    device_.kernels().prepare_ahead([&] {
      permit_.release();
      std::vector<runtime::Step> steps;
      for (const schedule::Stage& stage : stages_) {
        const schedule::Fused& fused = &stage == &stages_.back() ? last : stage.fused;
        steps.push_back(lower(fused, {device_.capacity(), device_.granularity()}));
      }
      return steps;
    });
  }

  /// The job borrows the stage's kernel.
  Job bind(schedule::Stage& stage) {
    const std::string_view operation = arrays_[stage.fused.outputs.front().vertex].node->name();
    Job job{device_, operation, describe(stage.reason), std::move(stage.fused), {}};
    job.arrays.reserve(job.fused.arguments.size() + job.fused.outputs.size());
    for (std::size_t i = 0; i < job.fused.arguments.size(); ++i) {
      if (const Cue cue = job.fused.arguments[i].cue; cue && cue.recording != current_recording())
        fail_as_escaped();
      const bool is_array = job.fused.kernel.inputs[i].has_buffer();
      job.arrays.push_back(is_array ? arrays_[job.fused.arguments[i].vertex].storage : nullptr);
    }
    for (const Argument& output : job.fused.outputs) {
      ArrayState& array = arrays_[output.vertex];
      array.storage = std::make_shared<runtime::Storage>(device_, array.node->bytes());
      job.arrays.push_back(array.storage);
    }
    return job;
  }

  void store(std::size_t stage, IfNoRoom if_no_room) {
    Job job = bind(stages_[stage]);
    job.key = scheduled_.key_of_stage(stage);
    const auto is_root = [&](const Argument& output) { return arrays_[output.vertex].is_root; };
    const bool is_wanted = std::ranges::any_of(job.fused.outputs, is_root);
    if (recorder_) {
      recorder_->add(job);
    } else if (!overwrite_a_dying_input(job, stage)) {
      permit_.release();
      run(job, is_wanted ? if_no_room : IfNoRoom::defer);
    }
    for (const Argument& output : job.fused.outputs) {
      ArrayState& array = arrays_[output.vertex];
      // One that was only on the way stays lazy if it was deferred: there may be room next time.
      const bool keeps = is_wanted || !is_deferred(*array.storage);
      const auto settle = [&](const NodeRef& node) {
        if (keeps && !node->is_stored() && !node->is_captured()) node->set_result(array.storage);
      };
      settle(std::exchange(array.node, nullptr));
      std::ranges::for_each(std::exchange(array.repeats, {}), settle);
    }
    for (ArrayState& array : arrays_) {
      if (array.last_stage == stage) array.storage = nullptr;
    }
    stages_[stage].fused = std::move(job.fused);
  }

  static bool is_deferred(const runtime::Storage& array) {
    const runtime::BackingRef backing = array.peek().backing;
    return backing && backing->is_recipe();
  }

  /// Runs a job in the buffer of an input that nothing else will read, if it has one.
  bool overwrite_a_dying_input(const Job& job, std::size_t stage) {
    const std::optional<runtime::Slot> donor = find_donor(job, stage);
    if (!donor) return false;
    // Bringing an array in may have to make room, which must not happen under a claim.
    Held held{.arrays = std::vector<runtime::Residence>(job.arrays.size()), .scratch = nullptr};
    for (std::size_t slot = 0; slot < job.inputs().size(); ++slot) {
      if (!job.arrays[slot]) continue;
      held.arrays[slot] = job.arrays[slot]->use().residence;
      if (!held.arrays[slot]) return false;
    }
    Lowered lowered(job);
    // If a driver refused a second launch, the input would be left half overwritten.
    std::optional<runtime::Step> uncut;
    if (lowered.step().commands.size() > 1)
      uncut = lower(job.fused, {.capacity = device_.capacity(),
                                .granularity = device_.granularity(),
                                .may_add_launches = false});
    runtime::Step& step = uncut ? *uncut : lowered.step();
    const ArrayState& output = arrays_[job.fused.outputs.front().vertex];
    if (step.commands.size() > 1 || !permit_.acquire()) return false;
    // Claiming the root too keeps out a thread that has come down another way to the input.
    const ArrayState& root = arrays_.back();
    const Claim on_output = claim(output);
    const Claim on_root = &root == &output ? nullptr : claim(root);
    if (!on_output || (&root != &output && !on_root)) return false;
    held.arrays.back() = output.storage->place(held.arrays[*donor]);
    run_held(job, step, held);
    output.node->set_result(output.storage);
    permit_.release();
    return true;
  }

  [[nodiscard]] std::optional<runtime::Slot> find_donor(const Job& job, std::size_t stage) const {
    for (runtime::Slot slot = 0; slot < job.inputs().size(); ++slot) {
      const StorageRef& input = job.inputs()[slot];
      const ArrayState& array = arrays_[job.fused.arguments[slot].vertex];
      if (!input || !array.is_doomed || array.last_stage != stage) continue;
      // Only its node, this evaluation and the job hold it.
      const bool is_ours = input.use_count() == 2 + std::ranges::count(job.inputs(), input);
      if (is_ours && input->bytes() == job.outputs().front()->bytes() &&
          job.fused.could_overwrite(slot)) {
        return slot;
      }
    }
    return std::nullopt;
  }

  runtime::Device& device_;
  Recorder* recorder_ = Recorder::current();
  OverwritePermit permit_;
  Scheduled scheduled_;
  std::vector<schedule::Stage>& stages_;
  /// By vertex.
  std::vector<ArrayState> arrays_;
  double elements_ = 0;
};

}  // namespace

void evaluate(std::span<const NodeRef> nodes, IfNoRoom if_no_room) {
  Evaluation evaluation = std::ranges::any_of(nodes, has_siblings)
                              ? Evaluation(with_siblings(nodes))
                              : Evaluation(nodes);
  evaluation.store(if_no_room);
}

void scatter(const NodeRef& node, std::span<const StorageRef> targets) {
  Evaluation({&node, 1}).scatter(targets);
}

void deliver(const NodeRef& node, runtime::Sink& sink) {
  NodeRef read = node;
  // Held only for a view: holding other inputs would keep their buffers from being reused.
  const auto* reindex = node->as<graph::Reindex>();
  const graph::Node::State state = reindex != nullptr ? node->state() : graph::Node::State{};
  if (!state.inputs.empty()) {
    const NodeRef& source = state.inputs.front().node;
    if (source->is_stored() && is_contiguous(node->shape(), reindex->view)) {
      const std::uint64_t offset = reindex->view.offset * itemsize(node->dtype());
      return send(*source->state().result, {offset, node->bytes()}, sink);
    }
    // The copy is made for this read alone, so that a view goes on costing nothing.
    if (source->is_stored()) {
      read = std::make_shared<graph::Node>(node->name(), node->device(), node->dtype(),
                                           node->shape(), *reindex, state.inputs);
    }
  }
  if (!read->is_stored() && !try_to_keep(read) && Evaluation({&read, 1}).deliver(sink)) return;
  send(*read->state().result, {0, read->bytes()}, sink);
}

}  // namespace headroom::exec
