#include "backend/cpu/crossing.hpp"

#include <cstdlib>

#include "backend/cpu/shares.hpp"

namespace headroom::backend::cpu {
namespace {

/// Cuts a length into like parts of whole lines, about `most` long.
std::int64_t even_part(std::int64_t length, std::int64_t most, std::int64_t line) {
  return std::min(length, ceil_div(ceil_div(length, ceil_div(length, most)), line) * line);
}

}  // namespace

void Crossing::plan(AxisRange axes, std::span<Input> inputs, std::span<OperandIo> outputs) {
  axes_ = axes;
  count_ = 0;
  // A small map is in the cache anyway.
  if (axes.elements_from(0) >= 1 << 16) find_crosswise(inputs);
  if (!has_panels()) return;
  shape_panels();
  aim_prefetches(inputs, outputs);
}

void Crossing::find_crosswise(std::span<Input> inputs) {
  const std::size_t last = axes_.last();
  for (Input& input : inputs) {
    if (!input.io.is_in_memory() || std::abs(input.io.stride(last)) < 2) continue;
    for (std::size_t axis = 0; axis < last && count_ < most_panels; ++axis) {
      if (std::abs(input.io.stride(axis)) != 1 || (count_ > 0 && axis != cross_axis_)) continue;
      cross_axis_ = axis;
      crosswise_[count_++] = &input.io;
    }
  }
  // Short rows that do not follow on from each other would make tiles too short.
  if (cross_axis_ + 1 < last && axes_.last_extent() < 64) count_ = 0;
  // A tile that holds whole planes uses all of each line.
  if (count_ > 0 && axes_.elements_from(cross_axis_) <= tile_lanes) count_ = 0;
}

void Crossing::shape_panels() {
  const std::int64_t width = axes_.last_extent();
  const std::int64_t height = axes_.extent(cross_axis_);
  const std::int64_t item =
      std::max(crosswise_[0]->item_bytes(), crosswise_[count_ - 1]->item_bytes());
  const std::int64_t line = std::max<std::int64_t>(block_lanes, line_bytes / item);
  is_flat_ = cross_axis_ + 1 == axes_.last() && width <= longest_short_row;
  // Memory gives long runs sooner, but a map that stays in the cache needs more panels.
  const bool is_large = axes_.elements_from(0) > 1 << 22;
  const std::int64_t rows =
      is_flat_ ? std::max(256 / item, 2 * tile_lanes / width) : (is_large ? 1024 : 256) / item;
  rows_ = even_part(height, rows, line);
  columns_ = even_part(width, is_large && count_ == 1 ? 2 * tile_lanes : tile_lanes, line);
  // An extra line keeps rows out of each other's cache sets.
  pitch_ = is_flat_ ? width : (columns_ / line + 1) * line;
  row_step_ = axes_.elements_from(cross_axis_ + 1);
  panel_count_ = axes_.elements_from(0) / (height * width) * ceil_div(height, rows_) *
                 ceil_div(width, columns_);
  for (std::size_t i = 0; i < count_; ++i)
    panels_[i].make_room(rows_ * pitch_, crosswise_[i]->item_bytes());
}

void Crossing::aim_prefetches(std::span<Input> inputs, std::span<OperandIo> outputs) {
  constexpr std::int64_t rows_ahead = 2;
  if (!is_flat_ && rows_ < axes_.extent(cross_axis_)) {
    for (Input& input : inputs) input.io.fetch_ahead(rows_ahead * input.io.stride(cross_axis_));
    for (OperandIo& output : outputs) output.fetch_ahead(rows_ahead * output.stride(cross_axis_));
  }
  // A few columns are as many streams, which go on into the next panel.
  const bool are_few = axes_.last_extent() <= 64;
  for (OperandIo* input : std::span(crosswise_).first(count_)) {
    const std::int64_t columns = std::max<std::int64_t>(8, 32 / input->item_bytes());
    input->fetch_ahead(
        are_few ? 2 * rows_
                : std::max<std::int64_t>(columns * input->stride(axes_.last()), 2 * tile_lanes));
  }
}

Range Crossing::load(std::int64_t panel) {
  const std::int64_t width = axes_.last_extent();
  const std::int64_t height = axes_.extent(cross_axis_);
  const std::int64_t across = ceil_div(width, columns_);
  const std::int64_t down = ceil_div(height, rows_);
  const std::int64_t middles = row_step_ / width;
  const std::int64_t column = panel % across * columns_;
  const std::int64_t row = panel / across % down * rows_;
  const std::int64_t plane = panel / across / down;
  const std::int64_t first =
      (plane / middles * height + row) * row_step_ + plane % middles * width + column;
  const Rows top(axes_, first, static_cast<int>(std::min(columns_, width - column)));
  rows_loaded_ = std::min(rows_, height - row);
  for (std::size_t i = 0; i < count_; ++i) {
    crosswise_[i]->load_panel({top, cross_axis_, static_cast<int>(rows_loaded_)}, panels_[i].at(0),
                              static_cast<int>(pitch_));
  }
  return {first, first + top.count()};
}

std::byte* Crossing::find(const OperandIo& input, std::int64_t element) {
  for (std::size_t i = 0; i < count_; ++i) {
    if (crosswise_[i] == &input) return panels_[i].at(element + shift_);
  }
  return nullptr;
}

}  // namespace headroom::backend::cpu
