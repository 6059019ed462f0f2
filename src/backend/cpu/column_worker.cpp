#include <algorithm>
#include <cstdlib>
#include <optional>

#include "backend/cpu/worker.hpp"

namespace headroom::backend::cpu {
namespace {

using ir::ParameterLayout;

/// A round's number must fit the narrowest lane.
constexpr std::int64_t most_rounds = 1 << 30;

/// For reductions whose outputs lie along the lanes, so that each lane works down a column.
/// If there are few columns, several rows are *stacked* in a tile, and combined at the end.
class ColumnWorker final : public Worker {
 public:
  ColumnWorker(const KernelCode& code, const ReductionCode& reduction)
      : Worker(code),
        reduction_(reduction),
        accumulator_(reduction, workspace_),
        values_(workspace_.tile()),
        rounds_(workspace_.tile()) {
    if (code.pairing_body) pairing_body_.emplace(*code.pairing_body, workspace_);
  }

 private:
  /// Some columns, and a number of rows along the last reduced axis, or over all of those if
  /// positions rise evenly there.
  struct Run {
    const Rows& kept;
    std::int64_t first;
    std::int64_t rows;
  };

  void prepare() override {
    if (!pairing_body_) return;
    std::ranges::copy(body_.inputs(), pairing_body_->inputs().begin());
    restart(*pairing_body_);
  }

  void run(std::int64_t group) override {
    const Share share = share_of(group);
    for (OperandIo& output : outputs_)
      output.shift(share.split * parameter(ParameterLayout::split_stride));
    const int depth =
        is_better_in_patches(share.reduced) ? 1 : depth_for(row_of_columns(), share.reduced);
    each_column_tile(share.kept, depth, [&](const Rows& kept, bool is_one_row) {
      reduce(kept, is_one_row ? depth_for(kept.count(), share.reduced) : 1, share.reduced);
    });
  }

  /// A small slab of narrow rows is read sooner than the lanes of its stack are combined.
  [[nodiscard]] bool is_better_in_patches(Range reduced) {
    const OperandIo* input = folded_input();
    if (input == nullptr || !has_patches(*input) || reduced_.extents.size() > 1) return false;
    // A patch takes a load for each row, however few bytes that has.
    const std::int64_t tallest = input->item_bytes() < 4 ? 1536 : 2048;
    const std::int64_t row = row_of_columns();
    return row <= 2 * block_lanes && reduced.size() <= std::min(tallest, 8 * tile_lanes / row);
  }

  /// The input that can be paired where it lies, if any.
  [[nodiscard]] const OperandIo* folded_input() {
    return !code_.stored_folds.empty() && !reduction_.searches ? forwarded_input() : nullptr;
  }
  [[nodiscard]] bool has_patches(const OperandIo& input) const {
    return input.is_in_memory() && input.stride(kept_.last()) == 1;
  }

  /// The rows to stack. Each lane should have a few elements, to pay for combining it.
  [[nodiscard]] int depth_for(std::int64_t columns, Range reduced) const {
    const std::int64_t in_lane = position_ ? 8 : 16;
    return static_cast<int>(std::max<std::int64_t>(
        1, std::min({tile_lanes / columns, reduced_.last_extent(), reduced.size() / in_lane})));
  }

  void reduce(const Rows& kept, int depth, Range reduced) {
    fetch_rows_ahead(kept.count(), depth, reduced);
    accumulator_.reset(kept.count() * (position_ ? 1 : depth));
    const bool is_one_run = position_ && position_->counts_along(reduced_);
    const std::int64_t height = is_one_run ? reduced.end : reduced_.last_extent();
    for (std::int64_t at = reduced.begin; at < reduced.end;) {
      const std::int64_t rows = std::min({reduced.end - at, height - at % height, most_rounds});
      const Run run{kept, at, rows};
      position_ ? find_leaders(run, depth) : accumulate(run, depth);
      at += rows;
    }
    accumulator_.combine_lanes(kept.count());
    store_results(accumulator_.finisher(), kept);
  }

