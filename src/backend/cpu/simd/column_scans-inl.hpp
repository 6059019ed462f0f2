// Running totals down columns.

#if defined(HEADROOM_COLUMN_SCANS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADROOM_COLUMN_SCANS_INL
#undef HEADROOM_COLUMN_SCANS_INL
#else
#define HEADROOM_COLUMN_SCANS_INL
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>

#include <hwy/highway.h>

#include "backend/cpu/scans.hpp"
#include "backend/cpu/simd/trees-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {

/// The rows of some columns that go down a tree together, in registers.
inline constexpr int scanned_together = 8;

/// A vector of columns, in `Rows` rows, which are part `number` of their tree.
template <class Pair, int Rows, class T>
HWY_INLINE void scan_square(const T* from, std::ptrdiff_t pitch, unsigned number, T* totals,
                            T* to) {
  const SquareTag<T> tag;
  Side<T> rows[Rows];  // NOLINT(*-c-arrays)
  HWY_UNROLL(8)
  for (int i = 0; i < Rows; ++i) rows[i] = hn::LoadU(tag, from + i * pitch);
  const auto itself = [](Side<T> row) HWY_ATTR { return row; };
  pair_halves<Pair, Rows>(rows, itself);
  join<Pair, Rows>(tag, rows, number, totals, std::max<std::ptrdiff_t>(pitch, side_of<T>), itself);
  HWY_UNROLL(8)
  for (int i = 0; i < Rows; ++i) hn::StoreU(rows[i], tag, to + i * pitch);
}

