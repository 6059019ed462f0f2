#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <headroom/shape.hpp>

#include "backend/cpu/machine.hpp"
#include "backend/cpu/routines.hpp"
#include "backend/cpu/transfers.hpp"
#include "ir/kernel.hpp"

namespace headroom::backend::cpu {

inline constexpr std::size_t most_axes = max_ndim + 2;
inline constexpr std::int32_t usual_bytes_ahead = 8192;

struct Range {
  std::int64_t begin;
  std::int64_t end;

  [[nodiscard]] std::int64_t size() const { return end - begin; }
};

/// Some of a kernel's axes, walked as one flat range.
struct AxisRange {
  std::size_t first = 0;
  std::span<const std::uint64_t> extents;

  [[nodiscard]] std::size_t last() const { return first + extents.size() - 1; }
  [[nodiscard]] std::int64_t extent(std::size_t axis) const {
    return static_cast<std::int64_t>(extents[axis - first]);
  }
  [[nodiscard]] std::int64_t last_extent() const { return extent(last()); }
  [[nodiscard]] std::int64_t elements_from(std::size_t axis) const {
    return axis > last() ? 1 : extent(axis) * elements_from(axis + 1);
  }
};

/// A run of lanes over such a range, cut into rows along its last axis.
class Rows {
 public:
  Rows(AxisRange axes, std::int64_t first, int count);

  [[nodiscard]] const AxisRange& axes() const { return axes_; }
  [[nodiscard]] std::int64_t first() const { return first_; }
  [[nodiscard]] int count() const { return count_; }
  /// The lanes before the first row ends.
  [[nodiscard]] int first_row() const { return first_row_; }
  /// The last few axes, beyond which the lanes do not differ.
  [[nodiscard]] AxisRange moving_axes() const {
    return {axes_.first + still_rank_, axes_.extents.subspan(still_rank_)};
  }

  /// The offset of the first lane, given a stride for each of the kernel's axes.
  [[nodiscard]] std::int64_t offset(const std::int64_t* strides) const {
    std::int64_t sum = 0;
    for (std::size_t axis = 0; axis < axes_.extents.size(); ++axis)
      sum += start_[axis] * strides[axes_.first + axis];
    return sum;
  }

  /// Calls `visit(offset, first lane, patch)` until all the lanes are covered.
  template <class Visitor>
  void each(const std::int64_t* strides, std::int32_t ahead, Visitor visit) const;

 private:
  AxisRange axes_;
  /// Only as many as there are axes, since every tile makes one of these.
  std::array<std::int64_t, most_axes> start_;
  std::int64_t first_;
  int count_;
  int first_row_;
  std::size_t still_rank_;
};

/// Some lanes and, after them, their next neighbours along an axis. To be stored, they are one row.
struct Stack {
  const Rows& row;
  std::size_t axis;
  int depth;

  [[nodiscard]] int count() const { return row.count() * depth; }
};

/// Moves one operand between its buffer and a tile.
class OperandIo {
 public:
  /// `words` starts at the operand's place in the block. A position has no buffer. `staging` has a
  /// register for each element of a pack that is to be moved.
  OperandIo(const ir::Operand& operand, const ir::Skeleton& skeleton, const std::uint64_t* extents,
            const std::uint64_t* words, std::byte* buffer, std::span<const Register> staging);

  /// Moves the origin along the axes that lanes do not cover.
  void shift(const Rows& outer) { shift_ = outer.offset(strides_.data()); }
  void shift(std::int64_t elements) { shift_ = elements; }

  /// Lets routines run past the last lane, anywhere before `end`. No other thread may write there.
  void allow_overrun(const std::byte* end) { overrun_end_ = end; }
  /// The same up to this element of the axes. Unless it is dense over them, it is always staged.
  void allow_overrun(const AxisRange& axes, std::int64_t end);
  /// Writes straight to memory, if the operand is too large for the cache anyway.
  void spare_the_cache() { bypasses_cache_ = outgrows_cache_; }
  [[nodiscard]] bool bypasses_cache() const { return bypasses_cache_; }
  /// Makes it an output whose staging registers, which are evenly spaced, go to neighbours.
  void interleave() {
    within_pack_ = 1;
    is_interleaved_ = true;
  }

  /// Makes its memory a panel, whose rows are those of the last two axes and lie `pitch` apart.
  void divert(std::byte* panel, const AxisRange& axes, std::int64_t pitch);

  void stage_in(std::span<const Register> registers) { staging_ = registers; }
  /// Whenever lanes are moved, those this many elements further on are fetched into the cache.
  /// For an output that bypasses the cache, they should be the start of a later tile.
  void fetch_ahead(std::int64_t elements) { elements_ahead_ = elements; }

