#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "schedule/step_builder.hpp"
#include "schedule/unrolling.hpp"

namespace headroom::schedule {
namespace {

using graph::View;

/// As many states as one group merges in a small part of the time.
constexpr std::int64_t most_crossed_states = 1 << 16;

/// A reduction's partial states, in the scratch buffer: for each value of the state, an array of
/// `slabs` by `rows` by `row_length`. Row 0 carries the total from one window to the next.
struct Partials {
  std::vector<Dtype> types;
  std::int64_t slabs = 1;
  std::int64_t rows = 0;
  std::int64_t row_length = 0;

  /// Aligned for any pack.
  [[nodiscard]] std::uint64_t array_bytes() const {
    return ceil_div<std::int64_t>(slabs * rows * row_length, 16) * 16 * state_value_bytes;
  }
  [[nodiscard]] std::uint64_t bytes() const { return array_bytes() * types.size(); }

  [[nodiscard]] std::vector<Bound> bind(const View& within_row, std::int64_t first_row) const {
    std::vector<Bound> states;
    for (std::size_t i = 0; i < types.size(); ++i) {
      View view = within_row;
      view.offset += static_cast<std::int64_t>(i * array_bytes() / itemsize(types[i])) +
                     first_row * row_length;
      states.push_back({{ir::Source::memory, types[i]}, view, {runtime::Binding::scratch}});
    }
    return states;
  }
};

std::vector<Dtype> state_types_of(const ir::Kernel& kernel) {
  std::vector<Dtype> types;
  for (const ir::Reduction* reduction : kernel.reductions)
    std::ranges::copy(reduction->state_types(), std::back_inserter(types));
  return types;
}

struct Rows {
  std::int64_t first = 0;
  std::int64_t step = 1;
  std::int64_t count = 0;
};

/// How one window of a reduction leaves its partial states.
struct FirstPass {
  Window window;
  std::optional<Window> with_tail_kept;
  Geometry geometry;

