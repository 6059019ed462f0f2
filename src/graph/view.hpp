#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include <headroom/shape.hpp>

namespace headroom::graph {

/// Takes coordinates to a flat row-major index: offset + strides . coordinates.
struct View {
  std::int64_t offset = 0;
  Indices strides;

  friend bool operator==(const View&, const View&) = default;
};

/// Axes of length 1 get stride 0, so that equal mappings compare equal.
View contiguous(const Shape& shape);

/// From coordinates in `to` to the flat index in `from`, which broadcasts to it.
View broadcast(const Shape& from, const Shape& to);

/// Whether the view takes consecutive elements, from its offset on.
bool is_contiguous(const Shape& shape, const View& view);

/// How many different elements it takes.
std::int64_t elements_reached(const Shape& shape, const View& view);

/// The least and the greatest index reached. The shape is not empty.
std::pair<std::int64_t, std::int64_t> index_range(const Shape& shape, const View& view);

/// `outer` gives a flat index in `inner_shape`, to which `inner` is then applied. Returns the two
/// as one view, or nothing if some axis of `outer` runs across the seams of `inner`.
std::optional<View> compose(const Shape& outer_shape, const View& outer, const Shape& inner_shape,
                            const View& inner);

/// Cutting `axis` into rows of `row_length` would remove one such crossing.
struct Refinement {
  std::size_t axis = 0;
  std::int64_t row_length = 0;
};
std::optional<Refinement> refinement_for(const Shape& outer_shape, const View& outer,
                                         const Shape& inner_shape, const View& inner);

}  // namespace headroom::graph
