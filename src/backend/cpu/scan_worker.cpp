#include <algorithm>
#include <chrono>

#include "backend/cpu/panel.hpp"
#include "backend/cpu/shares.hpp"
#include "backend/cpu/worker.hpp"

namespace headroom::backend::cpu {
namespace {

using ir::ParameterLayout;
using Clock = os::Turns::Clock;

/// Reads its input once. A split finds its own running totals, waits for the carry from the split
/// before, passes that on, and adds it to the totals while they are still in the cache.
class ScanWorker final : public Worker {
 public:
  ScanWorker(const KernelCode& code, const ScanCode& scan)
      : Worker(code),
        scan_(scan),
        scanner_(scan, workspace_),
        elements_(workspace_.tile()),
        within_run_(workspace_.tile()) {
    if (code.skeleton.is_split)
      held_.make_room(tiles_in_tree * tile_lanes, static_cast<std::int64_t>(lane_bytes(scan.type)));
  }

 private:
  /// Some columns, or one row, and the rows of those that are stacked in a tile.
  struct Strip {
    const Rows& kept;
    int depth;
    Share share;
  };

  /// Its kept elements are whole strips.
  [[nodiscard]] Share strips_of(std::int64_t group) const {
    const Strips strips(parameter(ParameterLayout::kept_count),
                        code_.skeleton.runs_along_kept ? kept_.last_extent() : 1);
    const std::int64_t runs = dispatch_.groups / parameter(ParameterLayout::splits);
    const std::int64_t each = ceil_div(strips.count(), runs);
    Share share = share_of(group);
    share.kept = {strips.start(group % runs * each), strips.start((group % runs + 1) * each)};
    return share;
  }

  void prepare() override {
    spare_the_cache(outputs_.front());
    quickest_ = Clock::duration::max();
  }

  /// Splits take turns, so a thread takes only one at a time.
  void run_groups(os::ThreadPool::Tasks& groups) override {
    if (!code_.skeleton.is_split) return groups.each([&](std::int64_t group) { run(group); });
    groups_ = &groups;
    retires_ = false;
    for (std::optional<std::int64_t> group; !retires_ && (group = groups.next());) run(*group);
  }

  void run(std::int64_t group) override {
    const Share share = strips_of(group);
    if (code_.skeleton.runs_along_kept) {
      const auto depth_for = [&](std::int64_t columns) {
        return reduced_.extents.size() == 1
                   ? scan_depth(columns, parameter(ParameterLayout::split_length))
                   : 1;
      };
      each_column_tile(share.kept, depth_for(kept_.last_extent()),
                       [&](const Rows& kept, bool is_one_row) {
                         const int depth = is_one_row ? depth_for(kept.count()) : 1;
                         fetch_rows_ahead(kept.count(), depth, share.reduced);
                         scan({kept, depth, share}, group);
                       });
    } else if (has_ledger() || share.reduced.size() > tile_lanes) {
      each_tile(kept_, share.kept, 1,
                [&](const Rows& kept, std::int64_t) { scan({kept, tile_lanes, share}, group); });
    } else {
      scan_whole_rows(share.kept, static_cast<int>(share.reduced.size()));
    }
  }

  /// Rows or flat slabs, as many to a tile as fit. They need no state.
  void scan_whole_rows(Range kept, int length) {
    const int columns =
        code_.skeleton.has_flat_slabs ? static_cast<int>(reduced_.last_extent()) : 1;
    OperandIo& output = outputs_.front();
    output.allow_overrun(all_, kept.end * length);
    each_tile(all_, {kept.begin * length, kept.end * length}, tile_lanes / length * length,
              [&](const Rows& rows, std::int64_t) {
                load(rows);
                scan_.scans.within(elements(rows.count()), columns, length / columns,
                                   rows.count() / length, output.target(rows).data);
                output.store(rows);
              });
  }

  void scan(const Strip& strip, std::int64_t group) {
    scanner_.reset(strip.kept.count(), strip.depth);
    if (code_.skeleton.is_split) return scan_split(strip, group);
    take_carry(strip);
    strip.depth == 1 ? scan_row_by_row(strip) : scan_in_runs(strip);
    leave_carry(strip);
  }

