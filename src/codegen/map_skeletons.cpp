#include <algorithm>
#include <utility>

#include <fmt/ranges.h>

#include "base/shape.hpp"
#include "codegen/frame.hpp"
#include "codegen/spelling.hpp"

namespace headroom::codegen {
namespace {

/// A group turns one tile round in shared memory, so that every access coalesces.
class TransposingMap {
 public:
  explicit TransposingMap(Frame& frame)
      : frame_(frame),
        out_(frame.out),
        group_(frame.skeleton.group_size),
        width_(frame.skeleton.tile_width),
        height_(frame.skeleton.tile_height) {}

  void write() {
    for (std::size_t i = 0; i < frame_.kernel.inputs.size(); ++i) {
      if (!is_crosswise(i)) continue;
      out_.line("SHARED {} tile{}[{}];", cell_type(i), i, rows_reached() * pitch(i));
    }
    place_tile();
    const Values fillings = load_crosswise();
    const std::vector<Walk> walks = along_rows();
    std::vector<Pack> packs;
    for (const Walk& walk : walks) {
      for (const Cell& cell : walk) packs.push_back(load_the_rest(cell));
    }
    for (const std::string& filling : fillings) out_.line("{}", filling);
    out_.line("BARRIER;");
    if (frame_.has_pure_body) frame_.compute(packs);
    for (std::size_t n = 0; const Walk& walk : walks) {
      // After one step outside come only more, so a single jump passes them all.
      for (const Cell& cell : walk) {
        out_.open("if ({})", cell.is_inside);
        if (!frame_.has_pure_body) frame_.compute({&packs[n], 1});
        frame_.operands.store(coordinates(cell.in_plane), packs[n].elements);
        ++n;
      }
      for (std::size_t opened = 0; opened < walk.size(); ++opened) out_.close();
    }
  }

 private:
  struct Spot {
    std::string row;
    std::string column;
  };

  struct Cell {
    Spot in_tile;
    Spot in_plane;
    /// The same if there is such an element, or else the nearest. So loads need no condition, which
    /// would cost more instructions than all the rest.
    Spot nearest;
    /// Empty unless some threads are idle in this step.
    std::string is_in_tile;
    std::string is_inside;
  };
  /// A thread's cells that have the same place in their lines.
  using Walk = std::vector<Cell>;

  /// One of the tile's two directions.
  struct Side {
    int length;
    /// Where it starts in the plane, and the last coordinate there that it covers.
    std::string_view first;
    std::string_view last;
  };

  std::string declare(std::string_view stem, std::string_view value) {
    std::string name = frame_.operands.fresh(stem);
    out_.line("const Offset {} = {};", name, value);
    return name;
  }
  static std::string lesser(std::string_view a, std::string_view b) {
    return fmt::format("({0} < {1} ? {0} : {1})", a, b);
  }

  /// With neighbouring threads along the lines, as if those were rows. Spelled so that all but a
  /// constant is common to a walk.
  std::vector<Walk> walk_lines(Side across, Side along) {
    const int lines_in_step = std::max(1, group_ / along.length);
    const int busy = std::min(group_, lines_in_step * along.length);
    const std::string own = fmt::format("(Offset)(THREAD_ID / {})", along.length);
    const std::string first_line = declare("line", fmt::format("{} + {}", across.first, own));
    std::vector<Walk> walks;
    for (int part = 0; part < along.length; part += group_) {
      const std::string within = fmt::format("(Offset)(THREAD_ID % {} + {})", along.length, part);
      const std::string place = declare("place", fmt::format("{} + {}", along.first, within));
      const std::string reach =
          declare("reach", fmt::format("THREAD_ID < {} && {} <= {} ? {} - {} : -1", busy, place,
                                       along.last, across.last, first_line));
      Walk& walk = walks.emplace_back();
      for (int step = 0; step < across.length; step += lines_in_step) {
        const std::string line = fmt::format("({} + {})", first_line, step);
        const int in_tile = std::min(busy, (across.length - step) * along.length);
        walk.push_back({{fmt::format("({} + {})", own, step), within},
                        {line, place},
                        {lesser(line, across.last), lesser(place, along.last)},
                        in_tile < group_ ? fmt::format("THREAD_ID < {}", in_tile) : "",
                        fmt::format("{} <= {}", step, reach)});
      }
    }
    return walks;
  }
  [[nodiscard]] Side down() const { return {height_, "top", "bottom"}; }
  [[nodiscard]] Side across() const { return {width_, "left", "right"}; }
  std::vector<Walk> along_rows() { return walk_lines(down(), across()); }
  std::vector<Cell> along_columns() {
    std::vector<Cell> cells;
    for (const Walk& walk : walk_lines(across(), down())) {
      for (Cell cell : walk) {
        for (Spot* spot : {&cell.in_tile, &cell.in_plane, &cell.nearest})
          std::swap(spot->row, spot->column);
        cells.push_back(cell);
      }
    }
    return cells;
  }

