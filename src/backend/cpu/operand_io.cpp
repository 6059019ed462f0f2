#include "backend/cpu/operand_io.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/shape.hpp"

namespace headroom::backend::cpu {
namespace {

/// Fewer are likely to be in the cache already.
constexpr std::int64_t least_fetched_elements = 1 << 17;
/// A larger result is written past the cache.
constexpr std::int64_t most_cached_bytes = 32 << 20;
constexpr std::uint64_t most_streams = 32;

/// As one row, if each carries on where the last ended.
Patch joined(Patch patch) {
  if (patch.row_stride != patch.count * patch.stride) return patch;
  return {.count = patch.count * patch.rows, .stride = patch.stride, .ahead = patch.ahead};
}

}  // namespace

Rows::Rows(AxisRange axes, std::int64_t first, int count)
    : axes_(axes), first_(first), count_(count), still_rank_(axes.extents.size() - 1) {
  for (std::size_t axis = axes.extents.size() - 1; axis > 0; --axis) {
    const auto extent = static_cast<std::int64_t>(axes.extents[axis]);
    start_[axis] = first % extent;
    first /= extent;
  }
  start_[0] = first;
  std::int64_t left = axes.last_extent() - start_[still_rank_];
  first_row_ = static_cast<int>(std::min<std::int64_t>(left, count));
  for (; left < count && still_rank_ > 0; --still_rank_) {
    const std::size_t axis = axes.first + still_rank_ - 1;
    left += (axes.extent(axis) - start_[still_rank_ - 1] - 1) * axes.elements_from(axis + 1);
  }
}

OperandIo::OperandIo(const ir::Operand& operand, const ir::Skeleton& skeleton,
                     const std::uint64_t* extents, const std::uint64_t* words, std::byte* buffer,
                     std::span<const Register> staging)
    : buffer_(buffer),
      is_half_(operand.type == float16),
      staging_(staging),
      origin_(static_cast<std::int64_t>(words[0])),
      within_pack_(static_cast<std::int64_t>(words[1 + skeleton.running_axis()])),
      item_bytes_(static_cast<std::int64_t>(itemsize(operand.type))),
      lane_bytes_(static_cast<std::int64_t>(lane_bytes(operand.type))),
      transfers_(routines().transfers(operand.type)) {
  std::copy_n(words + 1, skeleton.rank(), strides_.begin());
  strides_[skeleton.running_axis()] *= skeleton.pack;
  std::int64_t elements = skeleton.pack;
  for (std::size_t axis = 0; axis < skeleton.rank(); ++axis) {
    const auto extent = static_cast<std::int64_t>(extents[axis]);
    if (axis > 0 && strides_[axis - 1] == strides_[axis] * extent) seamless_ |= 1U << (axis - 1);
    elements *= extent;
    first_offset_ += std::min<std::int64_t>(strides_[axis], 0) * (extent - 1);
    last_offset_ += std::max<std::int64_t>(strides_[axis], 0) * (extent - 1);
  }
  // A reduction's output has far fewer elements than the box.
  outgrows_cache_ = std::min(elements, last_offset_ + 1) * item_bytes_ > most_cached_bytes;
  if (elements >= least_fetched_elements) aim_prefetches(extents, skeleton.running_axis());
}

void OperandIo::aim_prefetches(const std::uint64_t* extents, std::size_t running_axis) {
  fetch_ahead((stride(running_axis) < 0 ? -1 : 1) * usual_bytes_ahead / item_bytes_);
  if (std::abs(stride(running_axis)) != 1) return;
  // After a short row comes the next, wherever that is, and after a few of those the next few.
  std::int64_t bytes = item_bytes_;
  for (std::size_t axis = running_axis; axis > 0; --axis) {
    bytes *= static_cast<std::int64_t>(extents[axis]);
    const std::int64_t onward = stride(axis - 1);
    const bool are_a_few_streams =
        axis < running_axis && extents[axis] <= most_streams && onward < stride(axis);
    // What lies beyond such a row has just been read.
    const bool doubles_back =
        onward != 0 && (onward < 0) != (elements_ahead_ < 0) && bytes < still_cached_bytes;
    if (bytes >= usual_bytes_ahead && !are_a_few_streams && !doubles_back) break;
    fetch_ahead(ceil_div<std::int64_t>(usual_bytes_ahead, bytes) * onward);
  }
}

void OperandIo::allow_overrun(const AxisRange& axes, std::int64_t end) {
  allow_overrun(stride(axes.last()) == 1 && is_seamless(axes) ? address(end) : buffer_);
}

void OperandIo::divert(std::byte* panel, const AxisRange& axes, std::int64_t pitch) {
  buffer_ = panel;
  origin_ = elements_ahead_ = 0;
  outgrows_cache_ = bypasses_cache_ = false;
  strides_ = {};
  strides_[axes.last()] = within_pack_ = 1;
  strides_[axes.last() - 1] = pitch;
  seamless_ = pitch == axes.last_extent() ? 1U << (axes.last() - 1) : 0;
}

template <class Visitor>
void OperandIo::each_patch(const Rows& rows, Visitor visit) const {
  if (!is_even(rows)) return each_uneven_patch(rows, visit);
  visit(rows.offset(strides_.data()), 0, patch_of({rows, 0, 1}));
}

Register OperandIo::load(const Rows& rows) const {
  if (const Register lanes = in_place({rows, 0, 1}); lanes.data != nullptr) return lanes;
  if (is_zipped(rows)) {
    transfers_.unzip(address(rows.offset(strides_.data())), rows.count(), staging_.data());
    return staging_.front();
  }
  if (is_in_memory() && staging_.size() == 1 && stride(rows.axes().last()) == 0 && is_even(rows)) {
    gather(rows.offset(strides_.data()), {block_lanes, 0}, staging_.front().data);
    return {staging_.front().data, 0};
  }
  if (has_tiny_patches(rows)) {
    gather_by_pattern(rows);
    return staging_.front();
  }
  for (std::int64_t element = 0; element < std::ssize(staging_); ++element) {
    each_patch(rows, [&](std::int64_t offset, int lane, const Patch& patch) {
      gather(offset + element * within_pack_, patch, staging_[element].data + lane * lane_bytes_);
    });
  }
  return staging_.front();
}

bool OperandIo::has_tiny_patches(const Rows& rows) const {
  const AxisRange& axes = rows.axes();
  return axes.extents.size() > 2 && is_in_memory() && staging_.size() == 1 && !is_even(rows) &&
         axes.last_extent() < block_lanes / 2 &&
         axes.elements_from(axes.last() - 1) < Pattern::longest;
}

void OperandIo::list_offsets(const Rows& rows, std::int64_t* offsets) const {
  rows.each(strides_.data(), 0, [&](std::int64_t offset, int lane, const Patch& patch) {
    routines().count_from(offset, patch, offsets + lane);
  });
}

/// The last few axes make a pattern of offsets, which repeats along the axis before them.
void OperandIo::gather_by_pattern(const Rows& rows) const {
  const AxisRange& axes = rows.axes();
  std::size_t outer = axes.last() - 2;
  while (outer > axes.first && axes.elements_from(outer) < Pattern::longest) --outer;
  const auto period = static_cast<int>(axes.elements_from(outer + 1));
  std::array<std::int64_t, Pattern::longest + block_lanes> offsets;
  list_offsets({{outer + 1, axes.extents.last(axes.last() - outer)}, 0, period}, offsets.data());
  const std::int64_t span = axes.elements_from(outer);
  for (int lane = 0, count = 0; lane < rows.count(); lane += count) {
    const std::int64_t at = rows.first() + lane;
    const auto phase = static_cast<int>(at % period);
    count = static_cast<int>(std::min<std::int64_t>(rows.count() - lane, span - at % span));
    transfers_.gather_pattern(
        address(Rows(axes, at - phase, 1).offset(strides_.data())),
        {std::span(offsets).first(period), stride(outer), phase, bytes_ahead()}, count,
        staging_.front().data + lane * lane_bytes_);
  }
}

Register OperandIo::load(const Stack& stack) const {
  if (stack.depth == 1) return load(stack.row);
  if (const Register lanes = in_place(stack); lanes.data != nullptr) return lanes;
  std::byte* lanes = staging_.front().data;
  if (is_even(stack.row)) {
    gather(stack.row.offset(strides_.data()), joined(patch_of(stack)), lanes);
    return staging_.front();
  }
  for (std::int64_t row = 0; row < stack.depth; ++row, lanes += stack.row.count() * lane_bytes_) {
    each_uneven_patch(stack.row, [&](std::int64_t offset, int lane, const Patch& patch) {
      gather(offset + row * stride(stack.axis), patch, lanes + lane * lane_bytes_);
    });
  }
  return staging_.front();
}

void OperandIo::load_panel(const Rows& top, std::size_t axis, std::span<const std::int64_t> places,
                           int pitch, std::byte* panel) const {
  const auto depth = static_cast<int>(places.size());
  if (std::min(top.count(), depth) <= 4 && pitch > 0 && is_even(top)) {
    const std::byte* memory = address(top.offset(strides_.data()));
    const Patch patch = patch_of({top, axis, depth});
    if (transfers_.turn_few(memory, patch, panel, pitch)) return;
    // A gather has shuffles for some other strides, but would widen.
    if (item_bytes_ == lane_bytes_) return transfers_.gather(memory, patch, panel, pitch);
  }
  std::array<std::int64_t, tile_lanes + block_lanes> columns;
  list_offsets(top, columns.data());
  const std::int64_t column_bytes = depth * std::max<std::int64_t>(stride(axis), 0) * item_bytes_;
  transfers_.turn(
      address(0),
      {std::span(columns).first(top.count()), places, stride(axis), bytes_ahead(),
       last_fetching_offset(), may_overread(top, column_bytes + Transfers::spilled_bytes)},
      panel);
}

Register OperandIo::load_from_panel(std::byte* elements, int count) const {
  if (item_bytes_ == lane_bytes_) return {elements};
  transfers_.gather(elements, {count, 1}, staging_.front().data, count);
  return staging_.front();
}

void OperandIo::store_turned(const Rows& top, const std::byte* panel, const Turn& turn,
                             std::byte* spare) const {
  transfers_.turn(panel, turn, spare);
  const Patch runs =
      joined({static_cast<int>(turn.columns.size()), 1, top.count(), stride(top.axes().last())});
  const std::size_t bytes = runs.count * item_bytes_;
  for (int run = 0; run < runs.rows; ++run, spare += bytes) {
    const std::int64_t offset = top.offset(strides_.data()) + run * runs.row_stride;
    if (bypasses_cache_) {
      routines().write_past_cache(spare, bytes, address_past_cache(offset, runs.count));
    } else {
      std::memcpy(address(offset), spare, bytes);
    }
  }
}

Patch OperandIo::patch_of(const Stack& stack) const {
  return {stack.row.count(), stride(stack.row.axes().last()), stack.depth, stride(stack.axis),
          ahead_of(stack)};
}

std::int32_t OperandIo::ahead_of(const Stack& stack) const {
  const Rows& row = stack.row;
  // Uneven lanes are taken to lie side by side: a wrong guess costs only time.
  const std::int64_t step = is_even(row) ? stride(row.axes().last()) : 1;
  return ahead_of_offset(row.offset(strides_.data()) + (row.count() - 1) * step +
                         (stack.depth - 1) * stride(stack.axis));
}

void OperandIo::gather(std::int64_t offset, const Patch& patch, std::byte* lanes) const {
  if (is_in_memory()) return transfers_.gather(address(offset), patch, lanes, patch.count);
  const std::int64_t first = origin_ + shift_ + offset;
  if (lane_bytes_ == 4)
    return routines().count_narrow_from(first, patch, reinterpret_cast<std::uint32_t*>(lanes));
  routines().count_from(first, patch, reinterpret_cast<std::int64_t*>(lanes));
}

Register OperandIo::target(const Rows& rows) const {
  const Register lanes = in_place({rows, 0, 1});
  return lanes.data != nullptr ? lanes : staging_.front();
}

void OperandIo::store_from(Machine& machine, const Stack& stack) const {
  const int count = stack.count();
  const Writer writer = item_bytes_ == lane_bytes_ ? machine.writers().whole
                        : is_half_                 ? machine.writers().halves
                                                   : nullptr;
  if (bypasses_cache_ && writer != nullptr && is_one_run(stack)) {
    return machine.run_into(address_past_cache(stack.row.offset(strides_.data()), count), writer,
                            count);
  }
  const Register lanes = in_place(stack);
  machine.outputs().front() = lanes.data != nullptr ? lanes : staging_.front();
  if (lanes.data != nullptr) return machine.run(count);
  const std::int64_t first = stack.row.offset(strides_.data());
  if (is_one_run(stack)) return scatter(machine.evaluate(count), joined(patch_of(stack)), first);
  // Storing a short row reads past it, which only a register has room for.
  machine.run(count);
  if (stack.depth == 1) return copy_out(stack.row, staging_.front());
  scatter(staging_.front(), joined(patch_of(stack)), first);
}

void OperandIo::store(const Rows& rows) const {
  if (in_place({rows, 0, 1}).data != nullptr) return;
  if (is_interleaved_ && stride(rows.axes().last()) == std::ssize(staging_) && is_even(rows))
    return store_interleaved(rows);
  if (is_zipped(rows))
    return transfers_.zip(staging_.data(), rows.count(), address(rows.offset(strides_.data())));
  for (std::int64_t element = 0; element < std::ssize(staging_); ++element)
    copy_out(rows, staging_[element], element);
}

void OperandIo::store_interleaved(const Rows& rows) const {
  const auto width = static_cast<int>(staging_.size());
  const std::int64_t apart = (staging_[1].data - staging_[0].data) / lane_bytes_;
  const Transfers of_lanes = routines().transfers(lane_bytes_ == 4 ? uint32 : uint64);
  const int step = tile_lanes / width / block_lanes * block_lanes;
  Lanes joined;
  for (int first = 0; first < rows.count(); first += step) {
    const int count = std::min(step, rows.count() - first);
    of_lanes.gather(staging_[0].data + first * lane_bytes_,
                    {.count = width, .stride = apart, .rows = count, .row_stride = 1},
                    joined.bytes.data(), width);
    scatter(joined.as_register(), {count * width, 1},
            rows.offset(strides_.data()) + std::int64_t{first} * width);
  }
}

void OperandIo::copy_out(const Rows& rows, Register values, std::int64_t element) const {
  each_patch(rows, [&](std::int64_t offset, int lane, const Patch& patch) {
    scatter({values.data + lane * lane_bytes_}, patch, offset + element * within_pack_);
  });
}

void OperandIo::scatter(Register lanes, const Patch& patch, std::int64_t offset) const {
  if (!bypasses_cache_ || patch.stride != 1 || patch.rows > 1)
    return transfers_.scatter(lanes.data, patch, address(offset));
  constexpr RegisterId only = 0;
  transfers_.write({&lanes, &only}, patch.count, address_past_cache(offset, patch.count));
}

std::byte* OperandIo::address_past_cache(std::int64_t offset, int count) const {
  // Rows that lie far apart share those lines with another thread, which must give them up.
  const std::int32_t ahead = bytes_ahead();
  const bool are_shared = std::abs(ahead) > 2 * usual_bytes_ahead;
  for (const std::byte* end : {address(offset), address(offset + count)}) {
    if ((reinterpret_cast<std::uintptr_t>(end) + ahead) % line_bytes == 0) continue;
    are_shared ? prefetch<true>(end, ahead) : prefetch(end, ahead);
  }
  return address(offset);
}

template <class Visitor>
void OperandIo::each_spaced_row(const Rows& rows, int pitch, Visitor visit) const {
  const int gap = pitch - static_cast<int>(rows.axes().last_extent());
  int lane = 0;
  each_uneven_patch(rows, [&](std::int64_t offset, int, const Patch& patch) {
    for (int row = 0; row < patch.rows; ++row, lane += patch.count + gap) {
      visit(offset + row * patch.row_stride, lane,
            Patch{.count = patch.count, .stride = patch.stride, .ahead = patch.ahead});
    }
  });
}

Register OperandIo::load_with_gaps(const Rows& rows, int pitch, int lanes) const {
  const Register staged = staging_.front();
  if (!has_pitch(rows.axes(), pitch)) {
    if (is_in_memory() && stride(rows.axes().last()) == 0 && is_even(rows)) return load(rows);
    each_spaced_row(rows, pitch, [&](std::int64_t offset, int lane, const Patch& row) {
      gather(offset, row, staged.data + lane * lane_bytes_);
    });
    return staged;
  }
  const std::int64_t first = rows.offset(strides_.data());
  const std::int32_t ahead = ahead_of_offset(first + lanes - 1);
  if (item_bytes_ == lane_bytes_ && first + lanes + block_lanes <= last_offset_)
    return {.data = address(first), .ahead = ahead};
  gather(first, {.count = lanes, .stride = 1, .ahead = ahead}, staged.data);
  return staged;
}

void OperandIo::store_without_gaps(const Rows& rows, int pitch, Register values) const {
  each_spaced_row(rows, pitch, [&](std::int64_t offset, int lane, const Patch& row) {
    scatter({values.data + lane * lane_bytes_}, row, offset);
  });
}

Register OperandIo::load_as_they_are(const Rows& rows) const {
  if (const Register memory = stored({rows, 0, 1}); memory.data != nullptr) return memory;
  each_uneven_patch(rows, [&](std::int64_t offset, int lane, const Patch& patch) {
    std::byte* lanes = staging_.front().data + lane * item_bytes_;
    if (patch.is_crosswise() && may_overread(offset, patch, Transfers::spilled_bytes))
      return transfers_.turn_densely(address(offset), patch, lanes);
    transfers_.gather_densely(address(offset), patch, lanes, patch.count);
  });
  return staging_.front();
}

Register OperandIo::stored_target(const Rows& rows) const {
  return bypasses_cache_ ? staging_.front() : stored({rows, 0, 1});
}

void OperandIo::store_as_they_are(const Rows& rows) const {
  if (!bypasses_cache_) return;
  routines().write_past_cache(staging_.front().data, rows.count() * item_bytes_,
                              address_past_cache(rows.offset(strides_.data()), rows.count()));
}

Register OperandIo::stored(const Stack& stack) const {
  if (!is_in_memory() || !is_one_run(stack)) return {};
  const std::int64_t first = stack.row.offset(strides_.data());
  return {.data = address(first), .ahead = ahead_of_offset(first + stack.count() - 1)};
}

std::span<const std::byte> OperandIo::bytes_to_follow(const Rows& rows) const {
  const std::int64_t pack = std::ssize(staging_);
  if (!is_in_memory() || stride(rows.axes().last()) != pack || !is_even(rows)) return {};
  const std::int64_t first = rows.offset(strides_.data());
  const std::int64_t count = rows.count() * pack;
  const std::int64_t last_to_follow = first + 2 * count - pack;
  if (shift_ + last_to_follow > last_offset_) return {};
  return {address(first + count), static_cast<std::size_t>(count * item_bytes_)};
}

bool OperandIo::may_overread(std::int64_t offset, const Patch& patch, std::int64_t bytes) const {
  const auto onward = [](int count, std::int64_t step) {
    return (count - 1) * std::max<std::int64_t>(step, 0);
  };
  const std::int64_t last =
      shift_ + offset + onward(patch.count, patch.stride) + onward(patch.rows, patch.row_stride);
  return (last_offset_ - last) * item_bytes_ >= bytes;
}

bool OperandIo::may_overread(const Rows& rows, std::int64_t bytes) const {
  bool fits = true;
  rows.each(strides_.data(), 0, [&](std::int64_t offset, int, const Patch& patch) {
    fits = fits && may_overread(offset, patch, bytes);
  });
  return fits;
}

bool OperandIo::trails(const OperandIo& other) const {
  const std::int64_t lead =
      (other.origin_ - origin_) * (elements_ahead_ < 0 ? -item_bytes_ : item_bytes_);
  return shares_buffer(other) && strides_ == other.strides_ && lead > 0 &&
         lead < still_cached_bytes;
}

bool OperandIo::counts_along(const AxisRange& axes) const {
  return stride(axes.last()) >= 0 && is_seamless(axes) &&
         std::all_of(strides_.begin(), strides_.begin() + axes.first,
                     [](std::int64_t stride) { return stride == 0; });
}

bool OperandIo::is_seamless(const AxisRange& axes) const {
  const unsigned outer_axes = (1U << axes.last()) - (1U << axes.first);
  return (seamless_ & outer_axes) == outer_axes;
}

bool OperandIo::is_one_run(const Stack& stack) const {
  return stride(stack.row.axes().last()) == 1 && is_even(stack.row) &&
         (stack.depth == 1 || stride(stack.axis) == stack.row.count());
}

/// Routines work on whole blocks, so a ragged end overruns. Folds may overrun any end.
[[gnu::flatten]] Register OperandIo::in_place(const Stack& stack) const {
  if (item_bytes_ != lane_bytes_ || staging_.size() > 1 || bypasses_cache_) return {};
  const Register lanes = stored(stack);
  if (lanes.data == nullptr) return {};
  const bool fits = overrun_end_ == nullptr ? stack.count() % block_lanes == 0
                                            : overrun_end_ - lanes.data >=
                                                  (stack.count() + 2 * block_lanes) * item_bytes_;
  return fits ? lanes : Register{};
}

bool OperandIo::is_zipped(const Rows& rows) const {
  return staging_.size() == 4 && is_in_memory() && item_bytes_ == lane_bytes_ &&
         within_pack_ == 1 && !is_interleaved_ && is_even(rows);
}

std::byte* OperandIo::address(std::int64_t offset) const {
  return buffer_ + (origin_ + shift_ + offset) * item_bytes_;
}

}  // namespace headroom::backend::cpu
