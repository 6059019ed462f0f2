// A group turns one tile round in shared memory, so that every access coalesces. Its threads go
// down the columns to load the crosswise inputs, and then along the rows for everything else.
//
// A load outside the plane takes the nearest element instead. A condition on each would cost more
// instructions than all the rest. In an update in place that load may race with the element's
// store, and nothing that comes of it is stored. Ordinary maps of narrow rows come here too, and
// must not race, so skewed rows do take the condition.
//
// Where a thread stores whole words of rows that start anywhere in one, its part of the tile is
// skewed to the left by as much. Its rows are a whole number of words apart, so all have one skew.
//
// Tables, the shifts of a stencil, and columns that share lines of the cache are not crosswise
// here: the tile then only orders the work.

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
  /// Whether it may start before the plane does.
  bool is_skewed = false;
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
        height_(frame.skeleton.tile_height),
        together_(frame.skeleton.stored_together),
        margin_(together_ - 1) {}

  void write() {
    place_tile();
    Values fillings;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].is_crosswise()) fillings = joined(fillings, load_crosswise(i));
    }
    const std::vector<Walk> walks = walks_over({height_, "top", "bottom"}, stored_row());
    std::vector<Pack> packs;
    for (const Walk& walk : walks) load_along_rows(walk, packs);
    for (const std::string& filling : fillings) out_.line("{}", filling);
    out_.line("BARRIER;");

    for (auto pack = packs.begin(); const Walk& walk : walks) {
      // After a step outside come only more, so one jump passes them all.
      for (const Walk::Step& step : walk.steps) {
        out_.open("if ({})", step.is_in_plane);
        frame_.compute({pack, pack + together_});
        store(step.line, walk.place, {pack, pack + together_});
        pack += together_;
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
    const int pace = width_ * together_;
    out_.line("const u32 across = (u32)((columns + {} - 1) / {}) + 1;", margin_, pace);
    out_.line("const u32 down = (u32)((rows - 1) / {}) + 1;", height_);
    // Tiles share sectors at their edges, so they go the shorter way first and find those cached.
    // Where tables make them narrow, nearly all that they write is at an edge.
    out_.line("const u32 fewer = {}, tiles = across * down;",
              skeleton.has_crosswise_tables ? "across" : "down < across ? down : across");
    out_.line("const u32 plane = {}, nth = GROUP_ID - plane * tiles;",
              outer_rank > 0 ? "GROUP_ID / tiles" : "0");
    out_.line("const u32 major = nth / fewer, minor = nth - major * fewer;");
    out_.line("const Offset left = (Offset)(fewer < across ? major : minor) * {} - {};", pace,
              margin_);
    out_.line("const Offset top = (Offset)(fewer < across ? minor : major) * {};", height_);
    out_.line("const Offset right = {} - 1;",
              lesser(fmt::format("left + {}", margin_ + pace), "(Offset)columns"));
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
    const std::string nearest = lesser(in_plane, side.last);
    return {fmt::format("({} + {})", own, further), in_plane,
            side.is_skewed ? fmt::format("({} < 0 ? 0 : {})", in_plane, nearest) : nearest};
  }

  [[nodiscard]] Side loaded_row() const {
    return {margin_ + width_ * together_, "left", "right", 1, together_ > 1};
  }

  /// In the output.
  std::string start_of(std::string_view row) {
    return operands_.output_offset(0, coordinates(row, "0"));
  }

  Side stored_row() {
    if (together_ == 1) return loaded_row();
    const std::string row = lesser(fmt::format("top + (Offset)(THREAD_ID / {})", width_), "bottom");
    out_.line("const Offset start = left + {} - {};", margin_,
              operands_.place_in_stored_word(start_of(row)));
    return {width_, "start", "right", together_};
  }

  /// Those that a thread at this place in the stored row takes together.
  [[nodiscard]] std::vector<Position> columns_at(const Position& place) const {
    if (together_ == 1) return {place};
    std::vector<Position> columns;
    columns.reserve(together_);
    for (int lane = 0; lane < together_; ++lane)
      columns.push_back(position(loaded_row(), fmt::format("({} - left)", place.in_plane), lane));
    return columns;
  }

  static std::string is_in_row(const Position& column) {
    return fmt::format("(Count){} < columns", column.in_plane);
  }

  void store(const Position& row, const Position& place, std::span<const Pack> packs) {
    if (together_ == 1)
      return operands_.store(coordinates(row.in_plane, place.in_plane), packs.front().elements);
    Values values;
    Values is_inside;
    for (const Position& column : columns_at(place)) {
      is_inside.push_back(is_in_row(column));
      values.push_back(packs[values.size()].elements.front().front());
    }
    operands_.store_word(fmt::format("{} + {}", start_of(row.in_plane), place.in_plane), values,
                         is_inside);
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
    std::string start =
        fmt::format("({} + {}) * {}", lane * loaded_row().length, column, pitch(input));
    if (together_ == 1) return start;
    // Threads are then an even number of columns apart, and a bank more makes that odd again.
    return fmt::format("{} + (u32){} / {} * {}", start, column, together_, cells_in_bank(input));
  }
  [[nodiscard]] int cells_in_bank(std::size_t input) const {
    const int cell_bytes = static_cast<int>(itemsize(inputs_[input].type)) * inputs_[input].grain();
    return std::max(1, 4 / cell_bytes);
  }
  [[nodiscard]] int pitch(std::size_t input) const {
    const int cells = column_of(input).length;
    const int in_bank = cells_in_bank(input);
    return cells < in_bank ? cells : (ceil_div(cells, in_bank) | 1) * in_bank;
  }

  /// A column of several axes takes divisions to find, which would be most of the work for single
  /// bytes. If many threads load from each, one finds it for them all. A list for each of
  /// several inputs could overfill shared memory.
  [[nodiscard]] bool has_listed_columns(std::size_t input) const {
    return itemsize(inputs_[input].type) == 1 && frame_.skeleton.column_rank > 1 &&
           column_of(input).length >= 8 &&
           std::ranges::count_if(inputs_, &ir::Operand::is_crosswise) == 1;
  }

  void list_columns(std::size_t input) {
    // Idle threads look a step beyond the tile.
    const int count = loaded_row().length + ceil_div(group_, column_of(input).length);
    out_.line("SHARED Offset listed[{}];", count);
    out_.verbatim("#pragma unroll 1\n");
    out_.open("for (Offset n = THREAD_ID; n < {}; n += {})", count, group_);
    const Coordinates top = coordinates("0", position(loaded_row(), "n", 0).nearest);
    out_.line("listed[n] = {};", operands_.input_offset(input, top));
    out_.close();
    out_.line("BARRIER;");
  }

  std::string offset_of(std::size_t input, const Position& row, const Position& column) {
    if (!has_listed_columns(input))
      return operands_.input_offset(input, coordinates(row.nearest, column.nearest));
    const Coordinates row_alone =
        operands_.unravel(Values(outer_.size(), "0"), frame_.skeleton.row_rank, row.nearest);
    return declare("at", fmt::format("{} + listed[{}]", operands_.input_offset(input, row_alone),
                                     column.in_tile));
  }

  /// Returns the statements that put it in shared memory.
  Values load_crosswise(std::size_t input) {
    out_.line("SHARED {} tile{}[{}];", OperandEmitter::cell_type(inputs_[input]), input,
              frame_.skeleton.pack * loaded_row().length * pitch(input) +
                  (together_ > 1 ? width_ * cells_in_bank(input) : 0));
    if (has_listed_columns(input)) list_columns(input);
    Values fillings;
    for (const Walk& walk : walks_over(loaded_row(), column_of(input))) {
      for (const auto& [column, is_in_tile, is_in_plane] : walk.steps) {
        const Values cells = operands_.load_cells(input, offset_of(input, walk.place, column));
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
    Values tops = operands_.places_in_cells(
        input, operands_.input_offset(input, coordinates("top", column.nearest)));
    for (std::size_t lane = 0; lane < tops.size(); ++lane) {
      tops[lane] =
          fmt::format("((IN_SHARED {}*)(tile{} + {}) + {})", stored_type(inputs_[input].type),
                      input, column_start(input, lane, column.in_tile), tops[lane]);
    }
    return tops;
  }

  /// What is in a tile is only named here, and read when the body takes it.
  Pack load_pack(const Walk::Step& step, const Position& column, std::span<const Values> tops) {
    const Position& row = step.line;
    const std::string is_stored =
        together_ > 1 ? fmt::format("{} && {}", step.is_in_plane, is_in_row(column)) : "";
    Pack pack{coordinates(row.nearest, column.nearest), std::vector<Values>(frame_.skeleton.pack)};
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      Values lanes = tops[i];
      for (std::string& lane : lanes)
        lane = from_stored(inputs_[i].type, fmt::format("{}[{}]", lane, row.in_tile));
      const bool may_be_updated = inputs_[i].packing == ir::Packing::aligned;
      if (lanes.empty()) lanes = operands_.load_input(i, pack.at, may_be_updated ? is_stored : "");
      for (std::size_t lane = 0; lane < lanes.size(); ++lane)
        pack.elements[lane].push_back(lanes[lane]);
    }
    return pack;
  }

  void load_along_rows(const Walk& walk, std::vector<Pack>& packs) {
    const std::vector<Position> columns = columns_at(walk.place);
    std::vector tops(columns.size(), std::vector<Values>(inputs_.size()));
    for (std::size_t n = 0; n < columns.size(); ++n) {
      for (std::size_t i = 0; i < inputs_.size(); ++i) {
        if (inputs_[i].is_crosswise()) tops[n][i] = find_columns(i, columns[n]);
      }
    }
    for (const Walk::Step& step : walk.steps) {
      for (std::size_t n = 0; n < columns.size(); ++n)
        packs.push_back(load_pack(step, columns[n], tops[n]));
    }
  }

  Frame& frame_;
  Writer& out_;
  OperandEmitter& operands_;
  std::span<const ir::Operand> inputs_;
  int group_;
  int width_;
  int height_;
  int together_;
  /// The columns that a skew may reach to the left.
  int margin_;
  Coordinates outer_;
};

}  // namespace

void write_transposing_map(Frame& frame) { TransposingMap(frame).write(); }

}  // namespace headroom::codegen
