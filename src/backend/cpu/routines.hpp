#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "backend/cpu/tile.hpp"
#include "ir/op.hpp"

namespace headroom::backend::cpu {

/// Moves `count` elements, `stride` elements apart in memory, to or from consecutive lanes.
using Gather = void (*)(const std::byte* memory, std::int64_t stride, int count, std::byte* lanes);
using Scatter = void (*)(const std::byte* lanes, int count, std::byte* memory, std::int64_t stride);

/// Adds up all the blocks of a tile, pairwise, into one.
using AddBlocks = void (*)(const std::byte* tile, std::byte* block);

/// Every routine, compiled for one instruction set.
struct Routines {
  std::string_view instruction_set;
  /// For a pure instruction. `operand` is the type of its last operand.
  Routine (*compute)(ir::Op op, Dtype operand, Dtype result);
  /// (from, to). Overwrites idle lanes too, where their block is active.
  Routine (*copy)(Dtype type);
  /// (from, to). Writes the active lanes only.
  Routine (*assign)(Dtype type);
  /// (four counter words, two key words, four results)
  Routine philox;
  /// The active lanes in which a boolean is true.
  Mask (*where_true)(Register condition, const Active& active);
  /// `first`, `first + step` and so on.
  void (*count_from)(std::int64_t first, std::int64_t step, int count, std::int64_t* lanes);
  /// For float32 or float64.
  AddBlocks (*add_blocks)(Dtype type);
  Gather (*gather)(Dtype type);
  Scatter (*scatter)(Dtype type);
};

/// For the best instruction set that this processor has.
const Routines& routines();

}  // namespace headroom::backend::cpu
