#include "backend/cpu/gaps.hpp"

#include <algorithm>

namespace headroom::backend::cpu {
namespace {

/// Few tiles would meet the end of a longer one.
constexpr std::int64_t longest_row = 4 * tile_lanes;

}  // namespace

std::optional<Gaps> Gaps::among(std::span<const Input> inputs, AxisRange axes) {
  const std::int64_t width = axes.last_extent();
  if (axes.extents.size() < 2 || width < block_lanes || width > longest_row ||
      axes.elements_from(axes.last() - 1) < tile_lanes / 2)
    return std::nullopt;
  for (const Input& input : inputs) {
    const std::int64_t pitch = input.io.stride(axes.last() - 1);
    const auto has_them = [&](const Input& other) { return other.io.has_pitch(axes, pitch); };
    if (pitch > width && pitch - width <= std::min<std::int64_t>(width / 4, tile_lanes / 8) &&
        std::ranges::count_if(inputs, has_them) >= 3)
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
