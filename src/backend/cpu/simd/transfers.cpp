// Moving elements between memory and lanes.

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "backend/cpu/routines.hpp"
#include "backend/cpu/simd/targets.hpp"
#include "backend/cpu/transfers.hpp"
#include "base/word.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/transfers.cpp"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "backend/cpu/simd/dense_gathering-inl.hpp"
#include "backend/cpu/simd/gathering-inl.hpp"
#include "backend/cpu/simd/lanewise-inl.hpp"
#include "backend/cpu/simd/turning-inl.hpp"
#include "backend/cpu/simd/vectors-inl.hpp"
#include "backend/cpu/simd/writers-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {
namespace {

/// Copies `size` bytes to each of the rows, in pieces of which the last may overlap.
template <class Bits, std::size_t Piece = 32>
HWY_INLINE void copy_down(const Bits* from, std::size_t size, const Turn& turn, std::int32_t ahead,
                          Bits* to) {
  if constexpr (Piece > sizeof(Bits)) {
    if (size < Piece) return copy_down<Bits, Piece / 2>(from, size, turn, ahead, to);
  }
  const std::int64_t step = turn.step;
  for (const std::int64_t row : turn.rows) {
    const auto* source = reinterpret_cast<const std::byte*>(from);
    auto* target = reinterpret_cast<std::byte*>(to + row);
    prefetch(source, ahead);
    for (std::size_t at = 0; at < size - Piece; at += Piece)
      std::memcpy(target + at, source + at, Piece);
    std::memcpy(target + size - Piece, source + size - Piece, Piece);
    from += step;
  }
}

/// The same in one piece, and a few rows to each prefetch.
template <std::size_t Piece, class Bits>
HWY_INLINE void copy_pieces_down(const Bits* from, const Turn& turn, std::int32_t ahead, Bits* to) {
  constexpr std::size_t together = std::min<std::size_t>(8, line_bytes / Piece);
  const auto [columns, rows, step, usually_ahead, last_fetching, may_overread] = turn;
  std::size_t row = 0;
  for (; row + together <= rows.size(); row += together) {
    prefetch(from + row * step, ahead);
    HWY_UNROLL(8)
    for (std::size_t i = row; i < row + together; ++i)
      std::memcpy(to + rows[i], from + i * step, Piece);
  }
  for (; row < rows.size(); ++row) std::memcpy(to + rows[row], from + row * step, Piece);
}

/// For columns that come in runs of neighbours, like the channels of a pixel.
template <class Bits>
HWY_INLINE void turn_pixels(const Bits* from, const Turn& turn, Bits* to) {
  const std::span columns = turn.columns;
  for (std::size_t first = 0, end = 1; first < columns.size(); first = end++) {
    while (end < columns.size() && columns[end] == columns[end - 1] + 1) ++end;
    const Bits* top = from + columns[first];
    const std::size_t size = (end - first) * sizeof(Bits);
    const std::int32_t ahead = columns[first] <= turn.last_fetching ? turn.ahead : 0;
    // What a piece spills, the next runs overwrite.
    constexpr std::size_t largest_piece = 16;
    const bool may_spill =
        turn.may_overread && (columns.size() - first) * sizeof(Bits) >= largest_piece;
    if (!may_spill || size > largest_piece) {
      copy_down(top, size, turn, ahead, to + first);
    } else if (size <= 4) {
      copy_pieces_down<4>(top, turn, ahead, to + first);
    } else if (size <= 8) {
      copy_pieces_down<8>(top, turn, ahead, to + first);
    } else {
      copy_pieces_down<largest_piece>(top, turn, ahead, to + first);
    }
  }
}

template <class Bits>
[[gnu::flatten]] void turn(const std::byte* memory, const Turn& turn, std::byte* elements) {
  const auto* from = reinterpret_cast<const Bits*>(memory);
  auto* to = reinterpret_cast<Bits*>(elements);
  const auto [columns, rows, step, ahead, last_fetching, may_overread] = turn;
  const auto count = static_cast<int>(columns.size());
  if (step > 1) return turn_pixels(from, turn, to);
  if (step == 1 && rows.size() >= turned_rows<Bits>) {
    const auto turn_in = [&](auto tag) HWY_ATTR {
      turn_all(tag, from, turn.columns.data(), count, to, turn.rows.data(),
               static_cast<int>(turn.rows.size()), turn.ahead, turn.last_fetching);
    };
    // Among few columns, much of the last vector would repeat the one before.
    const hn::ScalableTag<Bits> widest;
    return columns.size() >= 4 * hn::MaxLanes(widest) ? turn_in(widest)
                                                      : turn_in(SquareTag<Bits>{});
  }
  if constexpr (sizeof(Bits) < 4) {
    if (step == 1 && may_overread && count >= side_of<Bits>) return turn_low(from, turn, to);
  }
  for (const std::int64_t row : rows) {
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) to[row + i] = from[columns[i]];
    from += step;
  }
}

