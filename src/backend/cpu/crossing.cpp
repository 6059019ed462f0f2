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
  is_needed_ = axes.elements_from(0) >= 1 << 16 && find_cross_axis(inputs);
  if (!is_needed_) return;
  for (Input& input : inputs) {
    const auto pace = [&](std::size_t axis) { return std::abs(input.io.stride(axis)); };
    if (input.io.is_in_memory() && pace(cross_axis_) == 1 && pace(axes.last()) > 1 &&
        count_ < most_panels)
      crosswise_[count_++] = &input.io;
  }
  shape_panels();
  aim_prefetches(inputs, outputs);
}

/// The longest along which an input stays within its lines, and not because it lies in order.
bool Crossing::find_cross_axis(std::span<const Input> inputs) {
  std::int64_t longest = 1;
  for (const auto& [index, io] : inputs) {
    std::int64_t widest_within = 0;
    for (std::size_t axis = axes_.last(); io.is_in_memory() && axis-- > 0;) {
      widest_within = std::max(widest_within, std::abs(io.stride(axis + 1)));
      const std::int64_t pace = std::abs(io.stride(axis));
      if (pace == 0 || pace >= widest_within || pace * io.item_bytes() > line_bytes / 2) continue;
      // What comes round again within a tile is in the cache already.
      const std::int64_t round = axes_.elements_from(pace == 1 ? axis : axis + 1);
      if (axes_.extent(axis) <= longest || round <= tile_lanes) continue;
      cross_axis_ = axis;
      longest = axes_.extent(axis);
    }
  }
  return longest > 1;
}

void Crossing::shape_panels() {
  width_ = axes_.elements_from(cross_axis_ + 1);
  const std::int64_t height = axes_.extent(cross_axis_);
  const auto [narrowest, item] =
      std::minmax({count_ == 0 ? 4 : crosswise_[0]->item_bytes(),
                   count_ == 0 ? 4 : crosswise_[count_ - 1]->item_bytes()});
  const std::int64_t line = std::max<std::int64_t>(block_lanes, line_bytes / item);
  // A row is loaded in pieces along the last axis, and a short piece spills over what follows it.
  const bool spills = axes_.last_extent() * narrowest < Transfers::spilled_bytes;
  is_flat_ = width_ <= longest_short_row && (width_ == axes_.last_extent() || !spills);
  // Memory gives long runs sooner, but a map that stays in the cache needs more panels.
  const bool is_large = axes_.elements_from(0) > 1 << 22;
  const std::int64_t rows =
      is_flat_ ? std::max(256 / item, 2 * tile_lanes / width_) : (is_large ? 1024 : 256) / item;
  rows_ = even_part(height, rows, line);
  columns_ = even_part(width_, is_large && count_ == 1 ? 2 * tile_lanes : tile_lanes, line);
  // An extra line takes that, and keeps rows out of each other's cache sets.
  pitch_ =
      is_flat_ ? width_ : ceil_div(columns_ + Transfers::spilled_bytes / narrowest, line) * line;
  panel_count_ = axes_.elements_from(0) / (height * width_) * ceil_div(height, rows_) *
                 ceil_div(width_, columns_);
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
  const std::int64_t height = axes_.extent(cross_axis_);
  const std::int64_t across = ceil_div(width_, columns_);
  const std::int64_t down = ceil_div(height, rows_);
  const std::int64_t column = panel % across * columns_;
  const std::int64_t row = panel / across % down * rows_;
  const std::int64_t plane = panel / across / down;
  const std::int64_t first = (plane * height + row) * width_ + column;
  const Rows top(axes_, first, static_cast<int>(std::min(columns_, width_ - column)));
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
