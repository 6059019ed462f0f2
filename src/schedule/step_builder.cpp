#include "schedule/step_builder.hpp"

#include <algorithm>
#include <utility>

#include "ir/packing.hpp"

namespace headroom::schedule {
namespace {

using ir::Source;
using runtime::Binding;

graph::View standing_still(const Window& window) {
  graph::View view;
  for (std::size_t axis = 0; axis < window.shape.size(); ++axis) view.strides.push_back(0);
  return view;
}

bool is_level_in_rows(const Fused& fused, std::size_t slot) {
  const Indices& strides = fused.arguments[slot].view.strides;
  return !strides.empty() && strides.back() == 0 && fused.space.shape.back() > 1;
}

/// Whether its tables seem to be read as by a `take`, which checks its indices or loads one for
/// each row. Rows from anywhere share nothing, and are slower in tiles.
bool takes_rows(const Fused& fused) {
  for (std::size_t slot = 0; slot < fused.arguments.size(); ++slot) {
    const ir::Operand& input = fused.kernel.inputs[slot];
    if (input.source == Source::memory && is_integer(input.type) && is_level_in_rows(fused, slot))
      return true;
  }
  return fused.kernel.can_fail();
}

bool is_stencil(const Fused& fused) {
  const std::size_t rank = fused.space.shape.size();
  if (fused.form() != ir::Form::map || rank < 2) return false;
  return std::ranges::any_of(fused.arguments, [&](const Argument& input) {
    const auto is_shift = [&](const Argument& other) {
      return other.segment_elements > 0 && other.vertex == input.vertex &&
             other.view.strides == input.view.strides;
    };
    if (input.segment_elements == 0 || std::ranges::count_if(fused.arguments, is_shift) < 4)
      return false;
    const bool is_table = input.view.strides.empty();
    if (is_table) return !takes_rows(fused);
    return std::ranges::any_of(fused.arguments, [&](const Argument& other) {
      return is_shift(other) && &other != &input &&
             other.view.offset == input.view.offset + input.view.strides[rank - 2];
    });
  });
}

Workload workload_of(const Fused& fused, const Budget& budget) {
  Workload work{.form = fused.form(), .weight = fused.weight};
  work.holds_columns = work.form == ir::Form::row_map &&
                       !contains(fused.space.reduced, fused.space.shape.size() - 1);
  work.has_large_state = fused.kernel.has_large_state();
  bool walks_large_input = true;
  if (element_count(fused.space.shape) >= budget.granularity.unrolled_elements) {
    work.shares_work = ir::neighbours_share_work(fused.kernel);
    work.has_loop = std::ranges::any_of(fused.kernel.calls, [](const ir::Call& call) {
      return call.function->has(ir::Op::begin_loop);
    });
    walks_large_input = std::ranges::any_of(fused.arguments, [&](const Argument& input) {
      return input.segment_elements > 0 && !input.view.strides.empty() &&
             4 * elements_reached(fused.space.shape, input.view) > element_count(fused.space.shape);
    });
    work.buffers = static_cast<int>(
        std::ranges::count(fused.kernel.inputs, Source::buffer, &ir::Operand::source));
    work.is_stencil = is_stencil(fused);
    work.streams_input = walks_large_input || work.buffers > 0;
  }
  for (std::size_t slot = 0; slot < fused.arguments.size(); ++slot) {
    const ir::Operand& input = fused.kernel.inputs[slot];
    if (input.type == float64) work.takes_float64 = true;
    // Such as the indices of a `take`, which would narrow the packs of its rows for nothing.
    const bool is_loaded_once = work.buffers > 0 && is_level_in_rows(fused, slot);
    if (input.source == Source::memory && !is_loaded_once)
      work.item_bytes = std::max(work.item_bytes, itemsize(input.type));
  }
  for (const ir::Operand& output : fused.kernel.outputs)
    work.result_bytes = std::max(work.result_bytes, itemsize(output.type));
  if (!fused.is_reduction()) work.item_bytes = std::max(work.item_bytes, work.result_bytes);
  const std::vector<ir::Operand>& outputs = fused.kernel.outputs;
  work.can_store_words = work.item_bytes < 4 && outputs.size() == 1 &&
                         itemsize(outputs.front().type) == work.item_bytes &&
                         fused.kernel.is_pure();
  // A launch does its own accesses, which coalesce only if neighbouring threads take neighbours.
  // A pack pays for that only if it loads wide elements, or shares their work.
  const bool is_launch = fused.outputs.empty() && work.form == ir::Form::map;
  if (is_launch && (work.item_bytes < 4 || !(walks_large_input || work.shares_work)))
    work.item_bytes = widest_pack_bytes;
  if (work.item_bytes == 0) work.item_bytes = 4;
  return work;
}

}  // namespace

StepBuilder::StepBuilder(const Fused& kernel, const Budget& allowed, Scratch use_of_scratch)
    : fused(kernel), budget(allowed), scratch(use_of_scratch), work(workload_of(fused, budget)) {
  work.is_solo = scratch.soloists > 0;
}

std::vector<Window> StepBuilder::cut(Window window) const {
  std::vector<Window> windows = cut_window(std::move(window), budget.granularity.window_elements);
  if (budget.may_add_launches && work.form != ir::Form::row_map &&
      (!budget.capacity.runs_tiles || work.shares_work))
    cut_off_ragged_end(windows, 32 * budget.granularity.unrolled_elements);
  return windows;
}

std::vector<Window> StepBuilder::cut_for_scratch(Window window, std::int64_t tail) const {
  // The scratch buffer holds one box's carry, so a tile that passes one on must stay one box.
  if (!window.begins || !window.ends) tail = 1;
  const std::int64_t most = std::max<std::int64_t>(1, most_kept() / tail);
  const bool needs_none = window.kept_count() > most && tail == 1 && cut(window).size() == 1;
  const std::int64_t in_box = needs_none ? window.kept_count() : most;
  return cut_outputs(std::move(window), in_box);
}

void StepBuilder::need_scratch(std::uint64_t bytes) {
  step.scratch_bytes = std::max(step.scratch_bytes, bytes);
}

// With a map that stores a position which stays at 0.
Bound StepBuilder::clear_board(const Window& window, std::uint64_t bytes) {
  const Window words{static_cast<std::int64_t>(bytes / sizeof(Word)), 1, {}};
  add_command(passing_on(1), words, choose_geometry(words, {.item_bytes = 8}, budget),
              {{{Source::position, int64}, standing_still(words), {}}},
              {{{Source::memory, int64}, words.dense_over_kept(), {Binding::scratch}}});
  need_scratch(bytes);
  return {{Source::memory, uint32}, standing_still(window), {Binding::scratch}};
}

void StepBuilder::add_command(ir::Kernel kernel, const Window& window, const Geometry& geometry,
                              const std::vector<Bound>& in, const std::vector<Bound>& out,
                              std::int64_t split_stride) {
  step.commands.push_back(
      make_command(std::move(kernel), budget.capacity, window, geometry, in, out, split_stride));
}

void StepBuilder::add_body(const Window& window, const Geometry& geometry,
                           const std::vector<Bound>& out, std::int64_t split_stride) {
  add_command(fused.kernel, window, geometry, bind_inputs(fused, window), out, split_stride);
}

ir::Kernel passing_on(std::size_t inputs, std::vector<const ir::Reduction*> reductions) {
  ir::Kernel kernel;
  kernel.reductions = std::move(reductions);
  for (std::size_t i = 0; i < inputs; ++i)
    kernel.results.push_back({ir::Link::input, static_cast<std::uint16_t>(i)});
  return kernel;
}

Window over_scratch_rows(const Window& window, std::int64_t count, const graph::View& rows) {
  Window result{window.kept_shape(), window.kept_rank, {{rows, usual_partials}}};
  result.shape.push_back(count);
  return result;
}

graph::View with_row_stride(const Window& window, graph::View view, std::int64_t stride) {
  view.strides = std::span(view.strides.begin(), window.kept_rank);
  view.strides.push_back(stride);
  return view;
}

}  // namespace headroom::schedule
