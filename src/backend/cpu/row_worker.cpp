#include <algorithm>
#include <deque>

#include "backend/cpu/folder.hpp"
#include "backend/cpu/panel.hpp"
#include "backend/cpu/worker.hpp"
#include "base/shape.hpp"

namespace headroom::backend::cpu {
namespace {

using ir::ParameterLayout;

/// The next batch is fetched while this one is worked on, if the cache has room for both.
constexpr std::int64_t longest_fetched_batch = 1 << 17;

/// Takes a *batch* through all the stages, while it is in the cache. That is as many rows as fit in
/// a tile if the skeleton runs along the kept axes, or else one row.
class RowWorker final : public Worker {
 public:
  explicit RowWorker(const KernelCode& code)
      : Worker(code),
        has_short_rows_(code.skeleton.runs_along_kept),
        parked_(workspace_.tiles(code.outputs.size())),
        panels_(code.outputs.size()) {
    std::vector<Register> known;
    for (const RowStage& stage : code.row_stages) {
      Pass& pass = passes_.emplace_back(stage, workspace_);
      std::ranges::copy(known, pass.machine.inputs().last(known.size()).begin());
      if (!stage.reduction) continue;
      body_.inputs()[stage.fold] = workspace_.tile();
      for (const Dtype type : stage.row_values.outputs) {
        known.push_back(has_short_rows_ ? workspace_.tile() : workspace_.uniform());
        pass.spreads.push_back({known.back(), routines().transfers(wide_number(type))});
      }
    }
  }

 private:
  /// Of a row value, which fills whole lanes even if its type is narrow.
  struct Spread {
    Register to;
    Transfers transfers;
  };

  struct Pass {
    Pass(const RowStage& of, Workspace& workspace)
        : stage(of), machine(of.code, workspace), results(workspace.tiles(of.code.outputs.size())) {
      if (!stage.reduction) return;
      accumulator.emplace(*stage.reduction, workspace);
      folder.emplace(stage.reduction->parts.at(0), *accumulator, workspace);
      row_values.emplace(stage.row_values, workspace);
      for (Register& value : row_values->outputs()) value = workspace.tile();
    }

    const RowStage& stage;
    Machine machine;
    /// For those that go to no output.
    std::vector<Register> results;
    std::optional<Accumulator> accumulator;
    std::optional<Folder> folder;
    std::optional<Machine> row_values;
    std::vector<Spread> spreads;
  };

  /// A large output is written just once, straight to memory, if a batch can be parked elsewhere.
  void prepare() override {
    for (Pass& pass : passes_) {
      if (!pass.row_values) continue;
      std::ranges::copy(body_.inputs(), pass.row_values->inputs().begin());
      restart(*pass.row_values);
    }
    const std::int64_t length = parameter(ParameterLayout::reduced_count);
    if (length > longest_fetched_batch || !code_.row_results.empty()) return;
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      spare_the_cache(outputs_[i]);
      if (outputs_[i].bypasses_cache() && !has_short_rows_ && is_parked_in(i))
        panels_[i].make_room(length, static_cast<std::int64_t>(lane_bytes(code_.outputs[i].type)));
    }
  }

  [[nodiscard]] bool is_parked_in(std::size_t output) const {
    return std::ranges::any_of(code_.row_stages, [&](const RowStage& stage) {
      return stage.reduction && std::ranges::count(stage.destinations, std::optional(output)) > 0;
    });
  }
  /// Whether what would be parked in this output waits in the worker's own memory.
  [[nodiscard]] bool parks_aside(std::size_t output) const {
    return has_short_rows_ || outputs_[output].bypasses_cache();
  }
  /// A batch of short rows is one tile, which fits a register.
  Register aside(std::size_t output, const Rows& tile) {
    if (has_short_rows_) return parked_[output];
    return {panels_[output].at(tile.first() - batch_begin_)};
  }

  void run(std::int64_t group) override {
    const std::int64_t rows = parameter(ParameterLayout::kept_count);
    const std::int64_t length = parameter(ParameterLayout::reduced_count);
    const std::int64_t step = has_short_rows_ ? tile_lanes / length : 1;
    const std::int64_t share = ceil_div(ceil_div(rows, step), dispatch_.groups) * step;
    const std::int64_t end = std::min(rows, (group + 1) * share);
    // What a ragged tile spills into the next rows does no harm, since those are still to come.
    for (OperandIo& output : outputs_) output.allow_overrun(all_, end * length);
    for (std::int64_t row = group * share; row < end; row += step) {
      const Range batch{row * length, std::min(end, row + step) * length};
      batch_begin_ = batch.begin;
      const Rows first_tile(all_, batch.begin,
                            static_cast<int>(std::min<std::int64_t>(batch.size(), tile_lanes)));
      for (Pass& pass : passes_) {
        begin(pass, batch.size());
        if (!pass.stage.reduction) {
          each_tile(all_, batch, tile_lanes,
                    [&](const Rows& tile, std::int64_t) { compute_tile(pass, tile); });
        } else if (has_short_rows_) {
          fold_short_rows(pass, first_tile, static_cast<int>(length));
        } else {
          fold_long_row(pass, batch);
        }
      }
      for (std::size_t i = 0; i < code_.row_results.size(); ++i) {
        outputs_[i].copy_out({kept_, row, static_cast<int>(batch.size() / length)},
                             body_.inputs()[code_.row_results[i].index]);
      }
    }
  }