/// Takes the whole parts of `Rows` rows from `first` on, and returns where they end. A row's last
/// vector overlaps the one before, and what a lone one spills, the next row overwrites.
template <class Pair, int Rows, class T>
HWY_INLINE int scan_parts(const T* from, std::int32_t ahead, int count, int first, int rows,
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
HWY_INLINE void scan_columns(const T* from, std::int32_t ahead, int count, int rows, Tree tree,
                             T* to) {
  int done = scan_parts<Pair, scanned_together>(from, ahead, count, 0, rows, tree, to);
  done = scan_parts<Pair, 2>(from, ahead, count, done, rows, tree, to);
  scan_parts<Pair, 1>(from, ahead, count, done, rows, tree, to);
}

/// For columns so few that a vector holds several rows. The first levels of the tree are shuffles.
template <class T>
struct RowsInVector {
  using Indices = std::array<hwy::MakeSigned<T>, lanes_of<T>>;
  /// More columns would gain nothing over a narrower vector for each row, and a shallower tile
  /// might start within a part of the tree.
  static bool suits(int count, int depth) {
    return count > 1 && 2 * count <= side_of<T> && depth >= scanned_together * lanes_of<T> / 2;
  }

  constexpr explicit RowsInVector(int count)
      : height(static_cast<int>(std::bit_floor(static_cast<unsigned>(lanes_of<T> / count)))) {
    for (int lane = 0; lane < height * count; ++lane) {
      const int row = lane / count;
      for (int level = 0, half = 1; half < height; ++level, half *= 2) {
        if ((row & half) == 0) continue;
        is_upper[level][lane] = -1;
        end_of_lower[level][lane] = ((row & -half) - 1) * count + lane % count;
      }
      last[lane] = (height - 1) * count + lane % count;
    }
  }

  static const RowsInVector& of(int count) {
    static constexpr std::array all{RowsInVector(2), RowsInVector(3), RowsInVector(4)};
    return all[count - 2];
  }

  /// The rows in a vector. What its spare lanes spill, the next vector overwrites.
  int height;
  std::array<Indices, 3> is_upper{};
  std::array<Indices, 3> end_of_lower{};
  /// The same column of the last row.
  Indices last{};
};

/// Takes such rows from `first` toward `end`, in parts of `Count` vectors.
template <class Pair, int Count, class T>
HWY_INLINE void scan_few_parts(const T* from, std::int32_t ahead, int count, int first, int end,
                               Tree tree, T* to) {
  const Tag<T> tag;
  const Tag<hwy::MakeSigned<T>> index_tag;
  const auto& rows = RowsInVector<T>::of(count);
  const int step = rows.height * count;
  const auto last = hn::IndicesFromVec(tag, hn::LoadU(index_tag, rows.last.data()));
  const auto last_row = [&](Vector<T> x) HWY_ATTR { return hn::TableLookupLanes(x, last); };
  T* totals = reinterpret_cast<T*>(tree.totals) + std::countr_zero(unsigned{Count}) * lanes_of<T>;
  auto number = static_cast<unsigned>((tree.rows_before + first) / (Count * rows.height));
  for (int at = first * count; at < end * count; at += Count * step, ++number) {
    Vector<T> part[Count];  // NOLINT(*-c-arrays)
    HWY_UNROLL(8)
    for (int i = 0; i < Count; ++i) {
      prefetch_block(from + at + i * step, ahead);
      part[i] = hn::LoadU(tag, from + at + i * step);
    }
    for (int level = 0; 1 << level < rows.height; ++level) {
      const auto is_upper =
          hn::MaskFromVec(hn::BitCast(tag, hn::LoadU(index_tag, rows.is_upper[level].data())));
      const auto lower =
          hn::IndicesFromVec(tag, hn::LoadU(index_tag, rows.end_of_lower[level].data()));
      HWY_UNROLL(8)
      for (int i = 0; i < Count; ++i) {
        part[i] = hn::IfThenElse(
            is_upper, Pair::pair(hn::TableLookupLanes(part[i], lower), part[i]), part[i]);
      }
    }
    pair_halves<Pair, Count>(part, last_row);
    join<Pair, Count>(tag, part, number, totals, lanes_of<T>, last_row);
    HWY_UNROLL(8)
    for (int i = 0; i < Count; ++i) hn::StoreU(part[i], tag, to + at + i * step);
  }
}

template <class Pair, class T>
HWY_NOINLINE void scan_few_columns(const T* from, std::int32_t ahead, int count, int rows,
                                   Tree tree, T* to) {
  const int in_large_parts = rows & -(scanned_together * RowsInVector<T>::of(count).height);
  scan_few_parts<Pair, scanned_together>(from, ahead, count, 0, in_large_parts, tree, to);
  scan_few_parts<Pair, 1>(from, ahead, count, in_large_parts, rows, tree, to);
}

/// What the rounding of `total = before + term` lost, by Knuth's two-sum. If that is nothing or not
/// finite it gives -0, which changes no sum.
template <class T>
HWY_INLINE Vector<T> lost_from(Vector<T> total, Vector<T> before, Vector<T> term) {
  const Vector<T> taken = hn::Sub(total, before);
  const Vector<T> excess = hn::Add(hn::Sub(hn::Sub(total, taken), before), hn::Sub(taken, term));
  const Vector<T> infinity = hn::Set(Tag<T>{}, std::numeric_limits<T>::infinity());
  return hn::Neg(hn::IfThenElseZero(hn::Lt(hn::Abs(excess), infinity), excess));
}

template <class Pair, class T = Pair::Lane>
void onward(Register lanes, int count, const Register* state, std::byte* results) {
  constexpr bool is_compensated = std::floating_point<T> && std::same_as<Pair, Sum<T>>;
  const Tag<T> tag;
  const T* from = lanes.block<T>(0);
  T* totals = state[0].block<T>(0);
  T* lows = is_compensated ? state[1].block<T>(0) : nullptr;
  for (int first = 0; first < count; first += block_lanes) {
    prefetch_block(from + first, lanes.ahead);
    HWY_UNROLL(8)
    for (int lane = 0; lane < block_lanes; lane += lanes_of<T>) {
      const int at = first + lane;
      const Vector<T> before = hn::Load(tag, totals + at);
      Vector<T> term = hn::LoadU(tag, from + at);
      if constexpr (is_compensated) term = hn::Add(hn::Load(tag, lows + at), term);
      const Vector<T> total = Pair::pair(before, term);
      if constexpr (is_compensated) hn::Store(lost_from<T>(total, before, term), tag, lows + at);
      hn::Store(total, tag, totals + at);
      hn::StoreU(total, tag, reinterpret_cast<T*>(results) + at);
    }
  }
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

}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
