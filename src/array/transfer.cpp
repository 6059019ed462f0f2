#include "array/transfer.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include <headroom/creation.hpp>

#include "array/access.hpp"
#include "base/fail.hpp"
#include "exec/admission.hpp"
#include "exec/evaluate.hpp"
#include "exec/transfer.hpp"
#include "os/pages.hpp"

namespace headroom {
namespace {

/// An array's elements, side by side in some storage.
struct Packed {
  runtime::StorageRef storage;
  std::uint64_t offset = 0;
};

Packed packed(const Array& array) {
  graph::NodeRef node = node_of(array);
  const graph::Node::State state = node->state();
  if (const auto* reindex = node->as<graph::Reindex>(); reindex != nullptr && !state.result) {
    const graph::NodeRef& source = state.inputs.front().node;
    if (source->is_stored() && is_contiguous(node->shape(), reindex->view)) {
      return {source->state().result, reindex->view.offset * itemsize(node->dtype())};
    }
    // The copy is made for this read alone, so that a view goes on costing nothing.
    if (source->is_stored()) {
      node = std::make_shared<graph::Node>(node->name(), node->device(), node->dtype(),
                                           node->shape(), *reindex, state.inputs);
    }
  }
  if (!node->is_stored()) exec::evaluate({&node, 1});
  return {node->state().result, 0};
}

}  // namespace

Array from_file(std::string_view operation, std::shared_ptr<const runtime::FileSource> source,
                const Shape& shape, Dtype dtype, Device device) {
  check_shape(operation, shape, dtype);
  state_of(device).require(operation, dtype);
  const std::uint64_t bytes = element_count(shape) * itemsize(dtype);
  return make_array("load", dtype, shape,
                    std::make_shared<runtime::Storage>(state_of(device), bytes, std::move(source)));
}

void read_in_pieces(const Array& array,
                    const std::function<void(std::span<const std::byte>)>& take) {
  const auto [storage, offset] = packed(array);
  const std::uint64_t size = node_of(array)->bytes();
  const os::Pages staging(std::min<std::uint64_t>(size, exec::staging_bytes));
  for (std::uint64_t done = 0; done < size; done += staging.size()) {
    const std::span piece(staging.data(), std::min<std::uint64_t>(staging.size(), size - done));
    exec::read(*storage, offset + done, piece);
    take(piece);
  }
}

Array detail::upload(const void* values, std::size_t count, Dtype dtype, const Shape& shape,
                     Device device) {
  check_shape("array", shape, dtype);
  if (std::cmp_not_equal(count, element_count(shape))) {
    fail("array: the shape {} takes {} values, but {} were given", to_string(shape),
         element_count(shape), count);
  }
  state_of(device).require("array", dtype);
  const std::span bytes(static_cast<const std::byte*>(values), count * itemsize(dtype));
  runtime::StorageRef storage = exec::allocate_storage(state_of(device), bytes.size(), "array");
  exec::write(*storage, 0, bytes);
  return make_array("array", dtype, shape, std::move(storage));
}

Array array(const std::vector<bool>& values, const Shape& shape, Device device) {
  const std::vector<std::uint8_t> bytes(values.begin(), values.end());
  return detail::upload(bytes.data(), bytes.size(), bool_, shape, device);
}

Array array(const std::vector<bool>& values) { return array(values, values.size()); }

Array Array::to(Device device) const {
  if (device == this->device()) return *this;
  state_of(device).require("to", dtype());
  runtime::StorageRef storage = exec::allocate_storage(state_of(device), node_->bytes(), "to");
  std::uint64_t done = 0;
  read_in_pieces(*this, [&](std::span<const std::byte> piece) {
    exec::write(*storage, done, piece);
    done += piece.size();
  });
  return make_array("to", dtype(), shape(), std::move(storage));
}

std::size_t Array::host_size(std::size_t item_bytes) const {
  check_shape("to_vector", shape(), integer_dtype(item_bytes, false));
  exec::check_host_room(size() * item_bytes, "to_vector");
  return size();
}

void Array::read(const char* operation, void* values, std::size_t count, Dtype as) const {
  if (std::cmp_not_equal(count, size())) {
    fail("{}: there is room for {} value{}, but the array has shape {} and {} elements", operation,
         count, count == 1 ? "" : "s", to_string(shape()), size());
  }
  auto* destination = static_cast<std::byte*>(values);
  const Dtype from = dtype();
  if (as == from) {
    const auto [storage, offset] = packed(*this);
    return exec::read(*storage, offset, {destination, node_->bytes()});
  }
  std::size_t done = 0;
  read_in_pieces(*this, [&](std::span<const std::byte> piece) {
    for (std::size_t i = 0; i < piece.size() / itemsize(from); ++i) {
      store_word(destination, done++, as, convert(load_word(piece.data(), i, from), from, as));
    }
  });
}

}  // namespace headroom
