// The levels of a scan's tree that lie above single vectors.

#if defined(HEADROOM_TREES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADROOM_TREES_INL
#undef HEADROOM_TREES_INL
#else
#define HEADROOM_TREES_INL
#endif

#include <bit>
#include <cstddef>

#include <hwy/highway.h>

#include "backend/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {

/// Takes part `number` of a tree through the levels above it. It must `add` the total of the lower
/// half wherever it is in the upper, and `keep` its own at the first level where it is not.
template <class Add, class Keep>
HWY_INLINE void climb(unsigned number, Add add, Keep keep) {
  const int ended = std::countr_one(number);
  for (int level = 0; level < ended; ++level) add(level);
  keep(ended);
  for (unsigned above = number & (number + 1); above != 0; above &= above - 1)
    add(std::countr_zero(above));
}

/// The levels of the tree among some vectors that follow each other in the scan.
template <class Pair, int Count, class V, class Total>
HWY_INLINE void pair_halves(V* part, Total total_of) {
  HWY_UNROLL(4)
  for (int half = 1; half < Count; half *= 2) {
    HWY_UNROLL(16)
    for (int i = 0; i < Count; ++i) {
      if ((i & half) != 0) part[i] = Pair::pair(total_of(part[(i & -half) - 1]), part[i]);
    }
  }
}

/// Climbs with vectors that follow each other in the scan. `totals` has a vector for each level,
/// every `pitch` lanes, which is the `total_of` a last vector.
template <class Pair, int Count, class D, class T, class Total>
HWY_INLINE void join(D tag, hn::Vec<D>* part, unsigned number, T* totals, std::ptrdiff_t pitch,
                     Total total_of) {
  const auto add = [&](int level) HWY_ATTR {
    const hn::Vec<D> lower = hn::LoadU(tag, totals + level * pitch);
    HWY_UNROLL(16)
    for (int i = 0; i < Count; ++i) part[i] = Pair::pair(lower, part[i]);
  };
  climb(number, add, [&](int level) HWY_ATTR {
    hn::StoreU(total_of(part[Count - 1]), tag, totals + level * pitch);
  });
}

}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
