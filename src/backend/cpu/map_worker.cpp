#include <algorithm>
#include <array>
#include <cstdlib>

#include "backend/cpu/panel.hpp"
#include "backend/cpu/shares.hpp"
#include "backend/cpu/worker.hpp"
#include "base/shape.hpp"

namespace headroom::backend::cpu {
namespace {

/// An input that lies across the lanes would use one element of each line that it fetched. So it is
/// read in panels of several rows, and the map follows those.
constexpr std::size_t most_panels = 2;

/// Cuts a length into like parts of whole blocks, about `most` long.
std::int64_t even_part(std::int64_t length, std::int64_t most) {
  const std::int64_t part = ceil_div(length, ceil_div(length, most));
  return std::min(length, ceil_div<std::int64_t>(part, block_lanes) * block_lanes);
}

class MapWorker final : public Worker {
 public:
  using Worker::Worker;

 private:
  void prepare() override {
    find_crosswise();
    if (crosswise_count_ > 0) {
      shape_panels();
      fetch_along_panels();
    }
    if (!looks_ahead()) spare_the_cache();
  }

  [[nodiscard]] bool looks_ahead() const {
    return crosswise_count_ == 0 && dispatch_.groups > 1 &&
           code_.body.steps.size() >= Lookahead::least_steps &&
           inputs_.size() + outputs_.size() <= Lookahead::most_streams;
  }

  void find_crosswise() {
    crosswise_count_ = 0;
    const std::size_t last = kept_.last();
    // A small map is in the cache anyway.
    if (code_.skeleton.pack > 1 || parameter(ir::ParameterLayout::kept_count) < 1 << 16) return;
    for (Input& input : inputs_) {
      if (!input.io.is_in_memory() || std::abs(input.io.stride(last)) < 2) continue;
      for (std::size_t axis = 0; axis < last && crosswise_count_ < most_panels; ++axis) {
        if (std::abs(input.io.stride(axis)) != 1 || (crosswise_count_ > 0 && axis != cross_axis_))
          continue;
        cross_axis_ = axis;
        crosswise_[crosswise_count_++] = &input;
      }
    }
    // Short rows that do not follow on from each other would make tiles too short.
    if (cross_axis_ + 1 < last && extent(last) < 64) crosswise_count_ = 0;
  }

  void shape_panels() {
    const std::int64_t width = extent(kept_.last());
    const std::int64_t height = extent(cross_axis_);
    // Memory gives long columns sooner, but a map that stays in the cache needs more panels.
    const bool is_large = parameter(ir::ParameterLayout::kept_count) > 1 << 22;
    const std::int64_t rows = (is_large ? 1024 : 256) / item_bytes(0);
    is_flat_ = cross_axis_ + 1 == kept_.last() && width <= longest_short_row;
    rows_ =
        even_part(height, is_flat_ ? std::max(256 / item_bytes(0), 2 * tile_lanes / width) : rows);
    lanes_ = even_part(width, tile_lanes);
    // An extra line keeps rows out of each other's cache sets.
    const std::int64_t line = std::max<std::int64_t>(block_lanes, line_bytes / item_bytes(0));
    pitch_ = is_flat_ ? width : (lanes_ / line + 1) * line;
    for (std::size_t i = 0; i < crosswise_count_; ++i)
      panels_[i].make_room(rows_ * pitch_, item_bytes(i));
  }

  void fetch_along_panels() {
    constexpr std::int64_t rows_ahead = 2;
    if (!is_flat_ && rows_ < extent(cross_axis_)) {
      for (Input& input : inputs_) input.io.fetch_ahead(rows_ahead * input.io.stride(cross_axis_));
      for (OperandIo& output : outputs_)
        output.fetch_ahead(rows_ahead * output.stride(cross_axis_));
    }
    // A few columns are as many streams, which go on into the next panel.
    const bool are_few = extent(kept_.last()) <= 64;
    for (std::size_t i = 0; i < crosswise_count_; ++i) {
      OperandIo& io = crosswise_[i]->io;
      const std::int64_t columns_ahead = std::max<std::int64_t>(8, 32 / item_bytes(i));
      io.fetch_ahead(are_few ? 2 * rows_
                             : std::max<std::int64_t>(columns_ahead * io.stride(kept_.last()),
                                                      2 * tile_lanes));
    }
  }

