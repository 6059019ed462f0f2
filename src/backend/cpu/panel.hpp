#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "backend/cpu/tile.hpp"
#include "base/shape.hpp"

namespace headroom::backend::cpu {

/// Room for more elements than a tile has, and for routines to overrun them.
class Panel {
 public:
  void make_room(std::int64_t elements, std::int64_t item_bytes) {
    item_bytes_ = item_bytes;
    lines_.resize((elements + 2 * block_lanes) * item_bytes / line_bytes + 1);
  }

  std::byte* at(std::int64_t element) {
    return reinterpret_cast<std::byte*>(lines_.data()) + element * item_bytes_;
  }

 private:
  struct alignas(line_bytes) Line {
    std::array<std::byte, line_bytes> bytes;
  };

  std::vector<Line> lines_;
  std::int64_t item_bytes_ = 0;
};

/// Cuts a length into equal parts of whole lines, about `usual` long. One that is up to half as
/// long again is not cut, since whole rows or columns follow on from each other in memory.
inline std::int64_t even_part(std::int64_t length, std::int64_t usual, std::int64_t line) {
  if (2 * length <= 3 * usual) return length;
  return std::min(length, ceil_div(ceil_div(length, ceil_div(length, usual)), line) * line);
}

}  // namespace headroom::backend::cpu
