#include "schedule/lowering.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "ir/packing.hpp"
#include "schedule/command.hpp"
#include "schedule/geometry.hpp"

namespace headroom::schedule {
namespace {

using graph::View;
using ir::Source;
using runtime::Binding;

/// Bounds a reduction's scratch memory, at 16 MiB or less for each result.
constexpr std::int64_t most_partials = 1 << 20;
/// Each value of a state has room for the widest type.
constexpr std::uint64_t value_bytes = 8;

/// A reduction's partial states, in the scratch buffer: for each value of the state, an array of
/// `rows` by `row_length`. Row 0 carries the total from one window to the next.
struct Partials {
  std::vector<Dtype> types;
  std::int64_t rows = 0;
  std::int64_t row_length = 0;

  /// Aligned for any pack.
  [[nodiscard]] std::uint64_t array_bytes() const {
    return ceil_div<std::int64_t>(rows * row_length, 16) * 16 * value_bytes;
  }

  [[nodiscard]] std::vector<Bound> bind(const View& within_row, std::int64_t first_row) const {
    std::vector<Bound> states;
    for (std::size_t i = 0; i < types.size(); ++i) {
      View view = within_row;
      view.offset += static_cast<std::int64_t>(i * array_bytes() / itemsize(types[i])) +
                     first_row * row_length;
      states.push_back({{Source::memory, types[i]}, view, {Binding::scratch}});
    }
    return states;
  }
};

struct Rows {
  std::int64_t first = 0;
  std::int64_t step = 1;
  std::int64_t count = 0;
};

View standing_still(const Window& window) {
  View view;
  for (std::size_t axis = 0; axis < window.shape.size(); ++axis) view.strides.push_back(0);
  return view;
}

/// A kernel whose results are its inputs.
ir::Kernel passing_on(std::size_t inputs, std::vector<const ir::Reduction*> reductions = {}) {
  ir::Kernel kernel;
  kernel.reductions = std::move(reductions);
  for (std::size_t i = 0; i < inputs; ++i)
    kernel.results.push_back({ir::Link::input, static_cast<std::uint16_t>(i)});
  return kernel;
}

/// The window's kept axes, and after them one over `count` rows of the scratch buffer.
Window over_scratch_rows(const Window& window, std::int64_t count, const View& rows) {
  Window result{window.kept_shape(), window.kept_rank, {{rows, most_partials}}};
  result.shape.push_back(count);
  return result;
}

View with_row_stride(const Window& window, View view, std::int64_t stride) {
  view.strides = std::span(view.strides.begin(), window.kept_rank);
  view.strides.push_back(stride);
  return view;
}

class Lowering {
 public:
  Lowering(const Fused& fused, const Budget& budget, Scratch scratch)
      : fused_(fused), budget_(budget), scratch_(scratch) {
    work_.form = fused.form();
    work_.is_solo = scratch.soloists > 0;
    work_.weight = fused.weight;
    if (element_count(fused.space.shape) >= budget.granularity.unrolled_elements) {
      work_.shares_work = ir::neighbours_share_work(fused.kernel);
      work_.has_loop = std::ranges::any_of(fused.kernel.calls, [](const ir::Call& call) {
        return call.function->has(ir::Op::begin_loop);
      });
      work_.streams_input = std::ranges::any_of(fused.arguments, [&](const Argument& input) {
        return input.segment_elements > 0 &&
               (input.view.strides.empty() || 4 * elements_reached(fused.space.shape, input.view) >
                                                  element_count(fused.space.shape));
      });
    }
    for (const ir::Operand& input : fused.kernel.inputs) {
      if (input.source == Source::memory)
        work_.item_bytes = std::max(work_.item_bytes, itemsize(input.type));
    }
    for (const ir::Operand& output : fused.kernel.outputs) {
      if (!reduces()) work_.item_bytes = std::max(work_.item_bytes, itemsize(output.type));
    }
    // A launch does its own loads, which coalesce only if neighbouring threads take neighbours.
    if (work_.item_bytes == 0) work_.item_bytes = fused.outputs.empty() ? 16 : 4;
  }

  runtime::Step run(Window whole) && {
    if (work_.form == ir::Form::tally || work_.form == ir::Form::partition) {
      add_command(fused_.kernel, whole,
                  partition_geometry(work_.form, whole.kept_count(), budget_.capacity),
                  inputs(whole), outputs(whole));
    } else if (!reduces() && work_.form != ir::Form::scan) {
      for (Window& window : cut(std::move(whole))) map(std::move(window));
    } else if (whole.kept_count() <= most_kept() || cut(whole).size() == 1) {
      fold(std::move(whole));
    } else {
      for (Window& box : cut_outputs(std::move(whole), most_kept())) fold(std::move(box));
    }
    return std::move(step_);
  }

 private:
  [[nodiscard]] bool reduces() const { return work_.form == ir::Form::reduce; }

  [[nodiscard]] std::int64_t most_kept() const {
    return scratch_.most_partials / scratch_.least_rows();
  }

