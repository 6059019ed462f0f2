#pragma once

#include <cstddef>
#include <cstdint>

#include "ir/kernel.hpp"

namespace headroom::schedule {

/// One plane of a transposing map, in elements.
struct Plane {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  /// Of the widest operand, and of all the crosswise inputs together.
  std::size_t item_bytes = 0;
  std::size_t crosswise_bytes = 0;
};

/// The tiles that cover it.
struct PlaneCover {
  std::int64_t tiles = 0;
  /// The elements that their threads have room for, which are at least the plane's.
  std::int64_t room = 0;
};

/// Gives the skeleton a tile of about its batch. Only a tile that `is_tailored` may take a short
/// side whole, since each length needs its own kernel.
PlaneCover choose_tile(ir::Skeleton& skeleton, const Plane& plane, bool is_tailored);

/// The same for a map whose tables lie down the columns. They cannot be turned round, so each warp
/// takes a patch that is both a few sectors wide and several rows high.
PlaneCover choose_narrow_tile(ir::Skeleton& skeleton, const Plane& plane);

}  // namespace headroom::schedule
