#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "backend/cpu/tile.hpp"
#include "ir/op.hpp"
#include "ir/reduction.hpp"

namespace headroom::backend::cpu {

/// One node of an expression, which is written in prefix order.
struct Term {
  /// `input` for one of the routine's operands.
  ir::Op op{};
  std::uint8_t operand = 0;
  /// Of an operand or a cast.
  Dtype type{};
  /// Whether the operand is only moved, so that any type of the same width will do.
  bool is_opaque = false;
};

/// Some instructions in one pass. Each rounds just as it would alone.
struct Fusion {
  std::vector<Term> terms;
  Routine routine = nullptr;
  /// Not null if it gives a boolean.
  Test test = nullptr;
  Writers writers{};
};

struct Folds;
struct Patch;
struct RowFolds;
struct Scans;
struct Searches;
struct StoredFolds;
struct Transfers;

/// The ways of pairing elements.
enum class Pairing : std::uint8_t { add, multiply, minimum, maximum };

/// Makes one element of a reduction from the same lane of each input, for `count` lanes.
using Summariser = void (*)(std::span<const Register> inputs, int count,
                            std::span<const Register> element);
inline constexpr int most_summarised = 16;

/// Sorts each column of a matrix of unsigned keys, whose rows are whole lines of the cache.
using ColumnSorter = void (*)(std::byte* keys, int rows, int columns);

/// How many lanes a mask has, and where.
struct Census {
  Blocks blocks;
  int lanes = 0;
};

struct HalfRoutines {
  Routine round;
  /// In place, from lanes that hold the bits of halves.
  void (*widen)(Register lanes, Blocks blocks);
  /// For an instruction of a `densified` function.
  Routine (*dense)(ir::Op op);
};

/// Every routine, compiled for one instruction set.
struct Routines {
  std::string_view instruction_set;
  std::size_t vector_bytes;

  /// For an exact instruction. `operand` is the type of its last operand.
  Routine (*exact)(ir::Op op, Dtype operand, Dtype result);
  /// What that gives for the divisions that vectors lack. Null for any other instruction.
  Routine (*division)(ir::Op op, Dtype type);
  /// For an instruction of a `densified` function.
  Routine (*dense)(ir::Op op, Dtype element);
  /// For the other functions of floats.
  Routine (*approximate)(ir::Op op, Dtype type);
  /// (four counter words, two key words, four results)
  Routine philox;
  /// The longest come first.
  std::vector<Fusion> fusions;

  /// (from, to). Overwrites idle lanes too, where their block is active.
  Routine (*copy)(Dtype type);
  /// (from, to). Writes the active lanes only.
  Routine (*assign)(Dtype type);
  /// (boolean)
  Test is_true;
  Census (*census)(const Mask& mask);
  /// Writes the numbers of a mask's lanes, and up to 8 more of no meaning. Returns how many.
  int (*list_lanes)(const Mask& mask, Blocks blocks, std::uint16_t* lanes);
  /// Likewise copies those among the first `count` lanes, which are 32 or 64 bits wide, and up to a
  /// block more.
  int (*sift)(Register lanes, std::size_t lane_bytes, const Mask& mask, int count, std::byte* to);
  /// The blocks whose lanes are all active, and count up by one. They are 32 or 64 bits wide.
  Blocks (*find_runs)(Register indices, std::size_t lane_bytes, const Active& active);

  /// What the offsets of a patch's elements would be, if the first were at `first`.
  void (*count_from)(std::int64_t first, const Patch& patch, std::int64_t* lanes);
  /// Their low halves.
  void (*count_narrow_from)(std::int64_t first, const Patch& patch, std::uint32_t* lanes);
  Transfers (*transfers)(Dtype type);
  /// As a `Writer` does.
  void (*write_past_cache)(const std::byte* bytes, std::size_t size, std::byte* memory);
  void (*flush_writes)();
  /// None unless the processor has instructions to convert them.
  std::optional<HalfRoutines> halves;

  Folds (*folds)(Pairing pairing, Dtype type);
  StoredFolds (*stored_folds)(Pairing pairing, Dtype stored);
  RowFolds (*row_folds)(Pairing pairing, Dtype stored);
  Searches (*searches)(Pairing extreme, Dtype type);
  Summariser (*summariser)(ir::Summary summary, Dtype type);
  ColumnSorter (*column_sorter)(Dtype keys);
  /// For an addition or a multiplication.
  Scans (*scans)(ir::Op op, Dtype type);
};

/// For the best instruction set that this processor has.
const Routines& routines();

// Each of the files in simd/ fills in its part.
void provide_arithmetic(Routines& all);
void provide_division(Routines& all);
void provide_folds(Routines& all);
void provide_functions(Routines& all);
void provide_fusions(Routines& all);
void provide_halves(Routines& all);
void provide_masks(Routines& all);
void provide_networks(Routines& all);
void provide_philox(Routines& all);
void provide_row_folds(Routines& all);
void provide_scans(Routines& all);
void provide_searches(Routines& all);
void provide_stored_folds(Routines& all);
void provide_summaries(Routines& all);
void provide_transfers(Routines& all);

}  // namespace headroom::backend::cpu