template <class Stored>
HWY_INLINE void scatter_stretch(const Lane<Stored>* from, Stored* to) {
  if constexpr (is_native_half<Stored>) {
    HWY_UNROLL(4)
    for (int i = 0; i < stretch; i += lanes_of<float>)
      store_halves(hn::LoadU(Tag<float>{}, from + i), to + i);
  } else {
#pragma omp simd
    for (int i = 0; i < stretch; ++i) to[i] = to_stored<Stored>(from[i]);
  }
}

template <class Stored>
HWY_INLINE void scatter_row(const Lane<Stored>* from, int count, Stored* to, std::int64_t stride,
                            std::int32_t ahead) {
  if (stride == 1 && count >= stretch) {
    for (int at = 0; at < count; at += stretch) {
      const int first = std::min(at, count - stretch);
      prefetch_stretch(to + at, ahead);
      scatter_stretch(from + first, to + first);
    }
    return;
  }
#pragma GCC unroll 4
  for (int i = 0; i < count; ++i) to[i * stride] = to_stored<Stored>(from[i]);
}

template <class Stored>
[[gnu::flatten]] void scatter(const std::byte* lanes, const Patch& patch, std::byte* memory) {
  const auto* from = reinterpret_cast<const Lane<Stored>*>(lanes);
  auto* to = reinterpret_cast<Stored*>(memory);
  const auto [count, stride, rows, row_stride, ahead] = patch;
  if (count >= short_row) {
    for (std::int64_t row = 0; row < rows; ++row)
      scatter_row(from + row * count, count, to + row * row_stride, stride, ahead);
    return;
  }
  for (int i = 0; i < count; ++i) {
#pragma GCC unroll 4
    for (std::int64_t row = 0; row < rows; ++row)
      to[row * row_stride + i * stride] = to_stored<Stored>(from[row * count + i]);
  }
}

template <class T>
void unzip(const std::byte* memory, int count, const Register* elements) {
  const Tag<T> tag;
  constexpr int step = lanes_of<T>;
  const auto* from = reinterpret_cast<const T*>(memory);
  const std::array to{elements[0].block<T>(0), elements[1].block<T>(0), elements[2].block<T>(0),
                      elements[3].block<T>(0)};
  int at = 0;
  for (Vector<T> a, b, c, d; at + step <= count; at += step) {
    hn::LoadInterleaved4(tag, from + 4 * at, a, b, c, d);
    hn::StoreU(a, tag, to[0] + at);
    hn::StoreU(b, tag, to[1] + at);
    hn::StoreU(c, tag, to[2] + at);
    hn::StoreU(d, tag, to[3] + at);
  }
  for (int i = 4 * at; i < 4 * count; ++i) hwy::CopyBytes<sizeof(T)>(from + i, to[i % 4] + i / 4);
}

