#include "schedule/fusion.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>

#include "schedule/few_terms.hpp"
#include "trace/indexing.hpp"
#include "trace/reductions.hpp"

namespace headroom::schedule {
namespace {

using graph::Edge;
using graph::Refinement;
using graph::Vertex;
using graph::VertexId;
using graph::View;
using ir::Link;

/// Their states share a GPU's small group memory.
constexpr std::size_t most_state_values = 8;

/// A kernel's first output gives it this form, which lasts unless it turns out to hold rows.
ir::Form form_for(const graph::Node& output) {
  if (const auto* reduce = output.as<graph::Reduce>())
    return reduce->is_running ? ir::Form::scan : ir::Form::reduce;
  const auto* apply = output.as<graph::Apply>();
  return apply != nullptr ? apply->form : ir::Form::map;
}

/// One attempt at a kernel, over a fixed space.
class Fuser {
 public:
  /// Why an attempt stopped short.
  using Halt = std::variant<Obstacle, Refinement>;

  Fuser(const FusionContext& context, const Space& space)
      : context_(context), routes_{graph::contiguous(space.shape)} {
    fused_.space = space;
    path_.reserve(8);
  }

  std::optional<Halt> add_output(VertexId output) {
    fused_.outputs.push_back(array_argument(output));
    fused_.kernel.outputs.push_back({ir::Source::memory, vertex(output).node->dtype()});
    ++strided_operands_;
    ++buffers_;
    if (fused_.outputs.size() == 1) fused_.kernel.skeleton.form = form_for(*vertex(output).node);
    if (const auto held = links_.find(key(output, 0));
        fused_.kernel.is_row_reduction && held != links_.end()) {
      stored_.push_back(held->second);
      return std::nullopt;
    }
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
    // A reduction may gain a kept axis, and write its state in place of its output.
    std::size_t states = 0;
    for (const ir::Reduction* reduction : fused_.kernel.reductions)
      states += std::max<std::size_t>(reduction->identity.size(), 2);
    const std::size_t more_outputs = states - fused_.kernel.reductions.size();
    constexpr std::size_t failure_records = 1;
    const std::size_t rank =
        std::max<std::size_t>(fused_.space.shape.size(), 1) + (states > 0 ? 1 : 0);
    const std::size_t words = ir::ParameterLayout::extents + 2 * rank + numbers_ +
                              (strided_operands_ + more_outputs) * (1 + rank);
    return buffers_ + more_outputs + failure_records > capacity.buffers ||
           words > capacity.parameter_bytes / sizeof(Word) ||
           fused_.weight > graph::max_weight + graph::max_weight / 2 || states > most_state_values;
  }

  Fused take() && {
    std::ranges::copy(stored_, std::back_inserter(fused_.kernel.results));
    return std::move(fused_);
  }

 private:
  /// A flat index that the kernel computes, because no strides lead through `reshaped`.
  struct Computed {
    Link index;
    VertexId reshaped;

    friend bool operator==(const Computed&, const Computed&) = default;
  };
  /// From the kernel's coordinates to a vertex's flat index.
  using Route = std::variant<View, Computed>;
  using RouteId = std::uint32_t;

  /// A vertex, reached by one route, whose inputs are being linked.
  struct Visit {
    VertexId vertex;
    RouteId route;
    std::vector<Link> inputs;
  };

  /// Links the next input of the deepest visit, or completes that visit.
  std::optional<Halt> advance() {
    Visit& visit = path_.back();
    const Vertex& current = vertex(visit.vertex);
    if (is_spelled_out(visit.vertex)) return advance_through_terms();
    if (visit.inputs.size() == current.inputs.size() || from_sibling(visit)) {
      complete();
      return std::nullopt;
    }
    const auto position = static_cast<std::uint32_t>(visit.inputs.size());
    const Edge edge = current.inputs[position];
    const auto* apply = current.node->as<graph::Apply>();
    if (edge.is_number()) {
      visit.inputs.push_back(add_input({ir::Source::number, apply->function->inputs[position]},
                                       {visit.vertex, {}, edge.number, 0, edge.cue, position}));
      return std::nullopt;
    }
    if (apply != nullptr && apply->function->is_buffer(position)) {
      if (!context_.available[edge.from]) return Obstacle{edge.from, Store::indexed};
      visit.inputs.push_back(add_buffer(edge.from));
      note_table(*vertex(edge.from).node, routes_[visit.route]);
      return std::nullopt;
    }
    return follow(route_to_input(visit, edge.from), edge.from);
  }

