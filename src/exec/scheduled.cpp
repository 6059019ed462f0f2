#include "exec/scheduled.hpp"

#include <algorithm>
#include <atomic>

#include "exec/shelf.hpp"

namespace headroom::exec {
namespace {

using graph::Vertex;

/// A larger graph's stages take room, and it seldom comes again.
constexpr std::size_t most_vertices = 128;

/// The cached stages keep a function alive, so its address stands for it.
void add_operation(Fingerprint& print, const graph::Node& node) {
  print.add(static_cast<std::uint8_t>(node.operation().index()));
  if (const auto* apply = node.as<graph::Apply>()) {
    print.add(apply->function.get());
    print.add(apply->output);
    print.add(apply->form);
  } else if (const auto* reindex = node.as<graph::Reindex>()) {
    print.add(reindex->view.offset);
    print.add_all(reindex->view.strides);
  } else if (const auto* reduce = node.as<graph::Reduce>()) {
    print.add(reduce->reduction);
    print.add(reduce->axes);
    print.add(reduce->is_running);
  }
}

/// What a vertex has in common with others: a call, or work that may yet fail. Null if nothing.
const void* kinship(const Vertex& vertex) {
  if (vertex.storage) return schedule::own_risk(vertex);
  const auto* apply = vertex.node->as<graph::Apply>();
  return apply != nullptr ? apply->siblings.get() : nullptr;
}

/// Of all that scheduling depends on. There is none where memory is short enough to matter, or
/// where a recording's cues may be among the numbers.
std::optional<Digest> key_of(const graph::Snapshot& graph, const runtime::Device& device,
                             const schedule::Budget& budget) {
  if (graph.vertices.size() > most_vertices) return std::nullopt;
  Fingerprint print;
  print.add(&device);
  print.add(budget.granularity);
  print.add_all(graph.roots);
  for (const Vertex& vertex : graph.vertices) {
    const graph::Node& node = *vertex.node;
    const bool is_resident = vertex.storage && vertex.storage->is_resident();
    if (node.recording() != 0 || (!is_resident && node.bytes() > budget.spare_bytes / 4))
      return std::nullopt;
    const void* kin = kinship(vertex);
    print.add(kin == nullptr
                  ? -1
                  : std::ranges::find(graph.vertices, kin, kinship) - graph.vertices.begin());
    print.add(
        std::array{is_resident, vertex.storage != nullptr, vertex.is_held && !vertex.storage});
    print.add(node.dtype());
    print.add_all(node.shape());
    if (vertex.storage) {
      print.add(vertex.storage->segment_bytes());
      continue;
    }
    add_operation(print, node);
    print.add(node.times_fused());
    print.add(vertex.inputs.size());
    for (const graph::Edge& edge : vertex.inputs) print.add(edge.from);
  }
  return print.digest();
}

}  // namespace

Scheduled::Scheduled(const graph::Snapshot& graph, const runtime::Device& device,
                     const schedule::Budget& budget)
    : key_(key_of(graph, device, budget)),
      schedule_(key_ ? Shelf<Schedule>::borrow(*key_) : Schedule{}) {
  for (schedule::Stage& stage : stages()) {
    for (schedule::Argument& argument : stage.fused.arguments) {
      if (argument.edge)
        argument.number = graph.vertices[argument.vertex].inputs[*argument.edge].number;
    }
  }
  static std::atomic<std::uint64_t> made = 0;
  if (!stages().empty()) return;
  schedule_ = {make_stages(graph, budget), ++made};
  is_new_ = key_.has_value();
}

std::optional<Digest> Scheduled::key_of_stage(std::size_t stage) const {
  return key_ ? std::optional(Digest{key_->low + stage, schedule_.serial}) : std::nullopt;
}

void Scheduled::keep() {
  if (key_) Shelf<Schedule>::put_back(*key_, schedule_);
}

}  // namespace headroom::exec
