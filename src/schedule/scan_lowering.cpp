#include <algorithm>
#include <optional>
#include <utility>

#include "schedule/step_builder.hpp"
#include "schedule/tile_geometry.hpp"

namespace headroom::schedule {
namespace {

/// Where a window's `ir::ScanLedger` lies in the scratch buffer.
struct Ledger {
  ir::ScanLedger rows;
  Bound first_row;
  std::int64_t row_stride = 0;

  /// So that each column's totals lie together for their scan. The carry then has no fixed place.
  void transpose(std::int64_t height) {
    for (std::int64_t& stride : first_row.view.strides) stride *= height;
    first_row.view.offset *= height;
    row_stride = 1;
  }

  /// Over that row of each split.
  [[nodiscard]] Bound from(const Window& window, std::int64_t row) const {
    Bound part = first_row;
    part.view = with_row_stride(window, part.view, ir::ScanLedger::pitch * row_stride);
    part.view.offset += row * row_stride;
    return part;
  }
};

/// Finds the splits' totals, and from those their bounds. The carry passes through the latter.
void find_bounds(StepBuilder& builder, const Window& window, Geometry geometry,
                 const Ledger& ledger) {
  geometry.skeleton.form = ir::Form::scan_totals;
  builder.add_body(window, geometry, {ledger.first_row}, ledger.row_stride);

  const Bound totals = ledger.from(window, ledger.rows.total(-1));
  const Window scanned = over_scratch_rows(window, geometry.splits + 1, totals.view);
  geometry = choose_geometry(
      scanned,
      {.form = ir::Form::scan, .item_bytes = itemsize(totals.operand.type), .merges = true},
      builder.budget);
  geometry.skeleton.reads_states = !window.begins;
  geometry.skeleton.writes_states = !window.ends;
  builder.add_command(passing_on(1, builder.fused.kernel.reductions), scanned, geometry, {totals},
                      {ledger.from(window, ledger.rows.bound(-1)), ledger.from(window, 0)},
                      ledger.row_stride);
}

/// For each element.
std::size_t bytes_read(const ir::Kernel& kernel) {
  std::size_t bytes = 0;
  for (const ir::Operand& input : kernel.inputs)
    bytes += input.source == ir::Source::memory ? itemsize(input.type) : 0;
  return bytes;
}

/// Scans whole rows in one pass, if that suits them. Their ragged end then needs no launch.
bool try_to_relay(StepBuilder& builder, const Window& box) {
  const Budget& budget = builder.budget;
  const Workload& work = builder.work;
  const Dtype total = builder.fused.kernel.reductions.front()->state_types().front();
  // Reading narrow elements twice costs less than the wait.
  const bool reads_much = work.streams_input && bytes_read(builder.fused.kernel) >= itemsize(total);
  if (!budget.capacity.keeps_groups_running || !reads_much || !box.begins || !box.ends ||
      cut_window(box, budget.granularity.window_elements).size() > 1)
    return false;
  const std::optional<Geometry> geometry = relayed_geometry(box, work, budget);
  if (!geometry) return false;
  const std::uint64_t board_bytes =
      ir::RelayBoard::words(box.kept_count(), geometry->splits, total) * sizeof(std::uint32_t);
  if (board_bytes > builder.most_scratch_bytes()) return false;
  std::vector<Bound> out = bind_outputs(builder.fused, box);
  out.push_back(builder.clear_board(box, board_bytes));
  builder.add_body(box, *geometry, out);
  return true;
}

/// Windows pass a carry on.
void scan_box(StepBuilder& builder, Window box) {
  const std::vector<Dtype>& state = builder.fused.kernel.reductions.front()->state_types();
  const ir::ScanLedger rows{std::ssize(state)};
  const std::int64_t row_length = box.kept_count();
  const std::uint64_t row_bytes = row_length * itemsize(state.front());
  const auto most_rows = static_cast<std::int64_t>(builder.most_scratch_bytes() / row_bytes);
  const bool is_tiled = builder.budget.capacity.runs_tiles;
  Workload work = builder.work;
  work.most_splits = std::max<std::int64_t>(1, (most_rows - rows.total(0)) / ir::ScanLedger::pitch);
  box.accesses.push_back({box.dense_over_kept()});
  if (try_to_relay(builder, box)) return;

  for (Window& window : builder.cut(std::move(box))) {
    work.has_flat_slabs = is_tiled && lay_slabs_flat(window);
    Geometry geometry = choose_geometry(window, work, builder.budget);
    Ledger ledger{rows,
                  {{ir::Source::memory, state.front()},
                   window.accesses.back().view,
                   {runtime::Binding::scratch}},
                  row_length};
    const bool is_whole = window.begins && window.ends;
    const bool has_bounds = geometry.skeleton.is_split && !is_tiled;
    const std::int64_t height = has_bounds ? rows.total(geometry.splits) : rows.states;
    if (has_bounds) {
      if (is_whole) ledger.transpose(height);
      find_bounds(builder, window, geometry, ledger);
    } else {
      geometry.skeleton.reads_states = !window.begins;
      geometry.skeleton.writes_states = !window.ends;
    }
    std::vector<Bound> out = bind_outputs(builder.fused, window);
    if (geometry.skeleton.is_split || !is_whole) {
      out.push_back(ledger.first_row);
      builder.need_scratch(height * row_bytes);
    }
    builder.add_body(window, geometry, out, ledger.row_stride);
  }
}

}  // namespace

void lower_scan(StepBuilder& builder, Window whole) {
  for (Window& box : builder.cut_for_scratch(std::move(whole))) scan_box(builder, std::move(box));
}

}  // namespace headroom::schedule
