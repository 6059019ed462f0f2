#include "backend/cpu/gaps.hpp"

#include <algorithm>

namespace headroom::backend::cpu {
namespace {

constexpr std::int64_t shortest_row = 24;
/// In longer rows, few tiles would meet a gap anyway.
constexpr std::int64_t longest_row = 4 * tile_lanes;

/// Each operand that lacks the gaps is moved a row at a time, which short rows feel. A fit to
/// timings.
bool is_worthwhile(std::int64_t width, std::int64_t with_gaps, std::int64_t without) {
  return width * (with_gaps - 2) >= 32 * without * without;
}

}  // namespace

std::optional<Gaps> Gaps::among(std::span<const Input> inputs, std::int64_t outputs,
                                AxisRange axes) {
  const std::int64_t width = axes.last_extent();
  if (axes.extents.size() < 2 || width < shortest_row || width > longest_row ||
      axes.elements_from(axes.last() - 1) < tile_lanes / 2)
    return std::nullopt;
  for (const Input& input : inputs) {
    const std::int64_t pitch = input.io.stride(axes.last() - 1);
    if (pitch <= width || pitch - width > std::min<std::int64_t>(width / 4, tile_lanes / 8))
      continue;
    // Narrow elements are copied in any case, to widen them.
    const std::int64_t with_gaps = std::ranges::count_if(inputs, [&](const Input& other) {
      return other.io.has_pitch(axes, pitch) && other.io.item_bytes() >= 4;
    });
    if (is_worthwhile(width, with_gaps, std::ssize(inputs) - with_gaps + outputs))
      return Gaps(axes, static_cast<int>(pitch));
  }
  return std::nullopt;
}

Rows Gaps::tile_of(Range range) const {
  const auto column = static_cast<int>(range.begin % width_);
  const int end = column + tile_lanes;
  const int fitting = end / pitch_ * width_ + std::min(end % pitch_, width_) - column;
  const std::int64_t plane = axes_.elements_from(axes_.last() - 1);
  // In whole blocks, so that the results stay aligned.
  const auto count = std::min<std::int64_t>(
      {fitting - fitting % block_lanes, range.size(), plane - range.begin % plane});
  return {axes_, range.begin, static_cast<int>(count)};
}

int Gaps::lanes_of(const Rows& tile) const {
  const int gaps = ceil_div(tile.count() - tile.first_row(), width_);
  return tile.count() + gaps * (pitch_ - width_);
}

}  // namespace headroom::backend::cpu
