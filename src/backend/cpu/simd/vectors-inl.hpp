// What the routines that move values between lanes have in common.

#if defined(HEADROOM_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADROOM_VECTORS_INL
#undef HEADROOM_VECTORS_INL
#else
#define HEADROOM_VECTORS_INL
#endif

#include <array>
#include <concepts>
#include <limits>

#include <hwy/highway.h>

#include "backend/cpu/routines.hpp"
#include "ir/arithmetic.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::CappedTag<T, block_lanes>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
inline constexpr int lanes_of = hn::MaxLanes(Tag<T>{});

/// For work on as many vectors as each has lanes, where wider ones would mostly be padding.
template <class T>
using SquareTag = hn::CappedTag<T, 32 / sizeof(T)>;
template <class T>
using Side = hn::Vec<SquareTag<T>>;
template <class T>
inline constexpr int side_of = hn::MaxLanes(SquareTag<T>{});

/// Whether the processor converts these itself, as `Half` does.
template <class Stored>
constexpr bool is_native_half =
    std::same_as<Stored, Half> && HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;

/// A vector of neighbours.
template <class LaneTag, class Stored>
HWY_INLINE hn::Vec<LaneTag> load_lanes(LaneTag tag, const Stored* from) {
  if constexpr (std::same_as<Stored, hn::TFromD<LaneTag>>) {
    return hn::LoadU(tag, from);
  } else if constexpr (std::integral<Stored>) {
    const hn::RebindToSigned<LaneTag> signed_tag;
    return hn::BitCast(tag,
                       hn::PromoteTo(signed_tag, hn::LoadU(hn::Rebind<Stored, LaneTag>{}, from)));
  } else if constexpr (is_native_half<Stored>) {
    return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<hwy::float16_t, LaneTag>{},
                                        reinterpret_cast<const hwy::float16_t*>(from)));
  } else {
    std::array<float, hn::MaxLanes(LaneTag{})> lanes;
    for (std::size_t i = 0; i < lanes.size(); ++i) lanes[i] = to_lane(from[i]);
    return hn::LoadU(tag, lanes.data());
  }
}

/// As `to_lane`, for a loop that the compiler cannot vectorise.
template <class Stored>
HWY_INLINE Lane<Stored> load_one(const Stored* from) {
  if constexpr (is_native_half<Stored>) {
    return hn::GetLane(load_lanes(hn::CappedTag<float, 1>{}, from));
  } else {
    return to_lane(*from);
  }
}

using HalfTag = hn::Rebind<hwy::float16_t, Tag<float>>;

HWY_INLINE void store_halves(Vector<float> x, Half* to) {
  hn::StoreU(hn::DemoteTo(HalfTag{}, x), HalfTag{}, reinterpret_cast<hwy::float16_t*>(to));
}

/// The elements that a loop takes between prefetches.
inline constexpr int stretch = 2 * block_lanes;

template <class Stored>
HWY_INLINE void prefetch_stretch(const Stored* from, std::int32_t ahead) {
  HWY_UNROLL(4)
  for (std::size_t at = 0; at < stretch; at += line_bytes / sizeof(Stored))
    prefetch(from + at, ahead);
}

/// Deals out the elements of some very short rows, to a vector for each place in a row.
template <int Count, class T>
HWY_INLINE void deal(const T* from, Side<T>* places) {
  const SquareTag<T> tag;
  if constexpr (Count == 2) {
    hn::LoadInterleaved2(tag, from, places[0], places[1]);
  } else if constexpr (Count == 3) {
    hn::LoadInterleaved3(tag, from, places[0], places[1], places[2]);
  } else {
    hn::LoadInterleaved4(tag, from, places[0], places[1], places[2], places[3]);
  }
}

template <class T>
struct Sum {
  using Lane = T;
  static constexpr T identity = -T{0};

  template <class V>
  static HWY_INLINE V pair(V a, V b) {
    return hn::Add(a, b);
  }
};

template <class T>
struct Product {
  using Lane = T;
  static constexpr T identity = 1;

  /// Lane by lane, since Highway multiplies 64-bit integers on few targets.
  template <class V>
  static HWY_INLINE V pair(V a, V b) {
    if constexpr (std::floating_point<T> || sizeof(T) == 4) {
      return hn::Mul(a, b);
    } else {
      const hn::DFromV<V> tag;
      std::array<T, hn::MaxLanes(tag)> left;
      std::array<T, hn::MaxLanes(tag)> right;
      hn::StoreU(a, tag, left.data());
      hn::StoreU(b, tag, right.data());
      for (std::size_t lane = 0; lane < left.size(); ++lane) left[lane] *= right[lane];
      return hn::LoadU(tag, left.data());
    }
  }
};

