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

/// Gives the skeleton a tile of about its batch, for a plane with `columns` packs in each row. Only
/// a tile that `is_tailored` may take a short side whole, since each length needs its own kernel.
/// It may then be twice as large if it `moves_bytes`, and turns only one array of them.
PlaneCover choose_tile(ir::Skeleton& skeleton, std::int64_t rows, std::int64_t columns,
                       bool moves_bytes, bool is_tailored);

}  // namespace headroom::schedule
