#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>

#include "backend/cpu/panel.hpp"
#include "backend/cpu/shares.hpp"
#include "backend/cpu/worker.hpp"

namespace headroom::backend::cpu {
namespace {

using ir::ParameterLayout;

/// For a row map whose rows are columns of memory. It takes a strip of them through all the stages
/// while that is in the cache, and each lane works down a column. A narrow strip is *stacked*.
class ColumnMapWorker final : public Worker {
 public:
  explicit ColumnMapWorker(const KernelCode& code)
      : Worker(code),
        depth_(code.skeleton.tile_height),
        results_(workspace_.tiles(code.outputs.size())),
        parked_(code.outputs.size()) {
    for (const RowStage& stage : code.row_stages) {
      passes_.emplace_back(stage, workspace_);
      if (stage.reduction) body_.inputs()[stage.fold] = workspace_.tile();
    }
  }

 private:
  struct Pass {
    Pass(const RowStage& of, Workspace& workspace) : stage(of), machine(of.code, workspace) {
      if (!stage.reduction) return;
      accumulator.emplace(*stage.reduction, workspace);
      row_values.emplace(stage.row_values, workspace);
      for (Register& value : row_values->outputs()) value = workspace.tile();
      stacked = workspace.tiles(stage.row_values.outputs.size());
    }

    const RowStage& stage;
    Machine machine;
    std::optional<Accumulator> accumulator;
    std::optional<Machine> row_values;
    /// Those values, again for each row of a stack.
    std::vector<Register> stacked;
  };

  /// Where a stack lies down the columns, which is the same for every strip.
  struct Layer {
    std::int64_t number;
    /// Counted over all the reduced axes.
    std::int64_t top;
    int depth;
  };

  void prepare() override {
    // The schedule took the depth from the last axis that is so long.
    axis_ = reduced_.last();
    while (axis_ > reduced_.first && reduced_.extent(axis_) < depth_) --axis_;
    apart_ = reduced_.elements_from(axis_ + 1);
    layers_along_ = ceil_div<std::int64_t>(reduced_.extent(axis_), depth_);
    layers_ = reduced_.elements_from(reduced_.first) / reduced_.extent(axis_) * layers_along_;
    pitch_ = ceil_div(code_.skeleton.tile_width * depth_, block_lanes) * block_lanes;
    for (Pass& pass : passes_) {
      restart_with_inputs(pass.machine);
      if (!pass.row_values) continue;
      restart_with_inputs(*pass.row_values);
      for (const std::optional<std::size_t> output : pass.stage.destinations) {
        if (!output) continue;
        const auto bytes = static_cast<std::int64_t>(lane_bytes(code_.outputs[*output].type));
        parked_[*output].make_room(layers_ * pitch_, bytes);
      }
    }
    for (OperandIo& output : outputs_) {
      spare_the_cache(output);
      output.fetch_ahead(2 * depth_ * output.stride(axis_));
    }
  }

  void restart_with_inputs(Machine& machine) {
    std::ranges::copy(body_.inputs(), machine.inputs().begin());
    restart(machine);
  }

  void run(std::int64_t group) override {
    const Strips strips = held_strips(parameter(ParameterLayout::kept_count), kept_.last_extent(),
                                      code_.skeleton.tile_width);
    const std::int64_t each = ceil_div(strips.count(), dispatch_.groups);
    for (std::int64_t at = group * each; at < std::min(strips.count(), (group + 1) * each); ++at) {
      const std::int64_t first = strips.start(at);
      const Rows strip(kept_, first, static_cast<int>(strips.start(at + 1) - first));
      const Rows next(kept_, strips.start(std::min(at + 1, strips.count() - 1)), 1);
      for (std::size_t stage = 0; stage < passes_.size(); ++stage) {
        aim_prefetches(stage, strip, next);
        passes_[stage].accumulator ? fold(stage, strip) : map(passes_[stage], strip);
      }
      for (std::size_t i = 0; i < code_.row_results.size(); ++i)
        outputs_[i].copy_out(strip, body_.inputs()[code_.row_results[i].index]);
    }
  }

  /// The last stage to read an input fetches its next strip, during the arithmetic.
  void aim_prefetches(std::size_t stage, const Rows& strip, const Rows& next) {
    const auto later = std::span(code_.row_stages).subspan(stage + 1);
    for (auto& [index, io] : inputs_) {
      const auto reads = [at = index](const RowStage& each) { return each.reads[at]; };
      io.fetch_ahead(std::ranges::any_of(later, reads) ? 0 : io.offset(next) - io.offset(strip));
    }
  }

  [[nodiscard]] Layer layer(std::int64_t number) const {
    const auto [outer, inner] = std::div(number, apart_);
    const auto [line, nth] = std::div(outer, layers_along_);
    const std::int64_t length = reduced_.extent(axis_);
    return {number, (line * length + nth * depth_) * apart_ + inner,
            static_cast<int>(std::min<std::int64_t>(depth_, length - nth * depth_))};
  }

  Stack move_to(const Rows& strip, const Layer& layer) {
    move_inputs({reduced_, layer.top, 1});
    return {strip, axis_, layer.depth};
  }

  Register parked(std::size_t output, const Layer& layer) {
    return {parked_[output].at(layer.number * pitch_)};
  }