  /// Idle threads read on below the tile, and store nothing of what they find.
  [[nodiscard]] int rows_reached() const {
    if (width_ > group_) return height_;
    return (frame_.skeleton.batch - 1) * (group_ / width_) + ceil_div(group_, width_);
  }
  /// An odd number of banks, so that a column is spread over them all.
  [[nodiscard]] int pitch(std::size_t input) const {
    const auto item = static_cast<int>(itemsize(frame_.kernel.inputs[input].type));
    const int in_bank = std::max(1, 4 / (item * frame_.skeleton.pack));
    return (ceil_div(width_, in_bank) | 1) * in_bank;
  }
  [[nodiscard]] bool is_crosswise(std::size_t input) const {
    return frame_.kernel.inputs[input].packing == ir::Packing::crosswise;
  }
  [[nodiscard]] std::string in_tile(std::size_t input, const Cell& cell) const {
    return fmt::format("tile{}[{} * {} + {}]", input, cell.in_tile.row, pitch(input),
                       cell.in_tile.column);
  }
  Coordinates coordinates(const Spot& spot) {
    OperandEmitter& operands = frame_.operands;
    return operands.unravel(operands.unravel(outer_, frame_.skeleton.row_rank, spot.row),
                            frame_.skeleton.column_rank, spot.column);
  }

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
    frame_.operands.apply_offsets();
    if (outer_rank > 0) outer_ = frame_.operands.unravel({}, outer_rank, "plane");
  }

  /// A cell holds a pack.
  [[nodiscard]] std::string cell_type(std::size_t input) const {
    const ir::Operand& operand = frame_.kernel.inputs[input];
    return frame_.skeleton.pack > 1 ? frame_.operands.vector_type(operand)
                                    : std::string(stored_type(operand.type));
  }
  [[nodiscard]] std::string in_cell(const std::string& cell, std::size_t lane) const {
    return frame_.skeleton.pack > 1 ? fmt::format("{}.s{:x}", cell, lane) : cell;
  }

  /// Loads the crosswise inputs, and returns the statements that put them in shared memory.
  Values load_crosswise() {
    const std::vector<Cell> cells = along_columns();
    Values fillings;
    for (std::size_t i = 0; i < frame_.kernel.inputs.size(); ++i) {
      if (!is_crosswise(i)) continue;
      for (const Cell& cell : cells) {
        const Values lanes = frame_.operands.load_input(i, coordinates(cell.nearest));
        const std::string name = frame_.operands.fresh("x");
        fillings.push_back(
            fmt::format("{}{} = {};", guard(cell.is_in_tile), in_tile(i, cell), name));
        out_.line("{} {};", cell_type(i), name);
        for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
          out_.line("{} = {};", in_cell(name, lane),
                    to_stored(frame_.kernel.inputs[i].type, "(" + lanes[lane] + ")"));
        }
      }
    }
    return fillings;
  }

  Pack load_the_rest(const Cell& cell) {
    Pack pack{coordinates(cell.nearest), std::vector<Values>(frame_.skeleton.pack)};
    for (std::size_t i = 0; i < frame_.kernel.inputs.size(); ++i) {
      const Values loaded = is_crosswise(i) ? Values{} : frame_.operands.load_input(i, pack.at);
      for (std::size_t lane = 0; lane < pack.elements.size(); ++lane) {
        pack.elements[lane].push_back(is_crosswise(i) ? from_stored(frame_.kernel.inputs[i].type,
                                                                    in_cell(in_tile(i, cell), lane))
                                                      : loaded[lane]);
      }
    }
    return pack;
  }

  Frame& frame_;
  Writer& out_;
  int group_;
  int width_;
  int height_;
  Coordinates outer_;
};

}  // namespace

// Each group takes the next `span` packs.
void write_map(Frame& frame) {
  const ir::Skeleton& skeleton = frame.skeleton;
  frame.operands.apply_offsets();
  frame.out.line("const Count span = {}, first = GROUP_ID * span, step = {};",
                 count_parameter(ir::ParameterLayout::split_length), skeleton.group_size);
  frame.out.line("const Count end = kept - first < span ? kept : first + span;");
  frame.walk_kept([&](const Pack& pack) { frame.operands.store(pack.at, pack.elements); });
}

void write_transposing_map(Frame& frame) { TransposingMap(frame).write(); }

}  // namespace headroom::codegen
