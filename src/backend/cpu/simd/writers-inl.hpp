// Computing lanes on their way to memory. A write past the cache takes a while to leave the core,
// and arithmetic in the same loop fills that time.

#if defined(HEADROOM_WRITERS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADROOM_WRITERS_INL
#undef HEADROOM_WRITERS_INL
#else
#define HEADROOM_WRITERS_INL
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

#include <hwy/highway.h>

#include "backend/cpu/simd/vectors-inl.hpp"
#include "backend/cpu/tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {

/// Up to a line, in two pieces that may overlap. g++ makes so short a `memcpy` a loop over bytes.
template <std::size_t Piece = line_bytes / 2>
HWY_INLINE void copy_few(const void* from, std::size_t size, void* to) {
  if (size < Piece) {
    if constexpr (Piece > 1) copy_few<Piece / 2>(from, size, to);
    return;
  }
  std::memcpy(to, from, Piece);
  std::memcpy(static_cast<std::byte*>(to) + size - Piece,
              static_cast<const std::byte*>(from) + size - Piece, Piece);
}

/// The lanes that are written together: a block, or a line if that has fewer.
template <class Stored>
inline constexpr int piece_lanes = std::min<int>(block_lanes, line_bytes / sizeof(Stored));

/// Gives `put` the bits of each vector of a piece as it is stored, with its tag and first lane.
template <class F, class Stored, class Put, class... In>
HWY_INLINE void compute_piece(Put put, const In*... from) {
  using Bits = hwy::UnsignedFromSize<sizeof(Stored)>;
  constexpr int piece = piece_lanes<Stored>;
  if constexpr (is_native_half<Stored>) {
    alignas(line_bytes) float lanes[piece];  // NOLINT(*-c-arrays): it stays in registers
#pragma omp simd
    for (int lane = 0; lane < piece; ++lane) lanes[lane] = F{}(from[lane]...);
    const hn::RebindToUnsigned<HalfTag> tag;
    HWY_UNROLL(2)
    for (int lane = 0; lane < piece; lane += lanes_of<float>)
      put(hn::BitCast(tag, hn::DemoteTo(HalfTag{}, hn::Load(Tag<float>{}, lanes + lane))), tag,
          lane);
  } else {
    alignas(line_bytes) Bits bits[piece];  // NOLINT(*-c-arrays)
#pragma omp simd
    for (int lane = 0; lane < piece; ++lane)
      bits[lane] = std::bit_cast<Bits>(to_stored<Stored>(F{}(from[lane]...)));
    const hn::CappedTag<Bits, piece> tag;
    HWY_UNROLL(4)
    for (int lane = 0; lane < piece; lane += int{hn::MaxLanes(tag)})
      put(hn::Load(tag, bits + lane), tag, lane);
  }
}

template <class F, class Stored, class... In, std::size_t... I>
HWY_INLINE void write_lanes(Operands operands, int count, std::byte* memory,
                            std::index_sequence<I...>) {
  using Bits = hwy::UnsignedFromSize<sizeof(Stored)>;
  constexpr int piece = piece_lanes<Stored>;
  const std::array from{operands[I]...};
  auto* to = reinterpret_cast<Bits*>(memory);
  const int head = std::min(
      count, static_cast<int>(-reinterpret_cast<std::uintptr_t>(to) % line_bytes / sizeof(Bits)));
  const int tail = count - (count - head) % int{line_bytes / sizeof(Bits)};

  for (int at = head; at < tail; at += piece) {
    (prefetch(from[I].template block<In>(at), from[I].ahead), ...);
    compute_piece<F, Stored>([&](auto bits, auto tag, int lane)
                                 HWY_ATTR { hn::Stream(bits, tag, to + at + lane); },
                             from[I].template block<In>(at)...);
  }
  // The lines at the ends are shared with other lanes, and go through the cache.
  HWY_UNROLL(1)
  for (int side = 0; side < 2; ++side) {
    const int end = side == 0 ? head : count;
    for (int at = side == 0 ? 0 : tail; at < end; at += piece) {
      const int first = std::max(0, std::min(at, count - piece));
      std::array<Bits, piece> ragged;
      compute_piece<F, Stored>([&](auto bits, auto tag, int lane)
                                   HWY_ATTR { hn::StoreU(bits, tag, &ragged[lane]); },
                               from[I].template block<In>(first)...);
      copy_few(&ragged[at - first], std::min(piece, end - at) * sizeof(Bits), to + at);
    }
  }
}

/// The `Writer` for a function of scalars.
template <class F, class Stored, class... In>
[[gnu::flatten]] void writer(Operands operands, int count, std::byte* memory) {
  write_lanes<F, Stored, In...>(operands, count, memory, std::index_sequence_for<In...>{});
}

}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
