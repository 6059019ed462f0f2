// The first pairings of a reduction, straight from memory.

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "backend/cpu/folds.hpp"
#include "backend/cpu/routines.hpp"
#include "backend/cpu/simd/targets.hpp"
#include "base/word.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/stored_folds.cpp"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include <hwy/highway.h>

#include "backend/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {
namespace {

constexpr int ways = StoredFolds::ways;

template <class Pair, class Stored, class T>
HWY_INLINE void fold_blocks(const Stored* from, std::int64_t pitch, T* to) {
  for (int lane = 0; lane < block_lanes; lane += lanes_of<T>)
    hn::StoreU(pair_column<Pair, ways>(from + lane, pitch), Tag<T>{}, to + lane);
}

template <class Pair, class Stored, class T = Pair::Lane>
void along(Register memory, int count, std::byte* lanes) {
  const Stored* from = memory.block<Stored>(0);
  for (int first = 0; first < count; first += block_lanes, from += ways * block_lanes) {
    HWY_UNROLL(4)
    for (int at = 0; at < ways * block_lanes; at += stretch)
      prefetch_stretch(from + at, memory.ahead);
    fold_blocks<Pair>(from, block_lanes, reinterpret_cast<T*>(lanes) + first);
  }
}

/// The last block overlaps the one before.
template <class Pair, class Stored, class T = Pair::Lane>
void down(Register memory, std::int64_t pitch, int count, std::byte* lanes) {
  for (int next = 0; next < count; next += block_lanes) {
    const int first = std::min(next, count - block_lanes);
    const Stored* from = memory.block<Stored>(0) + first;
    if (next * sizeof(Stored) % line_bytes == 0) {
      for (int row = ways; row < 2 * ways; ++row)
        prefetch_block(from, row * pitch * std::int64_t{sizeof(Stored)});
    }
    fold_blocks<Pair>(from, pitch, reinterpret_cast<T*>(lanes) + first);
  }
}

/// `load` reads a vector at an address.
template <class Pair, class Stored, class Load>
HWY_INLINE auto fold_column(const Stored* from, std::int64_t pitch, int height, Load load) {
  auto all = load(from);
  for (int row = 1; row < height; ++row) all = Pair::pair(all, load(from + row * pitch));
  return all;
}

template <class Pair, class Stored, class T = Pair::Lane>
void down_patch(const std::byte* memory, const Patch& patch, std::int64_t pitch, int height,
                std::byte* lanes) {
  const SquareTag<T> tag;
  constexpr int side = side_of<T>;
  const auto [count, stride, rows, row_stride, ahead] = patch;
  const int roomy = row_stride > 0 ? patch.rows_with_room(ceil_div(count, side) * side) : 0;
  constexpr std::int64_t item = sizeof(Stored);
  const std::int64_t further = 32 * row_stride * item;
  const auto* from = reinterpret_cast<const Stored*>(memory);
  T* to = reinterpret_cast<T*>(lanes);
  for (int row = 0; row < rows; ++row, from += row_stride, to += count) {
    prefetch(from, further);
    prefetch(from, further + (height - 1) * pitch * item);
    for (int first = 0; first < count; first += side) {
      const auto load = [&](const Stored* at) HWY_ATTR { return load_lanes(tag, at); };
      const auto load_with_care = [&, wanted = std::min(side, count - first)](const Stored* at)
                                      HWY_ATTR {
                                        std::array<Stored, side> copy{};
                                        std::copy_n(at, wanted, copy.begin());
                                        return load_lanes(tag, copy.data());
                                      };
      hn::StoreU(row < roomy ? fold_column<Pair>(from + first, pitch, height, load)
                             : fold_column<Pair>(from + first, pitch, height, load_with_care),
                 tag, to + first);
    }
  }
}

StoredFolds stored_folds(Pairing pairing, Dtype stored) {
  return with_stored_type(stored, [&]<class Stored>(Stored) {
    return with_pair<Lane<Stored>>(pairing, []<class Pair>(Pair) {
      using From = std::conditional_t<sizeof(Stored) < 4, Stored, typename Pair::Lane>;
      return StoredFolds{along<Pair, From>, down<Pair, From>, down_patch<Pair, From>};
    });
  });
}

void provide(Routines& all) { all.stored_folds = stored_folds; }

}  // namespace
}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
HEADROOM_EXPORT_PROVIDER(provide_stored_folds)
#endif