  /// The lanes' values: the buffer itself where its layout allows, else a copy.
  /// Those of a pack's later elements are left in their staging registers.
  [[nodiscard]] Register load(const Rows& rows) const;
  [[nodiscard]] Register load(const Stack& stack) const;
  /// Copies some columns as they are stored. Their rows follow on along an axis, and go to
  /// `places`, which are `pitch` apart unless that is 0.
  void load_panel(const Rows& top, std::size_t axis, std::span<const std::int64_t> places,
                  int pitch, std::byte* panel) const;
  [[nodiscard]] Register load_from_panel(std::byte* elements, int count) const;
  /// Stores the columns that start at `top`, and lie along memory, from such a panel. They pass
  /// through `spare`.
  void store_turned(const Rows& top, const std::byte* panel, const Turn& turn,
                    std::byte* spare) const;
  /// Where to compute the lanes, as for `load`. `store` then finishes the job.
  [[nodiscard]] Register target(const Rows& rows) const;
  void store(const Rows& rows) const;
  /// Runs a machine that has this as its only output, and stores the lanes.
  void store_from(Machine& machine, const Stack& stack) const;
  /// Stores lanes that were computed anywhere else.
  void copy_out(const Rows& rows, Register values, std::int64_t element = 0) const;

  /// As `load` and `copy_out`, for so many `lanes` of one plane whose rows start `pitch` apart.
  [[nodiscard]] Register load_with_gaps(const Rows& rows, int pitch, int lanes) const;
  void store_without_gaps(const Rows& rows, int pitch, Register values) const;

  /// The stack's elements as they are stored, or null unless they all lie side by side.
  [[nodiscard]] Register stored(const Stack& stack) const;
  /// As `load`, `target` and `store`, for lanes that hold narrow elements as they are. Those of
  /// each row that is stored lie side by side.
  [[nodiscard]] Register load_as_they_are(const Rows& rows) const;
  [[nodiscard]] Register stored_target(const Rows& rows) const;
  void store_as_they_are(const Rows& rows) const;
  /// Calls `visit(memory, first lane, patch)` until all the lanes are covered.
  template <class Visitor>
  void each_stored_patch(const Rows& rows, Visitor visit) const {
    each_uneven_patch(rows, [&](std::int64_t offset, int lane, const Patch& patch) {
      visit(address(offset), lane, patch);
    });
  }

  [[nodiscard]] bool is_in_memory() const { return buffer_ != nullptr; }
  [[nodiscard]] bool shares_buffer(const OperandIo& other) const {
    return buffer_ == other.buffer_;
  }
  /// Whether it is a shift of the other, and so little behind that it finds its lines in the cache.
  [[nodiscard]] bool trails(const OperandIo& other) const;
  [[nodiscard]] std::int64_t item_bytes() const { return item_bytes_; }
  [[nodiscard]] std::int64_t turned_columns() const { return transfers_.turned_columns; }
  [[nodiscard]] std::int64_t stride(std::size_t axis) const { return strides_[axis]; }
  /// Of the first lane.
  [[nodiscard]] std::int64_t offset(const Rows& rows) const {
    return origin_ + shift_ + rows.offset(strides_.data());
  }
  /// As much memory as these lanes have, just after theirs, if they lie side by side and it is
  /// worth fetching.
  [[nodiscard]] std::span<const std::byte> bytes_to_follow(const Rows& rows) const;
  /// Whether the operand goes on for so many bytes after each of these lanes.
  [[nodiscard]] bool may_overread(const Rows& rows, std::int64_t bytes) const;
  /// Whether the offset rises evenly over these axes, and depends on no earlier one.
  [[nodiscard]] bool counts_along(const AxisRange& axes) const;
  /// Whether its rows lie along memory, this far apart.
  [[nodiscard]] bool has_pitch(const AxisRange& axes, std::int64_t pitch) const {
    return is_in_memory() && stride(axes.last()) == 1 && stride(axes.last() - 1) == pitch;
  }
  /// Whether the lanes are evenly spaced, whatever rows they are in.
  [[nodiscard]] bool is_even(const Rows& rows) const { return is_seamless(rows.moving_axes()); }
  /// The same for all the elements of these axes.
  [[nodiscard]] bool is_seamless(const AxisRange& axes) const;

