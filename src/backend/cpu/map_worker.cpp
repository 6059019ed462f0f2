#include <algorithm>

#include "backend/cpu/crossing.hpp"
#include "backend/cpu/dense_layouts.hpp"
#include "backend/cpu/gaps.hpp"
#include "backend/cpu/turntable.hpp"
#include "backend/cpu/worker.hpp"

namespace headroom::backend::cpu {
namespace {

class MapWorker final : public Worker {
 public:
  explicit MapWorker(const KernelCode& code) : Worker(code) {
    if (code.dense_body) dense_body_.emplace(*code.dense_body, workspace_);
    if (code.dense_tracked_body) own_dense_tracker_.emplace(*code.dense_tracked_body, workspace_);
  }

 private:
  void prepare() override {
    in_lane_ = 1;
    dense_tracker_ = nullptr;
    if (code_.skeleton.pack == 1) crossing_.plan(kept_, inputs_);
    is_turning_ = !code_.strided_store && Turntable::suits(kept_, outputs_);
    if (is_turning_) return prepare_turntable();
    fetch_only_foremost_shifts();
    if (crossing_.is_needed()) crossing_.aim_prefetches(inputs_, outputs_);
    row_ = dense_body_ ? dense_span(kept_, inputs_, outputs_, crossing_) : 0;
    if (row_ > 0) {
      in_lane_ = 4 / outputs_.front().item_bytes();
      std::ranges::copy(body_.inputs(), dense_body_.value().inputs().begin());
      restart(dense_body_.value());
    }
    if (code_.dense_tracked_body &&
        suits_dense_tracks(*code_.dense_tracked_body, kept_, inputs_, outputs_))
      dense_tracker_ = bind(own_dense_tracker_);
    gaps_ = code_.may_compute_gaps && in_lane_ == 1
                ? Gaps::among(inputs_, std::ssize(outputs_), kept_)
                : std::nullopt;
    if (looks_ahead()) return;
    for (OperandIo& output : outputs_) spare_the_cache(output);
  }

  void fetch_only_foremost_shifts() {
    for (Input& input : inputs_) {
      const auto leads = [&](const Input& other) { return input.io.trails(other.io); };
      if (std::ranges::any_of(inputs_, leads)) input.io.fetch_ahead(0);
    }
  }

  void prepare_turntable() {
    for (OperandIo& output : outputs_) spare_the_cache(output);
    turntable_.plan(kept_, outputs_);
    if (crossing_.has_rows_along(kept_.last() - 1)) {
      turntable_.fit_within(crossing_.most_rows(), crossing_.most_columns());
      crossing_.aim_prefetches(inputs_, {});
    } else {
      crossing_.cancel();
    }
    if (turntable_.has_whole_rows()) return;
    constexpr std::int64_t rows_ahead = 2;
    if (tracker_ != nullptr) tracker_->fetch_rows_ahead(rows_ahead);
    for (Input& input : inputs_) {
      if (!crossing_.has_panel(input.io))
        input.io.fetch_ahead(rows_ahead * input.io.stride(kept_.last() - 1));
    }
  }

  /// Packs are staged, so the body would not know what to fetch.
  [[nodiscard]] bool looks_ahead() const {
    return code_.skeleton.pack > 1 && dispatch_.groups > 1 &&
           inputs_.size() + outputs_.size() <= Lookahead::most_streams;
  }

  void run(std::int64_t group) override {
    if (is_turning_)
      return turntable_.each_box(group, dispatch_.groups,
                                 [&](const Crossing::Box& box) { fill(box); });
    if (crossing_.is_needed())
      return crossing_.each_run(group, dispatch_.groups, [&](Range run) { map(run); });
    if (tracker_ != nullptr) return map_along_tracks(share_of(group).kept);
    if (gaps_) return map_with_gaps(share_of(group).kept, *gaps_);
    looks_ahead() ? map_looking_ahead(share_of(group).kept) : map(share_of(group).kept);
  }

  void fill(const Crossing::Box& box) {
    const auto visit = [&](Range run) {
      tracker_ != nullptr ? map_along_tracks(run) : map_tiles(run);
    };
    crossing_.is_needed() ? crossing_.each_run_in(box, visit) : turntable_.each_run_in(box, visit);
  }

  /// Takes whole tiles from the start of a run, and returns the rest.
  Range map_densely_along_tracks(Range run) {
    const int count = tile_lanes * 4 / static_cast<int>(outputs_.front().item_bytes());
    for (; run.size() >= count && dense_tracker_->pays(); run.begin += count) {
      const Rows rows(kept_, run.begin, count);
      const auto lanes_of = [&](const OperandIo& io) { return io.load_as_they_are(rows); };
      store_densely(dense_tracker_->load({run.begin, run.begin + count}, inputs_, lanes_of), rows);
    }
    return run;
  }

