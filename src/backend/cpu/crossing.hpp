#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backend/cpu/operand_io.hpp"
#include "backend/cpu/panel.hpp"
#include "base/shape.hpp"

namespace headroom::backend::cpu {

/// An input that lies across the lanes would use one element of each line that it fetched. So it is
/// read in panels of several rows, and the work follows those. Such inputs lie along the *cross*
/// axis, and all the axes after that make up a row. One that only lies close along it gets no
/// panel, but finds its lines still in the cache.
///
/// If the input's densest axis is short, the next densest is the cross axis, and a panel has a
/// *layer* for each step along the first, and a row is what comes after both. If the densest axis
/// is the map's last, its few *channels* move together, as those of a pixel.
class Crossing {
 public:
  /// What a panel holds. Its rows follow the cross axis.
  struct Box {
    std::int64_t first;
    std::int64_t rows;
    std::int64_t columns;
  };

  /// Finds those inputs.
  void plan(AxisRange axes, std::span<Input> inputs);
  /// Leaves them where they lie after all.
  void cancel() {
    is_needed_ = false;
    count_ = 0;
  }
  [[nodiscard]] bool is_needed() const { return is_needed_; }
  /// For work that is going to follow the panels.
  void aim_prefetches(std::span<Input> inputs, std::span<OperandIo> outputs);
  [[nodiscard]] bool has_panel(const OperandIo& input) const {
    return std::ranges::count(std::span(crosswise_).first(count_), &input) > 0;
  }

  /// Whether this is the cross axis, and its panels have just one layer.
  [[nodiscard]] bool has_rows_along(std::size_t axis) const {
    return is_needed_ && cross_axis_ == axis && layers_ == 1 && channels_ == 1;
  }
  [[nodiscard]] std::int64_t most_rows() const { return rows_; }
  [[nodiscard]] std::int64_t most_columns() const { return columns_; }

  /// Loads a panel, and calls `visit(range)` for its runs of elements.
  template <class Visitor>
  void each_run_in(const Box& box, Visitor visit);
  /// The same for each panel of one of so many shares.
  template <class Visitor>
  void each_run(std::int64_t share, std::int64_t shares, Visitor visit) {
    const std::int64_t each = ceil_div(panel_count_, shares);
    for (std::int64_t at = share * each; at < std::min(panel_count_, (share + 1) * each); ++at)
      each_run_in(box_of(at), visit);
  }
  /// Where an element of the present run is in the input's panel, or null if that has none.
  [[nodiscard]] std::byte* find(const OperandIo& input, std::int64_t element);
  /// A tile of the present run, from the input's panel if it has one.
  [[nodiscard]] Register load(const OperandIo& input, const Rows& rows);
  /// Gives a machine that of each.
  void feed(Machine& machine, std::span<const Input> inputs, const Rows& rows);

 private:
  static constexpr std::size_t most_panels = 2;

  const OperandIo* find_cross_axis(std::span<const Input> inputs);
  void find_layers(const OperandIo& input);
  [[nodiscard]] bool crowds_a_set(const OperandIo& input) const;
  [[nodiscard]] bool has_pixels(const OperandIo& input) const;
  [[nodiscard]] bool lies_across(const OperandIo& input) const;
  [[nodiscard]] bool has_short_pieces() const;
  [[nodiscard]] bool has_few_streams() const;
  void shape_panels(const OperandIo& guide);
  [[nodiscard]] std::int64_t start_of_plane(std::int64_t plane) const;
  [[nodiscard]] Box box_of(std::int64_t panel) const;
  void load(const Box& box);

  AxisRange axes_;
  bool is_needed_ = false;
  std::size_t cross_axis_ = 0;
  /// The cross axis, if there is only one layer.
  std::size_t densest_axis_ = 0;
  std::int64_t layers_ = 1;
  std::int64_t channels_ = 1;
  /// Of each row in a panel, in the order of memory.
  std::vector<std::int64_t> places_;
  std::array<OperandIo*, most_panels> crosswise_{};
  std::array<Panel, most_panels> panels_;
  std::size_t count_ = 0;
  /// Whether a panel has whole rows, with no gaps, so that they make one run.
  bool is_flat_ = false;
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
  std::int64_t pitch_ = 0;
  std::int64_t layer_pitch_ = 0;
  /// Of a whole row.
  std::int64_t width_ = 0;
  std::int64_t panel_count_ = 0;
  /// From an element of the present run to its place in a panel.
  std::int64_t shift_ = 0;
};

template <class Visitor>
void Crossing::each_run_in(const Box& box, Visitor visit) {
  load(box);
  const std::int64_t length = box.columns * (is_flat_ ? box.rows : 1);
  const std::int64_t layer_length = axes_.elements_from(densest_axis_ + 1);
  const std::int64_t row_length = axes_.elements_from(cross_axis_ + 1);
  for (std::int64_t layer = 0; layer < layers_; ++layer) {
    for (std::int64_t row = 0; row < (is_flat_ ? 1 : box.rows); ++row) {
      const std::int64_t first = box.first + layer * layer_length + row * row_length;
      shift_ = layer * layer_pitch_ + row * pitch_ - first;
      visit(Range{first, first + length});
    }
  }
}

}  // namespace headroom::backend::cpu
