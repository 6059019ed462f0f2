#pragma once

#include <cstddef>
#include <vector>

#include "ir/kernel.hpp"
#include "schedule/window.hpp"

namespace headroom::schedule {

/// The large inputs of a map whose neighbours in memory are far apart in its order, and the plane
/// in which they can be turned round. The plane's *columns* count over the window's last few axes.
/// Its *rows* count over the few before those, along which the inputs lie.
struct Crosswise {
  std::vector<runtime::Slot> slots;
  std::size_t row_rank = 0;
  std::size_t column_rank = 0;
  /// Whether the map's tables lie along the rows too.
  bool has_tables = false;
};

/// If there are any such inputs, moves the rows' axes into place.
Crosswise find_crosswise(Window& window, std::size_t item_bytes);

/// How a transposing map is to load one of them: through its tile, or else as any other input.
ir::Packing crosswise_packing(Dtype type, const graph::View& view, const Window& window,
                              const ir::Skeleton& skeleton);

}  // namespace headroom::schedule