 private:
  /// The usual distance along the walk, whose innermost axis is this one.
  void aim_prefetches(const std::uint64_t* extents, std::size_t running_axis);
  [[nodiscard]] bool may_overread(std::int64_t offset, const Patch& patch,
                                  std::int64_t bytes) const;
  [[nodiscard]] bool is_one_run(const Stack& stack) const;
  /// The lanes' own memory, or null unless they can be used in place.
  [[nodiscard]] Register in_place(const Stack& stack) const;
  [[nodiscard]] bool is_zipped(const Rows& rows) const;
  template <class Visitor>
  void each_patch(const Rows& rows, Visitor visit) const;
  template <class Visitor>
  void each_uneven_patch(const Rows& rows, Visitor visit) const {
    rows.each(strides_.data(), ahead_of({rows, 0, 1}), visit);
  }
  /// Calls `visit(offset, first lane, patch)` for each row, if they start `pitch` lanes apart.
  template <class Visitor>
  void each_spaced_row(const Rows& rows, int pitch, Visitor visit) const;
  [[nodiscard]] Patch patch_of(const Stack& stack) const;
  /// Beyond this, a prefetch would pass the operand's end. A repeated row, or the last of a few,
  /// would do so again and again, and each fetch from an unmapped page walks the page tables.
  [[nodiscard]] std::int64_t last_fetching_offset() const {
    return last_offset_ - shift_ - elements_ahead_;
  }
  [[nodiscard]] std::int32_t bytes_ahead() const {
    return static_cast<std::int32_t>(elements_ahead_ * item_bytes_);
  }
  [[nodiscard]] std::int32_t ahead_of_offset(std::int64_t last) const {
    const bool is_within =
        last <= last_fetching_offset() && shift_ + last + elements_ahead_ >= first_offset_;
    return is_within ? bytes_ahead() : 0;
  }
  [[nodiscard]] std::int32_t ahead_of(const Stack& stack) const;
  [[nodiscard]] bool has_tiny_patches(const Rows& rows) const;
  /// May overwrite a block after them.
  void list_offsets(const Rows& rows, std::int64_t* offsets) const;
  void gather_by_pattern(const Rows& rows) const;
  void store_interleaved(const Rows& rows) const;
  void gather(std::int64_t offset, const Patch& patch, std::byte* lanes) const;
  void scatter(Register lanes, const Patch& patch, std::int64_t offset) const;
  /// For a `Writer`, whose lines at either end may have to be fetched after all.
  [[nodiscard]] std::byte* address_past_cache(std::int64_t offset, int count) const;
  [[nodiscard]] std::byte* address(std::int64_t offset) const;

  std::byte* buffer_;
  const std::byte* overrun_end_ = nullptr;
  std::int64_t elements_ahead_ = 0;
  bool is_half_;
  bool is_interleaved_ = false;
  bool outgrows_cache_ = false;
  bool bypasses_cache_ = false;
  std::span<const Register> staging_;
  std::int64_t origin_;
  std::int64_t shift_ = 0;
  /// From the origin to the packs that lie first and last in memory.
  std::int64_t first_offset_ = 0;
  std::int64_t last_offset_ = 0;
  /// On the running axis, from pack to pack.
  std::array<std::int64_t, most_axes> strides_{};
  std::int64_t within_pack_;
  /// A bit for each axis whose stride carries on where the next axis ends.
  unsigned seamless_ = 0;
  std::int64_t item_bytes_;
  std::int64_t lane_bytes_;
  Transfers transfers_;
};

struct Input {
  /// Among the body's.
  std::size_t index;
  OperandIo io;
};

template <class Visitor>
void Rows::each(const std::int64_t* strides, std::int32_t ahead, Visitor visit) const {
  std::int64_t at = offset(strides);
  strides += axes_.first;
  const std::size_t last = axes_.extents.size() - 1;
  visit(at, 0, Patch{.count = first_row_, .stride = strides[last], .ahead = ahead});

  const auto extent = [&](std::size_t axis) {
    return static_cast<std::int64_t>(axes_.extents[axis]);
  };
  if (first_row_ == count_) return;
  std::array<std::int64_t, most_axes> coordinate;
  for (std::size_t axis = 0; axis <= last; ++axis) coordinate[axis] = start_[axis];
  at -= coordinate[last] * strides[last];
  for (int lane = first_row_; lane < count_;) {
    std::size_t axis = last - 1;
    for (; ++coordinate[axis] == extent(axis); --axis) {
      at -= (extent(axis) - 1) * strides[axis];
      coordinate[axis] = 0;
    }
    at += strides[axis];
    const auto length = static_cast<int>(std::min<std::int64_t>(extent(last), count_ - lane));
    const auto rows = static_cast<int>(
        std::min<std::int64_t>((count_ - lane) / length, extent(last - 1) - coordinate[last - 1]));
    const Patch patch{length, strides[last], rows, strides[last - 1], ahead};
    visit(at, lane, patch);
    lane += rows * length;
    // Whole planes follow each other evenly.
    for (; last > 1 && rows == extent(last - 1) && lane + rows * length <= count_ &&
           coordinate[last - 2] + 1 < extent(last - 2);
         lane += rows * length, ++coordinate[last - 2])
      visit(at += strides[last - 2], lane, patch);
    coordinate[last - 1] += rows - 1;
    at += (rows - 1) * strides[last - 1];
  }
}

}  // namespace headroom::backend::cpu