  [[nodiscard]] const Window& walked() const { return with_tail_kept ? *with_tail_kept : window; }
  [[nodiscard]] std::int64_t tail() const { return with_tail_kept ? window.shape.back() : 1; }
  [[nodiscard]] std::int64_t rows() const { return geometry.splits * tail(); }
};

/// Whether a GPU is to reduce both axes of a plane in which two inputs lie across each other. Its
/// groups would be too far apart to share the lines of the second, unless one axis is kept.
bool reduces_crossed_plane(const StepBuilder& builder, const Window& window) {
  const std::size_t last = window.shape.size() - 1;
  return !builder.budget.capacity.runs_tiles && last > window.kept_rank &&
         window.is_crossed(last - 1, last);
}

/// A reduction is quickest if it keeps its `interleaved_tail` at first, and then merges along it.
/// So is one of a crossed plane, if that leaves few enough states to merge.
std::optional<Tail> tail_to_keep(const StepBuilder& builder, const Window& window) {
  const Budget& budget = builder.budget;
  const bool could_gain = budget.may_add_launches && !builder.work.is_solo &&
                          !builder.work.shares_work &&
                          element_count(window.shape) >= 4 * budget.granularity.unrolled_elements;
  if (!could_gain) return std::nullopt;
  if (reduces_crossed_plane(builder, window) &&
      window.kept_count() * window.shape.back() <= most_crossed_states)
    return Tail{.place = window.kept_rank, .run = window.shape.back()};
  const std::optional<Tail> tail = interleaved_tail(window);
  if (!tail) return std::nullopt;
  const std::int64_t rows = window.reduced_count() / window.shape.back();
  // A longer run is read well enough where it lies. The fewer the rows, the more a merge weighs.
  const bool is_short = budget.capacity.runs_tiles
                            ? tail->run <= std::clamp<std::int64_t>(2 * rows, 128, 1024)
                            : tail->run < 16 && tail->place == window.kept_rank;
  return rows >= 32 && is_short ? tail : std::nullopt;
}

FirstPass plan_first_pass(const StepBuilder& builder, Window window, std::int64_t row_length,
                          std::int64_t most_rows) {
  FirstPass pass{std::move(window), std::nullopt, {}};
  if (const auto tail = tail_to_keep(builder, pass.window);
      tail && pass.window.shape.back() <= most_rows) {
    Window& walked = pass.with_tail_kept.emplace(pass.window);
    walked.accesses.back().view.strides[walked.shape.size() - 1] = row_length;
    walked.move_axis(walked.shape.size() - 1, tail->place);
    ++walked.kept_rank;
  }
  Workload work = builder.work;
  work.most_splits = std::max<std::int64_t>(1, most_rows / pass.tail());
  pass.geometry = choose_geometry(pass.walked(), work, builder.budget);
  return pass;
}

void merge(StepBuilder& builder, const Window& window, const Partials& partials, Rows rows) {
  const View& within_row = window.accesses.back().view;
  const std::vector<Bound> states = partials.bind(
      with_row_stride(window, within_row, rows.step * partials.row_length), rows.first);
  std::vector<Bound> results =
      window.ends ? bind_outputs(builder.fused, window) : partials.bind(within_row, 0);
  for (Bound& result : results) result.view = with_row_stride(window, result.view, 0);

  const Window merged = over_scratch_rows(window, rows.count, states[0].view);
  Geometry geometry = choose_geometry(merged,
                                      {.form = ir::Form::reduce,
                                       .weight = 16,
                                       .item_bytes = 8,
                                       .has_large_state = builder.work.has_large_state,
                                       .is_solo = builder.work.is_solo,
                                       .merges = true},
                                      builder.budget);
  geometry.skeleton.reads_states = true;
  geometry.skeleton.writes_states = !window.ends;
  builder.add_command(passing_on(states.size(), builder.fused.kernel.reductions), merged, geometry,
                      states, results);
}

/// Each window leaves partial states, which a second kernel merges into the carry or, for the last
/// window, into the result.
void reduce_box(StepBuilder& builder, Window box) {
  const bool is_solo = builder.work.is_solo;
  Partials partials{.types = state_types_of(builder.fused.kernel),
                    .row_length = is_solo ? builder.most_kept() : box.kept_count()};
  const std::int64_t most_rows = builder.scratch.most_partials / partials.row_length;
  // Tiles that pass a carry on, or run side by side, must agree where things are.
  if (is_solo || !box.begins || !box.ends) partials.rows = most_rows;
  box.accesses.push_back({box.dense_over_kept()});

  std::vector<FirstPass> passes;
  for (Window& window : builder.cut(std::move(box))) {
    const FirstPass& pass = passes.emplace_back(
        plan_first_pass(builder, std::move(window), partials.row_length, most_rows - 1));
    partials.rows = std::max(partials.rows, pass.rows() + (pass.window.begins ? 0 : 1));
  }
  for (FirstPass& pass : passes) {
    const Window& window = pass.window;
    if (window.begins && window.ends && pass.rows() == 1) {
      builder.add_body(window, pass.geometry, bind_outputs(builder.fused, window));
      continue;
    }
    builder.need_scratch(partials.bytes());
    pass.geometry.skeleton.writes_states = true;
    const std::int64_t first_row = is_solo ? 1 + builder.scratch.soloist : window.begins ? 0 : 1;
    builder.add_body(pass.walked(), pass.geometry,
                     partials.bind(pass.walked().accesses.back().view, first_row),
                     pass.tail() * partials.row_length);
    const Rows rows =
        window.begins ? Rows{first_row, 1, pass.rows()} : Rows{0, first_row, 1 + pass.rows()};
    if (rows.first > 0 || rows.count > 1) merge(builder, window, partials, rows);
  }
}

/// Whether it reduces down whole columns, and each row follows on from the last in every input.
bool has_seamless_rows(const Fused& fused, const Window& box) {
  const std::size_t across = box.kept_rank - 1;
  return box.shape.size() == across + 2 && box.shape[across] > 1 && box.begins && box.ends &&
         !box.table_strides && std::ranges::all_of(box.accesses, [&](const Access& access) {
           const Indices& strides = access.view.strides;
           return fused.is_output(access.slot) ||
                  strides.back() == box.shape[across] * strides[across];
         });
}

/// How many such rows of narrow elements a GPU should take as one, so that each starts a pack.
std::int64_t rows_to_join(const StepBuilder& builder, const Window& box) {
  const Budget& budget = builder.budget;
  const bool could_gain = !budget.capacity.runs_tiles && budget.may_add_launches &&
                          builder.work.item_bytes < 4 && fills_device_in_batches(box, budget);
  if (!could_gain || !has_seamless_rows(builder.fused, box)) return 1;
  constexpr std::int64_t pack = 4;
  constexpr std::int64_t widest = 1 << 14;
  const std::int64_t columns = box.shape[box.kept_rank - 1];
  const std::int64_t joined = pack / std::gcd(columns, pack);
  // Each joined row has states of its own, which must be few beside the elements.
  const std::int64_t shortest = std::max(joined, budget.granularity.unrolled_elements >> 8);
  const bool has_few_states = columns <= widest && box.shape.back() >= shortest &&
                              box.kept_count() * (joined + 1) <= builder.scratch.most_partials;
  return has_few_states && builder.cut(box).size() == 1 ? joined : 1;
}

/// The rows that are left over take a launch of their own, and one more row of states.
void reduce_joined_rows(StepBuilder& builder, Window box, std::int64_t joined) {
  const std::size_t across = box.kept_rank - 1;
  const std::size_t down = across + 1;
  const std::int64_t left_over = box.shape[down] % joined;
  Window wide = box;
  wide.shape[across] *= joined;
  wide.shape[down] /= joined;
  for (Access& access : wide.accesses) access.view.strides[down] *= joined;
  Workload work = builder.work;
  work.most_splits = (builder.scratch.most_partials / box.kept_count() - 1) / joined;
  Geometry geometry = choose_geometry(wide, work, builder.budget);
  geometry.skeleton.writes_states = true;

  const Partials partials{.types = state_types_of(builder.fused.kernel),
                          .slabs = box.kept_count() / box.shape[across],
                          .rows = geometry.splits * joined + (left_over > 0 ? 1 : 0),
                          .row_length = box.shape[across]};
  View states = box.dense_over_kept();
  for (std::size_t axis = 0; axis < across; ++axis) states.strides[axis] *= partials.rows;
  builder.need_scratch(partials.bytes());
  builder.add_body(wide, geometry, partials.bind(states, 0), wide.shape[across]);
  if (left_over > 0) {
    Window rest = box;
    rest.narrow(down, box.shape[down] - left_over, left_over);
    work.most_splits = 1;
    geometry = choose_geometry(rest, work, builder.budget);
    geometry.skeleton.writes_states = true;
    builder.add_body(rest, geometry, partials.bind(states, partials.rows - 1));
  }
  box.accesses.push_back({states});
  merge(builder, box, partials, {.count = partials.rows});
}

}  // namespace

void lower_reduction(StepBuilder& builder, Window whole) {
  // The shorter axis leaves fewer states.
  if (const std::size_t last = whole.shape.size() - 1;
      reduces_crossed_plane(builder, whole) && whole.shape[last] > whole.shape[last - 1])
    whole.move_axis(last, last - 1);
  if (const std::int64_t joined = rows_to_join(builder, whole); joined > 1)
    return reduce_joined_rows(builder, std::move(whole), joined);
  const std::int64_t tail = tail_to_keep(builder, whole) ? whole.shape.back() : 1;
  for (Window& box : builder.cut_for_scratch(std::move(whole), tail))
    reduce_box(builder, std::move(box));
}

}  // namespace headroom::schedule
