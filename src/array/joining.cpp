#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include <headroom/creation.hpp>
#include <headroom/indexing.hpp>
#include <headroom/manipulation.hpp>
#include <headroom/operators.hpp>
#include <headroom/views.hpp>

#include "array/access.hpp"
#include "array/element_kernel.hpp"
#include "array/patchwork.hpp"
#include "base/fail.hpp"
#include "exec/backlog.hpp"
#include "exec/eviction.hpp"
#include "trace/indexing.hpp"

// concatenate, stack and slice_update: each writes arrays over boxes of its result.
namespace headroom {
namespace {

/// Stores the first of `values` at these flat indices, and each of the others `apart` further on.
void write_side_by_side(std::string_view operation, Array& target, const Array& places,
                        std::span<const Array> values, std::int64_t apart = 1) {
  ElementKernel kernel(operation);
  const Buffer buffer = kernel.write(target);
  const Dtype index = index_type(target.size());
  const Var place = kernel.element_of(places).astype(index);
  // The CPU stores neighbours together, if it can see that they are.
  const Var step = apart == 1 ? Var(1, index) : kernel.number(apart, index);
  for (int further = 0; const Array& each : values)
    trace::store_at(buffer, place + step * further++, kernel.element_of(each));
  kernel.scatter();
}

Array places_in(const Array& target, const Box& box) {
  return box.of(positions(node_of(target)->device(), target.shape()));
}

/// `values` has the shape of the box. Its place is a parameter, so one kernel serves every box.
void write_box(std::string_view operation, Array& target, const Box& box, const Array& values) {
  if (values.size() == 0) return;
  write_side_by_side(operation, target, places_in(target, box), {&values, 1});
}

/// Arrays laid side by side along an axis.
class Joint {
 public:
  Joint(std::string_view operation, std::vector<Array> arrays, std::size_t axis)
      : operation_(operation),
        arrays_(std::move(arrays)),
        axis_(axis),
        dtype_(arrays_.front().dtype()),
        shape_(arrays_.front().shape()) {
    shape_[axis] = 0;
    for (const Array& array : arrays_) {
      require_same_device(operation, device(), *node_of(array));
      dtype_ = promote_types(dtype_, array.dtype());
      starts_.push_back(shape_[axis]);
      shape_[axis] += array.shape()[axis];
      check_shape(operation, shape_, dtype_);
    }
  }

  Array result() && {
    if (element_count(shape_) == 0) return zeros(shape_, dtype_, arrays_.front().device());
    if (arrays_.size() == 1) return (*this)(Box(shape_));
    std::ranges::for_each(arrays_, claim_room_for_scans);
    if (!fits_whole(device(), element_count(shape_) * itemsize(dtype_)))
      return patchwork(operation_, dtype_, shape_, arrays_, *this);
    if (!may_take_one_kernel()) return (*this)(Box(shape_));
    if (suits_layers()) return by_layers();
    if (suits_columns() || are_few_columns()) return by_columns();
    return suits_turning() ? by_turning() : (*this)(Box(shape_));
  }

  /// The elements in a box of the result.
  Array operator()(const Box& box) const {
    const std::size_t first = array_at(box.start[axis_]);
    const std::size_t last = array_at(box.stop[axis_] - 1);
    const auto part_of = [&](std::size_t i) {
      return box.within(place_of(i)).of(arrays_[i]).astype(dtype_);
    };
    if (first == last) return part_of(first);
    Array joined = unwritten(operation_, device(), dtype_, box.shape());
    for (std::size_t i = first; i <= last;) {
      if (box.shape() == shape_ && starts_a_batch(i)) {
        write_batch(joined, i);
        i += batch;
      } else {
        write_box(operation_, joined, place_of(i).within(box), part_of(i));
        ++i;
      }
    }
    return joined;
  }

 private:
  /// Among many arrays, launching takes longer than copying, so this many share a launch.
  static constexpr std::size_t batch = 16;

  /// They must be alike, and need neither work nor room.
  [[nodiscard]] bool starts_a_batch(std::size_t first) const {
    const Array& model = arrays_[first];
    if (arrays_.size() < 2 * batch || first + batch > arrays_.size() || model.size() == 0 ||
        device().granularity().is_large(model.size()))
      return false;
    return std::ranges::all_of(std::span(arrays_).subspan(first, batch), [&](const Array& array) {
      return array.dtype() == dtype_ && array.shape() == model.shape() &&
             is_at_hand(*behind_reshape(node_of(array)));
    });
  }

  void write_batch(Array& joined, std::size_t first) const {
    const std::int64_t apart = row() / shape_[axis_] * arrays_[first].shape()[axis_];
    write_side_by_side(operation_, joined, places_in(joined, place_of(first)),
                       std::span(arrays_).subspan(first, batch), apart);
  }