  void map_along_tracks(Range run) {
    if (dense_tracker_ != nullptr) run = map_densely_along_tracks(run);
    each_tile(kept_, run, tile_lanes, [&](const Rows& rows, std::int64_t first) {
      const Range tile{first, first + rows.count()};
      if (!tracker_->pays()) return map_tiles(tile);
      const auto lanes_of = [&](const OperandIo& io) { return crossing_.load(io, rows); };
      store_results(tracker_->load(tile, inputs_, lanes_of), rows);
    });
  }

  void map_with_gaps(Range run, const Gaps& gaps) {
    while (run.size() > 0) {
      const Rows rows = gaps.tile_of(run);
      run.begin += rows.count();
      const int lanes = gaps.lanes_of(rows);
      for (const auto& [index, io] : inputs_)
        body_.inputs()[index] = io.load_with_gaps(rows, gaps.pitch(), lanes);
      if (lanes == rows.count()) {
        store_results(body_, rows);
        continue;
      }
      compute(lanes, staged_outputs());
      for (std::size_t i = 0; i < outputs_.size(); ++i)
        outputs_[i].store_without_gaps(rows, gaps.pitch(), staged_outputs()[i]);
    }
  }

  void map_looking_ahead(Range run) {
    for (Input& input : inputs_) input.io.fetch_ahead(0);
    for (OperandIo& output : outputs_) output.fetch_ahead(0);
    each_tile(kept_, run, tile_lanes, [&](const Rows& rows, std::int64_t) {
      for (const OperandIo& output : outputs_) body_.fetch_meanwhile(output.bytes_to_follow(rows));
      for (const Input& input : inputs_) body_.fetch_meanwhile(input.io.bytes_to_follow(rows));
      load(rows);
      compute(rows.count(), targets(rows));
      store(rows);
    });
  }

  void map(Range run) {
    if (in_lane_ == 1) return map_tiles(run);
    const std::int64_t block = in_lane_ * block_lanes;
    for (std::int64_t at = run.begin, end = 0; at < run.end; at = end) {
      end = std::min(run.end, at - at % row_ + row_);
      const std::int64_t left_over = (end - at) % block;
      const std::int64_t ragged = left_over > 0 && may_overrun(end) ? end : end - left_over;
      map_densely({at, ragged});
      map_tiles({ragged, end});
    }
  }

  /// Outputs that bypass the cache are staged, so only the inputs need room.
  [[nodiscard]] bool may_overrun(std::int64_t end) const {
    const Rows last(kept_, end - 1, 1);
    return std::ranges::all_of(outputs_, &OperandIo::bypasses_cache) &&
           std::ranges::all_of(inputs_, [&](const Input& input) {
             return crossing_.has_panel(input.io) || input.io.may_overread(last, line_bytes);
           });
  }

  void map_tiles(Range run) {
    each_tile(kept_, run, tile_lanes, [&](const Rows& rows, std::int64_t) {
      crossing_.feed(body_, inputs_, rows);
      store_results(body_, rows);
    });
  }

  /// Within one `row_`, in whole blocks unless it may be overrun.
  void map_densely(Range run) {
    Machine& body = dense_body_.value();
    each_tile(kept_, run, in_lane_ * tile_lanes, [&](const Rows& rows, std::int64_t first) {
      for (const auto& [index, io] : inputs_) {
        std::byte* panel = crossing_.find(io, first);
        body.inputs()[index] = panel != nullptr ? Register{panel} : io.load_as_they_are(rows);
      }
      store_densely(body, rows);
    });
  }

  void store_densely(Machine& body, const Rows& rows) {
    std::ranges::transform(outputs_, body.outputs().begin(),
                           [&](const OperandIo& output) { return output.stored_target(rows); });
    body.run(
        static_cast<int>(ceil_div<std::int64_t>(rows.count() * outputs_.front().item_bytes(), 4)));
    for (const OperandIo& output : outputs_) output.store_as_they_are(rows);
  }

  Crossing crossing_;
  Turntable turntable_;
  bool is_turning_ = false;
  std::optional<Gaps> gaps_;
  std::optional<Machine> dense_body_;
  std::optional<Tracker> own_dense_tracker_;
  /// Null unless that suits this launch.
  Tracker* dense_tracker_ = nullptr;
  /// The elements that a dense tile keeps within.
  std::int64_t row_ = 0;
  /// Elements. If several, the dense body is in use.
  std::int64_t in_lane_ = 1;
};

}  // namespace

std::unique_ptr<Worker> make_map_worker(const KernelCode& code) {
  return std::make_unique<MapWorker>(code);
}

}  // namespace headroom::backend::cpu
