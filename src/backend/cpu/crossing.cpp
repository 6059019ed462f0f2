#include "backend/cpu/crossing.hpp"

#include <cstdlib>

#include "backend/cpu/shares.hpp"

namespace headroom::backend::cpu {
namespace {

constexpr std::int64_t most_layers = 128;
constexpr std::int64_t widest_pixel_bytes = 32;
constexpr std::int64_t usual_panel_bytes = 1 << 20;

}  // namespace

void Crossing::plan(AxisRange axes, std::span<Input> inputs) {
  axes_ = axes;
  count_ = 0;
  // Small work is in the cache anyway.
  const OperandIo* guide = axes.elements_from(0) >= 1 << 16 ? find_cross_axis(inputs) : nullptr;
  is_needed_ = guide != nullptr;
  if (!is_needed_) return;
  find_layers(*guide);
  channels_ = has_pixels(*guide) ? axes.last_extent() : 1;
  for (Input& input : inputs) {
    if (input.io.is_in_memory() && lies_across(input.io) && count_ < most_panels)
      crosswise_[count_++] = &input.io;
  }
  shape_panels(*guide);
}

/// The longest along which an input stays within its lines, and not because it lies in order.
/// Returns that input, if any.
const OperandIo* Crossing::find_cross_axis(std::span<const Input> inputs) {
  const OperandIo* guide = nullptr;
  std::int64_t longest = 1;
  for (const auto& [index, io] : inputs) {
    int farthest = line_bytes / 2;
    std::int64_t widest_within = 0;
    for (std::size_t axis = axes_.last(); io.is_in_memory() && axis-- > 0;) {
      widest_within = std::max(widest_within, std::abs(io.stride(axis + 1)));
      // A run of a few lines shares those at its ends with its neighbours.
      if (io.stride(axis + 1) == 1 && axes_.elements_from(axis + 1) <= tile_lanes)
        farthest = 8 * line_bytes;
      const std::int64_t pace = std::abs(io.stride(axis));
      if (pace == 0 || pace >= widest_within || pace * io.item_bytes() > farthest) continue;
      // What comes round again within a tile is in the cache already.
      const std::int64_t round = axes_.elements_from(pace == 1 ? axis : axis + 1);
      const bool is_cached = round <= tile_lanes && (pace == 1 || !crowds_a_set(io));
      if (axes_.extent(axis) <= longest || is_cached) continue;
      guide = &io;
      cross_axis_ = axis;
      longest = axes_.extent(axis);
    }
  }
  return guide;
}

/// Whether its rows are so many, and a whole number of pages apart, that they evict each other.
bool Crossing::crowds_a_set(const OperandIo& input) const {
  const std::size_t axis = axes_.last() - 1;
  return axes_.extent(axis) > 16 && input.stride(axis) * input.item_bytes() % 4096 == 0;
}

bool Crossing::has_pixels(const OperandIo& input) const {
  // Pixels that lie closer together are gathered well enough, unless that widens them.
  const std::int64_t least_bytes_apart = input.item_bytes() < 4 ? 0 : 256;
  const std::int64_t channels = axes_.last_extent();
  return input.stride(axes_.last()) == 1 && input.stride(cross_axis_) == channels && layers_ == 1 &&
         channels * input.item_bytes() <= widest_pixel_bytes &&
         std::abs(input.stride(axes_.last() - 1)) * input.item_bytes() >= least_bytes_apart;
}

bool Crossing::lies_across(const OperandIo& input) const {
  const std::int64_t along = input.stride(axes_.last());
  const std::int64_t across = input.stride(cross_axis_);
  if (channels_ > 1) return along == 1 && across == channels_;
  if (std::abs(along) <= 1) return false;
  return layers_ > 1 ? input.stride(densest_axis_) == 1 && across == layers_
                     : std::abs(across) == 1;
}

void Crossing::find_layers(const OperandIo& input) {
  densest_axis_ = cross_axis_;
  layers_ = 1;
  for (std::size_t dense = 0; dense < axes_.last(); ++dense) {
    const std::int64_t length = axes_.extent(dense);
    if (input.stride(dense) != 1 || length == 1 || length > most_layers) continue;
    for (std::size_t next = 0; next < axes_.last(); ++next) {
      // Where few elements come after it, a panel's columns reach along the next axis anyway.
      const bool pays = next < dense || axes_.elements_from(next + 1) >= block_lanes || length < 8;
      // Short rows make a flat panel, whose one run has no gaps for the layers between them.
      const bool is_possible = next > dense || axes_.elements_from(dense + 1) > longest_short_row;
      if (input.stride(next) != length || !pays || !is_possible) continue;
      densest_axis_ = dense;
      cross_axis_ = next;
      layers_ = length;
      return;
    }
  }
}

bool Crossing::has_short_pieces() const {
  return channels_ > 1 || axes_.last_extent() < block_lanes;
}

/// A few columns are as many streams, which go on into the next panel.
bool Crossing::has_few_streams() const {
  return width_ / channels_ <= 128 || (is_flat_ && has_short_pieces());
}

void Crossing::shape_panels(const OperandIo& guide) {
  width_ = axes_.elements_from(std::max(cross_axis_, densest_axis_) + 1);
  const std::int64_t height = axes_.extent(cross_axis_);
  const auto [narrowest, item] =
      std::minmax({(count_ == 0 ? guide : *crosswise_[0]).item_bytes(),
                   (count_ == 0 ? guide : *crosswise_[count_ - 1]).item_bytes()});
  const std::int64_t line = std::max<std::int64_t>(block_lanes, line_bytes / item);
  const std::int64_t in_lane = std::max<std::int64_t>(1, 4 / item);
  is_flat_ = width_ <= longest_short_row;
  // Memory gives long runs sooner, but a map that stays in the cache needs more panels.
  const bool is_large = axes_.elements_from(0) > 1 << 22;
  const bool has_short_runs = !is_large || (is_flat_ && has_few_streams());
  const std::int64_t run = (has_short_runs ? 256 : item < 4 ? 512 : 2048) / item;
  const std::int64_t rows = std::max(ceil_div(run, layers_ * channels_),
                                     is_flat_ ? 2 * in_lane * tile_lanes / width_ : 1);
  rows_ = even_part(height, rows, layers_ > 1 && !is_flat_ ? 1 : line);
  // Narrow elements go several to a lane, so a wider panel fills tiles, if the cache has room.
  const std::int64_t columns = std::clamp<std::int64_t>(
      usual_panel_bytes / (rows_ * layers_ * item), longest_short_row, in_lane * tile_lanes);
  columns_ = even_part(width_, columns, line);
  // There is room for what a short row spills. An odd number of lines keeps rows out of each
  // other's cache sets.
  const auto padded = [&](std::int64_t length) {
    return (ceil_div(length + Transfers::spilled_bytes / narrowest, line) | 1) * line;
  };
  pitch_ = is_flat_ ? width_ : padded(columns_);
  layer_pitch_ = padded(rows_ * pitch_);
  panel_count_ = axes_.elements_from(0) / (layers_ * height * width_) * ceil_div(height, rows_) *
                 ceil_div(width_, columns_);
  if (count_ == 0) return;
  places_.resize(rows_ * layers_);
  for (std::int64_t i = 0; i < std::ssize(places_); ++i)
    places_[i] = i % layers_ * layer_pitch_ + i / layers_ * pitch_;
  for (std::size_t i = 0; i < count_; ++i)
    panels_[i].make_room(layers_ * layer_pitch_, crosswise_[i]->item_bytes());
}

void Crossing::aim_prefetches(std::span<Input> inputs, std::span<OperandIo> outputs) {
  constexpr std::int64_t rows_ahead = 4;
  if (!is_flat_ && (rows_ < axes_.extent(cross_axis_) || rows_ > 8 * rows_ahead || layers_ > 1)) {
    for (Input& input : inputs) input.io.fetch_ahead(rows_ahead * input.io.stride(cross_axis_));
    for (OperandIo& output : outputs) output.fetch_ahead(rows_ahead * output.stride(cross_axis_));
  }
  for (OperandIo* input : std::span(crosswise_).first(count_)) {
    // Narrow columns are read singly, and those in flight should fit one set of the cache.
    const std::int64_t columns =
        input->item_bytes() < 4 ? 6 : std::max<std::int64_t>(8, input->turned_columns());
    const std::int64_t step = input->stride(axes_.last() - (has_short_pieces() ? 1 : 0));
    input->fetch_ahead(has_few_streams() ? 2 * rows_ * layers_ * channels_
                                         : std::max<std::int64_t>(columns * step, 2 * tile_lanes));
  }
}

/// Planes count over the axes that a panel does not reach along.
std::int64_t Crossing::start_of_plane(std::int64_t plane) const {
  std::int64_t start = 0;
  for (std::size_t axis = std::max(cross_axis_, densest_axis_); axis-- > 0;) {
    if (axis == cross_axis_ || axis == densest_axis_) continue;
    start += plane % axes_.extent(axis) * axes_.elements_from(axis + 1);
    plane /= axes_.extent(axis);
  }
  return start;
}

Crossing::Box Crossing::box_of(std::int64_t panel) const {
  const std::int64_t height = axes_.extent(cross_axis_);
  const std::int64_t across = ceil_div(width_, columns_);
  const std::int64_t down = ceil_div(height, rows_);
  // Downwards first, since threads that wrote side by side would contend for the lines between.
  const std::int64_t row = panel % down * rows_;
  const std::int64_t column = panel / down % across * columns_;
  const std::int64_t first =
      start_of_plane(panel / across / down) + row * axes_.elements_from(cross_axis_ + 1) + column;
  return {first, std::min(rows_, height - row), std::min(columns_, width_ - column)};
}

void Crossing::load(const Box& box) {
  const auto [first, rows, columns] = box;
  for (std::int64_t left = 0; left < columns; left += tile_lanes) {
    const Rows top(axes_, first + left,
                   static_cast<int>(std::min<std::int64_t>(tile_lanes, columns - left)));
    for (std::size_t i = 0; i < count_; ++i) {
      crosswise_[i]->load_panel(top, densest_axis_, std::span(places_).first(rows * layers_),
                                layers_ > 1 ? 0 : static_cast<int>(pitch_), panels_[i].at(left));
    }
  }
}

std::byte* Crossing::find(const OperandIo& input, std::int64_t element) {
  for (std::size_t i = 0; i < count_; ++i) {
    if (crosswise_[i] == &input) return panels_[i].at(element + shift_);
  }
  return nullptr;
}

Register Crossing::load(const OperandIo& input, const Rows& rows) {
  std::byte* panel = find(input, rows.first());
  return panel != nullptr ? input.load_from_panel(panel, rows.count()) : input.load(rows);
}

void Crossing::feed(Machine& machine, std::span<const Input> inputs, const Rows& rows) {
  for (const auto& [index, io] : inputs) machine.inputs()[index] = load(io, rows);
}

}  // namespace headroom::backend::cpu
