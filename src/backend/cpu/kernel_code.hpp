#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "backend/cpu/accumulator.hpp"
#include "backend/cpu/bytecode.hpp"
#include "backend/cpu/row_stages.hpp"
#include "backend/cpu/scanner.hpp"
#include "backend/cpu/strided_store.hpp"
#include "backend/cpu/tracker.hpp"
#include "ir/kernel.hpp"

namespace headroom::backend::cpu {

/// All of a kernel that its threads share.
struct KernelCode {
  explicit KernelCode(ir::Kernel kernel);

  /// Whether its results are staged, and then stored side by side.
  [[nodiscard]] bool interleaves() const { return strided_store && strided_store->width > 1; }

  ir::Skeleton skeleton;
  std::vector<ir::Operand> inputs;
  std::vector<ir::Operand> outputs;
  ir::ParameterLayout layout;
  /// A row map's has only inputs, which its stages share.
  Bytecode body;
  /// Whether a map's body is safe and quick on any values at all, such as those in `Gaps`.
  bool may_compute_gaps = false;
  /// A map's, if its lanes can each hold several elements.
  std::optional<Bytecode> dense_body;
  /// For a light reduction down columns: (the body's inputs, an earlier element) -> that element,
  /// paired with the body's. It may overwrite the earlier one.
  std::optional<Bytecode> pairing_body;
  std::optional<TrackedBody> tracked_body;
  std::optional<TrackedBody> dense_tracked_body;
  /// The input that gives a sift its positions, or an argmax if the body is spared from passing
  /// them on.
  std::optional<std::size_t> position;
  std::optional<ir::Sieve> sieve;
  /// For each input, whether only its place matters, and not its lanes.
  std::vector<bool> is_unread;
  /// If it has one, that is its only output.
  std::optional<StridedStore> strided_store;
  std::vector<RowStage> row_stages;
  /// For each output of a row map that stores only folds.
  std::vector<ir::Link> row_results;
  std::optional<ReductionCode> reduction;
  /// For the input that the body forwards to each part of that reduction.
  std::vector<StoredFolds> stored_folds;
  std::optional<ScanCode> scan;

 private:
  /// The body, and whichever of its other forms this kernel can use.
  void assemble_bodies(const ir::Kernel& kernel, ir::Stages stages);
};

}  // namespace headroom::backend::cpu