  /// Moves to `depth` rows, from this one of the run on.
  Stack stack_at(const Run& run, std::int64_t row, int depth) {
    move_inputs({reduced_, run.first + row, 1});
    return {run.kept, reduced_.last(), depth};
  }

  /// None unless there are tracks, and the stack is whole rows or a part of one.
  [[nodiscard]] std::optional<std::int64_t> place_on_tracks(const Run& run, std::int64_t row,
                                                            int depth) const {
    if (tracker_ == nullptr) return std::nullopt;
    const std::int64_t width = kept_.last_extent();
    const auto [slab, column] = std::div(run.kept.first(), width);
    if (column + run.kept.count() > width || (depth > 1 && run.kept.count() < width))
      return std::nullopt;
    return (slab * parameter(ParameterLayout::reduced_count) + run.first + row) * width + column;
  }

  void accumulate(const Run& run, int depth) {
    const OperandIo* input = folded_input();
    if (input != nullptr && !input->is_even(run.kept) && has_patches(*input))
      return fold_patches(*input, run);
    std::int64_t row = input != nullptr ? fold_stacks(*input, run, depth)
                       : pairing_body_  ? chain_stacks(*pairing_body_, run, depth)
                                        : 0;
    for (; row < run.rows; row += depth) {
      const auto rows = static_cast<int>(std::min<std::int64_t>(depth, run.rows - row));
      accumulate_tile(accumulator_, stack_at(run, row, rows), place_on_tracks(run, row, rows));
    }
  }

  /// For columns from many short rows of the kept axes, which gathering would pass over often.
  void fold_patches(const OperandIo& input, const Run& run) {
    const std::size_t lane_size = lane_bytes(reduction_.accumulate.inputs.back());
    const std::int64_t pitch = input.stride(reduced_.last());
    // Rows that lie close together are one stream, and any others a stream each.
    const int most = pitch > 0 && pitch <= 2 * kept_.last_extent() ? StoredFolds::tallest_patch
                                                                   : StoredFolds::ways;
    for (std::int64_t row = 0; row < run.rows; row += most) {
      const auto height = static_cast<int>(std::min<std::int64_t>(most, run.rows - row));
      move_inputs({reduced_, run.first + row, 1});
      input.each_stored_patch(run.kept, [&](const std::byte* memory, int lane, const Patch& patch) {
        for (std::size_t part = 0; const StoredFolds& folds : code_.stored_folds)
          folds.down_patch(memory, patch, pitch, height,
                           accumulator_.next()[part++].data + lane * lane_size);
      });
      accumulator_.add(run.kept.count());
    }
  }

  /// Up to `most` stacks from this row of the run on, as rows in memory. None unless each is one
  /// run there, of at least a block.
  std::optional<StoredRows> stored_stacks(const OperandIo& input, const Run& run, std::int64_t row,
                                          int depth, std::int64_t most) {
    const Stack first = stack_at(run, row, depth);
    const std::byte* memory = first.count() >= block_lanes ? input.stored(first).data : nullptr;
    if (memory == nullptr) return std::nullopt;
    const auto stacks = static_cast<int>(std::clamp<std::int64_t>(most, 1, StoredFolds::ways));
    return StoredRows{memory, first.count(), stacks, depth * input.stride(reduced_.last()),
                      distance_onward(input, run, row, std::int64_t{stacks} * depth, depth)};
  }

  /// From the `step` rows that start at this one, to those that are to be fetched meanwhile.
  [[nodiscard]] std::int64_t distance_onward(const OperandIo& input, const Run& run,
                                             std::int64_t row, std::int64_t step, int depth) const {
    const std::int64_t row_stride = input.stride(reduced_.last());
    // Whole slabs are one stream, and an even distance leaves no gaps in it.
    if (row_stride == run.kept.count()) return StoredFolds::ways * depth * row_stride;
    // After the last rows come the first of the next columns.
    const std::int64_t rows_onward = std::min(step, run.rows - step - row);
    return rows_onward > 0 ? rows_onward * row_stride : run.kept.count() - row * row_stride;
  }

