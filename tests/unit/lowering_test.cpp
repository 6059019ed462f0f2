// Steps for a GPU that is only described, so that nothing is compiled or run.

#include "schedule/lowering.hpp"

#include <limits>

#include <gtest/gtest.h>

#include <headroom/headroom.hpp>

#include "array/access.hpp"
#include "graph/snapshot.hpp"
#include "schedule/schedule.hpp"

namespace headroom::test {
namespace {

schedule::Budget budget_of_a_gpu() {
  static constexpr backend::Capacity gpu{.buffers = 30,
                                         .parameter_bytes = 4096,
                                         .group_size = 256,
                                         .compute_units = 4,
                                         .keeps_groups_running = true};
  return {gpu, state_of(device("cpu")).granularity(), std::numeric_limits<std::uint64_t>::max()};
}

// The tiles of a stream share one scratch buffer, though a ragged one may take another form.
TEST(Lowering, KeepsWithinTheScratchThatATileIsGiven) {
  const schedule::Budget budget = budget_of_a_gpu();
  const Array x = ones({8, 160'000}, float32, device("cpu"));
  eval(x);
  int relayed = 0;
  for (const Array& result : {cumsum(x, 1), cumsum(x), sum(x, {1})}) {
    const auto stages = schedule::make_stages(graph::Snapshot({&node_of(result), 1}), budget);
    const schedule::Fused& fused = stages.back().fused;
    for (std::int64_t partials = 128; partials < 1024; partials += 16) {
      const runtime::Step step = lower(fused, budget, whole_window(fused), {partials});
      EXPECT_LE(step.scratch_bytes, partials * partial_bytes(fused));
      relayed += step.commands.back().kernel.skeleton.relayed_run > 0 ? 1 : 0;
    }
  }
  EXPECT_GT(relayed, 0);
}

TEST(Lowering, KeepsTheShorterAxisOfACrossedPlaneAtFirst) {
  const schedule::Budget budget = budget_of_a_gpu();
  const Array x = ones({700, 3000}, float32, device("cpu"));
  const Array y = ones({3000, 700}, float32, device("cpu"));
  eval(x, y);
  for (const Array& result :
       {sum(x * transpose(y)), sum(transpose(x) * y), sum(y * transpose(x))}) {
    const auto stages = schedule::make_stages(graph::Snapshot({&node_of(result), 1}), budget);
    const runtime::Step step = lower(stages.back().fused, budget);
    const runtime::Command& first = step.commands.front();
    const ir::Skeleton& skeleton = first.kernel.skeleton;
    const Word kept = first.parameters[ir::ParameterLayout::kept_count];
    EXPECT_EQ(kept * (skeleton.runs_along_kept ? skeleton.pack : 1), 700);
  }
}

// The only array that these walk is the indices, which lie across the rows.
TEST(Lowering, ReducesTakenRowsAlongTheirLength) {
  const schedule::Budget budget = budget_of_a_gpu();
  const Array table = ones({50, 700}, float32, device("cpu"));
  const Array indices = zeros(3000, int32, device("cpu"));
  eval(table, indices);
  const Array rows = take(table, indices, 0);
  for (const Array& result : {sum(rows, {0}), sum(rows, {1}), sum(rows)}) {
    const auto stages = schedule::make_stages(graph::Snapshot({&node_of(result), 1}), budget);
    ASSERT_EQ(stages.size(), 1);
    const runtime::Step step = lower(stages.back().fused, budget);
    const runtime::Command& first = step.commands.front();
    const ir::Skeleton& skeleton = first.kernel.skeleton;
    const Word packs = first.parameters[ir::ParameterLayout::extents + skeleton.running_axis()];
    EXPECT_EQ(packs * skeleton.pack, 700) << to_string(result.shape());
  }
}

}  // namespace
}  // namespace headroom::test
