#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "schedule/command.hpp"
#include "schedule/lowering.hpp"

namespace headroom::schedule {

/// Collects the commands that run one fused kernel.
struct StepBuilder {
  StepBuilder(const Fused& kernel, const Budget& allowed, Scratch use_of_scratch);

  /// Into windows that one launch can take.
  [[nodiscard]] std::vector<Window> cut(Window window) const;
  /// A reduction or scan in boxes, each of which has room for the states of its outputs. One that
  /// keeps its `tail` at first has that many for each.
  [[nodiscard]] std::vector<Window> cut_for_scratch(Window window, std::int64_t tail = 1) const;
  [[nodiscard]] std::int64_t most_kept() const {
    return scratch.most_partials / scratch.least_rows();
  }

  [[nodiscard]] std::uint64_t most_scratch_bytes() const {
    return scratch.most_partials * partial_bytes(fused);
  }
  void need_scratch(std::uint64_t bytes);
  /// Zeroes the start of the scratch buffer, for the groups of this window to post totals on.
  Bound clear_board(const Window& window, std::uint64_t bytes);
  void add_command(ir::Kernel kernel, const Window& window, const Geometry& geometry,
                   const std::vector<Bound>& in, const std::vector<Bound>& out,
                   std::int64_t split_stride = 0);
  /// A command for the fused kernel itself.
  void add_body(const Window& window, const Geometry& geometry, const std::vector<Bound>& out,
                std::int64_t split_stride = 0);

  const Fused& fused;
  const Budget& budget;
  Scratch scratch;
  Workload work;
  runtime::Step step;
};

void lower_reduction(StepBuilder& builder, Window whole);
void lower_scan(StepBuilder& builder, Window whole);

/// Bounds a reduction's scratch memory, at 16 MiB or less for each result.
inline constexpr std::int64_t usual_partials = 1 << 20;
/// Each value of a reduction's state has room for the widest type.
inline constexpr std::uint64_t state_value_bytes = 8;

/// A kernel whose results are its inputs.
ir::Kernel passing_on(std::size_t inputs, std::vector<const ir::Reduction*> reductions = {});

/// The window's kept axes, and after them one over `count` rows of the scratch buffer.
Window over_scratch_rows(const Window& window, std::int64_t count, const graph::View& rows);
/// A view for such a window.
graph::View with_row_stride(const Window& window, graph::View view, std::int64_t stride);

}  // namespace headroom::schedule
