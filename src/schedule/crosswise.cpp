#include "schedule/crosswise.hpp"

#include <algorithm>
#include <cstdlib>

namespace headroom::schedule {
namespace {

/// Fewer neighbours use too little of the memory that comes with them.
constexpr std::int64_t shortest_run = 16;

/// The axes before the columns' that make a run of memory with these strides, the densest first.
Indices row_axes(const Window& window, const Indices& strides, std::size_t first_column) {
  const auto pace = [&](std::size_t axis) {
    return window.shape[axis] > 1 ? std::abs(strides[axis]) : 0;
  };
  std::int64_t widest_step = 0;
  for (std::size_t axis = first_column; axis < window.shape.size(); ++axis)
    widest_step = std::max(widest_step, pace(axis));
  Indices denser;
  for (std::size_t axis = 0; axis < first_column; ++axis) {
    if (pace(axis) != 0 && pace(axis) < widest_step)
      denser.push_back(static_cast<std::int64_t>(axis));
  }
  std::ranges::sort(denser, std::less{}, pace);
  // Short runs that carry on in the very next row are found in the cache.
  const std::int64_t columns =
      element_count(std::span(window.shape.begin() + first_column, window.shape.end()));
  if (!denser.empty() && denser[0] + 1 == static_cast<std::int64_t>(first_column) &&
      pace(denser[0]) > 1 && columns <= 512)
    return {};

  Indices axes;
  std::int64_t rows = 1;
  for (const std::int64_t axis : denser) {
    if (rows >= 4 * shortest_run || pace(axis) >= rows * shortest_run) break;
    axes.push_back(axis);
    rows *= window.shape[axis];
  }
  return axes;
}

Crosswise with_columns_from(Window& window, std::size_t first_column) {
  Crosswise found{.slots = {}, .column_rank = window.shape.size() - first_column};
  Indices rows =
      window.table_strides ? row_axes(window, *window.table_strides, first_column) : Indices{};
  found.has_tables = !rows.empty();
  for (const Access& access : window.accesses) {
    if (access.segment_elements == 0 ||
        elements_reached(window.shape, access.view) < window.kept_count() / 4)
      continue;
    const Indices own = row_axes(window, access.view.strides, first_column);
    if (rows.empty()) rows = own;
    if (!own.empty() && own[0] == rows[0]) found.slots.push_back(access.slot);
  }
  found.row_rank = rows.size();

  // Each in turn goes just before those that are in place.
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto passed = std::count_if(rows.begin(), rows.begin() + i,
                                      [&](std::int64_t moved) { return moved < rows[i]; });
    window.move_axis(rows[i] - passed, first_column - 1 - i);
  }
  return found;
}

std::size_t first_column_axis(const Window& window, std::size_t item_bytes) {
  std::size_t axis = window.shape.size();
  std::int64_t columns = 1;
  while (columns < shortest_run && axis > 0) columns *= window.shape[--axis];
  // Short rows would share many of their sectors with other groups.
  const Access* guide = window.dominant();
  const bool takes_another = axis > 1 && columns * item_bytes < 256 && guide != nullptr &&
                             std::abs(guide->view.strides[axis - 1]) >= shortest_run;
  return takes_another ? axis - 1 : axis;
}

}  // namespace

Crosswise find_crosswise(Window& window, std::size_t item_bytes) {
  const std::size_t first_column = first_column_axis(window, item_bytes);
  Crosswise found = with_columns_from(window, first_column);

  // A plain map suits few columns, as when planes become pixels, unless it would move a few bytes
  // with each access.
  const bool is_thin = first_column + 1 < window.shape.size() && window.shape[first_column] >= 256;
  if (!found.slots.empty() || item_bytes >= 4 || !is_thin) return found;
  return with_columns_from(window, first_column + 1);
}

ir::Packing crosswise_packing(Dtype type, const graph::View& view, const Window& window,
                              const ir::Skeleton& skeleton) {
  const auto bytes = static_cast<std::int64_t>(itemsize(type));
  if (bytes >= 4) return ir::Packing::crosswise;
  // Columns this close share lines, so the cache turns them round in half the instructions.
  if (skeleton.column_rank == 1 && std::abs(view.strides.back()) * bytes < 16)
    return ir::Packing::strided;
  // The words of a shorter column would be mostly its neighbours'.
  if (skeleton.tile_height < shortest_run) return ir::Packing::crosswise;
  std::int64_t rows = 1;
  for (std::size_t i = 1; i <= skeleton.row_rank; ++i) {
    const std::size_t axis = window.shape.size() - skeleton.column_rank - i;
    if (view.strides[axis] != rows) return ir::Packing::crosswise;
    rows *= window.shape[axis];
  }
  return ir::Packing::crosswise_words;
}

}  // namespace headroom::schedule