  [[nodiscard]] std::vector<Window> cut(Window window) const {
    std::vector<Window> windows =
        cut_window(std::move(window), budget_.granularity.window_elements);
    if (budget_.may_add_launches && work_.form != ir::Form::row_map &&
        (budget_.capacity.group_size > 1 || work_.shares_work))
      cut_off_ragged_end(windows, 32 * budget_.granularity.unrolled_elements);
    return windows;
  }

  [[nodiscard]] std::vector<Bound> inputs(const Window& window) const {
    return bind_inputs(fused_, window);
  }
  [[nodiscard]] std::vector<Bound> outputs(const Window& window) const {
    return bind_outputs(fused_, window);
  }

  void map(Window window) {
    const std::vector<runtime::Slot> crosswise = turn_crosswise(window);
    std::vector<Bound> in = inputs(window);
    std::size_t bytes = 0;
    std::size_t turned = 0;
    for (; turned < crosswise.size(); ++turned) {
      const std::size_t item = itemsize(in[crosswise[turned]].operand.type);
      if (bytes + item > most_crosswise_bytes) break;
      bytes += item;
    }
    const std::optional<Geometry> in_tiles =
        bytes > 0 ? transposing_geometry(window, work_, bytes, budget_) : std::nullopt;
    for (std::size_t i = 0; in_tiles && i < turned; ++i)
      in[crosswise[i]].operand.packing = ir::Packing::crosswise;
    const Geometry geometry = in_tiles ? *in_tiles : choose_geometry(window, work_, budget_);
    std::vector<Bound> out = outputs(window);
    if (geometry.skeleton.is_split) {
      clear_scratch(window.kept_count() * geometry.splits * partial_bytes(fused_));
      out.push_back({{Source::memory, uint32}, standing_still(window), {Binding::scratch}});
    }
    add_command(fused_.kernel, window, geometry, in, out);
  }

  /// With a map that stores a position which stays at 0.
  void clear_scratch(std::uint64_t bytes) {
    const Window words{static_cast<std::int64_t>(bytes / sizeof(Word)), 1, {}};
    add_command(passing_on(1), words, choose_geometry(words, {.item_bytes = 8}, budget_),
                {{{Source::position, int64}, standing_still(words), {}}},
                {{{Source::memory, int64}, words.dense_over_kept(), {Binding::scratch}}});
    step_.scratch_bytes = std::max(step_.scratch_bytes, bytes);
  }

  [[nodiscard]] std::vector<runtime::Slot> turn_crosswise(Window& window) const {
    const bool could_gain = work_.form == ir::Form::map && budget_.capacity.group_size > 1 &&
                            !fused_.outputs.empty() && !work_.has_loop && !work_.shares_work &&
                            element_count(window.shape) >= budget_.granularity.unrolled_elements;
    return could_gain ? find_crosswise(window) : std::vector<runtime::Slot>{};
  }

  void fold(Window box) { reduces() ? reduce(std::move(box)) : scan(std::move(box)); }

  /// Windows pass a carry on.
  void scan(Window box) {
    const std::vector<Dtype>& state = fused_.kernel.reductions.front()->state_types();
    const ir::ScanLedger rows{std::ssize(state)};
    const std::int64_t row_length = box.kept_count();
    const std::size_t item = itemsize(state.front());
    const auto most_rows =
        static_cast<std::int64_t>(scratch_.most_partials * partial_bytes(fused_) / item) /
        row_length;
    work_.most_splits =
        std::max<std::int64_t>(1, (most_rows - rows.total(0)) / ir::ScanLedger::pitch);
    box.accesses.push_back({box.dense_over_kept()});

    for (const Window& window : cut(std::move(box))) {
      Geometry geometry = choose_geometry(window, work_, budget_);
      ir::Skeleton& skeleton = geometry.skeleton;
      const Bound ledger{
          {Source::memory, state.front()}, window.accesses.back().view, {Binding::scratch}};
      const bool has_bounds = skeleton.is_split && budget_.capacity.group_size > 1;
      if (has_bounds) {
        skeleton.form = ir::Form::scan_totals;
        add_command(fused_.kernel, window, geometry, inputs(window), {ledger}, row_length);
        skeleton.form = ir::Form::scan;
        scan_totals(window, geometry.splits, ledger, rows, row_length);
      } else {
        skeleton.reads_states = !window.begins;
        skeleton.writes_states = !window.ends;
      }
      std::vector<Bound> out = outputs(window);
      if (skeleton.is_split || !window.begins || !window.ends) {
        out.push_back(ledger);
        const std::int64_t used = has_bounds ? rows.total(geometry.splits) : rows.states;
        step_.scratch_bytes = std::max(step_.scratch_bytes, used * row_length * item);
      }
      add_command(fused_.kernel, window, geometry, inputs(window), out, row_length);
    }
  }