  void run(std::int64_t group) override {
    if (crosswise_count_ > 0) return run_panels(group);
    if (looks_ahead()) return run_long_body(group);
    each_tile(kept_, share_of(group).kept, tile_lanes,
              [&](const Rows& rows, std::int64_t) { map_tile(rows, 0); });
  }

  void run_long_body(std::int64_t group) {
    for (Input& input : inputs_) input.io.fetch_ahead(0);
    for (OperandIo& output : outputs_) output.fetch_ahead(0);
    each_tile(kept_, share_of(group).kept, tile_lanes, [&](const Rows& rows, std::int64_t) {
      Lookahead lookahead(code_.body.steps.size());
      for (const OperandIo& output : outputs_) lookahead.follow(output.bytes_of(rows));
      for (const Input& input : inputs_) lookahead.follow(input.io.bytes_of(rows));
      load(rows);
      compute(rows.count(), targets(rows), &lookahead);
      store(rows);
    });
  }

  /// The kept axes are, in order: outer ones, the cross axis, middle ones, and the last.
  void run_panels(std::int64_t group) {
    const std::int64_t width = extent(kept_.last());
    const std::int64_t height = extent(cross_axis_);
    std::int64_t row_step = 1;
    for (std::size_t axis = cross_axis_ + 1; axis <= kept_.last(); ++axis) row_step *= extent(axis);
    const std::int64_t across = ceil_div(width, lanes_);
    const std::int64_t down = ceil_div(height, rows_);
    const std::int64_t middles = row_step / width;
    const std::int64_t count =
        parameter(ir::ParameterLayout::kept_count) / (height * width) * down * across;
    const std::int64_t share = ceil_div(count, dispatch_.groups);
    for (std::int64_t at = group * share; at < std::min(count, (group + 1) * share); ++at) {
      const std::int64_t column = at % across * lanes_;
      const std::int64_t row = at / across % down * rows_;
      const std::int64_t plane = at / across / down;
      const std::int64_t first =
          (plane / middles * height + row) * row_step + plane % middles * width + column;
      map_panel(first, static_cast<int>(std::min(lanes_, width - column)),
                std::min(rows_, height - row), row_step);
    }
  }

  void map_panel(std::int64_t first, int lanes, std::int64_t height, std::int64_t row_step) {
    for (std::size_t i = 0; i < crosswise_count_; ++i) {
      crosswise_[i]->io.load_panel({{kept_, first, lanes}, cross_axis_, static_cast<int>(height)},
                                   panel_at(i, 0), static_cast<int>(pitch_));
    }
    if (is_flat_) {
      each_tile(kept_, {first, first + height * lanes}, tile_lanes,
                [&](const Rows& rows, std::int64_t at) { map_tile(rows, at - first); });
      return;
    }
    for (std::int64_t row = 0; row < height; ++row)
      map_tile({kept_, first + row * row_step, lanes}, row * pitch_);
  }

  void map_tile(const Rows& rows, std::int64_t panel_lane) {
    const std::span crosswise = std::span(crosswise_).first(crosswise_count_);
    for (const Input& input : inputs_) {
      const std::size_t i = std::ranges::find(crosswise, &input) - crosswise.begin();
      body_.inputs()[input.index] =
          i < crosswise.size() ? input.io.load_from_panel(panel_at(i, panel_lane), rows.count())
                               : input.io.load(rows);
    }
    compute(rows.count(), targets(rows));
    store(rows);
  }

  [[nodiscard]] std::int64_t item_bytes(std::size_t panel) const {
    return crosswise_[panel]->io.item_bytes();
  }

  std::byte* panel_at(std::size_t panel, std::int64_t lane) { return panels_[panel].at(lane); }

  [[nodiscard]] std::int64_t extent(std::size_t axis) const {
    return static_cast<std::int64_t>(kept_.extents[axis]);
  }

  std::array<Input*, most_panels> crosswise_{};
  std::size_t crosswise_count_ = 0;
  std::size_t cross_axis_ = 0;
  /// Whether a panel has whole rows, with no gaps, so that a tile can take several.
  bool is_flat_ = false;
  std::int64_t rows_ = 0;
  std::int64_t lanes_ = 0;
  std::int64_t pitch_ = 0;
  std::array<Panel, most_panels> panels_;
};

}  // namespace

std::unique_ptr<Worker> make_map_worker(const KernelCode& code) {
  return std::make_unique<MapWorker>(code);
}

}  // namespace headroom::backend::cpu
