// The loops of nearly every routine: a function of scalars on each lane, which the compiler
// vectorises.

#if defined(HEADROOM_LANEWISE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADROOM_LANEWISE_INL
#undef HEADROOM_LANEWISE_INL
#else
#define HEADROOM_LANEWISE_INL
#endif

#include <array>
#include <cstdint>
#include <utility>

#include <hwy/highway.h>

#include "backend/cpu/tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// An operand's current block. A uniform one stays where it is.
template <class T>
struct Cursor {
  HWY_INLINE Cursor(Register lanes, std::uint32_t first)
      : block(lanes.block<T>(first)), step(block_lanes & lanes.spread), ahead(lanes.ahead) {}

  const T* block;
  std::size_t step;
  std::ptrdiff_t ahead;
};

template <bool Prefetches, class F, class Result, class... In>
HWY_INLINE void compute_run(Result* to, const Result* end, std::ptrdiff_t ahead,
                            Cursor<In>... from) {
  do {
    if constexpr (Prefetches) {
      prefetch_block(to, ahead);
      (prefetch_block(from.block, from.ahead), ...);
    }
#pragma omp simd
    for (int lane = 0; lane < block_lanes; ++lane)
      to[lane] = static_cast<Result>(F{}(from.block[lane]...));
    ((from.block += from.step), ...);
    to += block_lanes;
  } while (to != end);
}

template <class F, class Result, class... In, std::size_t... I>
HWY_INLINE void compute_runs(Operands operands, Blocks blocks, std::index_sequence<I...>) {
  for (const auto [begin, end] : blocks) {
    const Register result = operands[sizeof...(I)];
    auto* to = result.block<Result>(begin);
    if ((result.ahead | ... | operands[I].ahead) != 0) {
      compute_run<true, F>(to, to + (end - begin), result.ahead, Cursor<In>(operands[I], begin)...);
    } else {
      compute_run<false, F>(to, to + (end - begin), 0, Cursor<In>(operands[I], begin)...);
    }
  }
}

template <class F, class Result, class... In>
[[gnu::flatten]] void lanewise(Operands operands, const Active& active) {
  compute_runs<F, Result, In...>(operands, active.blocks, std::index_sequence_for<In...>{});
}

/// A bit for each lane of a vector's mask.
template <class Tag>
HWY_INLINE unsigned bits_of(Tag tag, hn::Mask<Tag> mask) {
  std::array<std::uint8_t, 8> packed{};
  hn::StoreMaskBits(tag, mask, packed.data());
  return packed[0] | packed[1] << 8;
}

template <class F, class... In>
HWY_INLINE void test_run(std::uint16_t* to, const std::uint16_t* end, Cursor<In>... from) {
  const hn::CappedTag<std::int32_t, block_lanes> tag;
  do {
    alignas(64) std::int32_t truths[block_lanes];  // NOLINT(*-c-arrays): it stays in registers
#pragma omp simd
    for (int lane = 0; lane < block_lanes; ++lane) truths[lane] = F{}(from.block[lane]...) ? -1 : 0;
    unsigned found = 0;
    HWY_UNROLL(4)
    for (std::size_t lane = 0; lane < block_lanes; lane += hn::Lanes(tag))
      found |= bits_of(tag, hn::MaskFromVec(hn::Load(tag, truths + lane))) << lane;
    *to = static_cast<std::uint16_t>(found);
    ((from.block += from.step), ...);
  } while (++to != end);
}

template <class F, class... In, std::size_t... I>
HWY_INLINE void test_runs(Operands operands, Blocks blocks, Mask& mask, std::index_sequence<I...>) {
  for (const auto [begin, end] : blocks) {
    test_run<F>(mask.data() + begin / block_lanes, mask.data() + end / block_lanes,
                Cursor<In>(operands[I], begin)...);
  }
}

template <class F, class... In>
[[gnu::flatten]] void lanewise_test(Operands operands, const Active& active, Mask& mask) {
  test_runs<F, In...>(operands, active.blocks, mask, std::index_sequence_for<In...>{});
}

struct Same {
  template <class T>
  T operator()(T x) const {
    return x;
  }
};

}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
