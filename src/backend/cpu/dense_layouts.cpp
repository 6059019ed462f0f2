#include "backend/cpu/dense_layouts.hpp"

#include <algorithm>
#include <optional>

namespace headroom::backend::cpu {
namespace {

constexpr std::int64_t shortest_dense_row = 256;

/// Whether an input's rows that lie apart are best copied together, to fill dense tiles.
bool is_worth_joining(std::int64_t length, std::int64_t item_bytes, bool is_copied_anyway) {
  const std::int64_t bytes = length * item_bytes;
  // Whole lines are as quick where they lie, unless they are short rows of single bytes.
  const bool can_stay =
      bytes % line_bytes == 0 && (length >= 2 * shortest_dense_row || item_bytes > 1);
  if (can_stay && !is_copied_anyway) return false;
  // A shorter row is less than one move, and a longer one fills enough of a tile as it is.
  return bytes >= 16 && bytes <= 2048;
}

/// Some of the rows of the last two axes, if those are short.
std::optional<Patch> short_rows_of(const OperandIo& input, const AxisRange& axes) {
  if (axes.last() == 0 || axes.last_extent() > tile_lanes) return std::nullopt;
  return Patch{.count = static_cast<int>(axes.last_extent()),
               .stride = input.stride(axes.last()),
               .row_stride = input.stride(axes.last() - 1)};
}

/// As a mirrored image has, or a mask for one.
bool has_rows_of_pixels(const OperandIo& input, const AxisRange& axes) {
  const std::optional<Patch> rows = short_rows_of(input, axes);
  return rows && rows->has_pixels(input.item_bytes()) &&
         axes.elements_from(axes.last() - 1) >= shortest_dense_row;
}

/// As a batch of transposed matrices has. Tiny ones are gathered by a pattern instead.
bool has_small_turned_planes(const OperandIo& input, const AxisRange& axes) {
  const std::optional<Patch> rows = short_rows_of(input, axes);
  if (!rows || !rows->is_crosswise()) return false;
  const std::int64_t plane = axes.elements_from(axes.last() - 1);
  return plane >= Pattern::longest && plane <= tile_lanes;
}

}  // namespace

std::int64_t dense_span(const AxisRange& axes, std::span<const Input> inputs,
                        std::span<const OperandIo> outputs, const Crossing& crossing) {
  const auto holds_in_memory = [&](auto predicate) {
    const auto does = [&](const OperandIo& io) { return predicate(io) || crossing.has_panel(io); };
    return std::ranges::all_of(inputs, does, &Input::io);
  };
  const auto lies_side_by_side = [&](const OperandIo& io) { return io.stride(axes.last()) == 1; };
  const auto runs_on = [&](const OperandIo& io) { return io.counts_along(axes); };
  const auto fills_tiles = [&](const OperandIo& io) {
    return runs_on(io) || has_rows_of_pixels(io, axes) || has_small_turned_planes(io, axes);
  };
  if (!std::ranges::all_of(outputs, lies_side_by_side)) return 0;
  const bool crosses_rows = std::ranges::all_of(outputs, runs_on) &&
                            (is_worth_joining(axes.last_extent(), outputs.front().item_bytes(),
                                              !holds_in_memory(lies_side_by_side)) ||
                             holds_in_memory(fills_tiles));
  const auto is_quick_to_copy = [&](const OperandIo& io) {
    return is_along_memory(io.stride(axes.last())) ||
           (crosses_rows && has_small_turned_planes(io, axes));
  };
  const std::int64_t span = crosses_rows ? axes.elements_from(0) : axes.last_extent();
  return span >= shortest_dense_row && holds_in_memory(is_quick_to_copy) ? span : 0;
}

bool suits_dense_tracks(const TrackedBody& body, const AxisRange& axes,
                        std::span<const Input> inputs, std::span<const OperandIo> outputs) {
  const auto is_quick_to_copy = [&](const Input& input) {
    return !body.reads[input.index] || is_along_memory(input.io.stride(axes.last()));
  };
  const auto is_one_run = [&](const OperandIo& output) {
    return output.stride(axes.last()) == 1 && output.is_seamless(axes);
  };
  // A track's short rows are quicker widened, since shuffles then move several at once.
  const bool has_long_rows = axes.last_extent() * outputs.front().item_bytes() >= line_bytes;
  return (has_long_rows || body.tracks.empty()) && std::ranges::all_of(inputs, is_quick_to_copy) &&
         std::ranges::all_of(outputs, is_one_run);
}

}  // namespace headroom::backend::cpu
