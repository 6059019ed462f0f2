#include "schedule/geometry.hpp"

#include <algorithm>
#include <cstdlib>

#include "schedule/spreading.hpp"
#include "schedule/tile_geometry.hpp"
#include "schedule/transposing_tile.hpp"
#include "schedule/unrolling.hpp"

namespace headroom::schedule {
namespace {

/// Whether memory is closer together along the last kept axis than along the last reduced one.
bool kept_axis_is_denser(const Window& window) {
  const std::size_t kept = window.kept_rank - 1;
  const std::size_t reduced = window.shape.size() - 1;
  if (kept == reduced) return true;
  if (window.shape[kept] == 1 || window.shape[reduced] == 1) return window.shape[kept] > 1;
  const Indices* strides = window.guiding_strides();
  if (strides == nullptr) return window.shape[kept] > window.shape[reduced];
  const Count along_kept = std::abs((*strides)[kept]);
  const Count along_reduced = std::abs((*strides)[reduced]);
  return along_reduced == 0 || (along_kept != 0 && along_kept < along_reduced);
}

bool needs_wide_indices(const Window& window) {
  return element_count(window.shape) > most_narrow_index ||
         std::ranges::any_of(window.accesses, [&](const Access& access) {
           const auto [least, greatest] = index_range(window.shape, access.view);
           return greatest - least > most_narrow_index;
         });
}

/// Random numbers are bound by their arithmetic, of which the loop itself is a tenth. Two packs to
/// a turn would save none of that.
constexpr int packs_in_turn = 4;

bool gains_from_turns(const ir::Skeleton& skeleton, const Workload& work) {
  // A map that streams an input may be updating it in place, and must compute nothing twice.
  return work.shares_work && !work.streams_input && work.result_bytes > 0 && skeleton.batch == 1 &&
         most_copies(work) >= packs_in_turn * skeleton.pack;
}

void spread_map(Geometry& geometry, const Window& window, const Workload& work,
                const Budget& budget) {
  unroll(geometry.skeleton, window, work, budget);
  const Count round = Count{geometry.skeleton.group_size} * geometry.skeleton.batch;
  const Count kept = kept_packs(geometry.skeleton, window);
  // A costly body has a costly start, which several rounds share if there is work enough.
  const Count waves = kept / (round * 8 * budget.capacity.compute_units);
  Count rounds = work.weight > 64 ? std::clamp<Count>(waves / 16, 1, work.shares_work ? 32 : 8) : 1;
  if (rounds >= packs_in_turn && gains_from_turns(geometry.skeleton, work)) {
    geometry.skeleton.turn = packs_in_turn;
    rounds = ceil_div<Count>(rounds, packs_in_turn) * packs_in_turn;
  }
  geometry.split_length = round * rounds;
  geometry.groups = ceil_div(kept, geometry.split_length);
}

/// One wave of groups, since each has counts of its own to clear and to add up.
void spread_count(Geometry& geometry, const Window& window, const Workload& work,
                  const Budget& budget) {
  unroll(geometry.skeleton, window, work, budget);
  const Count kept = kept_packs(geometry.skeleton, window);
  // A group's counts must fit 32 bits.
  const Count groups =
      std::max(Count{budget.capacity.compute_units} * 8, window.kept_count() >> 30);
  const Count round = Count{geometry.skeleton.group_size} * geometry.skeleton.batch;
  geometry.split_length = ceil_div(kept, groups * round) * round;
  geometry.groups = ceil_div(kept, geometry.split_length);
}

void spread_over_threads(Geometry& geometry, const Window& window, const Workload& work,
                         const Budget& budget) {
  const auto spread = work.holds_columns               ? spread_column_map
                      : work.form == ir::Form::row_map ? spread_row_map
                      : work.form == ir::Form::scan    ? spread_scan
                      : work.form == ir::Form::reduce  ? spread_reduction
                      : work.form == ir::Form::count   ? spread_count
                                                       : spread_map;
  spread(geometry, window, work, budget);
  ir::Skeleton& skeleton = geometry.skeleton;
  skeleton.wide_indices = needs_wide_indices(window);
  if (skeleton.is_staged || (skeleton.reduced_rank > 0 && is_worth_unrolling(window, budget)))
    skeleton.sharing = static_cast<std::uint16_t>(1U << geometry.sharing_bits);
  geometry.is_tailored = fills_device_in_batches(window, budget);
}

}  // namespace

Geometry choose_geometry(const Window& window, const Workload& work, const Budget& budget) {
  Geometry geometry;
  geometry.skeleton = {
      .form = work.form,
      .kept_rank = static_cast<std::uint8_t>(window.kept_rank),
      .reduced_rank = static_cast<std::uint8_t>(window.shape.size() - window.kept_rank),
      .runs_along_kept = kept_axis_is_denser(window),
      .group_size = static_cast<std::uint16_t>(budget.capacity.group_size),
      .holds_columns = work.holds_columns};
  if (budget.capacity.runs_tiles) {
    spread_over_tiles(geometry, window, work);
    geometry.is_tailored = is_worth_unrolling(window, budget);
  } else {
    spread_over_threads(geometry, window, work, budget);
  }
  geometry.skeleton.is_split = geometry.splits > 1;
  return geometry;
}

std::optional<Geometry> transposing_geometry(const Window& window, const Crosswise& plane,
                                             const Workload& work, std::size_t crosswise_bytes,
                                             const Budget& budget) {
  Geometry geometry;
  ir::Skeleton& skeleton = geometry.skeleton;
  skeleton = {.form = ir::Form::transposing_map,
              .kept_rank = static_cast<std::uint8_t>(window.kept_rank),
              .wide_indices = needs_wide_indices(window),
              .group_size = static_cast<std::uint16_t>(budget.capacity.group_size),
              .row_rank = static_cast<std::uint8_t>(plane.row_rank),
              .column_rank = static_cast<std::uint8_t>(plane.column_rank),
              .has_crosswise_tables = plane.has_tables};
  geometry.is_tailored = fills_device_in_batches(window, budget);
  if (plane.has_tables) {
    unroll_across_tables(skeleton, window, work);
  } else {
    unroll_transposing_map(skeleton, window, work, crosswise_bytes, geometry.is_tailored);
  }
  const std::span axes(window.shape.begin(), window.shape.size());
  const Count area = element_count(axes.last(plane.row_rank + plane.column_rank));
  const Count rows = area / element_count(axes.last(plane.column_rank));
  const Plane sides{rows, area / rows, work.item_bytes, crosswise_bytes};
  const PlaneCover cover = plane.has_tables ? choose_narrow_tile(skeleton, sides)
                                            : choose_tile(skeleton, sides, geometry.is_tailored);
  if (cover.room > 4 * area) return std::nullopt;
  geometry.groups = window.kept_count() / area * cover.tiles;
  return geometry;
}

std::optional<Geometry> stencil_geometry(const Window& window, const Workload& work,
                                         const Budget& budget) {
  const Count group = budget.capacity.group_size;
  const Count columns = window.shape.back();
  const Count spare_columns = ceil_div(columns, 4 * warp) * 4 * warp - columns;
  // A `roll` loses more than it gains in narrower tiles.
  const bool is_narrow = 8 * spare_columns > columns && work.buffers == 0;
  const Count width = std::min((is_narrow ? 2 : 4) * warp, group);
  const Count batch = std::min(8, most_copies(work));
  const Count height = group / width * batch;
  const Count rows = window.shape[window.kept_rank - 2];
  const Count tiles =
      window.kept_count() / (rows * columns) * ceil_div(rows, height) * ceil_div(columns, width);
  if (batch < 4 || 4 * tiles * width * height > 5 * window.kept_count()) return std::nullopt;
  return Geometry{.skeleton = {.form = ir::Form::transposing_map,
                               .kept_rank = static_cast<std::uint8_t>(window.kept_rank),
                               .batch = static_cast<std::uint16_t>(batch),
                               .wide_indices = needs_wide_indices(window),
                               .group_size = static_cast<std::uint16_t>(group),
                               .tile_width = static_cast<std::uint16_t>(width),
                               .tile_height = static_cast<std::uint16_t>(height),
                               .row_rank = 1,
                               .column_rank = 1},
                  .groups = tiles,
                  .is_tailored = true};
}

Window in_packs(const Window& window, const ir::Skeleton& skeleton) {
  Window packed{window.shape, window.kept_rank, {}};
  Count& length = packed.shape[skeleton.running_axis()];
  length = ceil_div<Count>(length, skeleton.pack);
  return packed;
}

ir::Packing packing_of(const graph::View& view, const Window& window,
                       const ir::Skeleton& skeleton) {
  const std::size_t running = skeleton.running_axis();
  if (view.strides[running] == 0) return ir::Packing::repeated;
  bool aligned =
      view.strides[running] == 1 && view.offset % skeleton.pack == 0 && skeleton.overlap == 0;
  for (std::size_t axis = 0; axis < window.shape.size(); ++axis) {
    aligned = aligned && (axis == running || view.strides[axis] % skeleton.pack == 0);
  }
  return aligned ? ir::Packing::aligned : ir::Packing::strided;
}

}  // namespace headroom::schedule
