#include <algorithm>
#include <vector>

#include <headroom/array.hpp>

#include "array/access.hpp"
#include "exec/evaluate.hpp"
#include "exec/residency.hpp"
#include "trace/overloads.hpp"

namespace headroom {
namespace {

/// The node to store for an array: a view of what is stored, or will be, needs no copy of its own.
graph::NodeRef worth_storing(const graph::NodeRef& node) {
  if (node->as<graph::Reindex>() == nullptr) return node;
  for (graph::NodeRef below = node; below->as<graph::Reindex>() != nullptr;) {
    graph::Node::State state = below->state();
    if (state.result) break;
    below = std::move(state.inputs.front().node);
    // A part of a file is worth having without the rest.
    if (below->is_stored() && node->size() < below->size() && !below->state().result->is_resident())
      break;
    if (below->is_stored() || below->as<graph::Reduce>() != nullptr) return below;
  }
  return node;
}

}  // namespace

const Shape& Array::shape() const { return node_of(*this)->shape(); }

std::int64_t Array::shape(int axis) const {
  return shape()[resolve_axis("shape", axis, shape().size())];
}

std::int64_t Array::size() const { return node_of(*this)->size(); }

int Array::ndim() const { return static_cast<int>(shape().size()); }

Dtype Array::dtype() const { return node_of(*this)->dtype(); }

Device Array::device() const { return detail::Access::handle(node_of(*this)->device()); }

Array Array::astype(Dtype dtype) const {
  if (dtype == this->dtype()) return *this;
  return make_array("astype", node_->device(), dtype, shape(),
                    graph::Apply{trace::cast_function(this->dtype(), dtype)}, {{node_}});
}

void eval(std::span<const Array> arrays) {
  std::vector<graph::NodeRef> lazy;
  for (const Array& array : arrays) {
    graph::NodeRef node = worth_storing(node_of(array));
    if (current_recording() != 0 && (node->is_stored() || node->is_captured())) continue;
    if (node->is_stored()) {
      exec::bring_in(node->state().result, node->name());
    } else {
      lazy.push_back(std::move(node));
    }
  }
  for (std::span rest(lazy); !rest.empty();) {
    const runtime::Device* device = &rest.front()->device();
    const auto is_there = [&](const auto& node) { return &node->device() == device; };
    const auto elsewhere = std::ranges::all_of(rest, is_there)
                               ? rest.end()
                               : std::ranges::stable_partition(rest, is_there).begin();
    exec::evaluate({rest.begin(), elsewhere});
    rest = {elsewhere, rest.end()};
  }
}

}  // namespace headroom
