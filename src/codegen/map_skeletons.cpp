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
    std::vector<Pack> packs = load_the_rest();
    for (const std::string& filling : fillings) out_.line("{}", filling);
    out_.line("BARRIER;");
    // With only the store left under its condition, that needs no branch.
    if (frame_.has_pure_body) frame_.compute(packs);
    for (int n = 0; n < frame_.skeleton.batch; ++n) {
      const std::string is_inside = along_rows(n).is_inside;
      if (frame_.has_pure_body) {
        frame_.operands.store(packs[n].at, packs[n].elements, is_inside);
        continue;
      }
      out_.open("if ({})", is_inside);
      frame_.compute({&packs[n], 1});
      frame_.operands.store(packs[n].at, packs[n].elements);
      out_.close();
    }
  }

 private:
  struct Cell {
    std::string row;
    std::string column;
    /// Empty unless some threads are idle in this step.
    std::string is_in_tile;
    std::string is_inside;
  };

  /// The rows of the tile, or its columns.
  struct Lines {
    int count;
    int length;
    /// From the tile's corner to the edges of the plane.
    std::string_view lines_left;
    std::string_view places_left;
  };

  /// The thread's `n`th element, as (line, place in it). Spelled so that all but a constant is
  /// common to the batch.
  [[nodiscard]] Cell in_lines(int n, Lines lines) const {
    const int length = lines.length;
    const int stride = length > group_ ? group_ : group_ - group_ % length;
    const int line = n * stride / length;
    const std::string place =
        fmt::format("((Offset)(THREAD_ID % {}) + {})", length, n * stride % length);
    Cell cell{fmt::format("((Offset)(THREAD_ID / {}) + {})", length, line), place, "",
              fmt::format("{} < ((Count){} < {} ? (Offset)({} - THREAD_ID / {}) : 0)", line, place,
                          lines.places_left, lines.lines_left, length)};
    if (const int busy = std::min(stride, lines.count * length - n * stride); busy < group_) {
      cell.is_in_tile = fmt::format("THREAD_ID < {}", busy);
      cell.is_inside = fmt::format("{} && {}", cell.is_in_tile, cell.is_inside);
    }
    return cell;
  }
  [[nodiscard]] Cell along_rows(int n) const {
    return in_lines(n, {height_, width_, "rows - top", "columns - left"});
  }
  [[nodiscard]] Cell along_columns(int n) const {
    Cell cell = in_lines(n, {width_, height_, "columns - left", "rows - top"});
    std::swap(cell.row, cell.column);
    return cell;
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
    return fmt::format("tile{}[{} * {} + {}]", input, cell.row, pitch(input), cell.column);
  }
  Coordinates coordinates(const Cell& cell) {
    OperandEmitter& operands = frame_.operands;
    return operands.unravel(
        operands.unravel(outer_, frame_.skeleton.row_rank, "(Offset)top + " + cell.row),
        frame_.skeleton.column_rank, "(Offset)left + " + cell.column);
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
    out_.line("const Count left = (Count)(fewer < across ? major : minor) * {};", width_);
    out_.line("const Count top = (Count)(fewer < across ? minor : major) * {};", height_);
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
    Values fillings;
    for (std::size_t i = 0; i < frame_.kernel.inputs.size(); ++i) {
      for (int n = 0; is_crosswise(i) && n < frame_.skeleton.steps_over(width_, height_); ++n) {
        const Cell cell = along_columns(n);
        const Values lanes = frame_.operands.load_input(i, coordinates(cell), cell.is_inside);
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

  std::vector<Pack> load_the_rest() {
    std::vector<Pack> packs;
    for (int n = 0; n < frame_.skeleton.batch; ++n) {
      const Cell cell = along_rows(n);
      Pack& pack =
          packs.emplace_back(Pack{coordinates(cell), std::vector<Values>(frame_.skeleton.pack)});
      for (std::size_t i = 0; i < frame_.kernel.inputs.size(); ++i) {
        const Values loaded =
            is_crosswise(i) ? Values{} : frame_.operands.load_input(i, pack.at, cell.is_inside);
        for (std::size_t lane = 0; lane < pack.elements.size(); ++lane) {
          pack.elements[lane].push_back(
              is_crosswise(i)
                  ? from_stored(frame_.kernel.inputs[i].type, in_cell(in_tile(i, cell), lane))
                  : loaded[lane]);
        }
      }
    }
    return packs;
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
