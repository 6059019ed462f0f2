#include "schedule/lowering.hpp"

#include <optional>
#include <utility>

#include "schedule/step_builder.hpp"
#include "schedule/tile_geometry.hpp"

namespace headroom::schedule {
namespace {

bool could_gain_from_tiles(const StepBuilder& builder, const Window& window) {
  const Workload& work = builder.work;
  return work.form == ir::Form::map && !builder.budget.capacity.runs_tiles &&
         !builder.fused.outputs.empty() && !work.has_loop && !work.shares_work &&
         element_count(window.shape) >= builder.budget.granularity.unrolled_elements;
}

/// For a map with nothing to turn round. Tiles still suit a stencil, and let a thread store whole
/// words of narrow rows that no pack divides.
Geometry unturned_geometry(const StepBuilder& builder, const Window& window) {
  const Workload& work = builder.work;
  const Geometry plain = choose_geometry(window, work, builder.budget);
  if (!could_gain_from_tiles(builder, window) || window.shape.size() < 2) return plain;
  // Narrow elements gain more from packs.
  if (work.is_stencil && work.item_bytes >= 4 && plain.is_tailored)
    return stencil_geometry(window, work, builder.budget).value_or(plain);
  if (!work.can_store_words || plain.skeleton.pack > 1) return plain;
  const Crosswise plane{.slots = {}, .row_rank = 1, .column_rank = 1};
  const std::optional<Geometry> in_tiles =
      transposing_geometry(window, plane, work, /*crosswise_bytes=*/0, builder.budget);
  return in_tiles && in_tiles->skeleton.stored_together > 1 ? *in_tiles : plain;
}

void lower_map(StepBuilder& builder, Window window) {
  if (builder.budget.capacity.runs_tiles) follow_tables(window, builder.work, builder.budget);
  const Crosswise plane = could_gain_from_tiles(builder, window)
                              ? find_crosswise(window, builder.work.item_bytes)
                              : Crosswise{};
  std::vector<Bound> in = bind_inputs(builder.fused, window);
  std::size_t bytes = 0;
  std::size_t turned = 0;
  for (; turned < plane.slots.size(); ++turned) {
    const std::size_t item = itemsize(in[plane.slots[turned]].operand.type);
    if (bytes + item > most_crosswise_bytes) break;
    bytes += item;
  }
  const std::optional<Geometry> in_tiles =
      bytes > 0 || plane.has_tables
          ? transposing_geometry(window, plane, builder.work, bytes, builder.budget)
          : std::nullopt;
  for (std::size_t i = 0; in_tiles && i < turned; ++i) {
    Bound& input = in[plane.slots[i]];
    input.operand.packing =
        crosswise_packing(input.operand.type, input.view, window, in_tiles->skeleton);
  }
  const Geometry geometry = in_tiles ? *in_tiles : unturned_geometry(builder, window);
  std::vector<Bound> out = bind_outputs(builder.fused, window);
  if (geometry.skeleton.is_split) {
    out.push_back(builder.clear_board(
        window, window.kept_count() * geometry.splits * partial_bytes(builder.fused)));
  }
  builder.add_command(builder.fused.kernel, window, geometry, in, out);
}

}  // namespace

runtime::Step lower(const Fused& fused, const Budget& budget) {
  return lower(fused, budget, whole_window(fused), {usual_partials});
}

runtime::Step lower(const Fused& fused, const Budget& budget, Window tile, Scratch scratch) {
  StepBuilder builder(fused, budget, scratch);
  const ir::Form form = fused.form();
  if (form == ir::Form::reduce) {
    lower_reduction(builder, std::move(tile));
  } else if (form == ir::Form::scan) {
    lower_scan(builder, std::move(tile));
  } else if (is_sort(form)) {
    builder.add_body(tile, sort_geometry(fused, budget.capacity), bind_outputs(fused, tile),
                     fused.row_length);
  } else {
    for (Window& window : builder.cut(std::move(tile))) lower_map(builder, std::move(window));
  }
  return std::move(builder.step);
}

std::uint64_t partial_bytes(const Fused& fused) {
  if (fused.form() == ir::Form::row_map)
    return fused.kernel.reductions.size() * ir::RowBoard::words * sizeof(std::uint32_t);
  std::uint64_t bytes = 0;
  for (const ir::Reduction* reduction : fused.kernel.reductions)
    bytes += reduction->state_types().size() * state_value_bytes;
  return bytes;
}

}  // namespace headroom::schedule
