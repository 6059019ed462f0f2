#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "graph/snapshot.hpp"
#include "ir/kernel.hpp"
#include "runtime/step.hpp"
#include "schedule/budget.hpp"
#include "schedule/placement.hpp"
#include "schedule/space.hpp"

namespace headroom::schedule {

/// What one of a kernel's operands is bound to.
struct Argument {
  graph::VertexId vertex = 0;
  graph::View view;
  Word number = 0;
  /// For an array that the skeleton walks.
  std::int64_t segment_elements = 0;
  /// For a number or a position.
  Cue cue = {};
  /// For a number from the graph: which of the vertex's inputs it is.
  std::optional<std::uint32_t> edge = std::nullopt;
};

/// A kernel that has no skeleton yet.
struct Fused {
  Space space;
  ir::Kernel kernel;
  std::vector<Argument> arguments;
  /// Their views are left out: every output is dense.
  std::vector<Argument> outputs;
  int weight = 0;
  /// No strides describe a *table*, which is a large buffer that a call indexes. It is taken to lie
  /// as that call's results would, and these lead to those of the first.
  std::optional<Indices> table_strides = std::nullopt;
  /// Of the rows of a sort.
  std::int64_t row_length = 0;
  /// The most groups in a tally or a partition, unless it has more rows. Each has its own counts.
  std::int64_t most_spans = 0;

  [[nodiscard]] ir::Form form() const { return kernel.form(); }
  /// Whether its outputs lack the reduced axes.
  [[nodiscard]] bool is_reduction() const {
    return form() == ir::Form::reduce || kernel.is_row_reduction;
  }
  [[nodiscard]] bool is_output(runtime::Slot slot) const { return slot >= arguments.size(); }
  [[nodiscard]] ir::Operand operand(runtime::Slot slot) const {
    return is_output(slot) ? kernel.outputs[slot - arguments.size()] : kernel.inputs[slot];
  }

  /// Whether it is a map that reads this input only element for element with its lone output.
  [[nodiscard]] bool could_overwrite(runtime::Slot input) const;
};

/// Fusion cannot go on until this vertex has been stored.
struct Obstacle {
  graph::VertexId vertex = 0;
  Store reason = Store::no;
};

struct FusionContext {
  const graph::Snapshot& graph;
  const std::vector<Placement>& placements;
  /// The vertices whose elements will be in memory by the time the kernel runs.
  const std::vector<bool>& available;
  const Budget& budget;
};

/// Builds one kernel for as many of `outputs`, which share a space, as fit; at least the first.
/// Views dissolve on the way down, into strides on the stored arrays or, where strides
/// cannot express them, into index arithmetic.
std::variant<Fused, Obstacle> fuse(const FusionContext& context,
                                   std::span<const graph::VertexId> outputs);

}  // namespace headroom::schedule