  /// Each array is a whole number of *layers* along the axis.
  [[nodiscard]] std::int64_t layer_thickness() const {
    std::int64_t thickness = 0;
    for (const Array& array : arrays_) thickness = std::gcd(thickness, array.shape()[axis_]);
    return thickness;
  }

  /// Of the result, from the axis on.
  [[nodiscard]] std::int64_t row() const {
    return element_count(std::span(shape_.begin() + axis_, shape_.end()));
  }

  /// With a kernel for each array, every line of short rows would be fetched and stored by each.
  /// But with one, whatever lazy arrays must store first is all in memory together.
  [[nodiscard]] bool may_take_one_kernel() const {
    const auto is_stored = [](const Array& array) { return node_of(array)->is_stored(); };
    const std::int64_t size = element_count(shape_);
    return device().granularity().is_large(size) &&
           (std::ranges::all_of(arrays_, is_stored) || current_recording() != 0 ||
            exec::could_fit(device(), 3 * size * itemsize(dtype_)));
  }

  [[nodiscard]] bool are_cheap() const {
    return std::ranges::all_of(arrays_, [](const Array& array) {
      return node_of(array)->is_stored() || exec::remaining_weight(node_of(array)) <= 16;
    });
  }

  [[nodiscard]] bool suits_columns() const {
    constexpr std::int64_t longest_row = 16;
    constexpr std::int64_t longest_run = 5;
    return device().capacity().runs_tiles && are_cheap() &&
           row() <= std::min<std::int64_t>(longest_row, std::ssize(arrays_) * longest_run);
  }

  [[nodiscard]] bool suits_layers() const {
    constexpr std::int64_t most_layers = 8;
    constexpr std::size_t longest_run_bytes = 1024;
    return !device().capacity().runs_tiles && are_cheap() &&
           row() * itemsize(dtype_) <= arrays_.size() * longest_run_bytes &&
           shape_[axis_] / layer_thickness() <= most_layers;
  }

  /// Such as the components of vectors. Each is then computed once, however costly, and so is any
  /// work that they share.
  [[nodiscard]] bool are_few_columns() const {
    return std::ssize(arrays_) <= (device().capacity().runs_tiles ? 16 : 6) &&
           row() == std::ssize(arrays_);
  }

  /// Whether there are many arrays of one shape, which each have only a few bytes of a row.
  [[nodiscard]] bool suits_turning() const {
    constexpr std::size_t longest_run_bytes = 48;
    const std::size_t fewest = device().capacity().runs_tiles ? 12 : 3;
    const auto shape_of = [](const Array& array) { return array.shape(); };
    return arrays_.size() >= fewest && row() < element_count(shape_) &&
           std::ranges::count(arrays_, arrays_.front().shape(), shape_of) == std::ssize(arrays_) &&
           row() * itemsize(dtype_) <= arrays_.size() * longest_run_bytes &&
           has_ample_room(device(), element_count(shape_) * itemsize(dtype_));
  }

  /// Each is written as one run, and then they are all turned round together.
  [[nodiscard]] Array by_turning() const {
    const std::int64_t rows = element_count(shape_) / row();
    std::vector<Array> layers = arrays_;
    for (Array& layer : layers) layer = reshape(layer, {1, rows, -1});
    const Shape stacked{std::ssize(layers), rows, row() / std::ssize(layers)};
    const Array apart = Joint(operation_, std::move(layers), 0)(Box(stacked));
    Array joined = reshape(copy_of(operation_, swapaxes(apart, 0, 1)), shape_);
    eval(joined);
    return joined;
  }

  /// A lane, or a thread, stores a whole row.
  [[nodiscard]] Array by_columns() const {
    const std::int64_t rows = element_count(shape_) / row();
    const auto column = [&](const Array& x, std::int64_t i) {
      return slice(reshape(x, {rows, -1}), {0, i}, {rows, i + 1});
    };
    std::vector<Array> columns;
    for (const Array& array : arrays_) {
      for (std::int64_t i = 0; i < array.size() / rows; ++i)
        columns.push_back(column(array.astype(dtype_), i));
    }
    Array joined = unwritten(operation_, device(), dtype_, shape_);
    write_side_by_side(operation_, joined, column(positions(device(), shape_), 0), columns);
    return joined;
  }

