#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "backend/cpu/operand_io.hpp"

namespace headroom::backend::cpu {

/// The crops of a stencil have a short gap after each row, and closing those would take a copy of
/// each crop. So a tile has lanes for the gaps too, and only its results are moved.
class Gaps {
 public:
  /// None unless several inputs have the same gaps, and few lanes would be wasted on them.
  static std::optional<Gaps> among(std::span<const Input> inputs, std::int64_t outputs,
                                   AxisRange axes);

  /// From a row's first lane to the next row's.
  [[nodiscard]] int pitch() const { return pitch_; }
  /// The first tile of a range.
  [[nodiscard]] Rows tile_of(Range range) const;
  [[nodiscard]] int lanes_of(const Rows& tile) const;

 private:
  Gaps(AxisRange axes, int pitch)
      : axes_(axes), width_(static_cast<int>(axes.last_extent())), pitch_(pitch) {}

  AxisRange axes_;
  int width_;
  int pitch_;
};

}  // namespace headroom::backend::cpu
