#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "graph/view.hpp"
#include "schedule/fusion.hpp"

namespace headroom::schedule {

/// One operand within a window. The offset is always that in the whole array, so a position is
/// the same however the work is cut.
struct Access {
  graph::View view;
  /// A launch binds one segment of each array. 0 for what is not an array.
  std::int64_t segment_elements = 0;
  runtime::Slot slot = 0;
};

/// A box of coordinates for one launch: the kept axes, at least one, and then the reduced ones.
struct Window {
  Shape shape;
  std::size_t kept_rank = 0;
  std::vector<Access> accesses;
  /// Whether it has the first and the last of the elements that its outputs reduce.
  bool begins = true;
  bool ends = true;
  /// Whether those elements must come in row-major order.
  bool is_ordered = false;
  /// Set if a kernel with outputs indexes any buffer. See `Fused::table_strides`.
  std::optional<Indices> table_strides = std::nullopt;

  [[nodiscard]] Shape kept_shape() const;
  [[nodiscard]] std::int64_t kept_count() const { return element_count(kept_shape()); }
  [[nodiscard]] std::int64_t reduced_count() const { return element_count(shape) / kept_count(); }

  /// Keeps `length` coordinates of an axis, from `start`.
  void narrow(std::size_t axis, std::int64_t start, std::int64_t length);

  /// The axes between the two places close up.
  void move_axis(std::size_t from, std::size_t to);

  /// The same box with these kept and reduced axes, merged wherever everything allows. It has at
  /// least one of each, unless `reduced` is none.
  [[nodiscard]] Window rearranged(const Indices& kept,
                                  const std::optional<Indices>& reduced = std::nullopt) const;

  /// Row-major over the kept axes, and still along the reduced ones.
  [[nodiscard]] graph::View dense_over_kept() const;

  /// The access that covers the most memory, which the loop order should suit. Null if there is
  /// none, or it is small beside the tables.
  [[nodiscard]] const Access* dominant() const;
  /// Those of that access, or else of the tables. Null if there are neither.
  [[nodiscard]] const Indices* guiding_strides() const;
  /// Whether one array that fills the window lies along the first of these axes, and another along
  /// the second. It does not count if an axis is so short that its lines are used well anyway.
  [[nodiscard]] bool is_crossed(std::size_t first, std::size_t second) const;
};

/// So that the densest comes last. Those that stand still come first.
void sort_by_strides(Indices& axes, const Indices& strides);

/// The whole of a kernel's space, with its axes put in order and merged wherever every access
/// allows. It has an access for each strided input, and then one for each output.
Window whole_window(const Fused& fused);

/// The boxes, in order, that give `count` of the outputs from `first` on.
std::vector<Window> boxes_of(const Window& whole, std::int64_t first, std::int64_t count);

/// Cuts a window, in order, until each part has at most `max_elements` and stays within one
/// segment of every array.
std::vector<Window> cut_window(Window window, std::int64_t max_elements);

/// If the last window is one run of at least `least_elements`, cuts off what does not fill a pack.
/// Otherwise those few would keep all the rest from being packed.
void cut_off_ragged_end(std::vector<Window>& windows, std::int64_t least_elements);

/// Where a reduction's last axis lies in memory.
struct Tail {
  /// The kept axes that lie outside it.
  std::size_t place = 0;
  /// Its elements, with those of the other kept axes.
  std::int64_t run = 0;
};

/// Only if its runs lie between those of other outputs, as when N x 70 x 3 is reduced to 70.
std::optional<Tail> interleaved_tail(const Window& window);

/// Cuts only kept axes, until each part has at most `max_kept` outputs.
std::vector<Window> cut_outputs(Window window, std::int64_t max_kept);

}  // namespace headroom::schedule
