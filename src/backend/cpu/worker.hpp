#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "backend/backend.hpp"
#include "backend/cpu/accumulator.hpp"
#include "backend/cpu/kernel_code.hpp"
#include "backend/cpu/machine.hpp"
#include "backend/cpu/operand_io.hpp"
#include "backend/cpu/tracker.hpp"
#include "ir/kernel.hpp"
#include "os/thread_pool.hpp"

namespace headroom::backend::cpu {

/// One thread's share of a launch. Each form of kernel walks its groups in its own way.
class Worker {
 public:
  explicit Worker(const KernelCode& code);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  virtual ~Worker() = default;

  void take_part(const Dispatch& dispatch, os::ThreadPool::Tasks& groups, LocalMemory& locals);

 protected:
  /// A group is one split of a run of kept elements.
  struct Share {
    Range kept;
    Range reduced;
    std::int64_t split;
  };

  [[nodiscard]] std::int64_t parameter(std::size_t place) const {
    return static_cast<std::int64_t>(dispatch_.parameters[place]);
  }
  [[nodiscard]] Share share_of(std::int64_t group) const;

  /// Calls `visit(rows, first)` for each `step` elements of a range of these axes.
  template <class Visitor>
  static void each_tile(AxisRange axes, Range range, std::int64_t step, Visitor visit) {
    for (std::int64_t at = range.begin; at < range.end; at += step)
      visit(Rows(axes, at, static_cast<int>(std::min(step, range.end - at))), at);
  }

  /// Calls `visit(rows)` for each tile of a range. Unless `width` is 0, tiles keep to rows of that
  /// length, so that they can be used in place.
  template <class Visitor>
  static void each_tile_of_rows(AxisRange axes, Range range, std::int64_t width, Visitor visit) {
    for (std::int64_t at = range.begin, count = 0; at < range.end; at += count) {
      count = std::min<std::int64_t>(tile_lanes, range.end - at);
      if (width > 0) count = std::min(count, width - at % width);
      visit(Rows(axes, at, static_cast<int>(count)));
    }
  }

  [[nodiscard]] std::int64_t row_of_columns() const {
    return kept_.elements_from(kept_.extents.size() - code_.skeleton.joined_rank);
  }
  /// Calls `visit(columns, is_one_row)` for each tile of a range of the kept axes. One row can be
  /// stacked: `depth` is how far a whole one would be.
  template <class Visitor>
  void each_column_tile(Range range, int depth, Visitor visit) const {
    const bool keeps_to_rows =
        row_of_columns() * depth >= tile_lanes / 8 || row_of_columns() == kept_.elements_from(0);
    each_tile_of_rows(kept_, range, keeps_to_rows ? row_of_columns() : 0,
                      [&](const Rows& columns) { visit(columns, keeps_to_rows); });
  }
  /// Then a whole `Sample` is read at once, and prefetches must reach on to the next.
  [[nodiscard]] bool samples_an_input();
  /// Aims the prefetches down such columns.
  void fetch_rows_ahead(int columns, int depth, Range reduced);

  /// Has a large output written straight to memory, with no lines fetched for it.
  void spare_the_cache(OperandIo& output) const;

  /// Readies a machine for this launch, or for new values of its uniform inputs.
  void restart(Machine& machine) const;
  /// Readies a tracker for this launch. Returns it, or null if there is none or it does not suit.
  Tracker* bind(std::optional<Tracker>& tracker);
  void move_inputs(const Rows& outer);
  void load(const Rows& rows);
  void load(const Stack& stack) { load(stack, body_); }
  /// For a machine whose first inputs are those of the body.
  void load(const Stack& stack, Machine& machine);
  /// Runs the body on what is loaded.
  void compute(int count, std::span<const Register> results);
  /// The same for a body with one result. Returns where that is, which may not be in `results`.
  Register evaluate(int count, std::span<const Register> results);
  /// Both, and along tracks if they pay. For that the tile's elements must follow on from `first`,
  /// as a `Tracker` counts them.
  Register load_and_evaluate(const Stack& tile, std::optional<std::int64_t> first,
                             std::span<const Register> results);
  /// Gives that to an accumulator. An input that the body only passes on is taken where it lies, or
  /// else staged in the accumulator's own register.
  void accumulate_tile(Accumulator& accumulator, const Stack& tile,
                       std::optional<std::int64_t> first);
  /// The input that the body only passes on, or null.
  OperandIo* forwarded_input() { return forwarded_input(code_.body); }
  OperandIo* forwarded_input(const Bytecode& by);
  /// Folds the start of a chunk of such an input where it lies, each `StoredFolds::ways` elements
  /// to a lane of each part. Returns how many elements, or 0 if it cannot.
  static int fold_as_stored(std::span<const StoredFolds> folds, const OperandIo* input,
                            AxisRange axes, Range chunk, std::span<const Register> lanes);
  /// Where to compute the outputs, element by element of a pack. `store` then finishes the job.
  std::span<const Register> targets(const Rows& rows);
  void store(const Rows& rows) const;
  /// The outputs' own registers, if a pack is one element.
  [[nodiscard]] std::span<const Register> staged_outputs() const {
    return std::span(staging_).last(outputs_.size());
  }
  /// All of that, for a machine that gives the outputs.
  void store_results(Machine& machine, const Rows& rows);

  const KernelCode& code_;
  Dispatch dispatch_;
  Workspace workspace_;
  Machine body_;
  /// Null unless the code has a tracked body that suits this launch.
  Tracker* tracker_ = nullptr;
  AxisRange kept_;
  AxisRange reduced_;
  AxisRange all_;
  std::vector<Input> inputs_;
  /// For the code's `position`.
  std::optional<OperandIo> position_;
  std::vector<OperandIo> outputs_;

 private:
  /// Called once the operands of a launch are known.
  virtual void prepare() {}
  /// Calls `run` for as many as this thread can take.
  virtual void run_groups(os::ThreadPool::Tasks& groups);
  virtual void run(std::int64_t group) = 0;

  void bind_operands();
  void limit_overrun(OperandIo& input, std::span<const std::byte> memory) const;

  std::optional<Tracker> own_tracker_;
  LocalMemory* locals_ = nullptr;
  ir::FailureRecord* failure_ = nullptr;
  /// Of each output.
  std::size_t stored_copies_;
  std::vector<Register> staging_;
  /// Stages results that are interleaved, whose registers must be evenly spaced.
  std::vector<Lanes> interleaved_;
  std::vector<Register> targets_;
};

std::unique_ptr<Worker> make_map_worker(const KernelCode& code);
std::unique_ptr<Worker> make_reduce_worker(const KernelCode& code, const ReductionCode& reduction);
std::unique_ptr<Worker> make_column_worker(const KernelCode& code, const ReductionCode& reduction);
std::unique_ptr<Worker> make_row_worker(const KernelCode& code);
std::unique_ptr<Worker> make_column_map_worker(const KernelCode& code);
std::unique_ptr<Worker> make_scan_worker(const KernelCode& code, const ScanCode& scan);
std::unique_ptr<Worker> make_count_worker(const KernelCode& code);
std::unique_ptr<Worker> make_sift_worker(const KernelCode& code, const ir::Sieve& sieve);
/// For a tally or a partition.
std::unique_ptr<Worker> make_partition_worker(const KernelCode& code);
std::unique_ptr<Worker> make_row_sort_worker(const KernelCode& code);

}  // namespace headroom::backend::cpu
