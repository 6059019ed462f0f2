// Turning columns of memory into rows.

#if defined(HEADROOM_TURNING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADROOM_TURNING_INL
#undef HEADROOM_TURNING_INL
#else
#define HEADROOM_TURNING_INL
#endif

#include <algorithm>
#include <array>
#include <cstdint>

#include <hwy/highway.h>

#include "backend/cpu/simd/vectors-inl.hpp"
#include "backend/cpu/transfers.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {

/// The rows that are turned together: shuffles are quick only within 128 bits.
template <class T>
inline constexpr int turned_rows = 16 / sizeof(T);

/// Gives those rows a vector each, by perfect shuffles. Columns after the `last` repeat it.
template <class Stored, class T>
HWY_INLINE void turn_vectors(const Stored* from, std::int64_t stride, int last, T* to,
                             std::int64_t pitch) {
  const SquareTag<T> tag;
  constexpr int rows = turned_rows<T>;
  const auto column = [&](int i) HWY_ATTR {
    return load_lanes(hn::CappedTag<T, rows>{}, from + std::min(i, last) * stride);
  };
  Side<T> vectors[rows];   // NOLINT(*-c-arrays): std::array's members are compiled for no target
  Side<T> shuffled[rows];  // NOLINT(*-c-arrays)
  HWY_UNROLL(16)
  for (int i = 0; i < rows; ++i) {
    if constexpr (side_of<T> == rows) {
      vectors[i] = column(i);
    } else {
      vectors[i] = hn::Combine(tag, column(i + rows), column(i));
    }
  }
  HWY_UNROLL(4)
  for (int apart = 1; apart < rows; apart *= 2) {
    HWY_UNROLL(8)
    for (int i = 0; i < rows / 2; ++i) {
      shuffled[2 * i] = hn::InterleaveLower(tag, vectors[i], vectors[i + rows / 2]);
      shuffled[2 * i + 1] = hn::InterleaveUpper(tag, vectors[i], vectors[i + rows / 2]);
    }
    HWY_UNROLL(16)
    for (int i = 0; i < rows; ++i) vectors[i] = shuffled[i];
  }
  HWY_UNROLL(16)
  for (int i = 0; i < rows; ++i) hn::StoreU(vectors[i], tag, to + i * pitch);
}

/// For up to four columns, whose rows follow on from each other in the lanes.
template <class Stored, class T>
HWY_INLINE void interleave(const Stored* from, std::int64_t stride, int count, T* to) {
  const SquareTag<T> tag;
  const Side<T> a = load_lanes(tag, from);
  const Side<T> b = load_lanes(tag, from + stride);
  if (count == 2) return hn::StoreInterleaved2(a, b, tag, to);
  const Side<T> c = load_lanes(tag, from + 2 * stride);
  if (count == 3) return hn::StoreInterleaved3(a, b, c, tag, to);
  hn::StoreInterleaved4(a, b, c, load_lanes(tag, from + 3 * stride), tag, to);
}

template <class Stored, class T>
HWY_INLINE void turn_few_columns(const Stored* from, Patch patch, T* to, int pitch) {
  const bool interleaves =
      patch.count >= 2 && patch.count <= 4 && pitch == patch.count && patch.rows >= side_of<T>;
  const int step = interleaves ? side_of<T> : turned_rows<T>;
  for (int row = 0; row < patch.rows; row += step) {
    const int top = std::min(row, patch.rows - step);
    if (interleaves) {
      interleave(from + top, patch.stride, patch.count, to + top * pitch);
    } else {
      turn_vectors(from + top, patch.stride, patch.count - 1, to + top * pitch, pitch);
    }
  }
}

/// A line of each of a vector's columns. So many columns of bytes could evict each other between
/// one turn and the next, so those are copied first.
template <class Stored, class T>
HWY_INLINE void turn_lines(const Stored* from, std::int64_t stride, T* to, int pitch) {
  constexpr int line = line_bytes / sizeof(Stored);
  alignas(line_bytes) std::array<Stored, side_of<T> * line> copy;
  if constexpr (sizeof(T) == 1) {
    const SquareTag<T> tag;
    for (int i = 0; i < side_of<T>; ++i) {
      HWY_UNROLL(4)
      for (int at = 0; at < line; at += side_of<T>)
        hn::Store(hn::LoadU(tag, from + i * stride + at), tag, &copy[i * line + at]);
    }
    from = copy.data();
    stride = line;
  }
  for (int row = 0; row < line; row += turned_rows<T>)
    turn_vectors(from + row, stride, side_of<T> - 1, to + row * pitch, pitch);
}

/// For at least `turned_rows`, which are neighbours in memory. Vectors at the far edges overlap
/// those before them.
template <class Stored, class T>
HWY_INLINE void turn(const Stored* from, Patch patch, T* to, int pitch) {
  constexpr int side = side_of<T>;
  constexpr int line = line_bytes / sizeof(Stored);
  const auto [count, stride, rows, row_stride, ahead] = patch;
  if (count < side) return turn_few_columns(from, patch, to, pitch);
  for (int column = 0; column < count; column += side) {
    const int left = std::min(column, count - side);
    const Stored* columns = from + left * stride;
    for (int row = 0; row < rows; row += line) {
      for (int i = 0; i < side; ++i) prefetch(columns + i * stride + row, ahead);
      if (row + line <= rows) turn_lines(columns + row, stride, to + row * pitch + left, pitch);
    }
    for (int row = rows / line * line; row < rows; row += turned_rows<T>) {
      const int top = std::min(row, rows - turned_rows<T>);
      turn_vectors(columns + top, stride, side - 1, to + top * pitch + left, pitch);
    }
  }
}

}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
