#include "array/transfer.hpp"

#include <cstdint>
#include <utility>
#include <vector>

#include <headroom/creation.hpp>

#include "array/access.hpp"
#include "base/fail.hpp"
#include "exec/admission.hpp"
#include "exec/evaluate.hpp"
#include "exec/eviction.hpp"
#include "exec/transfer.hpp"

namespace headroom {
namespace {

using Take = std::function<void(std::span<const std::byte>)>;

class PieceSink final : public runtime::Sink {
 public:
  explicit PieceSink(const Take& take) : take_(take) {}

  void write(std::uint64_t /*offset*/, std::span<const std::byte> bytes) override { take_(bytes); }
  [[nodiscard]] bool is_sequential() const override { return true; }

 private:
  const Take& take_;
};

/// Converts on the host, since the device may lack the type that is asked for.
class ConvertingSink final : public runtime::Sink {
 public:
  ConvertingSink(Dtype from, Dtype to, std::byte* values) : from_(from), to_(to), values_(values) {}

  void write(std::uint64_t offset, std::span<const std::byte> bytes) override {
    const std::size_t first = offset / itemsize(from_);
    for (std::size_t i = 0; i < bytes.size() / itemsize(from_); ++i)
      store_word(values_, first + i, to_, convert(load_word(bytes.data(), i, from_), from_, to_));
  }

 private:
  Dtype from_;
  Dtype to_;
  std::byte* values_;
};

/// What backs the array, if that is all there is of it. Another device can read it just as well.
runtime::BackingRef sole_backing(const graph::NodeRef& node) {
  if (!node->is_stored()) exec::evaluate({&node, 1}, exec::IfNoRoom::defer);
  const runtime::StorageRef stored = node->state().result;
  node->device().failures().require_success(stored->verdict());
  const runtime::Storage::Whereabouts found = stored->peek();
  return found.residence ? nullptr : found.backing;
}

}  // namespace

Array from_file(std::string_view operation, runtime::BackingRef source, const Shape& shape,
                Dtype dtype, Device device) {
  check_shape(operation, shape, dtype);
  state_of(device).require(operation, dtype);
  const std::uint64_t bytes = element_count(shape) * itemsize(dtype);
  return make_array("load", dtype, shape,
                    std::make_shared<runtime::Storage>(state_of(device), bytes, std::move(source)));
}

void deliver(const Array& array, runtime::Sink& sink) {
  refuse_while_recording("reading an array",
                         "its values are not known until a replay; return it from the lambda, and "
                         "choose between values with hr::where");
  exec::deliver(node_of(array), sink);
}

void read_in_pieces(const Array& array, const Take& take) {
  PieceSink sink(take);
  deliver(array, sink);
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
  const auto fill = [&](runtime::Sink& sink) { sink.write(0, bytes); };
  return make_array("array", dtype, shape,
                    exec::receive(state_of(device), bytes.size(), "array", fill));
}

Array array(const std::vector<bool>& values, const Shape& shape, Device device) {
  const std::vector<std::uint8_t> bytes(values.begin(), values.end());
  return detail::upload(bytes.data(), bytes.size(), bool_, shape, device);
}

Array array(const std::vector<bool>& values) { return array(values, values.size()); }

Array Array::to(Device device) const {
  if (device == this->device()) return *this;
  refuse_while_recording("to", "a recording is for one device");
  runtime::Device& target = state_of(device);
  target.require("to", dtype());
  const std::uint64_t bytes = node_->bytes();
  const runtime::BackingRef shared = exec::could_fit(target, bytes) ? nullptr : sole_backing(node_);
  const auto fill = [&](runtime::Sink& sink) { deliver(*this, sink); };
  return make_array("to", dtype(), shape(),
                    shared ? std::make_shared<runtime::Storage>(target, bytes, shared)
                           : exec::receive(target, bytes, "to", fill));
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
  exec::MemorySink as_it_is({destination, count * itemsize(as)});
  ConvertingSink converted(dtype(), as, destination);
  deliver(*this, as == dtype() ? static_cast<runtime::Sink&>(as_it_is) : converted);
}

}  // namespace headroom
