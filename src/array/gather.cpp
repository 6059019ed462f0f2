#include "array/gather.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include <headroom/creation.hpp>
#include <headroom/math.hpp>
#include <headroom/reductions.hpp>
#include <headroom/views.hpp>

#include "array/access.hpp"
#include "array/grain.hpp"
#include "array/patchwork.hpp"
#include "base/dtype.hpp"
#include "base/fail.hpp"
#include "trace/indexing.hpp"

namespace headroom {
namespace {

/// The array that a kernel indexes, and the way from coordinates to its elements.
struct Table {
  Array array;
  graph::View view;
};

/// Looks through a view, which would otherwise be copied, unless that needs more memory.
Table table_for(const Array& x) {
  const graph::NodeRef& node = node_of(x);
  const auto* reindex = node->as<graph::Reindex>();
  const graph::Node::State state = reindex != nullptr ? node->state() : graph::Node::State{};
  if (reindex != nullptr && !state.result) {
    const graph::NodeRef& source = state.inputs.front().node;
    if (is_at_hand(*source) || source->size() <= x.size())
      return {detail::Access::handle(source), reindex->view};
  }
  return {x, graph::contiguous(x.shape())};
}

/// Each pass loads a slab that starts at the least flat index still wanted.
Array gather_in_passes(std::string_view operation, const Array& table, const Array& wanted) {
  const Array at = copy_of(wanted);
  eval(at);
  const Array flat = ravel(table);
  const std::int64_t most = slab_elements(node_of(table)->device(), itemsize(table.dtype()));
  Array result = zeros(at.shape(), table.dtype(), table.device());
  for (auto first = min(at).item<std::int64_t>(); first < flat.size();) {
    const Array is_reached = at < first + most;
    const auto last = max(where(is_reached, at, first)).item<std::int64_t>();
    {
      ElementKernel kernel(operation);
      const Buffer slab = kernel.read(slice(flat, {first}, {last + 1}));
      const Var index = kernel.element_of(at) - kernel.number(first);
      const Var is_here = index >= 0 && index < slab.size();
      result = kernel.map(where(is_here, trace::load_at(slab, where(is_here, index, 0)),
                                kernel.element_of(result)));
    }
    eval(result);
    first = min(where(is_reached, flat.size(), at)).item<std::int64_t>();
  }
  return result;
}

Array gather_in_order(std::string_view operation, const Array& x, std::span<const Lookup> lookups) {
  runtime::Device& device = node_of(x)->device();
  const Table table = table_for(x);
  // One strided operand covers all the other axes, so that no index is divided.
  Shape kept = x.shape();
  graph::View to_row = table.view;
  for (const Lookup& lookup : lookups) {
    kept[lookup.axis] = 1;
    to_row.strides[lookup.axis] = 0;
  }
  const bool is_one_row = element_count(kept) == 1 && to_row.offset == 0;
  const Array rows = make_view(
      operation, positions(device, std::max<std::int64_t>(table.array.size(), 1)), kept, to_row);
  const bool is_whole = fits_whole(table.array) && claim_room_for(table.array);

  Array mapped;
  {
    ElementKernel kernel(operation);
    const Dtype index = is_whole ? index_type(table.array.size()) : int64;
    Var at = is_one_row ? Var(0, index) : kernel.element_of(rows).astype(index);
    for (const Lookup& lookup : lookups) {
      const Var position = lookup.position(kernel, kernel.element_of(lookup.indices)).astype(index);
      const std::int64_t stride = table.view.strides[lookup.axis];
      at = at + (stride == 1 ? position : position * kernel.number(stride).astype(index));
    }
    mapped = kernel.map(is_whole ? trace::load_at(kernel.read(table.array), at) : at);
  }
  if (is_whole) return mapped;
  if (mapped.size() == 0) return mapped.astype(x.dtype());
  if (mapped.size() <= slab_elements(device, itemsize(int64)))
    return gather_in_passes(operation, table.array, mapped);
  return patchwork(operation, x.dtype(), mapped.shape(), std::array{table.array, mapped},
                   [operation, source = table.array, mapped](const Box& box) {
                     return gather_in_passes(operation, source, box.of(mapped));
                   });
}

}  // namespace

Array gather(std::string_view operation, const Array& x, std::span<const Lookup> lookups) {
  claim_room_for_scans(x);
  for (const Lookup& lookup : lookups) claim_room_for_scans(lookup.indices);
  // The scheduler takes a table to lie as the results do, so a transposed one is gathered from in
  // its own order. One that does not fit is loaded in slabs, which are row-major.
  const std::optional<Grain> grain = Grain::across(x, table_for(x).view);
  if (!grain || !fits_whole(x)) return gather_in_order(operation, x, lookups);
  std::vector<Lookup> turned;
  for (const auto& [axis, indices, position] : lookups)
    turned.push_back({grain->place_of(axis), grain->follow(indices), position});
  // Another gather would look through a bare view, and store what is behind it as well.
  return copy_of(operation, grain->leave(gather_in_order(operation, grain->follow(x), turned)));
}

bool follow_on_in_table(const Array& x, std::size_t first_axis) {
  const Indices strides = table_for(x).view.strides;
  const Indices dense = graph::contiguous(x.shape()).strides;
  return std::equal(dense.begin() + first_axis, dense.end(), strides.begin() + first_axis);
}

Array positions_along(const Array& x, std::size_t axis, std::int64_t length) {
  Shape shape = x.shape();
  std::ranges::fill(shape, 1);
  shape[axis] = length;
  return length == 0 ? zeros(shape, int64, x.device()) : positions(node_of(x)->device(), shape);
}

void check_indices(std::string_view operation, const Array& x, const Array& indices) {
  require_same_device(operation, node_of(x)->device(), *node_of(indices));
  if (is_integer(indices.dtype())) return;
  fail("{}: the indices are {}, but must be integers; {}", operation, indices.dtype(),
       indices.dtype() == bool_ ? "to select by a mask, use extract or compress"
                                : "convert them with astype");
}

}  // namespace headroom