  /// The same for a reduction that is spelled out, whose terms are so many views of its input.
  std::optional<Halt> advance_through_terms() {
    Visit& visit = path_.back();
    const VertexId source = vertex(visit.vertex).inputs.front().from;
    const graph::Reduce& reduce = *vertex(visit.vertex).node->as<graph::Reduce>();
    spelled_out_ = visit.vertex;
    if (const auto term =
            nth_term(vertex(source).node->shape(), reduce.axes, std::ssize(visit.inputs)))
      return follow(route_through(visit, term->shape, term->view), source);
    const ir::FunctionRef& fold = trace::fold_function(*reduce.reduction, visit.inputs.size());
    const Link link{add_call({fold, std::move(visit.inputs)}), 0};
    links_.emplace(key(visit.vertex, visit.route), link);
    path_.pop_back();
    path_.back().inputs.push_back(link);
    return std::nullopt;
  }

  std::optional<Halt> follow(std::variant<RouteId, Refinement> route, VertexId input) {
    if (const auto* cut = std::get_if<Refinement>(&route)) return *cut;
    return link_or_descend(input, std::get<RouteId>(route));
  }

  void note_table(const graph::Node& buffer, const Route& route) {
    const View* view = std::get_if<View>(&route);
    if (fused_.table_strides || view == nullptr) return;
    const Shape& space = fused_.space.shape;
    if (std::min(buffer.size(), elements_reached(space, *view)) >= element_count(space) / 4)
      fused_.table_strides = view->strides;
  }

  std::optional<Halt> link_or_descend(VertexId input, RouteId route) {
    std::vector<Link>& links = path_.back().inputs;
    const Store store = context_.available[input] ? Store::no : context_.placements[input].store;
    if (store == Store::in_rows) {
      if (!hold_rows(input, route)) return Obstacle{input, Store::reduction};
      route = 0;  // Its elements are the kernel's own.
    }
    // By any other route, each of its terms would be turned round or read again.
    if (store == Store::spelled_out && route != 0) return Obstacle{input, Store::reduction};
    if (const auto known = links_.find(key(input, route)); known != links_.end()) {
      links.push_back(known->second);
      return std::nullopt;
    }
    if (!context_.available[input]) {
      if (store != Store::no && store != Store::requested && store != Store::in_rows &&
          store != Store::spelled_out)
        return Obstacle{input, store};
      if (is_broadcast_after_all(input)) return Obstacle{input, Store::broadcast};
      path_.push_back({input, route, {}});
      return std::nullopt;
    }
    const graph::Node& node = *vertex(input).node;
    Argument argument = array_argument(input);
    if (const auto* computed = std::get_if<Computed>(&routes_[route])) {
      if (node.size() > argument.segment_elements || may_stay_away(input))
        return Obstacle{computed->reshaped, Store::reshaped};
      links.push_back(
          {add_call({trace::gather_function(node.dtype()), {add_buffer(input), computed->index}}),
           0});
    } else {
      argument.view = std::get<View>(routes_[route]);
      links.push_back(add_input({ir::Source::memory, node.dtype()}, argument));
    }
    links_.emplace(key(input, route), links.back());
    return std::nullopt;
  }

  [[nodiscard]] bool is_broadcast_after_all(VertexId id) const {
    const Placement& own = context_.placements[id];
    return own.counts_on_held_rows && vertex(id).node->size() < element_count(fused_.space.shape) &&
           std::ranges::any_of(
               own.from_reductions,
               [&](VertexId reduction) { return context_.available[reduction]; });
  }

  /// Makes the kernel a row map, if each of its elements needs this reduction of its own row.
  bool hold_rows(VertexId reduction, RouteId route) {
    ir::Form& form = fused_.kernel.skeleton.form;
    Space& space = fused_.space;
    const bool is_lone_reduction = form == ir::Form::reduce && fused_.outputs.size() == 1;
    const View* view = std::get_if<View>(&routes_[route]);
    if (!(is_map(form) || is_lone_reduction) || view == nullptr) return false;
    Shape kept = space.shape;
    AxisSet reduced = 0;
    for (std::size_t axis = 0; axis < kept.size(); ++axis) {
      if (view->strides[axis] != 0) continue;
      kept[axis] = 1;
      reduced |= 1U << axis;
    }
    const Vertex& own = vertex(reduction);
    const std::optional<Slabs> slabs =
        slabs_of(vertex(own.inputs[0].from).node->shape(), own.node->as<graph::Reduce>()->axes);
    if (!slabs || *view != graph::contiguous(kept) || slabs_of(space.shape, reduced) != slabs ||
        (form != ir::Form::map && reduced != space.reduced))
      return false;
    if (is_lone_reduction) fused_.kernel.is_row_reduction = true;
    form = ir::Form::row_map;
    space.reduced = reduced;
    return true;
  }

