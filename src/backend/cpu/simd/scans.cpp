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

/// The rows of some columns that go down a tree together, in registers.
constexpr int scanned_together = 8;

template <class T>
HEADROOM_INLINE_IF_RELEASED Vector<T> last_lane(Vector<T> x) {
  const Tag<hwy::MakeSigned<T>> index_tag;
  return hn::TableLookupLanes(x, hn::IndicesFromVec(Tag<T>{}, hn::Set(index_tag, lanes_of<T> - 1)));
}

template <class T>
using Places = Vector<hwy::MakeSigned<T>>;

/// Each lane has its place in a row, and the rows follow on from each other.
template <class Pair, int FirstLevel = 0, class T = Pair::Lane>
HEADROOM_INLINE_IF_RELEASED Vector<T> scan_vector(Vector<T> x, Places<T> place) {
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
    const auto source = hn::IfThenElseZero(is_upper, hn::Add(start, end_of_lower));
    const Vector<T> lower = hn::TableLookupLanes(x, hn::IndicesFromVec(tag, source));
    x = hn::IfThenElse(hn::RebindMask(tag, is_upper), Pair::pair(lower, x), x);
  }
  return x;
}

/// The same for one row, where the first levels need only the quick shuffles within 128 bits.
template <class Pair, class T = Pair::Lane>
HWY_INLINE Vector<T> scan_whole_vector(Vector<T> x) {
  const Tag<hwy::MakeSigned<T>> index_tag;
  const Places<T> place = hn::Iota(index_tag, 0);
  x = hn::OddEven(Pair::pair(hn::DupEven(x), x), x);
  if constexpr (sizeof(T) == 4) {
    const auto is_upper = hn::RebindMask(Tag<T>{}, hn::TestBit(place, hn::Set(index_tag, 2)));
    x = hn::IfThenElse(is_upper, Pair::pair(hn::Broadcast<1>(x), x), x);
  }
  constexpr int levels_done = sizeof(T) == 4 ? 2 : 1;
  return scan_vector<Pair, levels_done>(x, place);
}

