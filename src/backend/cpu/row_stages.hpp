#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "backend/cpu/accumulator.hpp"
#include "backend/cpu/bytecode.hpp"
#include "ir/kernel.hpp"

namespace headroom::backend::cpu {

/// One pass of a row map over its rows. A costly value that a later pass needs is *parked* until
/// then in an output of its type, which takes no memory however long the row is.
///
/// A *row value* depends on folds and numbers alone. It is computed once for each row, and then
/// spread over the row's lanes.
struct RowStage {
  /// Takes the kernel's inputs, what is parked in each output, and then the row values of the
  /// earlier stages. Gives the elements of the reduction and then values to park or, in the last
  /// stage, the outputs.
  Bytecode code;
  /// For each input of the code.
  std::vector<bool> reads;
  /// For each output of the code, the kernel's output that it goes to, if any.
  std::vector<std::optional<std::size_t>> destinations;
  /// Its result is the input `fold`. A stage that gives the outputs has none.
  std::optional<ReductionCode> reduction;
  std::size_t fold = 0;
  std::vector<StoredFolds> stored_folds;
  /// From the kernel's inputs, the row values that are known once that result is.
  Bytecode row_values;
};

std::vector<RowStage> stages_of_row_map(const ir::Kernel& kernel);

}  // namespace headroom::backend::cpu
