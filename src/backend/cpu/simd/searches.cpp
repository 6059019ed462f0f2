// Finding where a minimum or a maximum is.

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>

#include "backend/cpu/routines.hpp"
#include "backend/cpu/searches.hpp"
#include "backend/cpu/simd/targets.hpp"
#include "base/word.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/searches.cpp"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include <hwy/highway.h>

#include "backend/cpu/simd/lanewise-inl.hpp"
#include "backend/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {
namespace {

constexpr int longest_dealt_row = 4;

template <class Place>
struct Earliest {
  using Lane = Place;
  static HWY_INLINE Side<Place> pair(Side<Place> a, Side<Place> b) { return hn::Min(a, b); }
};

/// A bit for each lane.
template <class T>
HWY_INLINE unsigned matches_in(const T* block, T result) {
  const Tag<T> tag;
  unsigned bits = 0;
  HWY_UNROLL(8)
  for (int lane = 0; lane < block_lanes; lane += lanes_of<T>)
    bits |= bits_of(tag, equals(hn::LoadU(tag, block + lane), hn::Set(tag, result))) << lane;
  return bits;
}

template <class T>
HWY_INLINE int first_match(const T* row, int count, T result) {
  int lane = 0;
  while (matches_in(row + lane, result) == 0 && lane + block_lanes < count) lane += block_lanes;
  return lane + std::countr_zero(matches_in(row + lane, result));
}

/// The same for each of some short rows, where stopping at a match would be a branch to mispredict.
/// Places are counted in floats, which all processors can compare.
template <class T, class Place = hwy::MakeFloat<T>>
HWY_INLINE void first_matches(const T* lanes, int count, int rows, const T* results,
                              Place* firsts) {
  const SquareTag<T> tag;
  const SquareTag<Place> place_tag;
  constexpr int side = side_of<T>;
  const int last = (count - 1) / side * side;
  const Side<Place> last_places = hn::Iota(place_tag, static_cast<Place>(last));
  alignas(64) std::array<Place, (tile_lanes / (longest_dealt_row + 1) + side) * side> vectors;
  for (int row = 0; row < rows; ++row, lanes += count) {
    const Side<T> result = hn::Set(tag, results[row]);
    Side<Place> earliest = hn::Set(place_tag, tile_lanes);
    Side<Place> places = last_places;
    for (int at = last; at >= 0; at -= side, places = hn::Sub(places, hn::Set(place_tag, side))) {
      const auto matches = equals(hn::LoadU(tag, lanes + at), result);
      earliest = hn::IfThenElse(hn::RebindMask(place_tag, matches), places, earliest);
    }
    hn::StoreU(earliest, place_tag, &vectors[row * side]);
  }
  fold_vectors<Earliest<Place>>(vectors.data(), rows, firsts);
}

template <class T>
HWY_INLINE std::int64_t least_match(const T* row, const std::int64_t* positions, int count,
                                    T result) {
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  for (int first = 0; first < count; first += block_lanes) {
    for (unsigned bits = matches_in(row + first, result); bits != 0; bits &= bits - 1) {
      if (const int lane = first + std::countr_zero(bits); lane < count)
        least = std::min(least, positions[lane]);
    }
  }
  return least;
}

/// For positions that are the lanes' own numbers.
template <int Count, class T>
HWY_INLINE void locate_dealt(const T* lanes, int rows, const T* results, std::int64_t* found) {
  using Place = hwy::MakeSigned<T>;
  const SquareTag<Place> tag;
  alignas(64) std::array<Place, tile_lanes / Count + block_lanes> firsts;
  for (int row = 0; row < rows; row += side_of<T>) {
    Side<T> places[4];  // NOLINT(*-c-arrays): std::array's members are compiled for no target
    deal<Count>(lanes + row * Count, places);
    const Side<T> result = hn::LoadU(SquareTag<T>{}, results + row);
    Side<Place> first = hn::Set(tag, Count - 1);
    HWY_UNROLL(3)
    for (int place = Count - 2; place >= 0; --place)
      first = hn::IfThenElse(hn::RebindMask(tag, equals(places[place], result)),
                             hn::Set(tag, place), first);
    hn::StoreU(first, tag, &firsts[row]);
  }
#pragma omp simd
  for (int row = 0; row < rows; ++row) found[row] = firsts[row];
}

template <class T>
[[gnu::flatten]] void locate(Register lanes, const Positions& positions, int count, int rows,
                             const std::byte* bytes, std::int64_t* found) {
  const auto [each, first, step] = positions;
  const T* values = lanes.block<T>(0);
  const T* results = reinterpret_cast<const T*>(bytes);
  if (each == nullptr && first == 0 && step == 1) {
    if (count == 2) return locate_dealt<2>(values, rows, results, found);
    if (count == 3) return locate_dealt<3>(values, rows, results, found);
    if (count == 4) return locate_dealt<4>(values, rows, results, found);
  }
  if (each == nullptr && rows > 1 && count > longest_dealt_row && count <= 8 * block_lanes) {
    alignas(64) std::array<hwy::MakeFloat<T>, tile_lanes / longest_dealt_row> firsts;
    first_matches(values, count, rows, results, firsts.data());
    for (int row = 0; row < rows; ++row) found[row] = first + static_cast<int>(firsts[row]) * step;
    return;
  }
  for (int row = 0; row < rows; ++row, values += count) {
    found[row] = each == nullptr ? first + first_match(values, count, results[row]) * step
                                 : least_match(values, each + row * count, count, results[row]);
  }
}

template <class Pair, class T = Pair::Lane>
void challenge(Register lanes, int count, int round, std::byte* leader_bytes,
               std::byte* round_bytes) {
  using Round = hwy::MakeSigned<T>;
  T* leaders = reinterpret_cast<T*>(leader_bytes);
  auto* rounds = reinterpret_cast<Round*>(round_bytes);
  const Tag<T> tag;
  const Tag<Round> round_tag;
  const auto all = hn::FirstN(tag, round == 0 ? lanes_of<T> : 0);
  for (int first = 0; first < count; first += block_lanes) {
    const T* block = lanes.block<T>(first);
    prefetch_block(block, lanes.ahead);
    HWY_UNROLL(4)
    for (int lane = 0; lane < block_lanes; lane += lanes_of<T>) {
      const int at = first + lane;
      const Vector<T> x = hn::LoadU(tag, block + lane);
      const Vector<T> leader = hn::LoadU(tag, leaders + at);
      const auto wins = hn::Or(all, Pair::beats(x, leader));
      hn::StoreU(hn::IfThenElse(wins, x, leader), tag, leaders + at);
      hn::StoreU(hn::IfThenElse(hn::RebindMask(round_tag, wins), hn::Set(round_tag, round),
                                hn::LoadU(round_tag, rounds + at)),
                 round_tag, rounds + at);
    }
  }
}

template <class Pair, class T = Pair::Lane>
void knock_out(std::byte* leader_bytes, std::byte* round_bytes, int columns, int depth) {
  using Round = hwy::MakeSigned<T>;
  T* leaders = reinterpret_cast<T*>(leader_bytes);
  auto* rounds = reinterpret_cast<Round*>(round_bytes);
  const Tag<T> tag;
  const Tag<Round> round_tag;
  for (int half = depth / 2; half > 0; depth -= half, half = depth / 2) {
    // An odd row out is the first, which no overrun reaches.
    for (int at = depth % 2 * columns; at < (depth - half) * columns; at += lanes_of<T>) {
      const Vector<T> leader = hn::LoadU(tag, leaders + at);
      const Vector<T> rival = hn::LoadU(tag, leaders + at + half * columns);
      const auto round = hn::LoadU(round_tag, rounds + at);
      const auto rivals_round =
          hn::Add(hn::LoadU(round_tag, rounds + at + half * columns), hn::Set(round_tag, half));
      const auto is_earlier = hn::RebindMask(tag, hn::Lt(rivals_round, round));
      const auto wins =
          hn::Or(Pair::beats(rival, leader), hn::AndNot(Pair::beats(leader, rival), is_earlier));
      hn::StoreU(hn::IfThenElse(wins, rival, leader), tag, leaders + at);
      hn::StoreU(hn::IfThenElse(hn::RebindMask(round_tag, wins), rivals_round, round), round_tag,
                 rounds + at);
    }
  }
}

template <class Pair, class T = Pair::Lane>
bool beats(const std::byte* a, const std::byte* b) {
  const hn::CappedTag<T, 1> tag;
  return !hn::AllFalse(tag, Pair::beats(hn::LoadU(tag, reinterpret_cast<const T*>(a)),
                                        hn::LoadU(tag, reinterpret_cast<const T*>(b))));
}

template <class Round>
void advance(const std::int64_t* from, const std::byte* round_bytes, std::int64_t step, int count,
             std::int64_t* to) {
  const auto* rounds = reinterpret_cast<const Round*>(round_bytes);
#pragma omp simd
  for (int lane = 0; lane < count; ++lane) to[lane] = from[lane] + rounds[lane] * step;
}

Searches searches(Pairing extreme, Dtype type) {
  return with_computed_type(type, [&]<class T>(T) {
    const auto of = []<class Pair>(Pair) {
      return Searches{locate<T>, beats<Pair>, challenge<Pair>, knock_out<Pair>,
                      advance<hwy::MakeSigned<T>>};
    };
    return extreme == Pairing::maximum ? of(Extreme<T, true>{}) : of(Extreme<T, false>{});
  });
}

void provide(Routines& all) { all.searches = searches; }

}  // namespace
}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
HEADROOM_EXPORT_PROVIDER(provide_searches)
#endif
