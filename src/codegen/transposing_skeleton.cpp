// A group turns one tile round in shared memory, so that every access coalesces. Its threads go
// down the columns to load the crosswise inputs, and then along the rows for everything else.
//
// A load outside the plane takes the nearest element instead. A condition on each would cost more
// instructions than all the rest. In an update in place that load may race with the element's
// store, and its value is never used.
//
// Columns that share lines of the cache are not crosswise here: the tile then only orders the work.

#include <algorithm>

#include <fmt/ranges.h>

#include "base/shape.hpp"
#include "codegen/frame.hpp"
#include "codegen/spelling.hpp"

namespace headroom::codegen {
namespace {

/// One of the tile's two directions, in cells.
struct Side {
  int length;
  /// Where it starts in the plane, and the last coordinate there that it covers.
  std::string_view first;
  std::string_view last;
  /// From one cell to the next.
  int grain = 1;
};

/// Where a thread is in one direction.
struct Position {
  std::string in_tile;
  std::string in_plane;
  std::string nearest;
};

/// A thread keeps its place in the lines of a tile, and steps over them.
struct Walk {
  struct Step {
    Position line;
    /// Empty unless some threads are idle.
    std::string is_in_tile;
    std::string is_in_plane;
  };

  Position place;
  std::vector<Step> steps;
};

std::string lesser(std::string_view a, std::string_view b) {
  return fmt::format("({0} < {1} ? {0} : {1})", a, b);
}

class TransposingMap {
 public:
  explicit TransposingMap(Frame& frame)
      : frame_(frame),
        out_(frame.out),
        operands_(frame.operands),
        inputs_(frame.kernel.inputs),
        group_(frame.skeleton.group_size),
        width_(frame.skeleton.tile_width),
        height_(frame.skeleton.tile_height) {}

  void write() {
    place_tile();
    Values fillings;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].is_crosswise()) fillings = joined(fillings, load_crosswise(i));
    }
    const std::vector<Walk> walks =
        walks_over({height_, "top", "bottom"}, {width_, "left", "right"});
    std::vector<Pack> packs;
    for (const Walk& walk : walks) load_along_rows(walk, packs);
    for (const std::string& filling : fillings) out_.line("{}", filling);
    out_.line("BARRIER;");

