// Loading elements into lanes, however they lie in memory.

#if defined(HEADROOM_GATHERING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADROOM_GATHERING_INL
#undef HEADROOM_GATHERING_INL
#else
#define HEADROOM_GATHERING_INL
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <span>

#include <hwy/highway.h>

#include "backend/cpu/simd/turning-inl.hpp"
#include "backend/cpu/simd/vectors-inl.hpp"
#include "backend/cpu/transfers.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {

/// Shorter rows are not worth a vector loop each.
inline constexpr int short_row = 8;

/// Loads all that lies between the elements too, and shuffles it away. Returns how many it has
/// done. The last is left, since what follows it may not be read.
template <class Stored, class T>
HWY_INLINE int gather_close(const Stored* from, int stride, int count, std::int32_t ahead, T* to) {
  using Index = hwy::MakeSigned<T>;
  constexpr int step = lanes_of<T>;
  const Tag<T> tag;
  const Tag<Index> index_tag;
  Vector<Index> places = hn::Zero(index_tag);
  for (int i = 0; i < stride; ++i) places = hn::Add(places, hn::Iota(index_tag, 0));
  const auto indices = hn::IndicesFromVec(tag, hn::And(places, hn::Set(index_tag, step - 1)));
  int done = 0;
  for (; done + step < count; done += step) {
    Vector<T> lanes = hn::Zero(tag);
    Vector<Index> before = hn::Set(index_tag, -1);
    for (int part = 0; part < stride; ++part, from += step) {
      prefetch(from, ahead);
      lanes = hn::IfThenElse(hn::RebindMask(tag, hn::Lt(before, places)),
                             hn::TableLookupLanes(load_lanes(tag, from), indices), lanes);
      before = hn::Add(before, hn::Set(index_tag, step));
    }
    hn::StoreU(lanes, tag, to + done);
  }
  return done;
}

template <class Stored>
HWY_INLINE void gather_row(const Stored* from, std::int64_t stride, int count, std::int32_t ahead,
                           Lane<Stored>* to) {
  const Tag<Lane<Stored>> tag;
  constexpr int step = lanes_of<Lane<Stored>>;
  int done = 0;
  if (stride == 1) {
    for (; done + stretch <= count; done += stretch) {
      prefetch_stretch(from + done, ahead);
      HWY_UNROLL(4)
      for (int i = 0; i < stretch; i += step)
        hn::StoreU(load_lanes(tag, from + done + i), tag, to + done + i);
    }
    if (done < count) prefetch_stretch(from + done, ahead);
    for (; done + step <= count; done += step)
      hn::StoreU(load_lanes(tag, from + done), tag, to + done);
    if (done < count && done > 0)
      return hn::StoreU(load_lanes(tag, from + count - step), tag, to + count - step);
  } else if (stride == -1 && count >= step) {
    for (; done < count; done += step) {
      const int first = std::min(done, count - step);
      prefetch(from - first, ahead);
      hn::StoreU(hn::Reverse(tag, load_lanes(tag, from - first - (step - 1))), tag, to + first);
    }
  } else if (stride == 2) {
    done = gather_close(from, 2, count, ahead, to);
  } else if (stride > 2 && stride <= std::max(3, step / 2)) {
    done = gather_close(from, static_cast<int>(stride), count, ahead, to);
  }
#pragma GCC unroll 4
  for (int i = done; i < count; ++i) to[i] = load_one(&from[i * stride]);
}

/// For each length of row below a block, the row that each lane is in.
template <class Index>
inline constexpr auto rows_of_lanes = [] {
  std::array<std::array<Index, block_lanes * block_lanes>, block_lanes> all{};
  for (int length = 1; length < block_lanes; ++length) {
    for (int lane = 0; lane < length * block_lanes; ++lane) all[length][lane] = lane / length;
  }
  return all;
}();

/// For neighbours that each fill a short row. Returns how many it has done.
template <class Stored, class T>
HWY_INLINE int repeat_by_shuffles(const Stored* from, int count, int rows, T* to) {
  constexpr int step = lanes_of<T>;
  using Index = hwy::MakeSigned<T>;
  const Tag<T> tag;
  const int whole = rows / step * step;
  for (int part = 0; part < count; ++part) {
    const auto indices =
        hn::IndicesFromVec(tag, hn::LoadU(Tag<Index>{}, &rows_of_lanes<Index>[count][part * step]));
    for (int row = 0; row < whole; row += step)
      hn::StoreU(hn::TableLookupLanes(load_lanes(tag, from + row), indices), tag,
                 to + row * count + part * step);
  }
  return whole;
}

