#include "schedule/softmax_divisors.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "schedule/placement.hpp"
#include "trace/one_pass.hpp"
#include "trace/overloads.hpp"
#include "trace/reductions.hpp"

namespace headroom::schedule {
namespace {

using detail::Fn;
using graph::Vertex;
using graph::VertexId;
using trace::Fold;

/// Whether it has yet to apply this function to so many arrays of its own type.
bool will_apply(const Vertex& vertex, Fn fn, std::size_t operands) {
  const auto* apply = vertex.node->as<graph::Apply>();
  const std::vector<trace::OperandType> types(operands, vertex.node->dtype());
  return apply != nullptr && !vertex.storage &&
         apply->function == trace::resolve(fn, types).function &&
         std::ranges::none_of(vertex.inputs, &graph::Edge::is_number);
}

/// The axes that it has yet to fold in this way, if it does.
std::optional<AxisSet> axes_to_fold(const Vertex& vertex, Fold fold) {
  const auto* reduce = vertex.node->as<graph::Reduce>();
  const bool folds = reduce != nullptr && !vertex.storage && !reduce->is_running &&
                     reduce->reduction == &trace::reduction_of(fold, vertex.node->dtype());
  return folds ? std::optional(reduce->axes) : std::nullopt;
}

/// Whether each element meets the result of its own row when that is broadcast.
bool lines_up(const Shape& results, const Shape& elements, AxisSet reduced) {
  Shape kept = elements;
  for (std::size_t axis = 0; axis < kept.size(); ++axis) {
    if (contains(reduced, axis)) kept[axis] = 1;
  }
  return graph::broadcast(results, elements) == graph::broadcast(kept, elements);
}

/// The `x` of `exp(x - max(x, axes))`.
std::optional<VertexId> logits_of(const std::vector<Vertex>& all, const Vertex& terms,
                                  AxisSet axes) {
  if (!will_apply(terms, Fn::exp, 1)) return std::nullopt;
  const Vertex& difference = all[terms.inputs[0].from];
  if (!will_apply(difference, Fn::subtract, 2)) return std::nullopt;
  const VertexId logits = difference.inputs[0].from;
  const Vertex& shift = all[difference.inputs[1].from];
  const Shape& shape = terms.node->shape();
  const bool is_their_maximum =
      axes_to_fold(shift, Fold::max) == axes && shift.inputs[0].from == logits &&
      all[logits].node->shape() == shape && lines_up(shift.node->shape(), shape, axes);
  return is_their_maximum ? std::optional(logits) : std::nullopt;
}

}  // namespace

graph::Snapshot with_early_softmax_divisors(graph::Snapshot graph, const Budget& budget) {
  if (budget.capacity.runs_tiles) return graph;
  for (Vertex& vertex : graph.vertices) {
    const graph::Node& sum = *vertex.node;
    const std::optional<AxisSet> axes = axes_to_fold(vertex, Fold::sum);
    if (!axes || !is_float(sum.dtype())) continue;
    const Vertex& terms = graph.vertices[vertex.inputs[0].from];
    const std::optional<VertexId> logits = logits_of(graph.vertices, terms, *axes);
    if (!logits || terms.node->size() <= budget.granularity.unrolled_elements ||
        can_hold_rows(terms.node->shape(), sum.dtype(), *axes, budget))
      continue;
    vertex.inputs[0].from = *logits;
    vertex.node = std::make_shared<graph::Node>(
        sum.name(), sum.device(), sum.dtype(), sum.shape(),
        graph::Reduce{&trace::softmax_divisor(sum.dtype()), *axes}, std::vector<graph::Input>{});
  }
  return graph;
}

}  // namespace headroom::schedule
