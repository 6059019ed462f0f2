// Copying narrow elements side by side, and leaving them narrow.

#if defined(HEADROOM_DENSE_GATHERING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADROOM_DENSE_GATHERING_INL
#undef HEADROOM_DENSE_GATHERING_INL
#else
#define HEADROOM_DENSE_GATHERING_INL
#endif

#include <array>
#include <cstdint>

#include <hwy/highway.h>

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
  const auto [count, stride, rows, row_stride, ahead] = patch;
  const auto copy = [&](int at, std::int32_t bytes_ahead) HWY_ATTR {
    const hn::CappedTag<Bits, Piece> tag;
    if constexpr (Stride != 0) prefetch(from + at * Stride, bytes_ahead);
    HWY_UNROLL(4)
    for (int i = at; i < at + Piece; i += int{hn::MaxLanes(tag)})
      hn::StoreU(load_along<Stride>(tag, from + i * Stride), tag, to + i);
  };
  for (int row = 0; row < rows; ++row, from += row_stride, to += pitch) {
    for (int at = 0; at < count - Piece; at += Piece) copy(at, ahead);
    copy(count - Piece, ahead);
  }
}

/// For a patch that `has_pixels`. Returns how many it has done, which leaves the last few.
template <class Bits>
HWY_INLINE int shuffle_pixels(const Bits* from, Patch patch, Bits* to) {
  constexpr int bytes = sizeof(Bits);
  constexpr int side = Patch::shuffled_bytes / bytes;
  const hn::FixedTag<std::uint8_t, Patch::shuffled_bytes> tag;
  const int count = patch.count;
  if (patch.rows * count < side) return 0;
  const int together = side / count;
  // What is loaded besides lies toward the later rows.
  const std::int64_t lowest = patch.stride > 0 ? 0 : 1 - count;
  const std::int64_t start = patch.row_stride > 0 ? lowest : lowest + count - side;
  std::array<std::uint8_t, Patch::shuffled_bytes> sources{};
  for (int row = 0, at = 0; row < together; ++row) {
    for (int byte = 0; byte < count * bytes; ++byte) {
      const std::int64_t element = row * patch.row_stride + byte / bytes * patch.stride - start;
      sources[at++] = static_cast<std::uint8_t>(element * bytes + byte % bytes);
    }
  }
  const auto shuffle = hn::LoadU(tag, sources.data());
  int row = 0;
  for (; (patch.rows - row) * count >= side; row += together) {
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
  if (pitch == patch.count && patch.has_pixels(sizeof(Bits))) {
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

}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
