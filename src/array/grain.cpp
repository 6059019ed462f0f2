#include "array/grain.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <tuple>

#include <headroom/views.hpp>

#include "array/access.hpp"

namespace headroom {
namespace {

/// The first that is read element for element, or null.
graph::NodeRef leading_input(const graph::Node& node, const graph::Node::State& state) {
  const auto* apply = node.as<graph::Apply>();
  for (std::size_t i = 0; apply != nullptr && i < state.inputs.size(); ++i) {
    const graph::NodeRef& input = state.inputs[i].node;
    if (input && input->size() == node.size() && !apply->function->is_buffer(i)) return input;
  }
  return nullptr;
}

/// From the coordinates of `x` to the memory that its leading inputs come from, if strides lead
/// there.
std::optional<graph::View> view_of_memory(const Array& x) {
  std::optional view = graph::contiguous(x.shape());
  for (graph::NodeRef node = node_of(x); node && view;) {
    const graph::Node::State state = node->state();
    if (state.result || node->as<graph::Reduce>() != nullptr) return view;
    if (const auto* reindex = node->as<graph::Reindex>()) {
      view = compose(x.shape(), *view, node->shape(), reindex->view);
      node = state.inputs.front().node;
    } else {
      node = leading_input(*node, state);
    }
  }
  return std::nullopt;
}

bool could_have_grain(const Array& x) {
  return x.ndim() >= 2 && x.size() > 0 && node_of(x)->device().granularity().is_large(x.size());
}

}  // namespace

std::optional<Grain> Grain::across(const Array& x) {
  const std::optional<graph::View> view = could_have_grain(x) ? view_of_memory(x) : std::nullopt;
  return view ? across(x, *view) : std::nullopt;
}

std::optional<Grain> Grain::across(const Array& x, const graph::View& view) {
  if (!could_have_grain(x) || elements_reached(x.shape(), view) < x.size()) return std::nullopt;
  Axes order = all_axes(x.shape());
  std::ranges::sort(order, std::less{}, [&](std::int64_t axis) {
    return std::tuple(x.shape()[axis] > 1, -std::abs(view.strides[axis]), axis);
  });
  const auto is_later = [&](std::int64_t axis) {
    return axis > order.back() && x.shape()[axis] > 1;
  };
  return std::ranges::any_of(order, is_later) ? std::optional(Grain(order)) : std::nullopt;
}

Array Grain::follow(const Array& x) const { return transpose(x, order_); }

std::size_t Grain::place_of(std::size_t axis) const {
  return std::ranges::find(order_, static_cast<std::int64_t>(axis)) - order_.begin();
}

Array Grain::leave(const Array& x) const {
  Axes places;
  for (std::size_t axis = 0; axis < order_.size(); ++axis)
    places.push_back(static_cast<std::int64_t>(place_of(axis)));
  return transpose(x, places);
}

}  // namespace headroom