  /// From the splits' totals to their bounds. The carry passes through this launch.
  void scan_totals(const Window& window, std::int64_t splits, const Bound& ledger,
                   ir::ScanLedger rows, std::int64_t row_length) {
    const auto from_row = [&](std::int64_t row) {
      Bound part = ledger;
      part.view = with_row_stride(window, ledger.view, ir::ScanLedger::pitch * row_length);
      part.view.offset += row * row_length;
      return part;
    };
    const Bound totals = from_row(rows.total(-1));
    const Window scanned = over_scratch_rows(window, splits + 1, totals.view);
    Geometry geometry = choose_geometry(
        scanned,
        {.form = ir::Form::scan, .item_bytes = itemsize(ledger.operand.type), .merges = true},
        budget_);
    geometry.skeleton.reads_states = !window.begins;
    geometry.skeleton.writes_states = !window.ends;
    add_command(passing_on(1, fused_.kernel.reductions), scanned, geometry, {totals},
                {from_row(rows.bound(-1)), from_row(0)}, row_length);
  }

  /// Each window leaves partial states, which a second kernel merges into the carry or, for the
  /// last window, into the result.
  void reduce(Window box) {
    Partials partials{.types = {}, .row_length = work_.is_solo ? most_kept() : box.kept_count()};
    for (const ir::Reduction* reduction : fused_.kernel.reductions) {
      std::ranges::copy(reduction->state_types(), std::back_inserter(partials.types));
    }
    const std::int64_t most_rows = scratch_.most_partials / partials.row_length;
    work_.most_splits = std::max<std::int64_t>(1, most_rows - 1);
    // Tiles that pass a carry on, or run side by side, must agree where things are.
    if (work_.is_solo || !box.begins || !box.ends) partials.rows = most_rows;
    box.accesses.push_back({box.dense_over_kept()});
    const std::vector<Window> windows = cut(std::move(box));

    std::vector<Geometry> geometries;
    geometries.reserve(windows.size());
    for (const Window& window : windows) {
      geometries.push_back(choose_geometry(window, work_, budget_));
      partials.rows = std::max(partials.rows, geometries.back().splits + (window.begins ? 0 : 1));
    }
    for (std::size_t i = 0; i < windows.size(); ++i) {
      const Window& window = windows[i];
      Geometry& geometry = geometries[i];
      if (window.begins && window.ends && geometry.splits == 1) {
        add_command(fused_.kernel, window, geometry, inputs(window), outputs(window));
        continue;
      }
      step_.scratch_bytes =
          std::max(step_.scratch_bytes, partials.array_bytes() * partials.types.size());
      geometry.skeleton.writes_states = true;
      const std::int64_t first_row = work_.is_solo ? 1 + scratch_.soloist : window.begins ? 0 : 1;
      add_command(fused_.kernel, window, geometry, inputs(window),
                  partials.bind(window.accesses.back().view, first_row), partials.row_length);
      const Rows rows = window.begins ? Rows{first_row, 1, geometry.splits}
                                      : Rows{0, first_row, 1 + geometry.splits};
      if (rows.first > 0 || rows.count > 1) merge(window, partials, rows);
    }
  }

  void merge(const Window& window, const Partials& partials, Rows rows) {
    const View& within_row = window.accesses.back().view;
    const std::vector<Bound> states = partials.bind(
        with_row_stride(window, within_row, rows.step * partials.row_length), rows.first);
    std::vector<Bound> results = window.ends ? outputs(window) : partials.bind(within_row, 0);
    for (Bound& result : results) result.view = with_row_stride(window, result.view, 0);

    const Window merged = over_scratch_rows(window, rows.count, states[0].view);
    Geometry geometry = choose_geometry(merged,
                                        {.form = ir::Form::reduce,
                                         .weight = 16,
                                         .item_bytes = 8,
                                         .is_solo = work_.is_solo,
                                         .merges = true},
                                        budget_);
    geometry.skeleton.reads_states = true;
    geometry.skeleton.writes_states = !window.ends;
    add_command(passing_on(states.size(), fused_.kernel.reductions), merged, geometry, states,
                results);
  }

  void add_command(ir::Kernel kernel, const Window& window, const Geometry& geometry,
                   const std::vector<Bound>& in, const std::vector<Bound>& out,
                   std::int64_t split_stride = 0) {
    step_.commands.push_back(
        make_command(std::move(kernel), window, geometry, in, out, split_stride));
  }

  const Fused& fused_;
  const Budget& budget_;
  Scratch scratch_;
  runtime::Step step_;
  Workload work_;
};

}  // namespace

runtime::Step lower(const Fused& fused, const Budget& budget) {
  return lower(fused, budget, whole_window(fused), {most_partials});
}

runtime::Step lower(const Fused& fused, const Budget& budget, Window tile, Scratch scratch) {
  return Lowering(fused, budget, scratch).run(std::move(tile));
}

std::uint64_t partial_bytes(const Fused& fused) {
  if (fused.form() == ir::Form::row_map)
    return fused.kernel.reductions.size() * ir::RowBoard::words * sizeof(std::uint32_t);
  std::uint64_t bytes = 0;
  for (const ir::Reduction* reduction : fused.kernel.reductions)
    bytes += reduction->state_types().size() * value_bytes;
  return bytes;
}

}  // namespace headroom::schedule
