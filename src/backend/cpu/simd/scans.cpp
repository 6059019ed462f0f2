// Running totals, by Sklansky's tree: the upper half of each span takes the total of the lower.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "backend/cpu/routines.hpp"
#include "backend/cpu/scans.hpp"
#include "backend/cpu/simd/targets.hpp"
#include "base/word.hpp"
#include "ir/arithmetic.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/scans.cpp"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include <hwy/highway.h>

#include "backend/cpu/simd/column_scans-inl.hpp"
#include "backend/cpu/simd/trees-inl.hpp"
#include "backend/cpu/simd/vectors-inl.hpp"

// With a sanitizer's checks in each copy, this file would take over ten minutes to compile.
#if HWY_IS_DEBUG_BUILD
#define HEADROOM_INLINE_IF_RELEASED HWY_NOINLINE
#else
#define HEADROOM_INLINE_IF_RELEASED HWY_INLINE
#endif

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {
namespace {

using ir::Op;

template <class T>
HEADROOM_INLINE_IF_RELEASED Vector<T> last_lane(Vector<T> x) {
  const Tag<hwy::MakeSigned<T>> index_tag;
  return hn::TableLookupLanes(x, hn::IndicesFromVec(Tag<T>{}, hn::Set(index_tag, lanes_of<T> - 1)));
}

template <class T>
using Places = Vector<hwy::MakeSigned<T>>;

/// Scans each of some vectors, whose lanes have their place in a row. The rows follow on from each
/// other. A level goes through all the vectors, since one alone would be a chain of waits.
template <class Pair, int Count, int FirstLevel = 0, class T = Pair::Lane>
HEADROOM_INLINE_IF_RELEASED void scan_each(Vector<T>* vectors, Places<T> place) {
  const Tag<T> tag;
  using Index = hwy::MakeSigned<T>;
  const Tag<Index> index_tag;
  const auto start = hn::Sub(hn::Iota(index_tag, 0), place);
  constexpr int levels = std::countr_zero(unsigned{lanes_of<T>});
  HWY_UNROLL(4)
  for (int level = FirstLevel; level < levels; ++level) {
    const Index half = Index{1} << level;
    const auto is_upper = hn::TestBit(place, hn::Set(index_tag, half));
    const auto end_of_lower =
        hn::Or(hn::And(place, hn::Set(index_tag, -2 * half)), hn::Set(index_tag, half - 1));
    const auto lower =
        hn::IndicesFromVec(tag, hn::IfThenElseZero(is_upper, hn::Add(start, end_of_lower)));
    HWY_UNROLL(16)
    for (int i = 0; i < Count; ++i) {
      const Vector<T> x = vectors[i];
      vectors[i] = hn::IfThenElse(hn::RebindMask(tag, is_upper),
                                  Pair::pair(hn::TableLookupLanes(x, lower), x), x);
    }
  }
}

template <class T>
struct LastLane {
  HWY_INLINE Vector<T> operator()(Vector<T> x) const { return last_lane<T>(x); }
};

/// The lanes in 128 bits, within which shuffles are quick.
template <class T>
constexpr int near_lanes = 16 / sizeof(T);

/// Scans each 128 bits of some vectors apart.
template <class Pair, int Count, class T = Pair::Lane>
HWY_INLINE void scan_near_lanes(Vector<T>* vectors) {
  HWY_UNROLL(16)
  for (int i = 0; i < Count; ++i)
    vectors[i] = hn::OddEven(Pair::pair(hn::DupEven(vectors[i]), vectors[i]), vectors[i]);
  if constexpr (sizeof(T) == 4) {
    const hn::Repartition<double, Tag<T>> pairs;
    HWY_UNROLL(16)
    for (int i = 0; i < Count; ++i) {
      const Vector<T> x = vectors[i];
      vectors[i] =
          hn::BitCast(Tag<T>{}, hn::OddEven(hn::BitCast(pairs, Pair::pair(hn::Broadcast<1>(x), x)),
                                            hn::BitCast(pairs, x)));
    }
  }
}

/// Of one row.
template <class Pair, int Count, class T>
HWY_INLINE void scan_vectors(const T* from, Vector<T>* vectors) {
  HWY_UNROLL(16)
  for (int i = 0; i < Count; ++i) vectors[i] = hn::LoadU(Tag<T>{}, from + i * lanes_of<T>);
  scan_near_lanes<Pair, Count>(vectors);
  scan_each<Pair, Count, std::countr_zero(unsigned{near_lanes<T>})>(
      vectors, hn::Iota(Tag<hwy::MakeSigned<T>>{}, 0));
  pair_halves<Pair, Count>(vectors, LastLane<T>{});
}

/// The same tree, with the first half of the row in the vectors' lower halves and the second in
/// their upper. Only its last level then crosses between those, which is slow.
template <class Pair, int Count, class T>
HWY_INLINE void scan_in_halves(const T* from, Vector<T>* vectors) {
  const Tag<T> tag;
  const hn::Half<Tag<T>> half;
  constexpr int near = near_lanes<T>;
  HWY_UNROLL(16)
  for (int i = 0; i < Count; ++i) {
    vectors[i] = hn::Combine(tag, hn::LoadU(half, from + (Count + i) * near),
                             hn::LoadU(half, from + i * near));
  }
  scan_near_lanes<Pair, Count>(vectors);
  const auto last_of_each = [](Vector<T> x) HWY_ATTR { return hn::Broadcast<near - 1>(x); };
  pair_halves<Pair, Count>(vectors, last_of_each);
  const Vector<T> lower = hn::Combine(tag, hn::LowerHalf(half, last_of_each(vectors[Count - 1])),
                                      hn::Set(half, Pair::identity));
  HWY_UNROLL(16)
  for (int i = 0; i < Count; ++i) vectors[i] = Pair::pair(lower, vectors[i]);
}

/// For rows of which a vector holds at least one.
template <class Pair, class T>
HWY_INLINE void scan_tiny_rows(Register lanes, int count, int rows, T* results) {
  const Tag<T> tag;
  std::array<hwy::MakeSigned<T>, lanes_of<T>> places;
  for (int lane = 0; lane < lanes_of<T>; ++lane) places[lane] = lane % count;
  const Places<T> place = hn::LoadU(Tag<hwy::MakeSigned<T>>{}, places.data());
  const int step = lanes_of<T> / count * count;
  const T* from = lanes.block<T>(0);
  Vector<T> next = hn::LoadU(tag, from);
  for (int first = 0; first < rows * count; first += step) {
    prefetch_block(from + first, lanes.ahead);
    Vector<T> scanned = next;
    scan_each<Pair, 1>(&scanned, place);
    // A load that overlaps an earlier store in its address's low bits would wait for it.
    if (first + step < rows * count) next = hn::LoadU(tag, from + first + step);
    hn::StoreU(scanned, tag, results + first);
  }
}

/// For rows of up to `Lanes`.
template <class Pair, int Lanes, class T>
HWY_INLINE void scan_short_rows(Register lanes, int count, int rows, T* results) {
  constexpr int many = (Lanes + lanes_of<T> - 1) / lanes_of<T>;
  for (int first = 0; first < rows * count; first += count) {
    Vector<T> vectors[many];  // NOLINT(*-c-arrays): std::array's members are compiled for no target
    prefetch_block(lanes.block<T>(0) + first, lanes.ahead);
    scan_vectors<Pair, many>(lanes.block<T>(0) + first, vectors);
    HWY_UNROLL(8)
    for (int i = 0; i < many; ++i)
      hn::StoreU(vectors[i], Tag<T>{}, results + first + i * lanes_of<T>);
  }
}

/// Takes a row from `first` toward `end`, in parts of so many lanes.
template <class Pair, int Lanes, class T>
HWY_INLINE void scan_row_parts(const T* from, std::int32_t ahead, int first, int end, Tree tree,
                               T* to) {
  constexpr int many = Lanes / lanes_of<T>;
  constexpr bool has_halves = lanes_of<T> == 2 * near_lanes<T>;
  T* totals =
      reinterpret_cast<T*>(tree.totals) + std::countr_zero(unsigned{Lanes / stretch}) * lanes_of<T>;
  for (; first < end; first += Lanes) {
    Vector<T> vectors[many];  // NOLINT(*-c-arrays)
    for (int at = 0; at < Lanes; at += stretch) prefetch_stretch(from + first + at, ahead);
    if constexpr (has_halves) {
      scan_in_halves<Pair, many>(from + first, vectors);
    } else {
      scan_vectors<Pair, many>(from + first, vectors);
    }
    join<Pair, many>(Tag<T>{}, vectors, static_cast<unsigned>(tree.rows_before + first) / Lanes,
                     totals, lanes_of<T>, LastLane<T>{});
    HWY_UNROLL(16)
    for (int i = 0; i < many; ++i) {
      if constexpr (has_halves) {
        const hn::Half<Tag<T>> half;
        T* lower = to + first + i * near_lanes<T>;
        hn::StoreU(hn::LowerHalf(half, vectors[i]), half, lower);
        hn::StoreU(hn::UpperHalf(half, vectors[i]), half, lower + Lanes / 2);
      } else {
        hn::StoreU(vectors[i], Tag<T>{}, to + first + i * lanes_of<T>);
      }
    }
  }
}

/// Larger parts make the same tree, and share its branches.
template <class Pair, class T>
HWY_INLINE void scan_row(const T* from, std::int32_t ahead, int count, Tree tree, T* to) {
  constexpr int large = scanned_together * lanes_of<T>;
  int done = 0;
  if constexpr (large > stretch) {
    done = count / large * large;
    scan_row_parts<Pair, large>(from, ahead, 0, done, tree, to);
  }
  scan_row_parts<Pair, stretch>(from, ahead, done, count, tree, to);
}

template <class Pair, class T>
HWY_NOINLINE void scan_rows(Register lanes, int length, int many, T* results) {
  if (length <= lanes_of<T>) return scan_tiny_rows<Pair>(lanes, length, many, results);
  if (length <= block_lanes / 2)
    return scan_short_rows<Pair, block_lanes / 2>(lanes, length, many, results);
  if (length <= block_lanes)
    return scan_short_rows<Pair, block_lanes>(lanes, length, many, results);
  alignas(64) std::array<T, std::bit_width(unsigned{tile_lanes / stretch}) * lanes_of<T>> totals;
  const Tree tree{.totals = reinterpret_cast<std::byte*>(totals.data())};
  for (int first = 0; first < many * length; first += length)
    scan_row<Pair>(lanes.block<T>(0) + first, lanes.ahead, length, tree, results + first);
}

template <class Pair, class T = Pair::Lane>
HWY_NOINLINE void down(Register lanes, int count, int rows, Tree tree, std::byte* bytes) {
  const T* from = lanes.block<T>(0);
  T* to = reinterpret_cast<T*>(bytes);
  if (count == 1 && tree.depth % stretch == 0)
    return scan_row<Pair>(from, lanes.ahead, rows, tree, to);
  if (RowsInVector<T>::suits(count, tree.depth))
    return scan_few_columns<Pair>(from, lanes.ahead, count, rows, tree, to);
  scan_columns<Pair>(from, lanes.ahead, count, rows, tree, to);
}

template <class Pair, class T = Pair::Lane>
void within(Register lanes, int count, int rows, int slabs, std::byte* bytes) {
  T* results = reinterpret_cast<T*>(bytes);
  if (count == 1) return scan_rows<Pair>(lanes, rows, slabs, results);
  if (rows <= scanned_together) return scan_low_slabs<Pair>(lanes, count, rows, slabs, results);
  alignas(64) std::array<T, tile_lanes> totals;
  const Tree tree{.totals = reinterpret_cast<std::byte*>(totals.data())};
  for (int first = 0; first < slabs * rows * count; first += rows * count)
    scan_columns<Pair>(lanes.block<T>(0) + first, lanes.ahead, count, rows, tree, results + first);
}

template <class Pair>
constexpr Scans scans_by{within<Pair>, down<Pair>, onward<Pair>};

Scans scans(ir::Op op, Dtype type) {
  return with_computed_type(type, [&]<class T>(T) {
    using Bits = decltype(ir::wrapping(T{}));
    return op == ir::Op::add ? scans_by<Sum<Bits>> : scans_by<Product<Bits>>;
  });
}

void provide(Routines& all) { all.scans = scans; }

}  // namespace
}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
HEADROOM_EXPORT_PROVIDER(provide_scans)
#endif