/// For rows that each have one value.
template <class Stored, class T>
HWY_INLINE void repeat(const Stored* from, Patch patch, T* to, int pitch) {
  const Tag<T> tag;
  const bool shuffles = patch.count < block_lanes && patch.row_stride == 1 && pitch == patch.count;
  for (int row = shuffles ? repeat_by_shuffles(from, patch.count, patch.rows, to) : 0;
       row < patch.rows; ++row) {
    const Vector<T> value = hn::Set(tag, load_one(&from[row * patch.row_stride]));
    for (int first = 0; first < patch.count; first += block_lanes) {
      HWY_UNROLL(8)
      for (int i = 0; i < block_lanes; i += lanes_of<T>)
        hn::StoreU(value, tag, to + row * pitch + first + i);
    }
  }
}

/// For whole repeats of a pattern whose elements lie close together in any order, like the pixels
/// of a mirrored image. Each vector of lanes comes from two in memory. Returns how many repeats it
/// has done, which leaves the last few, since what follows them may not be read.
template <class Stored, class T>
HWY_NOINLINE int gather_by_shuffles(const Stored* from, const Pattern& pattern, int repeats,
                                    T* to) {
  using Index = hwy::MakeSigned<T>;
  constexpr int lanes = lanes_of<T>;
  const Tag<T> tag;
  const Tag<Index> index_tag;
  const std::int64_t step = pattern.step;
  const auto period = static_cast<int>(pattern.offsets.size());
  if (step == 0 || repeats * period < 8 * block_lanes) return 0;
  const int together = std::max(1, lanes / period);
  const auto reached =
      static_cast<int>(std::max<std::int64_t>(together, 2 * lanes / std::abs(step) + 2));
  std::array<std::int64_t, Pattern::longest> offsets;
  for (int i = 0, repeat = 0; repeat < together; ++repeat) {
    for (const std::int64_t offset : pattern.offsets) offsets[i++] = offset + repeat * step;
  }

  int done = 0;
  // The last part goes first, since it spills into the next repeat.
  for (int first = (period - 1) / lanes * lanes; first >= 0; first -= lanes) {
    const std::span part =
        std::span(offsets).subspan(first, std::min(lanes, together * period - first));
    const auto [least, greatest] = std::ranges::minmax(part);
    if (greatest - least >= 2 * lanes) return 0;
    // What is loaded besides lies toward the later repeats.
    const std::int64_t start = step > 0 ? least : greatest + 1 - 2 * lanes;
    std::array<Index, lanes> places{};
    for (std::size_t i = 0; i < part.size(); ++i) places[i] = static_cast<Index>(part[i] - start);
    const Vector<Index> all = hn::LoadU(index_tag, places.data());
    const auto is_low = hn::RebindMask(tag, hn::Lt(all, hn::Set(index_tag, lanes)));
    const auto indices = hn::IndicesFromVec(tag, hn::And(all, hn::Set(index_tag, lanes - 1)));
    const std::int32_t ahead = pattern.ahead;
    for (done = 0; done + reached <= repeats; done += together) {
      const Stored* low = from + done * step + start;
      prefetch(low, ahead);
      hn::StoreU(hn::IfThenElse(is_low, hn::TableLookupLanes(load_lanes(tag, low), indices),
                                hn::TableLookupLanes(load_lanes(tag, low + lanes), indices)),
                 tag, to + done * period + first);
    }
  }
  return done;
}

/// Copies the first `period` lanes over the rest.
template <class T>
HWY_INLINE void replicate(T* lanes, int period, int count) {
  for (int done = period; done < count; done *= 2)
    std::memcpy(lanes + done, lanes, sizeof(T) * std::min(done, count - done));
}

/// Down the rows from `first` on, so that the inner loop is long.
template <class Stored, class T>
HWY_INLINE void gather_singly(const Stored* from, Patch patch, std::int64_t first, T* to,
                              int pitch) {
  for (int i = 0; i < patch.count; ++i) {
#pragma GCC unroll 4
    for (std::int64_t row = first; row < patch.rows; ++row)
      to[row * pitch + i] = load_one(&from[row * patch.row_stride + i * patch.stride]);
  }
}