  /// Several at once, which as so many streams also come sooner. Returns the rows done.
  std::int64_t fold_stacks(const OperandIo& input, const Run& run, int depth) {
    std::int64_t row = 0;
    while (row + 2 * depth <= run.rows) {
      const auto stacks = stored_stacks(input, run, row, depth, (run.rows - row) / depth);
      if (!stacks) break;
      row += stacks->height * depth;
      for (std::size_t part = 0; const StoredFolds& folds : code_.stored_folds)
        folds.down(*stacks, accumulator_.next()[part++].data);
      accumulator_.add(stacks->count);
    }
    return row;
  }

  /// Pairs a few at a time as they are computed. So short a chain loses hardly more than a tree.
  /// Returns the rows done.
  std::int64_t chain_stacks(Machine& machine, const Run& run, int depth) {
    constexpr int links = 4;
    const int count = run.kept.count() * depth;
    std::int64_t row = 0;
    while (row + links * depth <= run.rows) {
      const std::span elements = accumulator_.next();
      load(stack_at(run, row, depth));
      compute(count, elements);
      row += depth;
      std::ranges::copy(elements, machine.inputs().last(elements.size()).begin());
      std::ranges::copy(elements, machine.outputs().begin());
      for (int link = 1; link < links; ++link, row += depth) {
        load(stack_at(run, row, depth), machine);
        machine.run(count);
      }
      accumulator_.add(count);
    }
    return row;
  }

  /// With up to `most` stacks if they can be read where they lie, or else one. Returns the rows
  /// done.
  int challenge(const Run& run, std::int64_t row, int depth, std::int64_t most, int round) {
    std::byte* leaders = accumulator_.next().front().data;
    const OperandIo* input = code_.stored_folds.empty() ? nullptr : forwarded_input();
    if (const auto stored =
            input != nullptr ? stored_stacks(*input, run, row, depth, most) : std::nullopt) {
      code_.stored_folds.front().challenge(*stored, round, depth, leaders, rounds_.data);
      return stored->height * depth;
    }
    const Stack stack = stack_at(run, row, depth);
    const Register values =
        load_and_evaluate(stack, place_on_tracks(run, row, depth), {&values_, 1});
    reduction_.searches->challenge(values, stack.count(), round, leaders, rounds_.data);
    return depth;
  }

  /// Positions rise along a run, so it is enough to note the row in which each lane's best was met.
  void find_leaders(const Run& run, int depth) {
    const Searches& searches = *reduction_.searches;
    const std::span next = accumulator_.next();
    // A stack that would cross the end of the last axis steps back. It may also stray from the run,
    // since an element that is met twice has one position, and positions break the merge's ties.
    const std::int64_t height = reduced_.last_extent();
    const auto stepped_back = [&](std::int64_t row) {
      return row - std::max<std::int64_t>(0, (run.first + row) % height + depth - height);
    };
    const std::int64_t top = stepped_back(0);
    for (std::int64_t row = top; row < run.rows;) {
      const std::int64_t on_axis = std::min(run.rows - row, height - (run.first + row) % height);
      row = stepped_back(row +
                         challenge(run, row, depth, on_axis / depth, static_cast<int>(row - top)));
    }
    searches.knock_out(next[0].data, rounds_.data, run.kept.count(), depth);
    const Register first = position_->load(stack_at(run, top, 1));
    searches.advance(first.block<std::int64_t>(0), rounds_.data, position_->stride(reduced_.last()),
                     run.kept.count(), next[1].block<std::int64_t>(0));
    accumulator_.add_paired();
  }

  const ReductionCode& reduction_;
  Accumulator accumulator_;
  std::optional<Machine> pairing_body_;
  Register values_;
  Register rounds_;
};

}  // namespace

std::unique_ptr<Worker> make_column_worker(const KernelCode& code, const ReductionCode& reduction) {
  return std::make_unique<ColumnWorker>(code, reduction);
}

}  // namespace headroom::backend::cpu
