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
#include <cstdlib>
#include <limits>

#include <hwy/highway.h>

#include "backend/cpu/simd/vectors-inl.hpp"
#include "backend/cpu/transfers.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {

/// The rows that are turned together: shuffles are quick only within 128 bits.
template <class T>
inline constexpr int turned_rows = 16 / sizeof(T);

/// Stands in for a table of evenly spaced offsets.
struct Evenly {
  std::int64_t step;
  std::int64_t first = 0;

  HWY_INLINE std::int64_t operator[](int i) const { return first + i * step; }
  HWY_INLINE Evenly operator+(int i) const { return {step, (*this)[i]}; }
};

/// Those rows of a column in each 128 bits. The columns are as many apart.
template <class D, class Stored, class Offsets>
HWY_INLINE hn::Vec<D> load_columns(D tag, const Stored* from, Offsets columns, int first,
                                   int last) {
  constexpr int lanes = hn::MaxLanes(D{});
  if constexpr (lanes == turned_rows<hn::TFromD<D>>) {
    return load_lanes(tag, from + columns[std::min(first, last)]);
  } else {
    const hn::Half<D> half;
    return hn::Combine(tag, load_columns(half, from, columns, first + lanes / 2, last),
                       load_columns(half, from, columns, first, last));
  }
}

