#include "schedule/transposing_tile.hpp"

#include <algorithm>
#include <vector>

#include "base/shape.hpp"
#include "schedule/spreading.hpp"

namespace headroom::schedule {
namespace {

struct Tile {
  int width = 1;
  int height = 1;
};

struct Tiling {
  const ir::Skeleton& skeleton;
  const Plane& plane;
  /// The neighbours in a row that a thread takes together.
  int run = skeleton.pack * skeleton.stored_together;
  Count rows = plane.rows;
  /// In those runs, with any skew.
  Count columns = ceil_div<Count>(plane.columns + skeleton.stored_together - 1, run);
  /// These take so little room that a tile may have twice the steps.
  bool has_single_bytes = run == 1 && plane.item_bytes == 1 && plane.crosswise_bytes == 1;

  /// The steps in which a group passes over the lines of a tile. Each takes as many whole lines as
  /// there are threads for, or a part of one.
  [[nodiscard]] int steps_over(int lines, int length) const {
    const int group = skeleton.group_size;
    return length > group ? lines * (length / group) : ceil_div(lines, group / length);
  }
  [[nodiscard]] int steps_down(Tile tile) const { return steps_over(tile.width, tile.height); }
  [[nodiscard]] int steps_along(Tile tile) const { return steps_over(tile.height, tile.width); }

  [[nodiscard]] PlaneCover cover(Tile tile) const {
    const Count tiles = ceil_div<Count>(columns, tile.width) * ceil_div<Count>(rows, tile.height);
    const Count steps = steps_down(tile) + steps_along(tile);
    return {tiles, tiles * steps * skeleton.group_size * run / 2};
  }

  /// Tiles should be full. Each cut through a row or a column wastes a part of a sector, which
  /// costs more where it is written, and most where another row has the rest.
  [[nodiscard]] Count cost(Tile tile) const {
    const Count written = plane.columns * plane.item_bytes % sector_bytes == 0 ? 3 : 6;
    const Count cuts = written * (ceil_div<Count>(columns, tile.width) - 1) * rows +
                       (ceil_div<Count>(rows, tile.height) - 1) * columns * run;
    return cover(tile).room + 48 * cuts;
  }

  /// Whether a thread's rows may start at different places in their words.
  [[nodiscard]] bool mixes_skews(Tile tile) const {
    return std::max(1, skeleton.group_size / tile.width) % skeleton.stored_together != 0;
  }

  /// The other side of a tile that takes a short side whole. Such a tile leaves some threads idle,
  /// so it may have a few more steps.
  [[nodiscard]] int side_for(int short_side) const {
    const int most_steps = skeleton.batch * (has_single_bytes ? 10 : 5) / 4;
    const auto fits = [&](Tile tile) {
      return std::max(steps_down(tile), steps_along(tile)) <= most_steps;
    };
    int side = 1;
    while (fits({short_side, 2 * side})) side *= 2;
    return side;
  }

  [[nodiscard]] std::vector<Tile> candidates(bool is_tailored) const {
    std::vector<Tile> tiles;
    const int area = skeleton.group_size * skeleton.batch;
    for (int width = 1; width <= area; width *= 2) tiles.push_back({width, area / width});
    if (!is_tailored) return tiles;
    if (const auto width = static_cast<int>(columns); columns < skeleton.group_size)
      tiles.push_back({width, side_for(width)});
    if (rows >= skeleton.group_size) return tiles;
    // Bytes gain more from long rows than from whole columns.
    const Count parts = has_single_bytes ? ceil_div<Count>(rows, 2 * skeleton.batch + 1) : 1;
    const auto height = static_cast<int>(ceil_div(rows, parts));
    tiles.push_back({side_for(height), height});
    return tiles;
  }
};

}  // namespace

PlaneCover choose_tile(ir::Skeleton& skeleton, const Plane& plane, bool is_tailored) {
  const Tiling tiling{skeleton, plane};
  std::vector<Tile> tiles = tiling.candidates(is_tailored);
  std::erase_if(tiles, [&](Tile each) { return tiling.mixes_skews(each); });
  const Tile tile = std::ranges::min(tiles, {}, [&](Tile each) { return tiling.cost(each); });
  skeleton.tile_width = static_cast<std::uint16_t>(tile.width);
  skeleton.tile_height = static_cast<std::uint16_t>(tile.height);
  return tiling.cover(tile);
}

PlaneCover choose_narrow_tile(ir::Skeleton& skeleton, const Plane& plane) {
  // Rows that no pack divides start within sectors, and so gain from fewer edges.
  const Count columns = skeleton.pack == 4 && plane.item_bytes > 1 ? 16 : 32;
  const Count area = Count{skeleton.group_size} * skeleton.batch;
  const Count height = std::clamp<Count>(area * skeleton.pack / columns, 1,
                                         std::min(area, power_of_two_above(plane.rows)));
  skeleton.tile_width = static_cast<std::uint16_t>(area / height);
  skeleton.tile_height = static_cast<std::uint16_t>(height);
  return Tiling{skeleton, plane}.cover({skeleton.tile_width, skeleton.tile_height});
}

}  // namespace headroom::schedule