  /// The last pass to touch an operand fetches its next batch, and the others then find it cached.
  /// So memory is kept busy during the arithmetic.
  void begin(Pass& pass, std::int64_t batch) {
    std::ranges::copy(body_.inputs(), pass.machine.inputs().begin());
    restart(pass.machine);
    if (batch > longest_fetched_batch) return;
    const std::int64_t ahead = ceil_div<std::int64_t>(2 * tile_lanes, batch) * batch;
    const auto later =
        std::span(code_.row_stages).subspan(&pass.stage - code_.row_stages.data() + 1);
    for (Input& input : inputs_) {
      const auto reads = [&](const RowStage& stage) { return stage.reads[input.index]; };
      input.io.fetch_ahead(std::ranges::any_of(later, reads) ? 0 : ahead);
    }
    for (OperandIo& output : outputs_) output.fetch_ahead(later.empty() ? ahead : 0);
  }

  /// Returns where a reduction's elements are.
  Register compute_tile(Pass& pass, const Rows& tile) {
    const RowStage& stage = pass.stage;
    const std::span inputs = pass.machine.inputs();
    for (const Input& input : inputs_) {
      if (stage.reads[input.index]) inputs[input.index] = input.io.load(tile);
    }
    for (std::size_t i = 0, at = code_.inputs.size(); i < outputs_.size(); ++i, ++at) {
      if (stage.reads[at]) inputs[at] = parks_aside(i) ? aside(i, tile) : outputs_[i].load(tile);
    }
    if (const auto input = stage.code.forwarded;
        stage.reduction && input && inputs[*input].spread != 0 && !stage.destinations.front())
      return inputs[*input];

    if (!stage.reduction && outputs_.size() == 1) {
      outputs_.front().store_from(pass.machine, {tile, 0, 1});
      return {};
    }

    const auto stores = [&](std::size_t output) {
      return !stage.reduction || !parks_aside(output);
    };
    const std::span results = pass.machine.outputs();
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::optional<std::size_t> output = stage.destinations[i];
      results[i] = !output           ? pass.results[i]
                   : stores(*output) ? outputs_[*output].target(tile)
                                     : aside(*output, tile);
    }
    pass.machine.run(tile.count());
    for (const std::optional<std::size_t> output : stage.destinations) {
      if (output && stores(*output)) outputs_[*output].store(tile);
    }
    return {stage.reduction ? results.front().data : nullptr};
  }

  static Positions positions(const Pass& pass) {
    return {pass.stage.reduction->searches ? pass.results[1].block<std::int64_t>(0) : nullptr};
  }

  void fold_short_rows(Pass& pass, const Rows& tile, int length) {
    const int rows = tile.count() / length;
    pass.folder->fold_rows(compute_tile(pass, tile), positions(pass), length, rows, 0);
    pass.accumulator->finish_lone(rows, result_of(pass));
    spread_results(pass, rows, length);
  }

  void fold_long_row(Pass& pass, Range row) {
    if (row.size() <= Folder::chunk_lanes) {
      fold_chunk(pass, row);
      pass.accumulator->finish_lone(1, result_of(pass));
    } else {
      pass.accumulator->reset(1);
      for (std::int64_t at = row.begin; at < row.end; at += Folder::chunk_lanes) {
        fold_chunk(pass, {at, std::min(at + Folder::chunk_lanes, row.end)});
        pass.accumulator->add_paired();
      }
      pass.accumulator->finish(1, result_of(pass));
    }
    spread_results(pass, 1, block_lanes);
  }

  /// Takes the start of a chunk in one step, if it can. Returns how many elements.
  std::int64_t fold_in_place(Pass& pass, Range chunk) {
    const RowStage& stage = pass.stage;
    if (stage.reduction->searches || stage.destinations.front()) return 0;
    const Register lanes = pass.results.front();
    const int count =
        fold_as_stored(stage.stored_folds, forwarded_input(stage.code), all_, chunk, {&lanes, 1});
    if (count > 0) pass.folder->add(lanes, {}, count / StoredFolds::ways);
    return count;
  }

  void fold_chunk(Pass& pass, Range chunk) {
    while (const std::int64_t count = fold_in_place(pass, chunk)) chunk.begin += count;
    each_tile(all_, chunk, tile_lanes, [&](const Rows& tile, std::int64_t) {
      pass.folder->add(compute_tile(pass, tile), positions(pass), tile.count());
    });
    pass.folder->end_chunk(0);
  }

  /// It has a lane for each row of the batch.
  std::span<const Register> result_of(const Pass& pass) {
    return body_.inputs().subspan(pass.stage.fold, 1);
  }

  /// Gives each row's values to that many lanes of the stages to come.
  static void spread_results(Pass& pass, int rows, int lanes) {
    Machine& machine = pass.row_values.value();
    const std::optional<RegisterId> forwarded = pass.stage.row_values.forwarded;
    if (!forwarded) machine.run(rows);
    for (std::size_t i = 0; i < pass.spreads.size(); ++i) {
      const Register values = forwarded ? machine.inputs()[*forwarded] : machine.outputs()[i];
      const auto& [to, transfers] = pass.spreads[i];
      transfers.gather(values.data, {lanes, 0, rows, 1}, to.data, lanes);
    }
  }

  bool has_short_rows_;
  std::deque<Pass> passes_;
  /// For each output.
  std::vector<Register> parked_;
  std::vector<Panel> panels_;
  std::int64_t batch_begin_ = 0;
};

}  // namespace

std::unique_ptr<Worker> make_row_worker(const KernelCode& code) {
  return std::make_unique<RowWorker>(code);
}

}  // namespace headroom::backend::cpu