  void scan_row_by_row(const Strip& strip) {
    each_stack(strip, [&](const Stack& stack, int, std::int64_t) {
      load(stack);
      outputs_.front().copy_out(stack.row, scanner_.step(elements(stack.count())));
    });
  }

  void scan_in_runs(const Strip& strip) {
    each_stack(strip, [&](const Stack& stack, int rows, std::int64_t) {
      if (scanner_.is_run_full()) scanner_.start_next_run();
      add(stack, rows, within_run_);
      store_totals(stack, within_run_);
    });
  }

  void scan_split(const Strip& strip, std::int64_t group) {
    const auto start = Clock::now();
    each_stack(strip, [&](const Stack& stack, int rows, std::int64_t lane) {
      add(stack, rows, {held_.at(lane)});
    });
    quickest_ = std::min(quickest_, Clock::now() - start);
    groups_->turns().take(group, [&] {
      // A thread that shares its processor with another program would hold up the rest again.
      const auto delay = groups_->turns().lateness() - 2 * quickest_;
      retires_ = delay * groups_->followers(group) > std::chrono::milliseconds(1);
      take_carry(strip);
      leave_carry(strip);
    });
    each_stack(strip, [&](const Stack& stack, int, std::int64_t lane) {
      store_totals(stack, {held_.at(lane)});
    });
  }

  void store_totals(const Stack& stack, Register within_run) {
    outputs_.front().store_from(scanner_.carry_onto(within_run), stack);
  }

  /// Moves the operands to each tile, and calls `visit(stack, steps of the scan, lanes before)`.
  template <class Visitor>
  void each_stack(const Strip& strip, Visitor visit) {
    const bool runs_along_kept = code_.skeleton.runs_along_kept;
    const auto move_to = [&](const Rows& outer) {
      move_inputs(outer);
      outputs_.front().shift(outer);
    };
    if (!runs_along_kept) move_to(strip.kept);
    const Range range = strip.share.reduced;
    each_tile(reduced_, range, strip.depth, [&](const Rows& steps, std::int64_t at) {
      if (runs_along_kept) move_to(steps);
      visit(
          runs_along_kept ? Stack{strip.kept, reduced_.last(), steps.count()} : Stack{steps, 0, 1},
          steps.count(), (at - range.begin) * strip.kept.count());
    });
  }

  void add(const Stack& stack, int rows, Register results) {
    load(stack);
    scanner_.add(elements(stack.count()), rows, results);
  }

  Register elements(int count) { return evaluate(count, {&elements_, 1}); }

  void take_carry(const Strip& strip) {
    if (!code_.skeleton.reads_states && strip.share.split == 0) return;
    for (std::int64_t i = 0; i < std::ssize(scan_.identity); ++i)
      scanner_.set_carry(i, ledger_row(i).load(strip.kept));
  }

  void leave_carry(const Strip& strip) {
    if (!code_.skeleton.writes_states && !code_.skeleton.is_split) return;
    for (std::int64_t i = 0; const Register value : scanner_.state_after_run())
      ledger_row(i++).copy_out(strip.kept, value);
  }

  [[nodiscard]] bool has_ledger() const { return outputs_.size() > 1; }

  OperandIo& ledger_row(std::int64_t row) {
    outputs_.back().shift(row * parameter(ParameterLayout::split_stride));
    return outputs_.back();
  }

  const ScanCode& scan_;
  Scanner scanner_;
  Register elements_;
  Register within_run_;
  /// The same for a whole split.
  Panel held_;
  /// The least time that finding those has taken.
  Clock::duration quickest_{};
  os::ThreadPool::Tasks* groups_ = nullptr;
  /// Set to leave the rest of the splits to other threads.
  bool retires_ = false;
};

}  // namespace

std::unique_ptr<Worker> make_scan_worker(const KernelCode& code, const ScanCode& scan) {
  return std::make_unique<ScanWorker>(code, scan);
}

}  // namespace headroom::backend::cpu
