#include "schedule/lowering.hpp"

#include <algorithm>
#include <utility>

#include "ir/packing.hpp"
#include "schedule/geometry.hpp"
#include "schedule/window.hpp"

namespace headroom::schedule {
namespace {

using graph::View;
using ir::Source;
using runtime::Binding;

/// Bounds a reduction's scratch memory, at 16 MiB or less for each result.
constexpr std::int64_t most_partials = 1 << 20;

/// One operand of one launch.
struct Bound {
  ir::Operand operand;
  /// Within its segment.
  View view;
  Binding binding;
  Word number = 0;
};

/// A reduction's partial states, in the scratch buffer: for each value of the state, an array of
/// `rows` by `row_length`. Row 0 carries the total from one window to the next.
struct Partials {
  std::vector<Dtype> types;
  std::int64_t rows = 0;
  std::int64_t row_length = 0;

  /// Aligned for any pack.
  [[nodiscard]] std::uint64_t array_bytes() const {
    return ceil_div<std::int64_t>(rows * row_length, 16) * 16 * 8;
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

class Lowering {
 public:
  Lowering(const Fused& fused, const Budget& budget, runtime::Plan& plan)
      : fused_(fused),
        budget_(budget),
        parameters_(plan.parameters),
        step_(plan.steps.emplace_back()) {
    for (const Argument& output : fused.outputs) step_.outputs.push_back(output.vertex);
    work_.weight = fused.weight;
    work_.shares_work = element_count(fused.space.shape) >= budget.granularity.unrolled_elements &&
                        ir::neighbours_share_work(fused.kernel);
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

  void run() {
    Window whole = whole_window(fused_.space, reduces(), accesses());
    if (reduces()) {
      if (needs_no_long_carry(whole)) return reduce(std::move(whole));
      for (Window& box : cut_outputs(std::move(whole), most_partials / 2)) reduce(std::move(box));
      return;
    }
    for (const Window& window : cut_window(std::move(whole), budget_.granularity.window_elements)) {
      add_command(fused_.kernel, window, choose_geometry(window, work_, budget_), inputs(window),
                  outputs(window));
    }
    if (step_.commands.size() == 1 && fused_.outputs.size() == 1) find_overwritable();
  }

 private:
  [[nodiscard]] bool reduces() const { return !fused_.kernel.reductions.empty(); }

  void find_overwritable() {
    const View dense = graph::contiguous(fused_.space.shape);
    std::vector<runtime::Slot> otherwise_read;
    for (std::size_t i = 0; i < fused_.arguments.size(); ++i) {
      const ir::Operand input = fused_.kernel.inputs[i];
      if (!input.has_buffer()) continue;
      const bool in_step = input.source == Source::memory && fused_.arguments[i].view == dense &&
                           itemsize(input.type) == itemsize(fused_.kernel.outputs[0].type);
      (in_step ? step_.overwritable : otherwise_read).push_back(fused_.arguments[i].vertex);
    }
    for (const runtime::Slot slot : otherwise_read) std::erase(step_.overwritable, slot);
  }

  [[nodiscard]] bool needs_no_long_carry(const Window& whole) const {
    return whole.kept_count() <= most_partials / 2 ||
           cut_window(whole, budget_.granularity.window_elements).size() == 1;
  }

  /// One for each strided input, then one for each output.
  [[nodiscard]] std::vector<Access> accesses() const {
    std::vector<Access> all;
    all.reserve(fused_.arguments.size() + fused_.outputs.size());
    for (std::size_t i = 0; i < fused_.arguments.size(); ++i) {
      const Argument& argument = fused_.arguments[i];
      if (fused_.kernel.inputs[i].is_strided())
        all.push_back({argument.view, argument.segment_elements});
    }
    Shape kept = fused_.space.shape;
    for (std::size_t axis = 0; axis < kept.size(); ++axis) {
      if (contains(fused_.space.reduced, axis)) kept[axis] = 1;
    }
    for (const Argument& output : fused_.outputs) {
      all.push_back({graph::contiguous(kept), output.segment_elements});
    }
    return all;
  }

  static Bound bind(ir::Operand operand, Access access, runtime::Slot slot) {
    if (access.segment_elements == 0) return {operand, access.view, {}};
    const auto segment = static_cast<std::size_t>(access.view.offset / access.segment_elements);
    access.view.offset %= access.segment_elements;
    return {operand, access.view, {slot, segment}};
  }

  [[nodiscard]] std::vector<Bound> inputs(const Window& window) const {
    std::vector<Bound> bound;
    bound.reserve(fused_.arguments.size());
    auto access = window.accesses.begin();
    for (std::size_t i = 0; i < fused_.arguments.size(); ++i) {
      const ir::Operand operand = fused_.kernel.inputs[i];
      const Argument& argument = fused_.arguments[i];
      bound.push_back(operand.is_strided()
                          ? bind(operand, *access++, argument.vertex)
                          : Bound{operand, {}, {argument.vertex}, argument.number});
    }
    return bound;
  }

  [[nodiscard]] std::vector<Bound> outputs(const Window& window) const {
    auto access = window.accesses.begin() +
                  std::ranges::count_if(fused_.kernel.inputs, &ir::Operand::is_strided);
    std::vector<Bound> bound;
    for (std::size_t i = 0; i < fused_.outputs.size(); ++i) {
      bound.push_back(bind(fused_.kernel.outputs[i], *access++, fused_.outputs[i].vertex));
    }
    return bound;
  }

  /// Each window leaves partial states, which a second kernel merges into the carry or, for the
  /// last window, into the result.
  void reduce(Window box) {
    Partials partials{.types = {}, .row_length = box.kept_count()};
    for (const ir::Reduction* reduction : fused_.kernel.reductions) {
      std::ranges::copy(reduction->state_types(), std::back_inserter(partials.types));
    }
    work_.most_splits = std::max<std::int64_t>(1, most_partials / partials.row_length - 1);
    box.accesses.push_back({box.dense_over_kept()});
    const std::vector<Window> windows =
        cut_window(std::move(box), budget_.granularity.window_elements);

    std::vector<Geometry> geometries;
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
      const std::int64_t first_row = window.begins ? 0 : 1;
      add_command(fused_.kernel, window, geometry, inputs(window),
                  partials.bind(window.accesses.back().view, first_row), partials.row_length);
      if (first_row + geometry.splits > 1) merge(window, partials, first_row + geometry.splits);
    }
  }

  void merge(const Window& window, const Partials& partials, std::int64_t rows) {
    const auto over_rows = [&](View view, std::int64_t stride) {
      view.strides = std::span(view.strides.begin(), window.kept_rank);
      view.strides.push_back(stride);
      return view;
    };
    const View& within_row = window.accesses.back().view;
    const std::vector<Bound> states = partials.bind(over_rows(within_row, partials.row_length), 0);
    std::vector<Bound> results = window.ends ? outputs(window) : partials.bind(within_row, 0);
    for (Bound& result : results) result.view = over_rows(result.view, 0);

    Window merged{window.kept_shape(), window.kept_rank, {{states[0].view, most_partials}}};
    merged.shape.push_back(rows);
    ir::Kernel kernel;
    kernel.reductions = fused_.kernel.reductions;
    for (std::size_t i = 0; i < states.size(); ++i) {
      kernel.results.push_back({ir::Link::input, static_cast<std::uint16_t>(i)});
    }
    Geometry geometry = choose_geometry(merged, {.weight = 16, .item_bytes = 8}, budget_);
    geometry.skeleton.reads_states = true;
    geometry.skeleton.writes_states = !window.ends;
    add_command(std::move(kernel), merged, geometry, states, results);
  }

  /// Completes the kernel, and writes its parameters as `ir::ParameterLayout` has them.
  void add_command(ir::Kernel kernel, const Window& window, const Geometry& geometry,
                   const std::vector<Bound>& in, const std::vector<Bound>& out,
                   std::int64_t split_stride = 0) {
    runtime::Command& command = step_.commands.emplace_back();
    command.kernel = std::move(kernel);
    command.kernel.skeleton = geometry.skeleton;
    command.groups = geometry.groups;
    command.first_parameter = parameters_.size();

    Window packed{window.shape, window.kept_rank, {}};
    packed.shape[geometry.skeleton.running_axis()] /= geometry.skeleton.pack;
    append(Indices{packed.kept_count(), packed.reduced_count(), geometry.splits,
                   geometry.split_length, split_stride, geometry.sharing_bits,
                   /*failure_record=*/0});
    append(packed.shape);
    const auto add = [&](const std::vector<Bound>& all, std::vector<ir::Operand>& operands,
                         bool packs) {
      operands.clear();
      for (const Bound& bound : all) {
        ir::Operand& operand = operands.emplace_back(bound.operand);
        if (operand.has_buffer()) command.buffers.push_back(bound.binding);
        if (operand.source == Source::number) parameters_.push_back(bound.number);
        if (!operand.is_strided()) continue;
        if (packs) operand.packing = packing_of(bound.view, window, geometry.skeleton);
        parameters_.push_back(bound.view.offset);
        append(bound.view.strides);
      }
    };
    add(in, command.kernel.inputs, true);
    add(out, command.kernel.outputs, !reduces());
    command.parameter_count = parameters_.size() - command.first_parameter;
  }

  void append(const Indices& words) {
    parameters_.insert(parameters_.end(), words.begin(), words.end());
  }

  const Fused& fused_;
  const Budget& budget_;
  std::vector<Word>& parameters_;
  runtime::Step& step_;
  Workload work_;
};

}  // namespace

void lower(const Fused& fused, const Budget& budget, runtime::Plan& plan) {
  Lowering(fused, budget, plan).run();
}

}  // namespace headroom::schedule