/// Gives those rows a vector each, by perfect shuffles. Columns after the `last` repeat it. All
/// the rows are read, even if fewer are `wanted`.
template <class D, class Stored, class T, class Offsets, class Places>
HWY_INLINE void turn_vectors(D tag, const Stored* from, Offsets columns, int last, T* to,
                             Places places, int wanted = turned_rows<T>) {
  constexpr int rows = turned_rows<T>;
  hn::Vec<D> vectors[rows];   // NOLINT(*-c-arrays): std::array's members are compiled for no target
  hn::Vec<D> shuffled[rows];  // NOLINT(*-c-arrays)
  HWY_UNROLL(16)
  for (int i = 0; i < rows; ++i) vectors[i] = load_columns(tag, from, columns, i, last);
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
  for (int i = 0; i < rows; ++i) {
    if (i < wanted) hn::StoreU(vectors[i], tag, to + places[i]);
  }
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

/// Whole lines of each of a vector's columns. Memory gives lines sooner in its own order, so they
/// are fetched one column after another.
template <class D, class Stored, class T, class Offsets>
HWY_INLINE void turn_lines(D tag, const Stored* from, Offsets columns, T* to, Offsets places,
                           int rows, std::int32_t ahead) {
  constexpr int side = hn::MaxLanes(D{});
  constexpr int line = line_bytes / sizeof(Stored);
  for (int top = 0, fetched_column = 0, fetched_row = 0; top < rows; top += line) {
    for (int i = 0; i < side; ++i) {
      prefetch(from + columns[fetched_column] + fetched_row, ahead);
      fetched_row = fetched_row + line < rows ? fetched_row + line : 0;
      fetched_column += fetched_row == 0 ? 1 : 0;
    }
    for (int row = top; row < top + line; row += turned_rows<T>)
      turn_vectors(tag, from + row, columns, side - 1, to, places + row);
  }
}

/// Narrow columns are so many that they could evict each other, so each is first copied whole.
template <class D, class T, class Offsets>
  requires(sizeof(T) <= 2)
HWY_INLINE void turn_lines(D tag, const T* from, Offsets columns, T* to, Offsets places, int rows,
                           std::int32_t ahead) {
  constexpr int side = hn::MaxLanes(D{});
  constexpr int line = line_bytes / sizeof(T);
  constexpr int run = 8 * line;
  constexpr int pitch = run + line;
  alignas(line_bytes) std::array<T, side * pitch> copy;
  for (int top = 0; top < rows; top += run) {
    const int height = std::min(run, rows - top);
    for (int i = 0; i < side; ++i) {
      const T* column = from + columns[i] + top;
      for (int row = 0; row < height; row += line) {
        prefetch(column + row, ahead);
        HWY_UNROLL(4)
        for (int at = 0; at < line; at += side)
          hn::Store(hn::LoadU(tag, column + row + at), tag, &copy[i * pitch + row + at]);
      }
    }
    for (int row = 0; row < height; row += turned_rows<T>)
      turn_vectors(tag, &copy[row], Evenly{pitch}, side - 1, to, places + (top + row));
  }
}

/// For at least `turned_rows`, which are neighbours in memory and go to these `places`. Vectors at
/// the far edges overlap those before them.
template <class D, class Stored, class T, class Offsets>
HWY_INLINE void turn_all(D tag, const Stored* from, Offsets offsets, int count, T* to,
                         Offsets places, int rows, std::int32_t usually_ahead,
                         std::int64_t last_fetching) {
  constexpr int side = hn::MaxLanes(D{});
  constexpr int line = line_bytes / sizeof(Stored);
  const int width = std::min(count, side);
  const int in_lines = count < side ? 0 : rows / line * line;
  for (int column = 0; column < count; column += side) {
    const int left = std::min(column, count - width);
    const Offsets columns = offsets + left;
    const std::int32_t ahead = columns[width - 1] <= last_fetching ? usually_ahead : 0;
    turn_lines(tag, from, columns, to + left, places, in_lines, ahead);
    for (int row = in_lines; row < rows; row += turned_rows<T>) {
      for (int i = 0; row % line == 0 && i < width; ++i) prefetch(from + columns[i] + row, ahead);
      const int top = std::min(row, rows - turned_rows<T>);
      turn_vectors(tag, from + top, columns, width - 1, to + left, places + top);
    }
  }
}

/// For fewer than `turned_rows`, in a vector of columns or more, which may be overread.
template <class T>
HWY_INLINE void turn_low(const T* from, const Turn& turn, T* to) {
  constexpr int side = side_of<T>;
  const auto count = static_cast<int>(turn.columns.size());
  for (int column = 0; column < count; column += side) {
    const int left = std::min(column, count - side);
    const std::int64_t* columns = &turn.columns[left];
    // So low, neighbours share lines.
    for (int i = 0; i < side && columns[i] <= turn.last_fetching; i += 4)
      prefetch(from + columns[i], turn.ahead);
    turn_vectors(SquareTag<T>{}, from, columns, side - 1, to + left, turn.rows.data(),
                 static_cast<int>(turn.rows.size()));
  }
}

/// Whether a patch's rows are neighbours among a few that lie together, like a pixel's channels.
template <class T>
HWY_INLINE bool can_deal(Patch patch) {
  return std::abs(patch.row_stride) == 1 && patch.rows <= patch.stride && patch.stride >= 2 &&
         patch.stride <= 4 && patch.count > side_of<T>;
}

/// The last column is left to a plain loop, since what follows it may not be read.
template <int Stride, class T>
void deal_rows(const T* from, Patch patch, T* to, int pitch) {
  const auto [count, stride, rows, row_stride, ahead] = patch;
  const int lowest = row_stride > 0 ? 0 : rows - 1;
  for (int column = 0; column < count - 1; column += side_of<T>) {
    const int left = std::min(column, count - 1 - side_of<T>);
    prefetch(from + left * Stride, ahead);
    prefetch(from + left * Stride, ahead + line_bytes);
    Side<T> places[4];  // NOLINT(*-c-arrays)
    deal<Stride>(from + left * Stride - lowest, places);
    HWY_UNROLL(4)
    for (int i = 0; i < Stride; ++i) {
      if (i < rows) hn::StoreU(places[i], SquareTag<T>{}, to + std::abs(i - lowest) * pitch + left);
    }
  }
  for (int row = 0; row < rows; ++row)
    to[row * pitch + count - 1] = from[(count - 1) * Stride + row * row_stride];
}

/// Whether a patch has two to four columns that each fill a vector, and its rows are to follow on.
template <class T>
HWY_INLINE bool can_interleave(Patch patch, int pitch) {
  return patch.row_stride == 1 && patch.count >= 2 && patch.count <= 4 && pitch == patch.count &&
         patch.rows >= side_of<T>;
}

template <class Stored, class T>
HWY_INLINE void interleave_all(const Stored* from, Patch patch, T* to) {
  const auto [count, stride, rows, row_stride, ahead] = patch;
  for (int row = 0; row < rows; row += side_of<T>) {
    const int top = std::min(row, rows - side_of<T>);
    for (int i = 0; i < count; ++i) prefetch(from + i * stride + top, ahead);
    interleave(from + top, stride, count, to + top * count);
  }
}

template <class Bits>
[[gnu::flatten]] bool turn_few(const std::byte* memory, const Patch& patch, std::byte* elements,
                               int pitch) {
  const auto* from = reinterpret_cast<const Bits*>(memory);
  auto* to = reinterpret_cast<Bits*>(elements);
  if (can_interleave<Bits>(patch, pitch)) {
    interleave_all(from, patch, to);
    return true;
  }
  if (!can_deal<Bits>(patch)) return false;
  constexpr std::array deals{deal_rows<2, Bits>, deal_rows<3, Bits>, deal_rows<4, Bits>};
  deals[patch.stride - 2](from, patch, to, pitch);
  return true;
}

template <class Stored, class T>
HWY_INLINE void turn_patch(const Stored* from, Patch patch, T* to, int pitch) {
  if (can_interleave<T>(patch, pitch)) return interleave_all(from, patch, to);
  turn_all(SquareTag<T>{}, from, Evenly{patch.stride}, patch.count, to, Evenly{pitch}, patch.rows,
           patch.ahead, std::numeric_limits<std::int64_t>::max());
}

}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
