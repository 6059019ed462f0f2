#include "schedule/fusion.hpp"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <utility>

namespace headroom::schedule {
namespace {

using graph::Edge;
using graph::Refinement;
using graph::Vertex;
using graph::VertexId;
using graph::View;
using ir::Link;

/// Their states share a GPU's small group memory.
constexpr std::size_t most_reductions = 4;

Space refined(const Space& space, Refinement cut) {
  Space result;
  for (std::size_t axis = 0; axis < space.shape.size(); ++axis) {
    const auto add = [&](std::int64_t length) {
      if (contains(space.reduced, axis)) result.reduced |= 1U << result.shape.size();
      result.shape.push_back(length);
    };
    if (axis == cut.axis) add(space.shape[axis] / cut.row_length);
    add(axis == cut.axis ? cut.row_length : space.shape[axis]);
  }
  return result;
}

/// One attempt at a kernel, over a fixed space.
class Fuser {
 public:
  /// Why an attempt stopped short.
  using Halt = std::variant<Obstacle, Refinement>;

  Fuser(const FusionContext& context, const Space& space)
      : context_(context), views_{graph::contiguous(space.shape)} {
    fused_.space = space;
  }

  std::optional<Halt> add_output(VertexId output) {
    fused_.outputs.push_back(output);
    fused_.kernel.outputs.push_back({ir::Source::memory, vertex(output).node->dtype()});
    ++strided_operands_;
    ++buffers_;
    path_.push_back({output, 0, {}});
    while (!path_.empty()) {
      if (const std::optional<Halt> halt = advance()) return halt;
      if (is_full()) {
        if (const std::optional<VertexId> cut = best_cut())
          return Obstacle{*cut, Store::kernel_full};
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_full() const {
    const backend::Capacity& capacity = context_.budget.capacity;
    // A reduction may gain a kept axis, and write two states for each output.
    const std::size_t states = fused_.kernel.reductions.size();
    const std::size_t rank =
        std::max<std::size_t>(fused_.space.shape.size(), 1) + (states > 0 ? 1 : 0);
    const std::size_t words =
        ir::ParameterLayout::extents + rank + numbers_ + (strided_operands_ + states) * (1 + rank);
    return buffers_ + states > capacity.buffers ||
           words > capacity.parameter_bytes / sizeof(Word) ||
           fused_.weight > graph::max_weight + graph::max_weight / 2 || states > most_reductions;
  }

  Fused take() && { return std::move(fused_); }

 private:
  using ViewId = std::uint32_t;

  /// A vertex, seen from the kernel's space through one view, whose inputs are being linked.
  struct Visit {
    VertexId vertex;
    ViewId view;
    std::vector<Link> inputs;
  };

  /// Links the next input of the deepest visit, or completes that visit.
  std::optional<Halt> advance() {
    Visit& visit = path_.back();
    const Vertex& current = vertex(visit.vertex);
    if (visit.inputs.size() == current.inputs.size()) {
      complete();
      return std::nullopt;
    }
    const Edge edge = current.inputs[visit.inputs.size()];
    if (edge.is_number()) {
      const Dtype type = current.node->as<graph::Apply>()->function->inputs[visit.inputs.size()];
      visit.inputs.push_back(add_input({ir::Source::number, type}, {0, {}, edge.number}));
      return std::nullopt;
    }
    const std::variant<ViewId, Halt> seen = view_of_input(visit, edge.from);
    if (const Halt* halt = std::get_if<Halt>(&seen)) return *halt;
    return link_or_descend(edge.from, std::get<ViewId>(seen));
  }

  std::optional<Halt> link_or_descend(VertexId input, ViewId view) {
    std::vector<Link>& links = path_.back().inputs;
    const Store store = context_.placements[input].store;
    if (const auto known = links_.find(key(input, view)); known != links_.end()) {
      links.push_back(known->second);
    } else if (context_.available[input]) {
      links.push_back(
          add_input({ir::Source::memory, vertex(input).node->dtype()}, {input, views_[view]}));
      links_.emplace(key(input, view), links.back());
    } else if (store == Store::no || store == Store::requested) {
      path_.push_back({input, view, {}});
    } else {
      return Obstacle{input, store};
    }
    return std::nullopt;
  }

  std::variant<ViewId, Halt> view_of_input(const Visit& visit, VertexId input) {
    const Vertex& user = vertex(visit.vertex);
    const bool reduces = user.node->as<graph::Reduce>() != nullptr;
    const Shape& shape = (reduces ? vertex(user.inputs[0].from) : user).node->shape();
    const graph::Node& source = *vertex(input).node;
    const auto* reindex = user.node->as<graph::Reindex>();
    if (reindex == nullptr && source.size() == element_count(shape)) return visit.view;

    const View step = reindex != nullptr ? reindex->view : graph::broadcast(source.shape(), shape);
    const Shape& space = fused_.space.shape;
    if (const std::optional<View> view = compose(space, views_[visit.view], shape, step)) {
      const auto known = std::ranges::find(views_, *view) - views_.begin();
      if (known == std::ssize(views_)) views_.push_back(*view);
      return static_cast<ViewId>(known);
    }
    const auto cut = refinement_for(space, views_[visit.view], shape, step);
    if (cut && space.size() + 1 < max_ndim) return *cut;
    return Obstacle{visit.vertex, Store::reshaped};
  }

  void complete() {
    Visit visit = std::move(path_.back());
    path_.pop_back();
    const graph::Node& node = *vertex(visit.vertex).node;
    ir::Kernel& kernel = fused_.kernel;
    if (const auto* reduce = node.as<graph::Reduce>()) {
      kernel.reductions.push_back(reduce->reduction);
      kernel.results.insert(kernel.results.end(), visit.inputs.begin(), visit.inputs.end());
      return;
    }
    const Link link = link_for(node, visit);
    links_.emplace(key(visit.vertex, visit.view), link);
    if (path_.empty()) return kernel.results.push_back(link);
    path_.back().inputs.push_back(link);
    if (weight_of(visit.vertex) > (heaviest_ ? weight_of(*heaviest_) : 0)) heaviest_ = visit.vertex;
  }

  Link link_for(const graph::Node& node, Visit& visit) {
    if (node.as<graph::Position>() != nullptr) {
      return add_input({ir::Source::position, int64}, {.view = views_[visit.view]});
    }
    const auto* apply = node.as<graph::Apply>();
    if (apply == nullptr) return visit.inputs.front();

    std::vector<ir::Call>& calls = fused_.kernel.calls;
    ir::Call call{apply->function, std::move(visit.inputs)};
    const auto known = std::ranges::find(calls, call) - calls.begin();
    if (known == std::ssize(calls)) {
      calls.push_back(std::move(call));
      fused_.weight += node.weight();
    }
    return {static_cast<std::uint16_t>(known), static_cast<std::uint16_t>(apply->output)};
  }

  Link add_input(ir::Operand operand, const Argument& argument) {
    ++(operand.source == ir::Source::number ? numbers_ : strided_operands_);
    if (operand.source == ir::Source::memory) ++buffers_;
    fused_.kernel.inputs.push_back(operand);
    fused_.arguments.push_back(argument);
    return {Link::input, static_cast<std::uint16_t>(fused_.arguments.size() - 1)};
  }

  /// The most work that is known to have fitted, else the deepest that is under way.
  [[nodiscard]] std::optional<VertexId> best_cut() const {
    if (heaviest_) return heaviest_;
    for (std::size_t depth = path_.size(); depth-- > 1;) {
      if (weight_of(path_[depth].vertex) > 0) return path_[depth].vertex;
    }
    return std::nullopt;
  }

  static std::uint64_t key(VertexId id, ViewId view) { return std::uint64_t{id} << 32 | view; }
  [[nodiscard]] const Vertex& vertex(VertexId id) const { return context_.graph.vertices[id]; }
  [[nodiscard]] int weight_of(VertexId id) const { return context_.placements[id].weight; }

  const FusionContext& context_;
  Fused fused_;
  std::vector<View> views_;
  std::vector<Visit> path_;
  std::unordered_map<std::uint64_t, Link> links_;
  std::optional<VertexId> heaviest_;
  std::size_t buffers_ = 0;
  std::size_t strided_operands_ = 0;
  std::size_t numbers_ = 0;
};

}  // namespace

Space space_of(const graph::Snapshot& graph, VertexId vertex) {
  const Vertex& output = graph.vertices[vertex];
  const auto* reduce = output.node->as<graph::Reduce>();
  const Shape& shape =
      (reduce != nullptr ? graph.vertices[output.inputs[0].from] : output).node->shape();
  Space space;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (reduce != nullptr && contains(reduce->axes, axis))
      space.reduced |= 1U << space.shape.size();
    space.shape.push_back(shape[axis]);
  }
  return space;
}

std::variant<Fused, Obstacle> fuse(const FusionContext& context,
                                   std::span<const VertexId> outputs) {
  Space space = space_of(context.graph, outputs.front());
  while (true) {
    Fuser fuser(context, space);
    std::optional<Fuser::Halt> halt;
    std::size_t added = 0;
    for (; added < outputs.size(); ++added) {
      halt = fuser.add_output(outputs[added]);
      if (halt || (added > 0 && fuser.is_full())) break;
    }
    if (added == outputs.size()) return std::move(fuser).take();

    const Obstacle* obstacle = halt ? std::get_if<Obstacle>(&*halt) : nullptr;
    if (halt && obstacle == nullptr) {
      space = refined(space, std::get<Refinement>(*halt));
    } else if (obstacle != nullptr && (added == 0 || !fuser.is_full())) {
      return *obstacle;
    } else {
      outputs = outputs.first(added);
    }
  }
}

}  // namespace headroom::schedule
