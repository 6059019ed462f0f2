#include "backend/cpu/turntable.hpp"

#include <algorithm>
#include <array>

#include "backend/cpu/shares.hpp"

namespace headroom::backend::cpu {
namespace {

/// The panels share the second-level cache with what goes by.
constexpr std::int64_t usual_bytes = 512 << 10;
/// Of a column, which is a run of the output.
constexpr std::int64_t usual_run_bytes = 512;

}  // namespace

bool Turntable::suits(AxisRange axes, std::span<const OperandIo> outputs) {
  const std::size_t last = axes.last();
  const auto lies_across = [&](const OperandIo& io) {
    return io.stride(last) > 1 && io.stride(last - 1) == 1;
  };
  return last > 0 && !outputs.empty() && std::ranges::all_of(outputs, lies_across);
}

void Turntable::plan(AxisRange axes, std::span<OperandIo> outputs) {
  axes_ = axes;
  outputs_ = outputs;
  height_ = axes.extent(axes.last() - 1);
  width_ = axes.last_extent();
  const std::int64_t pitch = shape_panels();
  row_starts_.resize(rows_);
  for (std::int64_t row = 0; row < rows_; ++row) row_starts_[row] = row * pitch;
  turned_.make_room(rows_ + 1, line_bytes);
  panels_.resize(outputs.size());
  destinations_.assign(outputs.begin(), outputs.end());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::int64_t item = outputs[i].item_bytes();
    destinations_[i].fetch_ahead(line_bytes / item * outputs[i].stride(axes.last()));
    panels_[i].make_room(rows_ * pitch, item);
    outputs[i].divert(panels_[i].at(0), axes, pitch);
  }
}

std::int64_t Turntable::shape_panels() {
  std::int64_t bytes = 0;
  for (const OperandIo& output : outputs_) bytes += output.item_bytes();
  const std::int64_t item = outputs_.front().item_bytes();
  const std::int64_t area = usual_bytes / bytes;
  const std::int64_t run = usual_run_bytes / item;
  // Short rows are never cut, so that they can follow on from each other.
  const std::int64_t usual_columns =
      std::max<std::int64_t>(area / std::min(run, height_), longest_short_row);
  columns_ = even_part(width_, usual_columns, line_bytes);
  rows_ = even_part(height_, std::clamp<std::int64_t>(area / columns_, block_lanes, 4 * run),
                    line_bytes);
  if (width_ <= longest_short_row) return width_;
  // An odd number of lines keeps rows out of each other's cache sets.
  const std::int64_t line = std::max<std::int64_t>(block_lanes, line_bytes / item);
  return (ceil_div(columns_, line) | 1) * line;
}

void Turntable::fit_within(std::int64_t rows, std::int64_t columns) {
  rows_ = std::min(rows_, rows);
  columns_ = std::min(columns_, columns);
}

std::int64_t Turntable::box_count() const {
  return axes_.elements_from(0) / (height_ * width_) * ceil_div(height_, rows_) *
         ceil_div(width_, columns_);
}

Turntable::Box Turntable::aim_at(std::int64_t box) {
  const std::int64_t across = ceil_div(width_, columns_);
  const std::int64_t down = ceil_div(height_, rows_);
  // Downwards first, so that the lines between two boxes are seldom another thread's too.
  const std::int64_t row = box % down * rows_;
  const std::int64_t column = box / down % across * columns_;
  for (OperandIo& output : outputs_) output.shift(-row * output.stride(axes_.last() - 1) - column);
  return {(box / down / across * height_ + row) * width_ + column, std::min(rows_, height_ - row),
          std::min(columns_, width_ - column)};
}

void Turntable::empty(std::size_t output, const Box& box) {
  const OperandIo& memory = destinations_[output];
  const std::int64_t line = line_bytes / memory.item_bytes();
  std::array<std::int64_t, line_bytes> places;
  for (std::int64_t column = 0; column < line; ++column) places[column] = column * box.rows;
  for (std::int64_t left = 0; left < box.columns; left += line) {
    const auto count = static_cast<int>(std::min(line, box.columns - left));
    memory.store_turned({axes_, box.first + left, count}, panels_[output].at(left),
                        {.columns = std::span(row_starts_).first(box.rows),
                         .rows = std::span(places).first(count),
                         .may_overread = true},
                        turned_.at(0));
  }
}

}  // namespace headroom::backend::cpu
