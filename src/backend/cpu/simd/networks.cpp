// A sorting network makes the same comparisons whatever the keys, so each lane can sort its own.

#include <bit>
#include <cstddef>
#include <cstdint>

#include "backend/cpu/routines.hpp"
#include "backend/cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/networks.cpp"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include <hwy/highway.h>

#include "backend/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {
namespace {

/// Puts the lesser of each two keys that are `apart` first, for the keys from `first` to `last`.
template <class Key>
HWY_INLINE void order(Key* first, const Key* last, std::ptrdiff_t apart) {
  const Tag<Key> tag;
  for (; first < last; first += lanes_of<Key>) {
    const Vector<Key> low = hn::Load(tag, first);
    const Vector<Key> high = hn::Load(tag, first + apart);
    hn::Store(hn::Min(low, high), tag, first);
    hn::Store(hn::Max(low, high), tag, first + apart);
  }
}

/// Batcher's merge exchange, which needs no padding. Knuth, volume 3, algorithm 5.2.2M.
template <class Key>
void sort_columns(std::byte* memory, int rows, int columns) {
  auto* keys = reinterpret_cast<Key*>(memory);
  // Every other `run` of rows, from the `first`, meets the rows that are `gap` further on.
  const auto pass = [&](int first, int run, int gap) HWY_ATTR {
    for (int row = first; row + gap < rows; row += 2 * run) {
      const int end = row + run + gap < rows ? row + run : rows - gap;
      order(keys + row * columns, keys + end * columns, gap * columns);
    }
  };
  const auto longest = static_cast<int>(std::bit_floor(static_cast<unsigned>(rows - 1)));
  for (int run = longest; run > 0; run /= 2) {
    pass(0, run, run);
    for (int reach = longest; reach > run; reach /= 2) pass(run, run, reach - run);
  }
}

ColumnSorter column_sorter(Dtype keys) {
  return keys == uint32 ? sort_columns<std::uint32_t> : sort_columns<std::uint64_t>;
}

void provide(Routines& all) { all.column_sorter = column_sorter; }

}  // namespace
}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
HEADROOM_EXPORT_PROVIDER(provide_networks)
#endif
