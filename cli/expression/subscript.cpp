#include "expression/subscript.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include <headroom/views.hpp>

#include "base/fail.hpp"
#include "base/shape.hpp"

namespace headroom::cli {
namespace {

std::int64_t position_of(const Value& index, std::size_t axis, std::int64_t length) {
  const auto* x = index.as<Array>();
  if (index.as<Sequence>() != nullptr || (x != nullptr && x->ndim() > 0)) {
    fail("an index must be an integer, a slice, None or '...'; to apply a mask, use where");
  }
  const std::int64_t position = to_integer("an index", index);
  if (position < -length || position >= length) {
    fail("index {} is out of range for axis {}, of length {}", position, axis, length);
  }
  return position < 0 ? position + length : position;
}

/// Collects an index, item by item, into one slice and the axes to drop and add.
class Selection {
 public:
  explicit Selection(Array x) : x_(std::move(x)) {}

  void keep(const Slice& range) {
    const std::int64_t length = x_.shape()[start_.size()];
    const std::int64_t step = range.step.value_or(1);
    add(range.start.value_or(step > 0 ? 0 : -1),
        range.stop.value_or(step > 0 ? length : -length - 1), step);
    ++result_axis_;
  }

  void pick(const Value& index) {
    const std::size_t axis = start_.size();
    const std::int64_t position = position_of(index, axis, x_.shape()[axis]);
    add(position, position + 1, 1);
    dropped_.push_back(static_cast<std::int64_t>(axis));
  }

  void insert_axis() { inserted_.push_back(result_axis_++); }

  [[nodiscard]] Array result() const {
    return expand_dims(squeeze(slice(x_, start_, stop_, step_), dropped_), inserted_);
  }

 private:
  void add(std::int64_t start, std::int64_t stop, std::int64_t step) {
    start_.push_back(start);
    stop_.push_back(stop);
    step_.push_back(step);
  }

  Array x_;
  Indices start_;
  Indices stop_;
  Indices step_;
  Axes dropped_;
  Axes inserted_;
  std::int64_t result_axis_ = 0;
};

template <class T>
std::int64_t count_of(std::span<const Value> items) {
  return std::ranges::count_if(items, [](const Value& item) { return item.as<T>() != nullptr; });
}

Array select(const Array& x, std::span<const Value> items) {
  const std::int64_t ellipses = count_of<Ellipsis>(items);
  const std::int64_t indexed = std::ssize(items) - ellipses - count_of<None>(items);
  if (ellipses > 1) fail("an index can hold only one '...'");
  if (indexed > x.ndim()) {
    fail("too many indices: {} for an array of shape {}", indexed, to_string(x.shape()));
  }
  Selection selection(x);
  for (const Value& item : items) {
    if (const auto* range = item.as<Slice>()) {
      selection.keep(*range);
    } else if (item.as<None>() != nullptr) {
      selection.insert_axis();
    } else if (item.as<Ellipsis>() != nullptr) {
      for (std::int64_t axis = indexed; axis < x.ndim(); ++axis) selection.keep({});
    } else {
      selection.pick(item);
    }
  }
  return selection.result();
}

std::optional<std::int64_t> slice_part(const Value& part) {
  if (part.as<None>() != nullptr) return std::nullopt;
  return to_integer("each part of a slice", part);
}

}  // namespace

Slice make_slice(const Value& start, const Value& stop, const Value& step) {
  return {slice_part(start), slice_part(stop), slice_part(step)};
}

Value subscript(const Value& base, const Value& index) {
  // `x.shape[0]` stays a host number.
  const auto* sequence = base.as<Sequence>();
  if (sequence != nullptr && index.as<HostNumber>() != nullptr) {
    return sequence->items[position_of(index, 0, std::ssize(sequence->items))];
  }
  const Array x = to_array("what is indexed", base);
  const auto* several = index.as<Sequence>();
  return several != nullptr && several->is_tuple ? select(x, several->items)
                                                 : select(x, {&index, 1});
}

}  // namespace headroom::cli