template <class Stored>
[[gnu::flatten]] void gather(const std::byte* memory, const Patch& patch, std::byte* lanes,
                             int pitch) {
  using T = Lane<Stored>;
  const auto* from = reinterpret_cast<const Stored*>(memory);
  auto* to = reinterpret_cast<T*>(lanes);
  const auto [count, stride, rows, row_stride, ahead] = patch;
  const bool are_close = row_stride != 0 && row_stride != 1 && std::abs(row_stride) < block_lanes;
  if (count < short_row && pitch == count && rows > block_lanes && are_close) {
    std::array<std::int64_t, short_row> offsets;
    for (int i = 0; i < count; ++i) offsets[i] = i * stride;
    const Pattern pattern{
        .offsets = std::span(offsets).first(count), .step = row_stride, .ahead = ahead};
    if (const int done = gather_by_shuffles(from, pattern, rows, to); done > 0)
      return gather_singly(from, patch, done, to, pitch);
  }
  if (stride == 0) return repeat(from, patch, to, pitch);
  if (row_stride == 1 && stride != 1 && rows >= turned_rows<T>)
    return turn_patch(from, patch, to, pitch);
  if (rows > 1 && row_stride == 0 && pitch == count) {
    gather_row(from, stride, count, 0, to);
    return replicate(to, count, rows * count);
  }
  std::int64_t row = 0;
  if (stride == 1 && count < side_of<T> && row_stride > 0) {
    // A whole vector for each short row, for as long as that stays within the patch.
    const bool are_apart = row_stride * std::int64_t{sizeof(Stored)} >= line_bytes;
    for (const int roomy = patch.rows_with_room(side_of<T>); row < roomy; ++row) {
      if (are_apart) prefetch(from + row * row_stride, 2 * line_bytes);
      hn::StoreU(load_lanes(SquareTag<T>{}, from + row * row_stride), SquareTag<T>{},
                 to + row * pitch);
    }
  }
  if (stride == 1 && count >= side_of<T> && count <= 2 * side_of<T>) {
    // Two vectors that overlap.
    for (const int rest = count - side_of<T>; row < rows; ++row, from += row_stride, to += pitch) {
      prefetch(from, ahead);
      hn::StoreU(load_lanes(SquareTag<T>{}, from), SquareTag<T>{}, to);
      hn::StoreU(load_lanes(SquareTag<T>{}, from + rest), SquareTag<T>{}, to + rest);
    }
    return;
  }
  if (count >= short_row) {
    for (; row < rows; ++row)
      gather_row(from + row * row_stride, stride, count, ahead, to + row * pitch);
    return;
  }
  gather_singly(from, patch, row, to, pitch);
}

template <class Stored>
void gather_pattern(const std::byte* memory, const Pattern& pattern, int count, std::byte* lanes) {
  const auto* from = reinterpret_cast<const Stored*>(memory);
  auto* to = reinterpret_cast<Lane<Stored>*>(lanes);
  const auto [offsets, step, phase, ahead] = pattern;
  const auto period = static_cast<int>(offsets.size());
  int done = std::min(count, period - phase);
  for (int i = 0; i < done; ++i) to[i] = load_one(&from[offsets[phase + i]]);
  if (done == count) return;
  if (step == 0 && count >= period) {
    for (int i = 0; i < phase; ++i) to[done + i] = load_one(&from[offsets[i]]);
    return replicate(to, period, count);
  }
  const int shuffled = gather_by_shuffles(from + step, pattern, (count - done) / period, to + done);
  done += shuffled * period;
  const int whole = (count - done) / period;
  for (int i = 0; i < period; ++i) {
    // Down the repeats, which are many, so that the loop is long.
    const int repeats = whole + (done + whole * period + i < count ? 1 : 0);
#pragma GCC unroll 4
    for (std::int64_t repeat = 0; repeat < repeats; ++repeat)
      to[done + repeat * period + i] = load_one(&from[offsets[i] + (1 + shuffled + repeat) * step]);
    // A share of the next tile.
    for (int at = i * line_bytes;
         shuffled == 0 && step > 0 && step <= period && at < count * int{sizeof(Stored)};
         at += period * line_bytes)
      prefetch(memory, std::ptrdiff_t{ahead} + at);
  }
}

template <class Stored, class T = Lane<Stored>>
[[gnu::flatten]] void gather_rows(const std::byte* table, const ShortRows& rows, std::byte* lanes) {
  const auto* from = reinterpret_cast<const Stored*>(table);
  auto* to = reinterpret_cast<T*>(lanes);
  const auto [starts, count, ahead, table_size] = rows;
  for (const std::int64_t& start : starts) {
    const Stored* later = from + (&start)[ahead];
    for (int at = 0; at < count - 1; at += line_bytes / sizeof(Stored)) prefetch(later + at, 0);
    prefetch(later + count - 1, 0);
    if (start + count + side_of<T> <= table_size) {
      for (int at = 0; at < count; at += side_of<T>)
        hn::StoreU(load_lanes(SquareTag<T>{}, from + start + at), SquareTag<T>{}, to + at);
    } else {
      for (int at = 0; at < count; ++at) to[at] = static_cast<T>(load_one(&from[start + at]));
    }
    to += count;
  }
}

}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
