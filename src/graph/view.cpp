#include "graph/view.hpp"

#include <algorithm>
#include <cstdlib>

namespace headroom::graph {
namespace {

/// A view with as few axes as possible, the last axis first.
struct Radix {
  Radix(const Shape& shape, const View& view) {
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (shape[axis] == 1) continue;
      if (!lengths.empty() && view.strides[axis] == lengths.back() * strides.back()) {
        lengths[lengths.size() - 1] *= shape[axis];
      } else {
        lengths.push_back(shape[axis]);
        strides.push_back(view.strides[axis]);
      }
    }
  }

  [[nodiscard]] Indices digits(std::int64_t flat) const {
    Indices result;
    for (const std::int64_t length : lengths) {
      result.push_back(flat % length);
      flat /= length;
    }
    return result;
  }

  Indices lengths;
  Indices strides;
};

}  // namespace

View contiguous(const Shape& shape) { return broadcast(shape, shape); }

View broadcast(const Shape& from, const Shape& to) {
  View view{0, to};
  std::ranges::fill(view.strides, 0);
  std::int64_t stride = 1;
  for (std::size_t back = 1; back <= from.size(); ++back) {
    const std::int64_t length = from[from.size() - back];
    if (length != 1) view.strides[to.size() - back] = stride;
    stride *= length;
  }
  return view;
}

bool is_contiguous(const Shape& shape, const View& view) {
  const Radix radix(shape, view);
  return radix.strides.empty() || radix.strides == Indices{1};
}

std::int64_t elements_reached(const Shape& shape, const View& view) {
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (view.strides[axis] != 0) count *= shape[axis];
  }
  return count;
}

std::pair<std::int64_t, std::int64_t> index_range(const Shape& shape, const View& view) {
  std::pair range{view.offset, view.offset};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t reach = (shape[axis] - 1) * view.strides[axis];
    (reach < 0 ? range.first : range.second) += reach;
  }
  return range;
}

// A step along an outer axis changes each digit of the flat index by a fixed amount, so long as no
// digit carries. If none can, anywhere in the outer shape, the composition is linear too.
std::optional<View> compose(const Shape& outer_shape, const View& outer, const Shape& inner_shape,
                            const View& inner) {
  const Radix radix(inner_shape, inner);
  const Indices first = radix.digits(outer.offset);
  Indices least = first;
  Indices greatest = first;
  View result{inner.offset, {}};
  for (std::size_t digit = 0; digit < first.size(); ++digit) {
    result.offset += first[digit] * radix.strides[digit];
  }
  for (std::size_t axis = 0; axis < outer_shape.size(); ++axis) {
    result.strides.push_back(0);
    if (outer_shape[axis] == 1) continue;
    const Indices second = radix.digits(outer.offset + outer.strides[axis]);
    for (std::size_t digit = 0; digit < first.size(); ++digit) {
      const std::int64_t step = second[digit] - first[digit];
      const std::int64_t room =
          step < 0 ? least[digit] : radix.lengths[digit] - 1 - greatest[digit];
      if (step != 0 && outer_shape[axis] - 1 > room / std::abs(step)) return std::nullopt;
      (step < 0 ? least : greatest)[digit] += step * (outer_shape[axis] - 1);
      result.strides[axis] += step * radix.strides[digit];
    }
  }
  return result;
}

std::optional<Refinement> refinement_for(const Shape& outer_shape, const View& outer,
                                         const Shape& inner_shape, const View& inner) {
  std::int64_t seam = 1;
  for (const std::int64_t length : Radix(inner_shape, inner).lengths) {
    seam *= length;
    for (std::size_t axis = 0; axis < outer_shape.size(); ++axis) {
      const std::int64_t stride = std::abs(outer.strides[axis]);
      if (stride == 0 || seam % stride != 0) continue;
      const std::int64_t row = seam / stride;
      if (row > 1 && row < outer_shape[axis] && outer_shape[axis] % row == 0) {
        return Refinement{axis, row};
      }
    }
  }
  return std::nullopt;
}

}  // namespace headroom::graph