/// NaN beats all.
template <class T, bool IsMaximum>
struct Extreme {
  using Lane = T;
  using Limits = std::numeric_limits<T>;
  static constexpr T identity = Limits::has_infinity
                                    ? (IsMaximum ? -Limits::infinity() : Limits::infinity())
                                : IsMaximum ? Limits::lowest()
                                            : Limits::max();

  template <class V>
  static HWY_INLINE V pair(V a, V b) {
    if constexpr (std::floating_point<T> && HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4) {
      // These give `b` unless `a` beats it, just as the comparison below does.
      return hn::IfThenElse(hn::IsNaN(a), a, IsMaximum ? hn::Max(a, b) : hn::Min(a, b));
    } else if constexpr (std::floating_point<T>) {
      return hn::IfThenElse(hn::Or(IsMaximum ? hn::Lt(b, a) : hn::Lt(a, b), hn::IsNaN(a)), a, b);
    } else {
      return IsMaximum ? hn::Max(a, b) : hn::Min(a, b);
    }
  }

  template <class V>
  static HWY_INLINE auto beats(V a, V b) {
    const auto is_better = IsMaximum ? hn::Lt(b, a) : hn::Lt(a, b);
    if constexpr (std::floating_point<T>) {
      return hn::Or(is_better, hn::AndNot(hn::IsNaN(b), hn::IsNaN(a)));
    } else {
      return is_better;
    }
  }
};

/// A NaN equals any other here, since it is the result of any row that has one.
template <class V>
HWY_INLINE auto equals(V x, V result) {
  if constexpr (std::floating_point<hn::TFromV<V>>) {
    return hn::Or(hn::Eq(x, result), hn::IsNaN(x));
  } else {
    return hn::Eq(x, result);
  }
}

template <class Pair>
inline constexpr bool is_extreme = false;
template <class T, bool IsMaximum>
inline constexpr bool is_extreme<Extreme<T, IsMaximum>> = true;

/// Calls `visit(Pair{})`. Integers that wrap are paired as unsigned ones.
template <class T, class Visitor>
auto with_pair(Pairing pairing, Visitor visit) {
  using Bits = decltype(ir::wrapping(T{}));
  switch (pairing) {
    case Pairing::add: return visit(Sum<Bits>{});
    case Pairing::multiply: return visit(Product<Bits>{});
    case Pairing::minimum: return visit(Extreme<T, false>{});
    default: return visit(Extreme<T, true>{});
  }
}

/// Of `Count` vectors that are `pitch` elements apart.
template <class Pair, int Count, class Stored, class T = Pair::Lane>
HWY_INLINE Vector<T> pair_column(const Stored* from, std::int64_t pitch) {
  if constexpr (Count == 1) {
    return load_lanes(Tag<T>{}, from);
  } else {
    return Pair::pair(pair_column<Pair, Count / 2>(from, pitch),
                      pair_column<Pair, Count - Count / 2>(from + Count / 2 * pitch, pitch));
  }
}

/// Within each 128 bits, a lane for each of `Count` vectors that are `apart` in number.
template <class Pair, int Count, class Load>
HWY_INLINE Side<typename Pair::Lane> fold_within_128_bits(Load load, int first, int apart = 1) {
  const SquareTag<typename Pair::Lane> tag;
  if constexpr (Count == 1) {
    return load(first);
  } else {
    const auto even = fold_within_128_bits<Pair, Count / 2>(load, first, 2 * apart);
    const auto odd = fold_within_128_bits<Pair, Count / 2>(load, first + apart, 2 * apart);
    return Pair::pair(hn::InterleaveLower(tag, even, odd), hn::InterleaveUpper(tag, even, odd));
  }
}

/// Lane `i` of the result is the fold of `load(i)`. Shuffles are quick only within 128 bits.
template <class Pair, class Load, class T = Pair::Lane>
HWY_INLINE Side<T> fold_each(Load load) {
  constexpr int in_half = 16 / sizeof(T);
  const Side<T> lower = fold_within_128_bits<Pair, in_half>(load, 0);
  if constexpr (side_of<T> == in_half) {
    return lower;
  } else {
    const SquareTag<T> tag;
    const Side<T> upper = fold_within_128_bits<Pair, in_half>(load, in_half);
    return Pair::pair(hn::ConcatUpperLower(tag, upper, lower),
                      hn::ConcatLowerUpper(tag, upper, lower));
  }
}

/// Leaves a lane for each of some vectors. Overruns both, to a whole number of `side_of`.
template <class Pair, class T>
HWY_INLINE void fold_vectors(T* vectors, int count, T* results) {
  const SquareTag<T> tag;
  constexpr int side = side_of<T>;
  for (int i = count; i % side != 0; ++i) hn::StoreU(hn::Zero(tag), tag, vectors + i * side);
  for (int first = 0; first < count; first += side, vectors += side * side) {
    const auto load = [&](int i) HWY_ATTR { return hn::LoadU(tag, vectors + i * side); };
    hn::StoreU(fold_each<Pair>(load), tag, results + first);
  }
}

}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