  Stack feed(Pass& pass, const Rows& strip, const Layer& layer) {
    const Stack stack = move_to(strip, layer);
    const std::span inputs = pass.machine.inputs();
    for (const auto& [index, io] : inputs_) {
      if (pass.stage.reads[index]) inputs[index] = io.load(stack);
    }
    for (std::size_t i = 0, at = code_.inputs.size(); i < outputs_.size(); ++i, ++at) {
      if (pass.stage.reads[at]) inputs[at] = parked(i, layer);
    }
    return stack;
  }

  void fold(std::size_t stage, const Rows& strip) {
    Pass& pass = passes_[stage];
    Accumulator& accumulator = pass.accumulator.value();
    accumulator.reset(strip.count() * depth_);
    for (std::int64_t at = fold_in_place(pass, strip); at < layers_; ++at)
      add_stack(pass, strip, layer(at));
    accumulator.combine_lanes(strip.count());
    accumulator.finish(strip.count(), body_.inputs().subspan(pass.stage.fold, 1));
    pass_on_row_values(stage, strip.count());
  }

  /// Takes several stacks at a time where they lie, if it can. Returns how many in all.
  std::int64_t fold_in_place(Pass& pass, const Rows& strip) {
    const RowStage& stage = pass.stage;
    const OperandIo* input = forwarded_input(stage.code);
    if (stage.stored_folds.empty() || stage.reduction.value().searches ||
        stage.destinations.front() || stage.destinations.size() > 1 || input == nullptr ||
        reduced_.extents.size() > 1)
      return 0;
    Accumulator& accumulator = pass.accumulator.value();
    const std::int64_t full = reduced_.last_extent() / depth_;
    std::int64_t done = 0;
    while (done < full) {
      const Stack first = move_to(strip, layer(done));
      const std::byte* memory = input->stored(first).data;
      if (memory == nullptr || first.count() < block_lanes) break;
      const auto stacks = static_cast<int>(std::min<std::int64_t>(StoredFolds::ways, full - done));
      stage.stored_folds.front().down(
          {memory, first.count(), stacks, depth_ * input->stride(axis_), 0},
          accumulator.next().front().data);
      accumulator.add(first.count());
      done += stacks;
    }
    return done;
  }

  void add_stack(Pass& pass, const Rows& strip, const Layer& layer) {
    Accumulator& accumulator = pass.accumulator.value();
    const std::span elements = accumulator.next();
    const std::span results = pass.machine.outputs();
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::optional<std::size_t> output = pass.stage.destinations[i];
      results[i] = output ? parked(*output, layer) : elements[i];
    }
    const Stack stack = feed(pass, strip, layer);
    pass.machine.run(stack.count());
    if (!pass.stage.destinations.front()) return accumulator.add(stack.count());
    if (elements.size() == 1) return accumulator.add_lasting(results.front(), stack.count());
    std::memcpy(elements.front().data, results.front().data,
                stack.count() * lane_bytes(pass.stage.code.outputs.front()));
    accumulator.add(stack.count());
  }

  /// Each later stage takes them after those of the stages before.
  void pass_on_row_values(std::size_t stage, int columns) {
    Pass& pass = passes_[stage];
    Machine& machine = pass.row_values.value();
    machine.run(columns);
    std::size_t place = code_.inputs.size() + outputs_.size();
    for (std::size_t earlier = 0; earlier < stage; ++earlier)
      place += passes_[earlier].stacked.size();
    for (std::size_t i = 0; i < pass.stacked.size(); ++i, ++place) {
      Register values = machine.outputs()[i];
      if (depth_ > 1) {
        routines()
            .transfers(wide_number(pass.stage.row_values.outputs[i]))
            .gather(values.data, {columns, 1, depth_, 0}, pass.stacked[i].data, columns);
        values = pass.stacked[i];
      }
      for (std::size_t later = stage + 1; later < passes_.size(); ++later)
        passes_[later].machine.inputs()[place] = values;
    }
  }

  void map(Pass& pass, const Rows& strip) {
    for (std::int64_t at = 0; at < layers_; ++at) {
      const Layer place = layer(at);
      const Stack stack = feed(pass, strip, place);
      if (outputs_.size() > 1) {
        store_several(pass.machine, stack, place.top);
        continue;
      }
      outputs_.front().shift({reduced_, place.top, 1});
      outputs_.front().store_from(pass.machine, stack);
    }
  }

  void store_several(Machine& machine, const Stack& stack, std::int64_t top) {
    std::ranges::copy(results_, machine.outputs().begin());
    machine.run(stack.count());
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const std::size_t row_bytes = stack.row.count() * lane_bytes(code_.outputs[i].type);
      for (int row = 0; row < stack.depth; ++row) {
        outputs_[i].shift({reduced_, top + row * apart_, 1});
        outputs_[i].copy_out(stack.row, {results_[i].data + row * row_bytes});
      }
    }
  }

  /// The most rows in a stack.
  int depth_;
  std::deque<Pass> passes_;
  /// For each output.
  std::vector<Register> results_;
  std::vector<Panel> parked_;
  /// The reduced axis that a stack runs along, and how far apart that puts its rows.
  std::size_t axis_ = 0;
  std::int64_t apart_ = 1;
  /// The layers along that axis, and over all the reduced ones.
  std::int64_t layers_along_ = 0;
  std::int64_t layers_ = 0;
  /// From one parked stack to the next.
  std::int64_t pitch_ = 0;
};

}  // namespace

std::unique_ptr<Worker> make_column_map_worker(const KernelCode& code) {
  return std::make_unique<ColumnMapWorker>(code);
}

}  // namespace headroom::backend::cpu