  std::variant<RouteId, Refinement> route_to_input(const Visit& visit, VertexId input) {
    const Vertex& user = vertex(visit.vertex);
    const bool reduces = user.node->as<graph::Reduce>() != nullptr;
    const Shape& shape = (reduces ? vertex(user.inputs[0].from) : user).node->shape();
    const graph::Node& source = *vertex(input).node;
    const auto* reindex = user.node->as<graph::Reindex>();
    if (reindex == nullptr && source.size() == element_count(shape)) return visit.route;

    return route_through(
        visit, shape, reindex != nullptr ? reindex->view : graph::broadcast(source.shape(), shape));
  }

  /// On from the visit's own route, by a view of this shape.
  std::variant<RouteId, Refinement> route_through(const Visit& visit, const Shape& shape,
                                                  const View& step) {
    if (const auto* outer = std::get_if<Computed>(&routes_[visit.route])) {
      return add_route(Computed{reindexed(outer->index, shape, step), outer->reshaped});
    }
    const View& outer = std::get<View>(routes_[visit.route]);
    const Shape& space = fused_.space.shape;
    if (const std::optional<View> view = compose(space, outer, shape, step))
      return add_route(*view);
    const std::optional<Refinement> cut = refinement_for(space, outer, shape, step);
    if (cut && space.size() + 1 < max_ndim) return *cut;
    return add_route(Computed{reindexed(flat_index(visit.route), shape, step), visit.vertex});
  }

  RouteId add_route(const Route& route) {
    const auto known = std::ranges::find(routes_, route) - routes_.begin();
    if (known == std::ssize(routes_)) routes_.push_back(route);
    return static_cast<RouteId>(known);
  }

  Link flat_index(RouteId route, Cue first = {}) {
    const auto* computed = std::get_if<Computed>(&routes_[route]);
    if (computed == nullptr) return add_position(std::get<View>(routes_[route]), first);
    return first ? reindexed(computed->index, 1, {0, {1}}, first) : computed->index;
  }

  /// The shifts of a stencil have the same few.
  Link add_position(const View& view, Cue first) {
    for (std::size_t i = 0; !first && i < fused_.arguments.size(); ++i) {
      const Argument& known = fused_.arguments[i];
      if (fused_.kernel.inputs[i].source == ir::Source::position && !known.cue &&
          known.view == view)
        return {Link::input, static_cast<std::uint16_t>(i)};
    }
    return add_input({ir::Source::position, int64}, {.view = view, .cue = first});
  }

  Link reindexed(Link index, const Shape& shape, const View& view, Cue offset = {}) {
    std::vector<Link> arguments{index, add_number(int64, view.offset, offset)};
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      arguments.push_back(add_number(int64, shape[axis]));
      arguments.push_back(add_number(int64, view.strides[axis]));
    }
    if (shape.empty()) return arguments.back();
    return {add_call({trace::reindex_function(shape.size()), std::move(arguments)}), 0};
  }

  void complete() {
    Visit visit = std::move(path_.back());
    path_.pop_back();
    const graph::Node& node = *vertex(visit.vertex).node;
    ir::Kernel& kernel = fused_.kernel;
    if (const auto* reduce = node.as<graph::Reduce>()) {
      kernel.reductions.push_back(reduce->reduction);
      std::ranges::copy(element_of(*reduce->reduction, visit.inputs),
                        std::back_inserter(kernel.results));
      if (path_.empty() && !kernel.is_row_reduction) return;
    }
    const Link link = link_for(node, visit);
    links_.emplace(key(visit.vertex, visit.route), link);
    if (path_.empty()) {
      stored_.push_back(link);
      return;
    }
    path_.back().inputs.push_back(link);
    if (node.as<graph::Reduce>() == nullptr &&
        weight_of(visit.vertex) > (heaviest_ ? weight_of(*heaviest_) : 0))
      heaviest_ = visit.vertex;
  }

  std::vector<Link> element_of(const ir::Reduction& reduction, const std::vector<Link>& inputs) {
    if (!reduction.element) return inputs;
    std::vector<Link> values(reduction.element_count(), {add_call({reduction.element, inputs})});
    for (std::uint16_t i = 0; Link & value : values) value.index = i++;
    return values;
  }

  Link link_for(const graph::Node& node, Visit& visit) {
    if (node.as<graph::Reduce>() != nullptr) return add_input({ir::Source::fold, node.dtype()}, {});
    if (const auto* position = node.as<graph::Position>())
      return flat_index(visit.route, position->first);
    const auto* apply = node.as<graph::Apply>();
    if (apply == nullptr) return visit.inputs.front();
    if (const std::optional<Link> shared = from_sibling(visit)) return *shared;
    const std::uint16_t call = add_call({apply->function, std::move(visit.inputs)});
    if (apply->siblings) shared_calls_.emplace(std::pair(apply->siblings.get(), visit.route), call);
    return {call, static_cast<std::uint16_t>(apply->output)};
  }

