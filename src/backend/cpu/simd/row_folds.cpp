// Reductions of whole rows, straight from memory.

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "backend/cpu/folds.hpp"
#include "backend/cpu/routines.hpp"
#include "backend/cpu/simd/targets.hpp"
#include "base/word.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/row_folds.cpp"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include <hwy/highway.h>

#include "backend/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {
namespace {

/// Calls `visit(number, start, bytes ahead)` for each row. That far on is a row to be fetched.
template <class Stored, class Visitor>
HWY_INLINE void each_row(StoredRows rows, Visitor visit) {
  const auto [memory, count, height, pitch, onward] = rows;
  constexpr int item = sizeof(Stored);
  const int lead = std::min(height, ceil_div(4096, count * item));
  const auto* start = reinterpret_cast<const Stored*>(memory);
  for (int row = 0; row < height; ++row, start += pitch)
    visit(row, start, (lead * pitch + (row + lead < height ? 0 : onward - height * pitch)) * item);
}

template <int Bytes>
HWY_INLINE void prefetch_all(const void* from, std::ptrdiff_t ahead) {
  HWY_UNROLL(16)
  for (int at = 0; at < Bytes; at += line_bytes) prefetch(from, ahead + at);
}

/// To a vector with half as many bytes, again and again until it has so many.
template <class Pair, std::size_t Bytes, class V>
HWY_INLINE auto fold_halves(V x) {
  const hn::DFromV<V> tag;
  if constexpr (hn::MaxLanes(tag) * sizeof(hn::TFromV<V>) <= Bytes) {
    return x;
  } else {
    const hn::Half<decltype(tag)> half;
    return fold_halves<Pair, Bytes>(Pair::pair(hn::LowerHalf(half, x), hn::UpperHalf(half, x)));
  }
}

template <class Pair, class V>
HWY_INLINE hn::TFromV<V> fold_to_lane(V x) {
  return hn::GetLane(fold_halves<Pair, sizeof(hn::TFromV<V>)>(x));
}

/// A ragged end is read as a whole vector, less the lanes that have been taken already.
template <class Pair, class Stored, class T = Pair::Lane>
HWY_INLINE Vector<T> fold_row(const Stored* from, int count, std::ptrdiff_t ahead) {
  const Tag<T> tag;
  constexpr int lanes = lanes_of<T>;
  constexpr int ways = StoredFolds::ways;
  const Stored* const last = from + count - lanes;
  const auto take = [&]<int Count>(std::integral_constant<int, Count>) HWY_ATTR {
    prefetch_all<Count * lanes * sizeof(Stored)>(from, ahead);
    return pair_column<Pair, Count>(std::exchange(from, from + Count * lanes), lanes);
  };
  alignas(64) std::array<T, RowFolds::longest_row / ways + lanes> parts;
  int used = 0;
  const int vectors = (count - 1) / lanes;
  for (; used < vectors / ways * lanes; used += lanes)
    hn::Store(take(std::integral_constant<int, ways>{}), tag, &parts[used]);
  prefetch(last, ahead);
  Vector<T> rest = hn::IfThenElse(hn::FirstN(tag, (vectors + 1) * lanes - count),
                                  hn::Set(tag, Pair::identity), load_lanes(tag, last));
  if ((vectors & 1) != 0) rest = Pair::pair(take(std::integral_constant<int, 1>{}), rest);
  if ((vectors & 2) != 0) rest = Pair::pair(take(std::integral_constant<int, 2>{}), rest);
  if ((vectors & 4) != 0) rest = Pair::pair(take(std::integral_constant<int, 4>{}), rest);

  hn::Store(rest, tag, &parts[used]);
  for (int left = used / lanes + 1; left > 1; left -= left / 2) {
    for (int i = 0; i < left / 2; ++i) {
      rest = Pair::pair(hn::Load(tag, &parts[i * lanes]),
                        hn::Load(tag, &parts[(left - 1 - i) * lanes]));
      hn::Store(rest, tag, &parts[i * lanes]);
    }
  }
  return rest;
}

template <class Pair, class Stored, class T = Pair::Lane>
[[gnu::flatten]] void fold(const StoredRows& rows, std::byte* lanes) {
  alignas(64) std::array<T, RowFolds::most_rows * side_of<T>> vectors;
  const int count = rows.count;
  each_row<Stored>(rows, [&](int row, const Stored* start, std::ptrdiff_t ahead) HWY_ATTR {
    hn::Store(fold_halves<Pair, 32>(fold_row<Pair>(start, count, ahead)), SquareTag<T>{},
              &vectors[row * side_of<T>]);
  });
  fold_vectors<Pair>(vectors.data(), rows.height, reinterpret_cast<T*>(lanes));
}

/// A search compares narrow elements as they are, so that a vector takes more of them.
template <class Stored>
using Key = std::conditional_t<std::same_as<Stored, Half>, std::int16_t, Stored>;

/// Halves become integers in the same order, among which NaN beats all.
template <bool IsMaximum, class D, class Stored>
HWY_INLINE hn::Vec<D> load_keys(D tag, const Stored* from) {
  const auto bits = hn::LoadU(tag, reinterpret_cast<const Key<Stored>*>(from));
  if constexpr (std::same_as<Stored, Half>) {
    const auto magnitude = hn::And(bits, hn::Set(tag, 0x7fff));
    const auto number = hn::IfThenElse(hn::Eq(bits, magnitude), magnitude, hn::Neg(magnitude));
    return hn::IfThenElse(hn::Lt(hn::Set(tag, 0x7c00), magnitude),
                          hn::Set(tag, IsMaximum ? 0x7fff : -0x7fff), number);
  } else {
    return bits;
  }
}

/// For a row of a vector or more. The last vector overlaps the one before.
template <bool IsMaximum, class D, class Stored>
HWY_INLINE int first_winner(D tag, const Stored* row, int count, std::ptrdiff_t ahead) {
  using Pair = Extreme<Key<Stored>, IsMaximum>;
  constexpr int lanes = hn::MaxLanes(D{});
  constexpr int bytes = lanes * sizeof(Stored);
  const auto keys = [&](int at) HWY_ATTR { return load_keys<IsMaximum>(tag, row + at); };
  const int last = count - lanes;
  prefetch(row + last, ahead);
  auto best = keys(last);
  int at = 0;
  for (; at + 3 * lanes < last; at += 4 * lanes) {
    prefetch_all<4 * bytes>(row + at, ahead);
    best = Pair::pair(best, Pair::pair(Pair::pair(keys(at), keys(at + lanes)),
                                       Pair::pair(keys(at + 2 * lanes), keys(at + 3 * lanes))));
  }
  for (; at < last; at += lanes) {
    prefetch(row + at, ahead);
    best = Pair::pair(best, keys(at));
  }
  best = hn::Set(tag, fold_to_lane<Pair>(best));

  // Stopping at the first match would be a branch to mispredict, so each lane notes its earliest.
  using Number = hwy::MakeUnsigned<Key<Stored>>;
  static_assert((RowFolds::longest_row - 1) / lanes <= std::numeric_limits<Number>::max());
  const hn::RebindToUnsigned<D> number_tag;
  auto number = hn::Set(number_tag, static_cast<Number>(at / lanes));
  auto earliest = number;
  for (at -= lanes; at >= 0; at -= lanes) {
    number = hn::Sub(number, hn::Set(number_tag, 1));
    earliest = hn::IfThenElse(hn::RebindMask(number_tag, equals(keys(at), best)), number, earliest);
  }
  at = std::min(last, lanes * static_cast<int>(fold_to_lane<Extreme<Number, false>>(earliest)));
  return at + static_cast<int>(hn::FindFirstTrue(tag, equals(keys(at), best)));
}

template <bool IsMaximum, class Stored>
[[gnu::flatten]] void search(const StoredRows& rows, std::byte* lanes, std::int64_t first,
                             std::int64_t* places) {
  const int count = rows.count;
  const auto search_in = [&](auto tag) HWY_ATTR {
    each_row<Stored>(rows, [&](int row, const Stored* start, std::ptrdiff_t ahead) HWY_ATTR {
      const int winner = first_winner<IsMaximum>(tag, start, count, ahead);
      reinterpret_cast<Lane<Stored>*>(lanes)[row] = load_one(start + winner);
      places[row] = first + winner;
    });
  };
  const hn::ScalableTag<Key<Stored>> widest;
  if constexpr (hn::MaxLanes(widest) > RowFolds::shortest_row) {
    if (count < int{hn::MaxLanes(widest)})
      return search_in(hn::CappedTag<Key<Stored>, RowFolds::shortest_row>{});
  }
  search_in(widest);
}

RowFolds row_folds(Pairing pairing, Dtype stored) {
  return with_stored_type(stored, [&]<class Stored>(Stored) {
    return with_pair<Lane<Stored>>(pairing, []<class Pair>(Pair) {
      using From = std::conditional_t<sizeof(Stored) < 4, Stored, typename Pair::Lane>;
      RowFolds folds{fold<Pair, From>};
      if constexpr (is_extreme<Pair>)
        folds.search = search<std::same_as<Pair, Extreme<Lane<Stored>, true>>, From>;
      return folds;
    });
  });
}

void provide(Routines& all) { all.row_folds = row_folds; }

}  // namespace
}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
HEADROOM_EXPORT_PROVIDER(provide_row_folds)
#endif