template <class T>
void zip(const Register* elements, int count, std::byte* memory) {
  const Tag<T> tag;
  constexpr int step = lanes_of<T>;
  const std::array from{elements[0].block<T>(0), elements[1].block<T>(0), elements[2].block<T>(0),
                        elements[3].block<T>(0)};
  auto* to = reinterpret_cast<T*>(memory);
  int at = 0;
  for (; at + step <= count; at += step) {
    hn::StoreInterleaved4(hn::LoadU(tag, from[0] + at), hn::LoadU(tag, from[1] + at),
                          hn::LoadU(tag, from[2] + at), hn::LoadU(tag, from[3] + at), tag,
                          to + 4 * at);
  }
  for (int i = 4 * at; i < 4 * count; ++i) hwy::CopyBytes<sizeof(T)>(from[i % 4] + i / 4, to + i);
}

Transfers transfers(Dtype type) {
  return with_stored_type(type, []<class T>(T) -> Transfers {
    using Bits = hwy::UnsignedFromSize<sizeof(T)>;
    // Elements as wide as their lanes are only moved.
    using Stored = std::conditional_t<(sizeof(T) < 4), T, Bits>;
    Transfers all{.gather = gather<Stored>,
                  .scatter = scatter<Stored>,
                  .write = writer<Same, Stored, Lane<Stored>>,
                  .turn = turn<Bits>,
                  .turned_columns = hn::MaxLanes(hn::ScalableTag<Bits>{}),
                  .turn_few = turn_few<Bits>,
                  .gather_pattern = gather_pattern<Stored>,
                  .gather_rows = gather_rows<Stored>};
    if constexpr (sizeof(T) >= 4) {
      all.unzip = unzip<Bits>;
      all.zip = zip<Bits>;
    } else {
      all.gather_densely = gather_densely<Bits>;
      all.turn_densely = turn_densely<Bits>;
      all.gather_rows_densely = gather_rows<Bits, Bits>;
    }
    return all;
  });
}

template <class T>
void count_from(std::int64_t first, const Patch& patch, T* lanes) {
  const Tag<T> tag;
  constexpr int step = lanes_of<T>;
  const auto [count, stride, rows, row_stride, ahead] = patch;
  std::array<T, step> offsets;
  for (int lane = 0; lane < step; ++lane) offsets[lane] = static_cast<T>(lane * stride);
  // Short rows would each fill little of a vector, so most are made from those a period before.
  constexpr int period = 4 * step;
  const int direct_rows = count < block_lanes ? std::min(rows, period) : rows;
  for (std::int64_t row = 0; row < direct_rows; ++row, lanes += count) {
    auto next = hn::Add(hn::LoadU(tag, offsets.data()),
                        hn::Set(tag, static_cast<T>(first + row * row_stride)));
    HWY_UNROLL(4)
    for (int lane = 0; lane < count; lane += step) {
      hn::StoreU(next, tag, lanes + lane);
      next = hn::Add(next, hn::Set(tag, static_cast<T>(step * stride)));
    }
  }
  const auto onward = hn::Set(tag, static_cast<T>(period * row_stride));
  for (int lane = 0; lane < (rows - direct_rows) * count; lane += step)
    hn::StoreU(hn::Add(hn::LoadU(tag, lanes + lane - period * count), onward), tag, lanes + lane);
}

void write_past_cache(const std::byte* bytes, std::size_t size, std::byte* memory) {
  const hn::ScalableTag<std::uint8_t> tag;
  const auto* from = reinterpret_cast<const std::uint8_t*>(bytes);
  auto* to = reinterpret_cast<std::uint8_t*>(memory);
  const std::size_t head = std::min(size, -reinterpret_cast<std::uintptr_t>(to) % line_bytes);
  const std::size_t tail = size - (size - head) % line_bytes;
  for (std::size_t at = head; at < tail; at += hn::Lanes(tag))
    hn::Stream(hn::LoadU(tag, from + at), tag, to + at);
  copy_few(from, head, to);
  copy_few(from + tail, size - tail, to + tail);
}

void provide(Routines& all) {
  all.write_past_cache = write_past_cache;
  all.count_from = count_from<std::int64_t>;
  all.count_narrow_from = count_from<std::uint32_t>;
  all.flush_writes = hwy::FlushStream;
  all.transfers = transfers;
}

}  // namespace
}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
HEADROOM_EXPORT_PROVIDER(provide_transfers)
#endif