  /// The call that another output of the same function has already added, if one has.
  [[nodiscard]] std::optional<Link> from_sibling(const Visit& visit) const {
    const auto* apply = vertex(visit.vertex).node->as<graph::Apply>();
    if (apply == nullptr || !apply->siblings) return std::nullopt;
    const auto known = shared_calls_.find({apply->siblings.get(), visit.route});
    if (known == shared_calls_.end()) return std::nullopt;
    return Link{known->second, static_cast<std::uint16_t>(apply->output)};
  }

  std::uint16_t add_call(ir::Call call) {
    std::vector<ir::Call>& calls = fused_.kernel.calls;
    const auto known = std::ranges::find(calls, call) - calls.begin();
    if (known == std::ssize(calls)) {
      fused_.weight += graph::weight_of(*call.function);
      calls.push_back(std::move(call));
    }
    return static_cast<std::uint16_t>(known);
  }

  Link add_number(Dtype type, Word number, Cue cue = {}) {
    return add_input({ir::Source::number, type}, {.view = {}, .number = number, .cue = cue});
  }

  Link add_buffer(VertexId id) {
    return add_input({ir::Source::buffer, vertex(id).node->dtype()}, array_argument(id));
  }

  Link add_input(ir::Operand operand, const Argument& argument) {
    if (operand.source == ir::Source::number) ++numbers_;
    if (operand.is_strided()) ++strided_operands_;
    if (operand.has_buffer()) ++buffers_;
    fused_.kernel.inputs.push_back(operand);
    fused_.arguments.push_back(argument);
    return {Link::input, static_cast<std::uint16_t>(fused_.arguments.size() - 1)};
  }

  [[nodiscard]] Argument array_argument(VertexId id) const {
    const runtime::StorageRef& storage = vertex(id).storage;
    const std::uint64_t bytes =
        storage ? storage->segment_bytes() : context_.budget.granularity.segment_bytes;
    return {id, {}, 0, static_cast<std::int64_t>(bytes / itemsize(vertex(id).node->dtype()))};
  }

  /// Whether a kernel had better not count on having all of it on the device.
  [[nodiscard]] bool may_stay_away(VertexId id) const {
    const runtime::StorageRef& storage = vertex(id).storage;
    return !(storage && storage->is_resident()) &&
           vertex(id).node->bytes() > context_.budget.spare_bytes / 4;
  }

  /// A reduction that was to be spelled out, else the most work that is known to have fitted, else
  /// the deepest that is under way.
  [[nodiscard]] std::optional<VertexId> best_cut() const {
    if (spelled_out_) return spelled_out_;
    if (heaviest_) return heaviest_;
    for (std::size_t depth = path_.size(); depth-- > 1;) {
      if (weight_of(path_[depth].vertex) > 0) return path_[depth].vertex;
    }
    return std::nullopt;
  }

  static std::uint64_t key(VertexId id, RouteId route) { return std::uint64_t{id} << 32 | route; }
  [[nodiscard]] const Vertex& vertex(VertexId id) const { return context_.graph.vertices[id]; }
  [[nodiscard]] bool is_spelled_out(VertexId id) const {
    return context_.placements[id].store == Store::spelled_out;
  }
  [[nodiscard]] int weight_of(VertexId id) const { return context_.placements[id].weight; }

  const FusionContext& context_;
  Fused fused_;
  std::vector<Route> routes_;
  std::vector<Visit> path_;
  /// What a map stores to each output.
  std::vector<Link> stored_;
  std::unordered_map<std::uint64_t, Link> links_;
  std::map<std::pair<const void*, RouteId>, std::uint16_t> shared_calls_;
  std::optional<VertexId> heaviest_;
  std::optional<VertexId> spelled_out_;
  std::size_t buffers_ = 0;
  std::size_t strided_operands_ = 0;
  std::size_t numbers_ = 0;
};

}  // namespace

bool Fused::could_overwrite(runtime::Slot input) const {
  if (outputs.size() != 1 || !kernel.reductions.empty()) return false;
  const View dense = graph::contiguous(space.shape);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const ir::Operand read = kernel.inputs[i];
    if (!read.has_buffer() || arguments[i].vertex != arguments[input].vertex) continue;
    if (read.source != ir::Source::memory || arguments[i].view != dense ||
        itemsize(read.type) != itemsize(kernel.outputs[0].type)) {
      return false;
    }
  }
  return true;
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