  /// For a GPU, where a thread chooses among the layers. It loads, or computes, them all.
  [[nodiscard]] Array by_layers() const {
    const std::int64_t thickness = layer_thickness();
    const std::int64_t rows = element_count(std::span(shape_.begin(), axis_));
    const Array place = positions(device(), {shape_[axis_] / thickness, 1}).astype(uint32);
    Array joined;
    std::int64_t next = 0;
    for (const Array& array : arrays_) {
      const std::int64_t layers = array.shape()[axis_] / thickness;
      for (std::int64_t i = 0; i < layers; ++i, ++next) {
        const Array layer =
            slice(reshape(array.astype(dtype_), {rows, layers, -1}), {0, i}, {rows, i + 1});
        joined = next == 0 ? layer : where(place == next, layer, joined);
      }
    }
    joined = reshape(joined, shape_);
    eval(joined);
    return joined;
  }

  [[nodiscard]] runtime::Device& device() const { return node_of(arrays_.front())->device(); }

  [[nodiscard]] std::size_t array_at(std::int64_t position) const {
    return std::ranges::upper_bound(starts_, position) - starts_.begin() - 1;
  }

  [[nodiscard]] Box place_of(std::size_t i) const {
    Box place(arrays_[i].shape());
    place.start[axis_] += starts_[i];
    place.stop[axis_] += starts_[i];
    return place;
  }

  std::string_view operation_;
  std::vector<Array> arrays_;
  std::size_t axis_;
  Dtype dtype_;
  Shape shape_;
  std::vector<std::int64_t> starts_;
};

/// By the rules of `slice`.
Box resolve_box(const Shape& shape, const Indices& start, const Indices& stop) {
  if (start.size() != stop.size() || start.size() > shape.size()) {
    fail("slice_update: start {} and stop {} need one entry for each leading axis of the shape {}",
         to_string(start), to_string(stop), to_string(shape));
  }
  Box box(shape);
  for (std::size_t axis = 0; axis < start.size(); ++axis) {
    const auto position = [&](std::int64_t at) {
      return std::clamp<std::int64_t>(at < 0 ? at + shape[axis] : at, 0, shape[axis]);
    };
    box.start[axis] = position(start[axis]);
    box.stop[axis] = std::max(position(stop[axis]), box.start[axis]);
  }
  return box;
}

}  // namespace

Array concatenate(const std::vector<Array>& arrays, int axis) {
  if (arrays.empty()) fail("concatenate: there are no arrays to join");
  const Shape& first = arrays.front().shape();
  const std::size_t along = resolve_axis("concatenate", axis, first.size());
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    Shape shape = arrays[i].shape();
    if (along < shape.size()) shape[along] = first[along];
    if (shape == first) continue;
    fail("concatenate: array {} has shape {} and the first {}, but they may differ only on axis {}",
         i, to_string(arrays[i].shape()), to_string(first), along);
  }
  return Joint("concatenate", arrays, along).result();
}

Array stack(const std::vector<Array>& arrays, int axis) {
  if (arrays.empty()) fail("stack: there are no arrays to join");
  const Shape& first = arrays.front().shape();
  const std::size_t along = resolve_axis("stack", axis, first.size() + 1);
  std::vector<Array> layers;
  layers.reserve(arrays.size());
  for (const Array& array : arrays) {
    if (array.shape() != first) {
      fail("stack: array {} has shape {} and the first {}, but they must be the same",
           layers.size(), to_string(array.shape()), to_string(first));
    }
    layers.push_back(expand_dims(array, {along}));
  }
  return Joint("stack", std::move(layers), along).result();
}

Array slice_update(Array x, const Array& values, const Indices& start, const Indices& stop) {
  constexpr std::string_view operation = "slice_update";
  require_same_device(operation, node_of(x)->device(), *node_of(values));
  const Box place = resolve_box(x.shape(), start, stop);
  if (broadcast_shapes(operation, values.shape(), place.shape()) != place.shape()) {
    fail("slice_update: the values have shape {}, which does not broadcast to the slice's, {}",
         to_string(values.shape()), to_string(place.shape()));
  }
  Array spread = broadcast_to(values.astype(x.dtype()), place.shape());
  if (spread.size() == 0) return x;
  if (spread.size() == x.size()) return spread;

  claim_room_for_scans(x);
  claim_room_for_scans(spread);
  const graph::NodeRef& node = node_of(x);
  const bool is_in_place = node.use_count() == 1 && !node->is_captured();
  if (fits_whole(x) && (is_in_place || fits_whole(node->device(), node->bytes()))) {
    // What a recording captures is frozen.
    if (node->is_captured()) x = copy_of(x);
    write_box(operation, x, place, spread);
    return x;
  }
  return patchwork(operation, x.dtype(), x.shape(), std::array{x, spread}, [=](const Box& box) {
    Array part = box.of(x);
    write_box(operation, part, place.within(box), box.within(place).of(spread));
    return part;
  });
}

Array slice_update(Array x, Scalar value, const Indices& start, const Indices& stop) {
  const Array values = full({}, value, x.dtype(), x.device());
  return slice_update(std::move(x), values, start, stop);
}

}  // namespace headroom
