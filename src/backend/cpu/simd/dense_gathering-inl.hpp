// Copying narrow elements side by side, and leaving them narrow.

#if defined(HEADROOM_DENSE_GATHERING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADROOM_DENSE_GATHERING_INL
#undef HEADROOM_DENSE_GATHERING_INL
#else
#define HEADROOM_DENSE_GATHERING_INL
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>

#include <hwy/highway.h>

#include "backend/cpu/simd/gathering-inl.hpp"
#include "backend/cpu/simd/turning-inl.hpp"
#include "backend/cpu/simd/vectors-inl.hpp"
#include "backend/cpu/transfers.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {

/// Highway cannot reverse single bytes, so they go in pairs, which then swap.
template <class D>
HWY_INLINE hn::Vec<D> reversed(D tag, hn::Vec<D> elements) {
  if constexpr (sizeof(hn::TFromD<D>) > 1) {
    return hn::Reverse(tag, elements);
  } else {
    const hn::Repartition<std::uint16_t, D> pair_tag;
    const auto pairs = hn::Reverse(pair_tag, hn::BitCast(pair_tag, elements));
    return hn::BitCast(tag, hn::Or(hn::ShiftLeft<8>(pairs), hn::ShiftRight<8>(pairs)));
  }
}

/// A vector of the elements that start here, and lie `Stride` apart.
template <int Stride, class D>
HWY_INLINE hn::Vec<D> load_along(D tag, const hn::TFromD<D>* first) {
  if constexpr (Stride == 0) {
    return hn::Set(tag, *first);
  } else if constexpr (Stride == 1 || hn::MaxLanes(D{}) == 1) {
    return hn::LoadU(tag, first);
  } else {
    return reversed(tag, hn::LoadU(tag, first + 1 - hn::MaxLanes(tag)));
  }
}

/// In pieces of which a row's last may overlap.
template <int Stride, class Bits, int Piece = line_bytes / sizeof(Bits)>
void copy_rows(const Bits* from, const Patch& patch, Bits* to, int pitch) {
  if constexpr (Piece > 1) {
    if (patch.count < Piece) return copy_rows<Stride, Bits, Piece / 2>(from, patch, to, pitch);
  }
  const auto [count, stride, rows, row_stride, unused] = patch;
  const std::int32_t ahead = patch.ahead;
  const auto copy = [&](int at) HWY_ATTR {
    const hn::CappedTag<Bits, Piece> tag;
    if constexpr (Stride != 0) prefetch(from + at * Stride, ahead);
    HWY_UNROLL(4)
    for (int i = at; i < at + Piece; i += int{hn::MaxLanes(tag)})
      hn::StoreU(load_along<Stride>(tag, from + i * Stride), tag, to + i);
  };
  for (int row = 0; row < rows; ++row, from += row_stride, to += pitch) {
    for (int at = 0; at < count - Piece; at += Piece) copy(at);
    copy(count - Piece);
  }
}

/// For a patch that `has_pixels`, and is not one row repeated. Returns how many it has done, which
/// leaves the last few.
template <class Bits>
HWY_INLINE int shuffle_pixels(const Bits* from, Patch patch, Bits* to) {
  constexpr int bytes = sizeof(Bits);
  constexpr int side = Patch::shuffled_bytes / bytes;
  const hn::FixedTag<std::uint8_t, Patch::shuffled_bytes> tag;
  const int count = patch.count;
  const auto pace = static_cast<int>(std::abs(patch.row_stride));
  const int width = patch.stride == 0 ? 1 : count;
  const int fewest_rows = std::max(ceil_div(side, count), 1 + ceil_div(side - width, pace));
  if (patch.rows < fewest_rows) return 0;
  const int together = std::min(side / count, 1 + (side - width) / pace);
  // What is loaded besides lies toward the later rows.
  const std::int64_t lowest = patch.stride < 0 ? 1 - count : 0;
  const std::int64_t start = patch.row_stride > 0 ? lowest : lowest + width - side;
  std::array<std::uint8_t, Patch::shuffled_bytes> sources{};
  for (int row = 0, at = 0; row < together; ++row) {
    for (int byte = 0; byte < count * bytes; ++byte) {
      const std::int64_t element = row * patch.row_stride + byte / bytes * patch.stride - start;
      sources[at++] = static_cast<std::uint8_t>(element * bytes + byte % bytes);
    }
  }
  const auto shuffle = hn::LoadU(tag, sources.data());
  int row = 0;
  for (; row + fewest_rows <= patch.rows; row += together) {
    const auto* low = reinterpret_cast<const std::uint8_t*>(from + row * patch.row_stride + start);
    prefetch(low, patch.ahead);
    hn::StoreU(hn::TableLookupBytes(hn::LoadU(tag, low), shuffle), tag,
               reinterpret_cast<std::uint8_t*>(to + row * count));
  }
  return row;
}

template <class Bits>
void gather_densely(const std::byte* memory, const Patch& patch, std::byte* lanes, int pitch) {
  const auto* from = reinterpret_cast<const Bits*>(memory);
  auto* to = reinterpret_cast<Bits*>(lanes);
  Patch rest = patch;
  const bool are_joined = pitch == patch.count && patch.rows > 1;
  if (are_joined && patch.row_stride == 0) {
    gather_densely<Bits>(memory, {patch.count, patch.stride}, lanes, pitch);
    return replicate(to, pitch, patch.rows * pitch);
  }
  if (are_joined && patch.has_pixels(sizeof(Bits))) {
    const int done = shuffle_pixels(from, patch, to);
    if (done == patch.rows) return;
    from += done * patch.row_stride;
    to += done * pitch;
    rest.rows -= done;
  }
  switch (patch.stride) {
    case 1: return copy_rows<1>(from, rest, to, pitch);
    case 0: return copy_rows<0>(from, rest, to, pitch);
    case -1: return copy_rows<-1>(from, rest, to, pitch);
    default:
      for (int row = 0; row < rest.rows; ++row, from += rest.row_stride, to += pitch) {
        for (int i = 0; i < rest.count; ++i) to[i] = from[i * rest.stride];
      }
  }
}

/// The last columns go first, since each row of them spills into the next.
template <class D, class Bits>
HWY_INLINE void turn_backwards(D tag, const Bits* from, Patch patch, Bits* to) {
  constexpr int side = hn::MaxLanes(D{});
  const auto [count, stride, rows, row_stride, ahead] = patch;
  for (int top = 0; top < rows; top += turned_rows<Bits>) {
    for (int left = (count - 1) / side * side; left >= 0; left -= side) {
      turn_vectors(tag, from + top, Evenly{stride} + left, count - 1 - left, to + left,
                   Evenly{count} + top, rows - top);
    }
  }
}

template <class Bits>
[[gnu::flatten]] void turn_densely(const std::byte* memory, const Patch& patch, std::byte* lanes) {
  // As much as it holds, which is right for planes that follow on from each other.
  for (std::size_t at = 0; at < patch.count * patch.rows * sizeof(Bits); at += line_bytes)
    prefetch(memory, patch.ahead + static_cast<std::ptrdiff_t>(at));
  if (turn_few<Bits>(memory, patch, lanes, patch.count)) return;
  const auto* from = reinterpret_cast<const Bits*>(memory);
  auto* to = reinterpret_cast<Bits*>(lanes);
  if (patch.count > turned_rows<Bits>) return turn_backwards(SquareTag<Bits>{}, from, patch, to);
  turn_backwards(hn::CappedTag<Bits, turned_rows<Bits>>{}, from, patch, to);
}

}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
