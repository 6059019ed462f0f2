// Pairing lanes with each other, for reductions.

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>

#include "backend/cpu/folds.hpp"
#include "backend/cpu/routines.hpp"
#include "backend/cpu/simd/targets.hpp"
#include "base/word.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/folds.cpp"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include <hwy/highway.h>

#include "backend/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace headroom::backend::cpu::HWY_NAMESPACE {
namespace {

template <class Pair, int Count, class T>
HWY_INLINE void fold_exactly(const T* blocks, std::int32_t ahead, T* result) {
  if (ahead != 0) {
    HWY_UNROLL(8)
    for (int block = 0; block < Count; ++block) prefetch_block(blocks + block * block_lanes, ahead);
  }
  HWY_UNROLL(4)
  for (std::size_t lane = 0; lane < block_lanes; lane += hn::Lanes(Tag<T>{}))
    hn::StoreU(pair_column<Pair, Count>(blocks + lane, block_lanes), Tag<T>{}, result + lane);
}

/// Leaves up to eight blocks as one. Inlined, it would take minutes to compile.
template <class Pair, class T>
HWY_NOINLINE void fold_few(const T* blocks, int count, std::int32_t ahead, T* result) {
  switch (count) {
    case 1: return fold_exactly<Pair, 1>(blocks, ahead, result);
    case 2: return fold_exactly<Pair, 2>(blocks, ahead, result);
    case 3: return fold_exactly<Pair, 3>(blocks, ahead, result);
    case 4: return fold_exactly<Pair, 4>(blocks, ahead, result);
    case 5: return fold_exactly<Pair, 5>(blocks, ahead, result);
    case 6: return fold_exactly<Pair, 6>(blocks, ahead, result);
    case 7: return fold_exactly<Pair, 7>(blocks, ahead, result);
    default: return fold_exactly<Pair, 8>(blocks, ahead, result);
  }
}

template <class Pair, class T>
HWY_NOINLINE void fold_tile(const T* lanes, std::int32_t ahead, T* result) {
  alignas(64) std::array<T, 8 * block_lanes> partials;
  for (int i = 0; i < 8; ++i)
    fold_exactly<Pair, 8>(lanes + 8 * i * block_lanes, ahead, &partials[i * block_lanes]);
  fold_exactly<Pair, 8>(partials.data(), 0, result);
}

/// Reads no lane past `count`.
template <class Pair, class T>
HWY_NOINLINE void fold_to_block(const T* lanes, int count, std::int32_t ahead, T* result) {
  const Tag<T> tag;
  const int blocks = count / block_lanes;
  if (blocks == 0) {
    for (int lane = 0; lane < block_lanes; ++lane)
      result[lane] = lane < count ? lanes[lane] : Pair::identity;
    return;
  }
  if (count % block_lanes != 0) prefetch_block(lanes + blocks * block_lanes, ahead);
  if (blocks <= 8) {
    fold_few<Pair>(lanes, blocks, ahead, result);
  } else {
    alignas(64) std::array<T, 8 * block_lanes> partials;
    for (int first = 0; first < blocks; first += 8)
      fold_few<Pair>(lanes + first * block_lanes, blocks - first, ahead,
                     &partials[first / 8 * block_lanes]);
    fold_few<Pair>(partials.data(), (blocks + 7) / 8, 0, result);
  }
  // The ragged end is read as a whole block, less the lanes that have been taken already.
  const int taken = block_lanes - count % block_lanes;
  for (int lane = 0; taken < block_lanes && lane < block_lanes; lane += int{hn::MaxLanes(tag)}) {
    const auto rest =
        hn::IfThenElse(hn::FirstN(tag, std::max(taken - lane, 0)), hn::Set(tag, Pair::identity),
                       hn::LoadU(tag, lanes + count - block_lanes + lane));
    hn::StoreU(Pair::pair(hn::LoadU(tag, result + lane), rest), tag, result + lane);
  }
}

template <class Pair, class T = Pair::Lane>
void to_block(Register lanes, int count, std::byte* block) {
  T* result = reinterpret_cast<T*>(block);
  if (count == tile_lanes) return fold_tile<Pair>(lanes.block<T>(0), lanes.ahead, result);
  fold_to_block<Pair>(lanes.block<T>(0), count, lanes.ahead, result);
}

template <class Pair, int Count, class T>
HWY_INLINE Side<T> fold_to_side(const T* lanes) {
  if constexpr (Count == side_of<T>) {
    return hn::LoadU(SquareTag<T>{}, lanes);
  } else {
    return Pair::pair(fold_to_side<Pair, Count / 2>(lanes),
                      fold_to_side<Pair, Count / 2>(lanes + Count / 2));
  }
}

template <class Pair, class T = Pair::Lane>
void to_lane(Register lanes, int count, std::byte* result) {
  alignas(64) std::array<T, block_lanes> block;
  to_block<Pair>(lanes, count, reinterpret_cast<std::byte*>(block.data()));
  if constexpr (std::same_as<Pair, Sum<float>>) {
    // These last steps would lose the most digits, so they are done in float64.
    std::array<double, 4> four;
#pragma omp simd
    for (int i = 0; i < 4; ++i)
      four[i] = (double{block[i]} + block[i + 8]) + (double{block[i + 4]} + block[i + 12]);
    *reinterpret_cast<T*>(result) = static_cast<T>((four[0] + four[2]) + (four[1] + four[3]));
  } else {
    const SquareTag<T> tag;
    Side<T> all = fold_to_side<Pair, block_lanes>(block.data());
    for (int left = side_of<T>; left > 1; left /= 2)
      all = Pair::pair(hn::ConcatEven(tag, all, all), hn::ConcatOdd(tag, all, all));
    *reinterpret_cast<T*>(result) = hn::GetLane(all);
  }
}

template <class Pair, int Count, class T>
HWY_INLINE void fold_dealt(Register lanes, int rows, T* results) {
  for (int row = 0; row < rows; row += side_of<T>) {
    const T* from = lanes.block<T>(0) + row * Count;
    prefetch_stretch(from, lanes.ahead);
    Side<T> places[4];  // NOLINT(*-c-arrays): std::array's members are compiled for no target
    deal<Count>(from, places);
    Side<T> all = Pair::pair(places[0], places[1]);
    if constexpr (Count == 3) all = Pair::pair(all, places[2]);
    if constexpr (Count == 4) all = Pair::pair(all, Pair::pair(places[2], places[3]));
    hn::StoreU(all, SquareTag<T>{}, results + row);
  }
}

/// For a row of up to `Count` lanes, which are all read.
template <class Pair, int Count, class T>
HWY_INLINE Side<T> fold_masked(const T* lanes, const T* is_wanted) {
  const SquareTag<T> tag;
  if constexpr (Count <= side_of<T>) {
    return hn::IfThenElse(hn::MaskFromVec(hn::LoadU(tag, is_wanted)), hn::LoadU(tag, lanes),
                          hn::Set(tag, Pair::identity));
  } else {
    return Pair::pair(fold_masked<Pair, Count / 2>(lanes, is_wanted),
                      fold_masked<Pair, Count / 2>(lanes + Count / 2, is_wanted + Count / 2));
  }
}

/// Leaves a vector for each row, which has this many `whole` lanes before its last `Count` or
/// fewer.
template <class Pair, int Count, class T>
HWY_INLINE void fold_masked_rows(Register lanes, int count, int whole, int rows, T* vectors) {
  const SquareTag<T> tag;
  std::array<T, std::max(Count, side_of<T>)> is_wanted;
  for (int lane = 0; lane < Count; lane += side_of<T>)
    hn::StoreU(hn::VecFromMask(tag, hn::FirstN(tag, std::max(count - whole - lane, 0))), tag,
               &is_wanted[lane]);
  for (int row = 0; row < rows; ++row) {
    const T* from = lanes.block<T>(0) + row * count;
    for (int lane = 0; lane < Count; lane += block_lanes)
      prefetch_block(from + whole + lane, lanes.ahead);
    Side<T> all = fold_masked<Pair, Count>(from + whole, is_wanted.data());
    for (int first = 0; first < whole; first += stretch) {
      prefetch_stretch(from + first, lanes.ahead);
      all = Pair::pair(all, fold_to_side<Pair, stretch>(from + first));
    }
    hn::StoreU(all, tag, vectors + row * side_of<T>);
  }
}

template <class Pair, class T = Pair::Lane>
void to_lanes(Register lanes, int count, int rows, std::byte* bytes) {
  const SquareTag<T> tag;
  T* results = reinterpret_cast<T*>(bytes);
  if (count == 1) return void(std::copy_n(lanes.block<T>(0), rows, results));
  if (count == 2) return fold_dealt<Pair, 2>(lanes, rows, results);
  if (count == 3) return fold_dealt<Pair, 3>(lanes, rows, results);
  if (count == 4) return fold_dealt<Pair, 4>(lanes, rows, results);
  alignas(64) std::array<T, (tile_lanes / 5 + block_lanes) * side_of<T>> vectors;
  if (count <= block_lanes / 2) {
    fold_masked_rows<Pair, block_lanes / 2>(lanes, count, 0, rows, vectors.data());
  } else if (count <= block_lanes) {
    fold_masked_rows<Pair, block_lanes>(lanes, count, 0, rows, vectors.data());
  } else if (count <= 4 * stretch) {
    fold_masked_rows<Pair, stretch>(lanes, count, (count - 1) / stretch * stretch, rows,
                                    vectors.data());
  } else {
    for (int row = 0; row < rows; ++row) {
      alignas(64) std::array<T, block_lanes> block;
      fold_to_block<Pair>(lanes.block<T>(0) + row * count, count, lanes.ahead, block.data());
      hn::StoreU(fold_to_side<Pair, block_lanes>(block.data()), tag, &vectors[row * side_of<T>]);
    }
  }
  fold_vectors<Pair>(vectors.data(), rows, results);
}

Folds folds(Pairing pairing, Dtype type) {
  return with_computed_type(type, [&]<class T>(T) {
    return with_pair<T>(pairing, []<class Pair>(Pair) {
      return Folds{to_block<Pair>, to_lane<Pair>, to_lanes<Pair>};
    });
  });
}

void provide(Routines& all) { all.folds = folds; }

}  // namespace
}  // namespace headroom::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
HEADROOM_EXPORT_PROVIDER(provide_folds)
#endif