    for (auto pack = packs.begin(); const Walk& walk : walks) {
      // After a step outside come only more, so one jump passes them all.
      for (const Walk::Step& step : walk.steps) {
        out_.open("if ({})", step.is_in_plane);
        frame_.compute({pack, 1});
        operands_.store(coordinates(step.line.in_plane, walk.place.in_plane), pack++->elements);
      }
      for (std::size_t opened = 0; opened < walk.steps.size(); ++opened) out_.close();
    }
  }

 private:
  /// The elements in `rank` axes.
  static std::string count_of(std::size_t first_axis, std::size_t rank) {
    Values extents;
    for (std::size_t axis = first_axis; axis < first_axis + rank; ++axis)
      extents.push_back(count_parameter(ir::ParameterLayout::extents + axis));
    return fmt::format("{}", fmt::join(extents, " * "));
  }

  void place_tile() {
    const ir::Skeleton& skeleton = frame_.skeleton;
    const std::size_t outer_rank = skeleton.kept_rank - skeleton.row_rank - skeleton.column_rank;
    out_.line("const Count rows = {}, columns = {};", count_of(outer_rank, skeleton.row_rank),
              count_of(outer_rank + skeleton.row_rank, skeleton.column_rank));
    out_.line(
        "const u32 across = (u32)((columns - 1) / {}) + 1, down = (u32)((rows - 1) / {}) + 1;",
        width_, height_);
    // Tiles share sectors at their edges, so they go the shorter way first and find those cached.
    out_.line("const u32 fewer = down < across ? down : across, tiles = across * down;");
    out_.line("const u32 plane = {}, nth = GROUP_ID - plane * tiles;",
              outer_rank > 0 ? "GROUP_ID / tiles" : "0");
    out_.line("const u32 major = nth / fewer, minor = nth - major * fewer;");
    out_.line("const Offset left = (Offset)(fewer < across ? major : minor) * {};", width_);
    out_.line("const Offset top = (Offset)(fewer < across ? minor : major) * {};", height_);
    out_.line("const Offset right = {} - 1;",
              lesser(fmt::format("left + {}", width_), "(Offset)columns"));
    out_.line("const Offset bottom = {} - 1;",
              lesser(fmt::format("top + {}", height_), "(Offset)rows"));
    operands_.apply_offsets();
    if (outer_rank > 0) outer_ = operands_.unravel({}, outer_rank, "plane");
  }

  Coordinates coordinates(std::string_view row, std::string_view column) {
    return operands_.unravel(operands_.unravel(outer_, frame_.skeleton.row_rank, row),
                             frame_.skeleton.column_rank, column);
  }

  std::string declare(std::string_view stem, std::string_view value) {
    std::string name = operands_.fresh(stem);
    out_.line("const Offset {} = {};", name, value);
    return name;
  }

  /// Spelled so that all but a constant is common to the thread's cells.
  static Position position(Side side, std::string_view own, int further) {
    const std::string in_plane =
        fmt::format("({} + {} * {} + {})", side.first, own, side.grain, further * side.grain);
    return {fmt::format("({} + {})", own, further), in_plane, lesser(in_plane, side.last)};
  }

  /// Neighbouring threads go `along` each line. A line longer than the group takes several walks.
  std::vector<Walk> walks_over(Side across, Side along) {
    const int lines_in_step = std::max(1, group_ / along.length);
    const std::string own_line = declare("line", fmt::format("THREAD_ID / {}", along.length));
    const std::string own_place = declare("place", fmt::format("THREAD_ID % {}", along.length));
    std::vector<Walk> walks;
    for (int part = 0; part < along.length; part += group_) {
      const auto busy = [&](int lines) {
        return std::min(lines, lines_in_step) * along.length - part;
      };
      Walk& walk = walks.emplace_back(Walk{position(along, own_place, part), {}});
      const std::string reach =
          declare("reach", fmt::format("THREAD_ID < {} && {} <= {} ? {} - {} - {} : -1",
                                       busy(across.length), walk.place.in_plane, along.last,
                                       across.last, across.first, own_line));
      for (int line = 0; line < across.length; line += lines_in_step) {
        const int threads = busy(across.length - line);
        walk.steps.push_back({position(across, own_line, line),
                              threads < group_ ? fmt::format("THREAD_ID < {}", threads) : "",
                              fmt::format("{} <= {}", line, reach)});
      }
    }
    return walks;
  }

  /// A column of words starts wherever its first element is in one.
  [[nodiscard]] Side column_of(std::size_t input) const {
    const int grain = inputs_[input].grain();
    return {ceil_div(height_ + grain - 1, grain), "top", "bottom", grain};
  }

  /// Where a column starts in the input's tile, in cells. Neighbouring threads' columns are an odd
  /// number of banks apart, so that they are spread over them all.
  [[nodiscard]] std::string column_start(std::size_t input, std::size_t lane,
                                         std::string_view column) const {
    return fmt::format("({} + {}) * {}", lane * width_, column, pitch(input));
  }
  [[nodiscard]] int pitch(std::size_t input) const {
    const int cells = column_of(input).length;
    const int cell_bytes = static_cast<int>(itemsize(inputs_[input].type)) * inputs_[input].grain();
    const int in_bank = std::max(1, 4 / cell_bytes);
    return cells < in_bank ? cells : (ceil_div(cells, in_bank) | 1) * in_bank;
  }

  /// Returns the statements that put it in shared memory.
  Values load_crosswise(std::size_t input) {
    out_.line("SHARED {} tile{}[{}];", OperandEmitter::cell_type(inputs_[input]), input,
              frame_.skeleton.pack * width_ * pitch(input));
    Values fillings;
    for (const Walk& walk : walks_over({width_, "left", "right"}, column_of(input))) {
      for (const auto& [column, is_in_tile, is_in_plane] : walk.steps) {
        const Values cells =
            operands_.load_cells(input, coordinates(walk.place.nearest, column.nearest));
        for (std::size_t lane = 0; lane < cells.size(); ++lane) {
          fillings.push_back(fmt::format("{}tile{}[{} + {}] = {};", guard(is_in_tile), input,
                                         column_start(input, lane, column.in_tile),
                                         walk.place.in_tile, cells[lane]));
        }
      }
    }
    return fillings;
  }

  /// For each of a pack's columns, a pointer to its first element in the input's tile.
  Values find_columns(std::size_t input, const Position& column) {
    Values tops = operands_.places_in_cells(input, coordinates("top", column.nearest));
    for (std::size_t lane = 0; lane < tops.size(); ++lane) {
      tops[lane] =
          fmt::format("((IN_SHARED {}*)(tile{} + {}) + {})", stored_type(inputs_[input].type),
                      input, column_start(input, lane, column.in_tile), tops[lane]);
    }
    return tops;
  }

  /// What is in a tile is only named here, and read when the body takes it.
  void load_along_rows(const Walk& walk, std::vector<Pack>& packs) {
    std::vector<Values> tops(inputs_.size());
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].is_crosswise()) tops[i] = find_columns(i, walk.place);
    }
    for (const Walk::Step& step : walk.steps) {
      Pack& pack = packs.emplace_back(Pack{coordinates(step.line.nearest, walk.place.nearest),
                                           std::vector<Values>(frame_.skeleton.pack)});
      for (std::size_t i = 0; i < inputs_.size(); ++i) {
        Values lanes = tops[i];
        for (std::string& lane : lanes)
          lane = from_stored(inputs_[i].type, fmt::format("{}[{}]", lane, step.line.in_tile));
        if (lanes.empty()) lanes = operands_.load_input(i, pack.at);
        for (std::size_t lane = 0; lane < lanes.size(); ++lane)
          pack.elements[lane].push_back(lanes[lane]);
      }
    }
  }

  Frame& frame_;
  Writer& out_;
  OperandEmitter& operands_;
  std::span<const ir::Operand> inputs_;
  int group_;
  int width_;
  int height_;
  Coordinates outer_;
};

}  // namespace

void write_transposing_map(Frame& frame) { TransposingMap(frame).write(); }

}  // namespace headroom::codegen
