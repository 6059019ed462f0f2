#include "schedule/staging.hpp"

#include <algorithm>
#include <cstdlib>

namespace headroom::schedule {

Staged stage(const Shape& tile, const graph::View& view, std::size_t item_bytes,
             std::size_t longest_gap) {
  Staged staged;
  Indices axes;
  for (std::size_t axis = 0; axis < tile.size(); ++axis) {
    staged.view.strides.push_back(0);
    if (tile[axis] > 1 && view.strides[axis] != 0) axes.push_back(static_cast<std::int64_t>(axis));
  }
  const auto pace = [&](std::int64_t axis) { return std::abs(view.strides[axis]); };
  std::ranges::sort(axes, std::less{}, pace);

  const auto item = static_cast<std::int64_t>(item_bytes);
  std::int64_t run = 1;
  for (const std::int64_t axis : axes) {
    std::int64_t staged_pace = pace(axis);
    const std::int64_t gap = (pace(axis) - run) * item;
    if (staged.runs.counts.empty() && gap <= static_cast<std::int64_t>(longest_gap)) {
      run += (tile[axis] - 1) * pace(axis);
    } else {
      staged_pace = run * element_count(staged.runs.counts);
      staged.runs.counts.push_back(tile[axis]);
      staged.runs.strides.push_back(pace(axis) * item);
    }
    const bool is_reversed = view.strides[axis] < 0;
    staged.view.strides[axis] = is_reversed ? -staged_pace : staged_pace;
    if (is_reversed) staged.view.offset += (tile[axis] - 1) * staged_pace;
  }
  staged.runs.first = {index_range(tile, view).first * item_bytes, run * item_bytes};
  return staged;
}

}  // namespace headroom::schedule
