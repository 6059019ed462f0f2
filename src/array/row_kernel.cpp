#include "array/row_kernel.hpp"

#include <array>
#include <span>
#include <utility>
#include <vector>

#include <headroom/creation.hpp>
#include <headroom/views.hpp>

#include "array/access.hpp"
#include "base/fail.hpp"
#include "base/shape.hpp"

namespace headroom {
namespace {

Shape with_last_axis(Shape shape, std::int64_t length) {
  shape.push_back(length);
  return shape;
}

}  // namespace

Rows::Rows(Array values, std::size_t axes) : array(std::move(values)) {
  const Shape shape = array.shape();
  const std::span lengths(shape.begin(), shape.size());
  batch = lengths.first(shape.size() - axes);
  length = element_count(lengths.last(axes));
}

Rows::Rows(const Shape& shape, std::int64_t row_length, Dtype dtype, Device device)
    : Rows(zeros(with_last_axis(shape, row_length), dtype, device)) {}

Array as_array(const random::VectorSpec& spec, const VectorParameter& parameter, Dtype real,
               Device device) {
  if (parameter.array() != nullptr) return *parameter.array();
  if (trace::Tracer::is_active()) {
    fail("{}: its array form is used inside a kernel; there, use rng.sample and Vars", spec.law);
  }
  const VectorParameter::List& items = *parameter.list();
  std::vector<double> numbers;
  numbers.reserve(items.size());
  for (const Parameter& item : items) {
    numbers.push_back(item.number() != nullptr ? spec.narrowed(*item.number(), real) : 0);
  }
  Array stacked = real == float64 ? array(numbers, items.size(), device)
                                  : array(std::vector<float>(numbers.begin(), numbers.end()),
                                          items.size(), device);
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (items[i].array() == nullptr) continue;
    stacked = where(positions(state_of(device), items.size()) == i,
                    expand_dims(items[i].array()->astype(real), {-1}), stacked);
  }
  return stacked;
}

Device device_among(std::initializer_list<const VectorParameter*> parameters) {
  for (const VectorParameter* parameter : parameters) {
    if (parameter->array() != nullptr) return parameter->array()->device();
    if (parameter->list() == nullptr) continue;
    for (const Parameter& item : *parameter->list()) {
      if (item.array() != nullptr) return item.array()->device();
    }
  }
  return default_device();
}

Shape shape_of_draws(std::string_view law, const Shape& batch, const std::optional<Shape>& asked) {
  if (!asked) return batch;
  check_shape(law, *asked, bool_);
  if (broadcast_shapes(law, batch, *asked) != *asked) {
    fail("{}: the parameters are vectors in the shape {}, which does not broadcast to {}", law,
         to_string(batch), to_string(*asked));
  }
  return *asked;
}

RowKernel::RowKernel(Kind kind, std::string_view operation, const Shape& shape, Device device)
    : shape_(shape),
      positions_(kind == Kind::map ? std::optional(positions(state_of(device), shape))
                                   : std::nullopt),
      call_(operation, false),
      element_(positions_ ? call_.element_of(*positions_) : call_.thread_index()),
      literals_(std::in_place) {}

random::Row RowKernel::read(const Rows& rows) {
  return row_in(call_.read_only(rows.array, "it is a parameter"), rows);
}

random::Row RowKernel::write(Rows& rows) { return row_in(call_.writable(rows.array), rows); }

random::Stream& RowKernel::stream(Generator& generator) {
  return random::Stream::of(call_.stream(generator));
}

Array RowKernel::finish(const Var& result) {
  literals_.reset();
  return call_.finish_map(std::array{result}, shape_).front();
}

void RowKernel::finish() {
  literals_.reset();
  call_.finish_launch(element_count(shape_));
}

random::Row RowKernel::row_in(const Buffer& buffer, const Rows& rows) {
  const std::int64_t count = element_count(rows.batch);
  // The CPU then loads each number once for all its lanes.
  if (count == 1) return {buffer, 0, size(rows.length)};
  if (count == element_count(shape_))
    return {buffer, element_ * size(rows.length), size(rows.length)};
  Var first = 0;
  std::int64_t elements_inside = 1;
  std::int64_t stride = rows.length;
  for (std::size_t from_end = 1; from_end <= rows.batch.size(); ++from_end) {
    const std::int64_t length = rows.batch[rows.batch.size() - from_end];
    if (length > 1) first += element_ / size(elements_inside) % size(length) * size(stride);
    elements_inside *= shape_[shape_.size() - from_end];
    stride *= length;
  }
  return {buffer, first, size(rows.length)};
}

}  // namespace headroom
