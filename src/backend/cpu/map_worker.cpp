#include <algorithm>

#include "backend/cpu/crossing.hpp"
#include "backend/cpu/worker.hpp"

namespace headroom::backend::cpu {
namespace {

class MapWorker final : public Worker {
 public:
  explicit MapWorker(const KernelCode& code) : Worker(code) {
    if (code.dense_body) dense_body_.emplace(*code.dense_body, workspace_);
  }

 private:
  void prepare() override {
    if (code_.skeleton.pack == 1) crossing_.plan(kept_, inputs_, outputs_);
    in_lane_ = 1;
    row_ = dense_body_ && rows_run_on() ? kept_.elements_from(0) : kept_.last_extent();
    if (dense_body_ && has_long_rows() && all_lie_side_by_side()) {
      in_lane_ = 4 / outputs_.front().item_bytes();
      std::ranges::copy(body_.inputs(), dense_body_->inputs().begin());
      restart(*dense_body_);
    }
    if (looks_ahead()) return;
    for (OperandIo& output : outputs_) spare_the_cache(output);
  }

  /// The ragged end of each takes a tile of its own.
  [[nodiscard]] bool has_long_rows() const { return row_ >= (row_ % line_bytes == 0 ? 256 : 768); }

  /// Whether this holds for every operand that has no panel.
  template <class Predicate>
  [[nodiscard]] bool holds_in_memory(Predicate predicate) const {
    const auto does = [&](const OperandIo& io) { return predicate(io) || crossing_.has_panel(io); };
    return std::ranges::all_of(inputs_, does, &Input::io) && std::ranges::all_of(outputs_, does);
  }
  [[nodiscard]] bool all_lie_side_by_side() const {
    return holds_in_memory([&](const OperandIo& io) { return io.stride(kept_.last()) == 1; });
  }
  [[nodiscard]] bool rows_run_on() const {
    return holds_in_memory([&](const OperandIo& io) { return io.counts_along(kept_); });
  }

  [[nodiscard]] bool looks_ahead() const {
    return !crossing_.is_needed() && in_lane_ == 1 && dispatch_.groups > 1 &&
           code_.body.steps.size() >= Lookahead::least_steps &&
           inputs_.size() + outputs_.size() <= Lookahead::most_streams;
  }

  void run(std::int64_t group) override {
    if (crossing_.is_needed())
      return crossing_.each_run(group, dispatch_.groups, [&](Range run) { map(run); });
    looks_ahead() ? map_looking_ahead(share_of(group).kept) : map(share_of(group).kept);
  }

  void map_looking_ahead(Range run) {
    for (Input& input : inputs_) input.io.fetch_ahead(0);
    for (OperandIo& output : outputs_) output.fetch_ahead(0);
    each_tile(kept_, run, tile_lanes, [&](const Rows& rows, std::int64_t) {
      Lookahead lookahead(code_.body.steps.size());
      for (const OperandIo& output : outputs_) lookahead.follow(output.bytes_to_follow(rows));
      for (const Input& input : inputs_) lookahead.follow(input.io.bytes_to_follow(rows));
      load(rows);
      compute(rows.count(), targets(rows), &lookahead);
      store(rows);
    });
  }

  void map(Range run) {
    if (in_lane_ == 1) return map_tiles(run);
    const std::int64_t block = in_lane_ * block_lanes;
    for (std::int64_t at = run.begin, end = 0; at < run.end; at = end) {
      end = std::min(run.end, at - at % row_ + row_);
      const std::int64_t ragged = end - (end - at) % block;
      map_densely({at, ragged});
      map_tiles({ragged, end});
    }
  }

  void map_tiles(Range run) {
    each_tile(kept_, run, tile_lanes, [&](const Rows& rows, std::int64_t first) {
      for (const auto& [index, io] : inputs_) {
        std::byte* panel = crossing_.find(io, first);
        body_.inputs()[index] =
            panel != nullptr ? io.load_from_panel(panel, rows.count()) : io.load(rows);
      }
      if (body_.outputs().size() == 1) return outputs_.front().store_from(body_, {rows, 0, 1});
      compute(rows.count(), targets(rows));
      store(rows);
    });
  }

  /// For whole blocks within one `row_`.
  void map_densely(Range run) {
    Machine& body = dense_body_.value();
    each_tile(kept_, run, in_lane_ * tile_lanes, [&](const Rows& rows, std::int64_t first) {
      for (const auto& [index, io] : inputs_) {
        std::byte* panel = crossing_.find(io, first);
        body.inputs()[index] = panel != nullptr ? Register{panel} : io.stored({rows, 0, 1});
      }
      std::ranges::transform(outputs_, body.outputs().begin(),
                             [&](const OperandIo& output) { return output.stored_target(rows); });
      body.run(static_cast<int>(rows.count() / in_lane_));
      for (const OperandIo& output : outputs_) output.store_as_they_are(rows);
    });
  }

  Crossing crossing_;
  std::optional<Machine> dense_body_;
  /// The elements that are evenly spaced in every operand.
  std::int64_t row_ = 0;
  /// Elements. If several, the dense body is in use.
  std::int64_t in_lane_ = 1;
};

}  // namespace

std::unique_ptr<Worker> make_map_worker(const KernelCode& code) {
  return std::make_unique<MapWorker>(code);
}

}  // namespace headroom::backend::cpu
