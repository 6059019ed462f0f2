#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <headroom/array.hpp>

#include "runtime/device.hpp"

// Cuts arrays that a kernel cannot have whole into slabs that it can.
namespace headroom {

/// Whether a new array of this size could be in one buffer, with room left to work in. Always so in
/// a recording, which has no other way.
bool fits_whole(runtime::Device& device, std::uint64_t bytes);
/// The same for an array that may be there already.
bool fits_whole(const Array& x);

/// Whether so much more would hardly be missed. Never so in a recording, which would keep it.
bool has_ample_room(runtime::Device& device, std::uint64_t bytes);

/// For an array that fits whole, and that a lazy kernel will index. If it takes much of the room it
/// is stored now, so that the next such array does not count on the same room. Returns false if
/// what had to be stored on the way left too little.
bool claim_room_for(const Array& table);

/// The same for the lazy scans behind an operand, before anything looks at the room. Other work can
/// be done in parts, but those will be needed whole.
void claim_room_for_scans(const Array& operand);

/// How many elements to work on at a time, so that several such slabs fit together. At least 1.
std::int64_t slab_elements(runtime::Device& device, std::size_t item_bytes);

/// From `start` up to `stop` on each axis.
struct Box {
  /// All of an array of this shape.
  explicit Box(const Shape& shape);

  [[nodiscard]] Shape shape() const;
  [[nodiscard]] Array of(const Array& x) const;

  /// The part that is inside `outer`, counted from the start of `outer`. It may be empty.
  [[nodiscard]] Box within(const Box& outer) const;

  /// Takes in a box that follows it, if together they are one, with their elements in that order.
  bool absorb(const Box& next);

  Indices start;
  Indices stop;
};

/// The `count` elements from flat index `first` on, in order, as boxes of at most `most` elements.
std::vector<Box> boxes_along(const Shape& shape, std::int64_t first, std::int64_t count,
                             std::int64_t most);

/// The flat index at which each of those boxes starts, from 0, and then that at which the last
/// ends.
std::vector<std::int64_t> starts_of(const std::vector<Box>& boxes);

}  // namespace headroom
