#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/kernel.hpp"
#include "schedule/budget.hpp"
#include "schedule/crosswise.hpp"
#include "schedule/fusion.hpp"
#include "schedule/window.hpp"

namespace headroom::schedule {

/// The most that a thread loads or stores at once.
inline constexpr std::size_t widest_pack_bytes = 16;

/// How a window is spread over a device's threads.
struct Geometry {
  ir::Skeleton skeleton;
  /// The fields of the parameter block with these names.
  std::int64_t splits = 1;
  std::int64_t split_length = 0;
  int sharing_bits = 0;
  std::int64_t groups = 0;
  /// Whether the work is worth a kernel that knows how its operands lie.
  bool is_tailored = false;
};

struct Workload {
  ir::Form form = ir::Form::map;
  /// For each element.
  int weight = 0;
  /// The widest element that a pack would load or store.
  std::size_t item_bytes = 0;
  /// The widest of its outputs' elements.
  std::size_t result_bytes = 0;
  /// Bounds the scratch memory of a reduction.
  std::int64_t most_splits = 1;
  /// Whether a pack of four is much less work than its elements apart.
  bool shares_work = false;
  /// Then memory is the least of its costs.
  bool has_loop = false;
  bool takes_float64 = false;
  bool has_large_state = false;
  /// Whether it has one output, of `item_bytes`, and may also be computed for what is not stored.
  bool can_store_words = false;
  /// Whether one processor does it all, while the others have work of their own.
  bool is_solo = false;
  /// Whether its elements are the results of a launch's splits.
  bool merges = false;
  /// Whether it reads an array as large as itself.
  bool streams_input = true;
  /// The whole buffers that its body indexes.
  int buffers = 0;
  /// Whether it is a map of four or more shifts of one array.
  bool is_stencil = false;
  /// Whether it is a scan whose last axis is that of its columns.
  bool has_flat_slabs = false;
  /// Whether it is a row map whose rows are columns of memory.
  bool holds_columns = false;
};

Geometry choose_geometry(const Window& window, const Workload& work, const Budget& budget);

/// For a scan in one pass, if it is not small and its rows are few and lie along memory. Down
/// columns, each group would have too many totals to wait for.
std::optional<Geometry> relayed_geometry(const Window& window, const Workload& work,
                                         const Budget& budget);

/// The most elements in a row of a row map that has this many.
std::int64_t longest_held_row(std::int64_t rows, std::size_t item_bytes, const Budget& budget);

/// The same where its rows are the columns of such slabs. 0 if those are too narrow.
std::int64_t tallest_held_column(const Slabs& slabs, std::size_t item_bytes, const Budget& budget);

/// A tally and its partition get the same spans.
Geometry sort_geometry(const Fused& fused, const backend::Capacity& capacity);

/// The most keys of this type in a row of a GPU's row sort.
std::int64_t longest_sorted_row(Dtype keys, const backend::Capacity& capacity);

/// For a transposing map, whose crosswise inputs take `crosswise_bytes` for each element. None if
/// its tiles would be mostly empty: planes so small stay in the cache while a plain map crosses
/// them.
std::optional<Geometry> transposing_geometry(const Window& window, const Crosswise& plane,
                                             const Workload& work, std::size_t crosswise_bytes,
                                             const Budget& budget);
inline constexpr std::size_t most_crosswise_bytes = 16;

/// Tiles, within which a stencil finds the rows above and below in the nearest cache. None if they
/// would be far from full.
std::optional<Geometry> stencil_geometry(const Window& window, const Workload& work,
                                         const Budget& budget);

/// The box alone, with its running axis counted in packs.
Window in_packs(const Window& window, const ir::Skeleton& skeleton);

/// How a view moves through the packs of this geometry.
ir::Packing packing_of(const graph::View& view, const Window& window, const ir::Skeleton& skeleton);

}  // namespace headroom::schedule