template <class Pair, int Count, class T>
HWY_INLINE void scan_vectors(const T* from, Vector<T>* vectors) {
  if constexpr (Count == 1) {
    *vectors = scan_whole_vector<Pair>(hn::LoadU(Tag<T>{}, from));
  } else {
    scan_vectors<Pair, Count / 2>(from, vectors);
    scan_vectors<Pair, Count / 2>(from + Count / 2 * lanes_of<T>, vectors + Count / 2);
    const Vector<T> lower = last_lane<T>(vectors[Count / 2 - 1]);
    HWY_UNROLL(8)
    for (int i = Count / 2; i < Count; ++i) vectors[i] = Pair::pair(lower, vectors[i]);
  }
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
    const Vector<T> scanned = scan_vector<Pair>(next, place);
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

template <class Pair, class T>
HWY_INLINE void scan_row(const T* from, std::uint32_t ahead, int count, Tree tree, T* to) {
  constexpr int many = stretch / lanes_of<T>;
  for (int first = 0; first < count; first += stretch) {
    Vector<T> vectors[many];  // NOLINT(*-c-arrays)
    prefetch_stretch(from + first, ahead);
    scan_vectors<Pair, many>(from + first, vectors);
    join<Pair, many>(Tag<T>{}, vectors, static_cast<unsigned>(tree.rows_before + first) / stretch,
                     reinterpret_cast<T*>(tree.totals), lanes_of<T>,
                     [](Vector<T> last) HWY_ATTR { return last_lane<T>(last); });
    HWY_UNROLL(16)
    for (int i = 0; i < many; ++i) hn::StoreU(vectors[i], Tag<T>{}, to + first + i * lanes_of<T>);
  }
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

/// A vector of columns, in `Rows` rows, which are part `number` of their tree.
template <class Pair, int Rows, class T>
HWY_INLINE void scan_square(const T* from, std::ptrdiff_t pitch, unsigned number, T* totals,
                            T* to) {
  const SquareTag<T> tag;
  Side<T> rows[Rows];  // NOLINT(*-c-arrays)
  HWY_UNROLL(8)
  for (int i = 0; i < Rows; ++i) rows[i] = hn::LoadU(tag, from + i * pitch);
  HWY_UNROLL(3)
  for (int half = 1; half < Rows; half *= 2) {
    HWY_UNROLL(8)
    for (int i = 0; i < Rows; ++i) {
      if ((i & half) != 0) rows[i] = Pair::pair(rows[(i & -half) - 1], rows[i]);
    }
  }
  join<Pair, Rows>(tag, rows, number, totals, std::max<std::ptrdiff_t>(pitch, side_of<T>),
                   [](Side<T> row) HWY_ATTR { return row; });
  HWY_UNROLL(8)
  for (int i = 0; i < Rows; ++i) hn::StoreU(rows[i], tag, to + i * pitch);
}

/// Takes the whole parts of `Rows` rows from `first` on, and returns where they end. A row's last
/// vector overlaps the one before, and what a lone one spills, the next row overwrites.
template <class Pair, int Rows, class T>
HWY_INLINE int scan_parts(const T* from, std::uint32_t ahead, int count, int first, int rows,
                          Tree tree, T* to) {
  constexpr int side = side_of<T>;
  T* totals =
      reinterpret_cast<T*>(tree.totals) + std::countr_zero(unsigned{Rows}) * std::max(count, side);
  unsigned number = static_cast<unsigned>(tree.rows_before + first) / Rows;
  from += first * count;
  to += first * count;
  for (; first + Rows <= rows; first += Rows, from += Rows * count, to += Rows * count, ++number) {
    if (count <= side) {
      for (int at = 0; at < Rows * count; at += stretch) prefetch_stretch(from + at, ahead);
      scan_square<Pair, Rows>(from, count, number, totals, to);
      continue;
    }
    for (int column = 0; column < count; column += side) {
      const int left = std::min(column, count - side);
      for (int at = 0; at < Rows * side; at += block_lanes)
        prefetch_block(from + left * Rows + at, ahead);
      scan_square<Pair, Rows>(from + left, count, number, totals + left, to + left);
    }
  }
  return first;
}

/// Smaller parts make the same tree, with more loads and stores.
template <class Pair, class T>
HWY_INLINE void scan_columns(const T* from, std::uint32_t ahead, int count, int rows, Tree tree,
                             T* to) {
  int done = scan_parts<Pair, scanned_together>(from, ahead, count, 0, rows, tree, to);
  done = scan_parts<Pair, 2>(from, ahead, count, done, rows, tree, to);
  scan_parts<Pair, 1>(from, ahead, count, done, rows, tree, to);
}

/// For a part that is one row, of a stretch or more. That many columns share the tree's branches.
template <class Pair, class T>
HWY_INLINE void scan_wide_row(const T* from, std::uint32_t ahead, int count, Tree tree, T* to) {
  const Tag<T> tag;
  constexpr int step = lanes_of<T>;
  for (int column = 0; column < count; column += stretch) {
    const int left = std::min(column, count - stretch);
    T* totals = reinterpret_cast<T*>(tree.totals) + left;
    Vector<T> part[stretch / step];  // NOLINT(*-c-arrays)
    const auto each = [&](auto visit) HWY_ATTR {
      HWY_UNROLL(16)
      for (int i = 0; i < stretch / step; ++i) visit(part[i], i * step);
    };
    prefetch_stretch(from + left, ahead);
    each([&](Vector<T>& x, int at) HWY_ATTR { x = hn::LoadU(tag, from + left + at); });
    climb(
        tree.rows_before,
        [&](int level) HWY_ATTR {
          each([&](Vector<T>& x, int at)
                   HWY_ATTR { x = Pair::pair(hn::LoadU(tag, totals + level * count + at), x); });
        },
        [&](int level) HWY_ATTR {
          each([&](Vector<T>& x, int at)
                   HWY_ATTR { hn::StoreU(x, tag, totals + level * count + at); });
        });
    each([&](Vector<T>& x, int at) HWY_ATTR { hn::StoreU(x, tag, to + left + at); });
  }
}

template <class Pair, class T = Pair::Lane>
HWY_NOINLINE void down(Register lanes, int count, int rows, Tree tree, std::byte* bytes) {
  const T* from = lanes.block<T>(0);
  T* to = reinterpret_cast<T*>(bytes);
  if (count == 1 && tree.depth % stretch == 0)
    return scan_row<Pair>(from, lanes.ahead, rows, tree, to);
  if (rows == 1 && count >= stretch) return scan_wide_row<Pair>(from, lanes.ahead, count, tree, to);
  scan_columns<Pair>(from, lanes.ahead, count, rows, tree, to);
}

/// Too low for the order of the additions to matter.
template <class Pair, class T>
HWY_INLINE void scan_low_slabs(Register lanes, int count, int rows, int slabs, T* to) {
  const SquareTag<T> tag;
  const T* from = lanes.block<T>(0);
  for (int slab = 0; slab < slabs; ++slab, from += rows * count, to += rows * count) {
    for (int at = 0; at < rows * count; at += block_lanes) prefetch_block(from + at, lanes.ahead);
    for (int column = 0; column < count; column += side_of<T>) {
      const int left = std::max(0, std::min(column, count - side_of<T>));
      Side<T> total = hn::LoadU(tag, from + left);
      hn::StoreU(total, tag, to + left);
      for (int row = 1; row < rows; ++row) {
        total = Pair::pair(total, hn::LoadU(tag, from + row * count + left));
        hn::StoreU(total, tag, to + row * count + left);
      }
    }
  }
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

Scans scans(ir::Op op, Dtype type) {
  return with_computed_type(type, [&]<class T>(T) {
    using Bits = decltype(ir::wrapping(T{}));
    return op == ir::Op::add ? Scans{within<Sum<Bits>>, down<Sum<Bits>>}
                             : Scans{within<Product<Bits>>, down<Product<Bits>>};
  });
}

void provide(Routines& all) { all.scans = scans; }

}  // namespace
}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
HEADROOM_EXPORT_PROVIDER(provide_scans)
#endif
