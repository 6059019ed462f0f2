#include "array/logits.hpp"

#include <algorithm>
#include <vector>

#include "array/access.hpp"
#include "trace/functions.hpp"
#include "trace/overloads.hpp"
#include "trace/reductions.hpp"

namespace headroom {
namespace {

using detail::Fn;

/// None unless it is lazy, and applies this function to arrays of its own type.
std::vector<graph::Input> operands_of(Fn fn, const graph::Node& node) {
  const auto* apply = node.as<graph::Apply>();
  if (apply == nullptr || node.name() != trace::definition_of(fn).name) return {};
  const std::vector<graph::Input> inputs = node.state().inputs;
  const auto is_alike = [&](const graph::Input& input) {
    return input.node && input.node->dtype() == node.dtype();
  };
  if (inputs.empty() || !std::ranges::all_of(inputs, is_alike)) return {};
  const std::vector<trace::OperandType> types(inputs.size(), node.dtype());
  return apply->function == trace::resolve(fn, types).function ? inputs
                                                               : std::vector<graph::Input>{};
}

bool is_lazy_maximum(const graph::Node& node, const graph::NodeRef& of, AxisSet axes) {
  const auto* reduce = node.as<graph::Reduce>();
  const std::vector<graph::Input> inputs = node.state().inputs;
  return reduce != nullptr && !reduce->is_running && reduce->axes == axes &&
         reduce->reduction == &trace::reduction_of(trace::Fold::max, of->dtype()) &&
         !inputs.empty() && inputs.front().node == of;
}

}  // namespace

std::optional<Array> logits_behind(const Array& exponentials, AxisSet axes, const Shape& kept) {
  const std::vector<graph::Input> exponent = operands_of(Fn::exp, *node_of(exponentials));
  if (exponent.empty()) return std::nullopt;
  const std::vector<graph::Input> terms = operands_of(Fn::subtract, *exponent.front().node);
  if (terms.empty()) return std::nullopt;
  const graph::NodeRef& logits = terms.front().node;
  const graph::Node& shift = *terms.back().node;
  if (!is_lazy_maximum(shift, logits, axes) || logits->shape() != exponentials.shape() ||
      broadcast_shapes("sum", shift.shape(), kept) != kept)
    return std::nullopt;
  return detail::Access::handle(logits);
}

}  // namespace headroom
