#pragma once

#include <cstdint>

#include "ir/kernel.hpp"

namespace headroom::schedule {

/// The tiles that cover one plane of a transposing map.
struct PlaneCover {
  std::int64_t tiles = 0;
  /// The elements that their threads have room for, which are at least the plane's.
  std::int64_t room = 0;
};

/// Gives the skeleton a tile of about its batch, for a plane with `columns` packs in each row.
PlaneCover choose_tile(ir::Skeleton& skeleton, std::int64_t rows, std::int64_t columns);

}  // namespace headroom::schedule
