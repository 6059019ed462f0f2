#include "array/access.hpp"

#include "base/fail.hpp"
#include "exec/backlog.hpp"
#include "exec/recorder.hpp"
#include "graph/census.hpp"
#include "trace/overloads.hpp"

namespace headroom {

const graph::NodeRef& node_of(const Array& array) {
  const graph::NodeRef& node = detail::Access::node(array);
  if (!node) fail("this Array holds nothing: it was never assigned, or was moved from");
  return node;
}

graph::NodeRef behind_reshape(const graph::NodeRef& node) {
  const auto* reindex = node->as<graph::Reindex>();
  const std::vector<graph::Input> inputs = node->state().inputs;
  if (reindex == nullptr || inputs.empty()) return node;
  const graph::NodeRef& source = inputs.front().node;
  const bool is_reshape = source->size() == node->size() && reindex->view.offset == 0 &&
                          is_contiguous(node->shape(), reindex->view);
  return is_reshape && is_at_hand(*source) ? source : node;
}

Array make_array(std::string_view operation, runtime::Device& device, Dtype dtype,
                 const Shape& shape, graph::Operation recipe, std::vector<graph::Input> inputs) {
  check_shape(operation, shape, dtype);
  device.require(operation, dtype);
  // So nothing below this layer meets an empty array.
  if (element_count(shape) == 0) {
    return make_array(operation, dtype, shape, std::make_shared<runtime::Storage>(device, 0));
  }
  auto node = std::make_shared<graph::Node>(operation, device, dtype, shape, std::move(recipe),
                                            std::move(inputs));
  exec::keep_bounded(node);
  graph::enrol(node);
  return detail::Access::handle(std::move(node));
}

Array make_array(std::string_view operation, Dtype dtype, const Shape& shape,
                 runtime::StorageRef storage) {
  auto node = std::make_shared<graph::Node>(operation, dtype, shape, std::move(storage));
  graph::enrol(node);
  return detail::Access::handle(std::move(node));
}

Array unwritten(std::string_view operation, runtime::Device& device, Dtype dtype,
                const Shape& shape) {
  check_shape(operation, shape, dtype);
  device.require(operation, dtype);
  auto storage = std::make_shared<runtime::Storage>(device, element_count(shape) * itemsize(dtype));
  if (exec::Recorder* recorder = exec::Recorder::current()) recorder->enlist(*storage);
  return make_array(operation, dtype, shape, std::move(storage));
}

Array copy_of(std::string_view operation, const Array& x) {
  const graph::NodeRef& node = node_of(x);
  return make_array(operation, node->device(), x.dtype(), x.shape(),
                    graph::Apply{trace::cast_function(x.dtype(), x.dtype())}, {{node}});
}

Array copy_of(const Array& x) { return copy_of(node_of(x)->name(), x); }

bool is_at_hand(const graph::Node& node) {
  const runtime::StorageRef stored = node.state().result;
  return stored && stored->is_resident() && stored->segment_count() == 1;
}

Array make_view(std::string_view operation, const Array& x, const Shape& shape,
                const graph::View& view) {
  graph::NodeRef source = node_of(x);
  const Dtype dtype = source->dtype();
  check_shape(operation, shape, dtype);
  graph::View total = view;
  if (const auto* inner = source->as<graph::Reindex>();
      inner != nullptr && element_count(shape) > 0) {
    const graph::Node::State state = source->state();
    const auto composed = compose(shape, view, source->shape(), inner->view);
    if (composed && !state.result) {
      total = *composed;
      source = state.inputs.front().node;
    }
  }
  if (shape == source->shape() && total.offset == 0 && is_contiguous(shape, total)) {
    return detail::Access::handle(std::move(source));
  }
  runtime::Device& device = source->device();
  return make_array(operation, device, dtype, shape, graph::Reindex{total}, {{std::move(source)}});
}

Array positions(runtime::Device& device, const Shape& shape, Cue first) {
  return detail::Access::handle(std::make_shared<graph::Node>(
      "arange", device, int64, shape, graph::Position{first}, std::vector<graph::Input>{}));
}

Shape broadcast_shapes(std::string_view operation, const Shape& a, const Shape& b) {
  const bool a_is_longer = a.size() >= b.size();
  Shape result = a_is_longer ? a : b;
  const Shape& shorter = a_is_longer ? b : a;
  const std::size_t lead = result.size() - shorter.size();
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& length = result[lead + axis];
    if (length == 1) length = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != length) {
      fail(
          "{}: the shapes {} and {} do not broadcast; from the last axis, lengths must be equal or "
          "1",
          operation, to_string(a), to_string(b));
    }
  }
  return result;
}

void require_same_device(std::string_view operation, const runtime::Device& device,
                         const graph::Node& node) {
  if (&node.device() == &device) return;
  fail("{}: the arrays are on different devices, {} and {}; move one with .to(device)", operation,
       device.info().name, node.device().info().name);
}

}  // namespace headroom
