#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backend/cpu/crossing.hpp"
#include "backend/cpu/operand_io.hpp"
#include "backend/cpu/panel.hpp"

namespace headroom::backend::cpu {

/// A map that follows its tables may have outputs that lie across the lanes, along the last axis
/// but one. Their elements go to panels, each of which is turned round once it is full.
class Turntable {
 public:
  using Box = Crossing::Box;

  static bool suits(AxisRange axes, std::span<const OperandIo> outputs);
  /// Points the outputs at panels.
  void plan(AxisRange axes, std::span<OperandIo> outputs);
  [[nodiscard]] bool has_whole_rows() const { return columns_ == width_; }
  /// Cuts the work into boxes that an input's panels can hold too.
  void fit_within(std::int64_t rows, std::int64_t columns);

  /// Calls `fill(box)` for each box of one of so many shares, and stores what that leaves.
  template <class Visitor>
  void each_box(std::int64_t share, std::int64_t shares, Visitor fill) {
    const std::int64_t each = ceil_div(box_count(), shares);
    for (std::int64_t at = share * each; at < std::min(box_count(), (share + 1) * each); ++at) {
      const Box box = aim_at(at);
      fill(box);
      for (std::size_t output = 0; output < outputs_.size(); ++output) empty(output, box);
    }
  }

  /// Calls `visit(range)` for each run of a box's elements.
  template <class Visitor>
  void each_run_in(const Box& box, Visitor visit) const {
    if (box.columns == width_) return visit(Range{box.first, box.first + box.rows * width_});
    for (std::int64_t row = 0, at = box.first; row < box.rows; ++row, at += width_)
      visit(Range{at, at + box.columns});
  }

 private:
  /// Returns the pitch of their rows.
  std::int64_t shape_panels();
  [[nodiscard]] std::int64_t box_count() const;
  Box aim_at(std::int64_t box);
  void empty(std::size_t output, const Box& box);

  AxisRange axes_;
  std::span<OperandIo> outputs_;
  /// The outputs as they were.
  std::vector<OperandIo> destinations_;
  std::vector<Panel> panels_;
  /// Holds a few columns of a panel, as rows.
  Panel turned_;
  /// Of a plane.
  std::int64_t height_ = 0;
  std::int64_t width_ = 0;
  /// Of a panel.
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
  std::vector<std::int64_t> row_starts_;
};

}  // namespace headroom::backend::cpu
