#include "array/slabs.hpp"

#include <algorithm>
#include <utility>

#include <headroom/error.hpp>
#include <headroom/views.hpp>

#include "array/access.hpp"
#include "base/bytes.hpp"
#include "exec/eviction.hpp"
#include "graph/snapshot.hpp"

namespace headroom {
namespace {

bool takes_much_room(runtime::Device& device, std::uint64_t bytes) {
  return bytes > 0 && current_recording() == 0 && bytes > device.ledger().spare() / 8;
}

}  // namespace

bool fits_whole(runtime::Device& device, std::uint64_t bytes) {
  return current_recording() != 0 || bytes == 0 ||
         (bytes <= device.granularity().segment_bytes &&
          exec::could_fit(device, bytes + bytes / 8));
}

bool fits_whole(const Array& x) {
  const graph::Node& node = *node_of(x);
  const runtime::StorageRef stored = node.is_stored() ? node.state().result : nullptr;
  if (stored && current_recording() == 0) {
    if (stored->segment_count() > 1) return false;
    if (stored->is_resident()) return true;
  }
  return fits_whole(node.device(), node.bytes());
}

bool has_ample_room(runtime::Device& device, std::uint64_t bytes) {
  return current_recording() == 0 && !takes_much_room(device, bytes);
}

bool claim_room_for(const Array& table) try {
  const graph::Node& node = *node_of(table);
  if (takes_much_room(node.device(), node.bytes())) eval(table);
  return true;
} catch (const OutOfMemory&) {
  return false;
}

void claim_room_for_scans(const Array& operand) {
  const graph::NodeRef& node = node_of(operand);
  if (node->is_stored() || !takes_much_room(node->device(), node->backlog().scan_bytes)) return;
  std::vector<graph::NodeRef> scans;
  for (const graph::Snapshot behind({&node, 1}); const graph::Vertex& vertex : behind.vertices) {
    if (!vertex.storage && vertex.node->is_scan()) scans.push_back(vertex.node);
  }
  for (graph::NodeRef& scan : scans) claim_room_for(detail::Access::handle(std::move(scan)));
}

std::int64_t slab_elements(runtime::Device& device, std::size_t item_bytes) {
  constexpr std::uint64_t slabs_in_the_room = 8;
  std::uint64_t bytes = std::min(256 * mib, device.granularity().segment_bytes);
  if (device.ledger().spare() / slabs_in_the_room < bytes)
    bytes = std::min(bytes, exec::obtainable_bytes(device) / slabs_in_the_room);
  return static_cast<std::int64_t>(std::max<std::uint64_t>(bytes / item_bytes, 1));
}

Box::Box(const Shape& shape) : start(shape), stop(shape) { std::ranges::fill(start, 0); }

Shape Box::shape() const {
  Shape lengths;
  for (std::size_t axis = 0; axis < start.size(); ++axis)
    lengths.push_back(stop[axis] - start[axis]);
  return lengths;
}

Array Box::of(const Array& x) const { return slice(x, start, stop); }

Box Box::within(const Box& outer) const {
  Box part = *this;
  for (std::size_t axis = 0; axis < start.size(); ++axis) {
    const auto inside = [&](std::int64_t at) {
      return std::clamp(at, outer.start[axis], outer.stop[axis]) - outer.start[axis];
    };
    part.start[axis] = inside(start[axis]);
    part.stop[axis] = inside(stop[axis]);
  }
  return part;
}

bool Box::absorb(const Box& next) {
  std::size_t along = 0;
  const auto agree = [&](std::size_t axis) {
    return start[axis] == next.start[axis] && stop[axis] == next.stop[axis];
  };
  while (along < start.size() && agree(along) && stop[along] == start[along] + 1) ++along;
  if (along == start.size() || stop[along] != next.start[along]) return false;
  for (std::size_t axis = along + 1; axis < start.size(); ++axis) {
    if (!agree(axis)) return false;
  }
  stop[along] = next.stop[along];
  return true;
}

std::vector<Box> boxes_along(const Shape& shape, std::int64_t first, std::int64_t count,
                             std::int64_t most) {
  std::vector<Box> boxes;
  while (count > 0) {
    const std::int64_t wanted = std::min(count, most);
    Box& box = boxes.emplace_back(shape);
    std::int64_t stride = element_count(shape);
    // Down to the first axis along which it can take whole steps.
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      stride /= shape[axis];
      box.start[axis] = first / stride % shape[axis];
      const std::int64_t steps = first % stride == 0 ? wanted / stride : 0;
      box.stop[axis] = std::min(box.start[axis] + std::max<std::int64_t>(steps, 1), shape[axis]);
      if (steps > 0) break;
    }
    first += element_count(box.shape());
    count -= element_count(box.shape());
  }
  return boxes;
}

std::vector<std::int64_t> starts_of(const std::vector<Box>& boxes) {
  std::vector<std::int64_t> starts{0};
  for (const Box& box : boxes) starts.push_back(starts.back() + element_count(box.shape()));
  return starts;
}

}  // namespace headroom
