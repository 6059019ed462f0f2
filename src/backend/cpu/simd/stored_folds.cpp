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

/// Calls `visit(top, first lane)` for each block of columns. The last overlaps the one before.
template <class Stored, class Visitor>
HWY_INLINE void each_block_down(StoredRows rows, Visitor visit) {
  const auto [memory, count, height, pitch, onward] = rows;
  // Rows a power of two apart share a set of the cache, which may have only eight ways. A whole
  // tile ahead, the lines fetched would push out those about to be read. But a part of a tile of
  // narrow elements is too few lines to wait for memory.
  const bool leads_by_a_tile = height <= ways / 2 || sizeof(Stored) < 4;
  const int lead = std::min(count, leads_by_a_tile ? tile_lanes : tile_lanes / 4);
  for (int next = 0; next < count; next += block_lanes) {
    const int first = std::min(next, count - block_lanes);
    const Stored* from = reinterpret_cast<const Stored*>(memory) + first;
    if (next * sizeof(Stored) % line_bytes == 0) {
      const std::int64_t ahead = lead + (first + lead < count ? 0 : onward - count);
      for (int row = 0; row < height; ++row)
        prefetch_block(from, (ahead + row * pitch) * std::int64_t{sizeof(Stored)});
    }
    visit(from, first);
  }
}

template <class Pair, class Stored, class T = Pair::Lane>
void down(const StoredRows& rows, std::byte* lanes) {
  const int height = rows.height;
  const std::int64_t pitch = rows.pitch;
  T* to = reinterpret_cast<T*>(lanes);
  if (height == ways) {
    return each_block_down<Stored>(rows, [&](const Stored* top, int first) HWY_ATTR {
      fold_blocks<Pair>(top, pitch, to + first);
    });
  }
  each_block_down<Stored>(rows, [&](const Stored* top, int first) HWY_ATTR {
    for (int lane = 0; lane < block_lanes; lane += lanes_of<T>) {
      Vector<T> all = load_lanes(Tag<T>{}, top + lane);
      for (int row = 1; row < height; ++row)
        all = Pair::pair(all, load_lanes(Tag<T>{}, top + lane + row * pitch));
      hn::StoreU(all, Tag<T>{}, to + first + lane);
    }
  });
}

/// Columns that overlap only meet the same rows again.
template <class Pair, class Stored, class T = Pair::Lane>
void challenge(const StoredRows& rows, int first_round, int step, std::byte* leader_bytes,
               std::byte* round_bytes) {
  using Round = hwy::MakeSigned<T>;
  const Tag<T> tag;
  const Tag<Round> round_tag;
  T* leaders = reinterpret_cast<T*>(leader_bytes);
  auto* rounds = reinterpret_cast<Round*>(round_bytes);
  const int height = rows.height;
  const std::int64_t pitch = rows.pitch;
  each_block_down<Stored>(rows, [&](const Stored* top, int first) HWY_ATTR {
    for (int lane = 0; lane < block_lanes; lane += lanes_of<T>) {
      const bool starts = first_round == 0;
      Vector<T> leader =
          starts ? load_lanes(tag, top + lane) : hn::LoadU(tag, leaders + first + lane);
      Vector<Round> won =
          starts ? hn::Zero(round_tag) : hn::LoadU(round_tag, rounds + first + lane);
      Vector<Round> round = hn::Set(round_tag, first_round);
      HWY_UNROLL(8)
      for (int row = 0; row < ways; ++row) {
        if (row == height) break;
        const Vector<T> x = load_lanes(tag, top + lane + row * pitch);
        const auto wins = Pair::beats(x, leader);
        leader = hn::IfThenElse(wins, x, leader);
        won = hn::IfThenElse(hn::RebindMask(round_tag, wins), round, won);
        round = hn::Add(round, hn::Set(round_tag, step));
      }
      hn::StoreU(leader, tag, leaders + first + lane);
      hn::StoreU(won, round_tag, rounds + first + lane);
    }
  });
}

template <class Pair, int Count, class Load>
HWY_INLINE auto pair_rows(int first, Load load) {
  if constexpr (Count == 1) {
    return load(first);
  } else {
    return Pair::pair(pair_rows<Pair, Count / 2>(first, load),
                      pair_rows<Pair, Count / 2>(first + Count / 2, load));
  }
}

/// Eight rows at a time, into two totals. `load` reads the vector in a row.
template <class Pair, class Load>
HWY_INLINE auto fold_column(int height, Load load) {
  auto all = load(0);
  const int odd_rows = 1 + (height - 1) % ways;
  for (int row = 1; row < odd_rows; ++row) all = Pair::pair(all, load(row));
  if (height == odd_rows) return all;
  auto other = pair_rows<Pair, ways>(odd_rows, load);
  for (int row = odd_rows + ways; row < height; row += ways) {
    const auto longer = Pair::pair(all, pair_rows<Pair, ways>(row, load));
    all = other;
    other = longer;
  }
  return Pair::pair(all, other);
}

template <class Pair, class D, class Stored, class T = Pair::Lane>
HWY_NOINLINE void fold_column_with_care(const Stored* from, std::int64_t pitch, int height,
                                        int count, T* to) {
  const auto load = [&](int row) HWY_ATTR {
    std::array<Stored, hn::MaxLanes(D{})> copy{};
    std::copy_n(from + row * pitch, count, copy.begin());
    return load_lanes(D{}, copy.data());
  };
  hn::StoreU(fold_column<Pair>(height, load), D{}, to);
}

template <class Pair, class D, class Stored, class T = Pair::Lane>
void fold_patch(const std::byte* memory, const Patch& patch, std::int64_t pitch, int height,
                std::byte* lanes) {
  const D tag;
  constexpr int side = hn::MaxLanes(tag);
  const auto [count, stride, rows, row_stride, ahead] = patch;
  const int roomy = row_stride > 0 ? patch.rows_with_room(ceil_div(count, side) * side) : 0;
  constexpr std::int64_t item = sizeof(Stored);
  const std::int64_t span = (height - 1) * pitch * item;
  const std::int64_t further = std::int64_t{1 + 1024 / (height * count)} * row_stride * item;
  const std::int64_t between_fetches = std::max<std::int64_t>(line_bytes, pitch * item);
  const auto* from = reinterpret_cast<const Stored*>(memory);
  T* to = reinterpret_cast<T*>(lanes);
  int row = 0;
  // So little work for each row would not pay for the loops below.
  for (; count <= side && height < ways && row < roomy; ++row, from += row_stride, to += count) {
    auto all = load_lanes(tag, from);
    prefetch(from, further);
    for (int down = 1; down < height; ++down) {
      prefetch(from + down * pitch, further);
      all = Pair::pair(all, load_lanes(tag, from + down * pitch));
    }
    hn::StoreU(all, tag, to);
  }
  for (; row < rows; ++row, from += row_stride, to += count) {
    for (int first = 0; first < count; first += side) {
      // Each line's worth of columns fetches its like.
      const bool starts_a_line = first * item % line_bytes == 0;
      for (std::int64_t at = 0; starts_a_line && at <= span; at += between_fetches)
        prefetch(from + first, further + at);
      const auto load = [&](int down)
                            HWY_ATTR { return load_lanes(tag, from + first + down * pitch); };
      if (row < roomy) {
        hn::StoreU(fold_column<Pair>(height, load), tag, to + first);
      } else {
        fold_column_with_care<Pair, D>(from + first, pitch, height, std::min(side, count - first),
                                       to + first);
      }
    }
  }
}

template <class Pair, class Stored, class T = Pair::Lane>
void down_patch(const std::byte* memory, const Patch& patch, std::int64_t pitch, int height,
                std::byte* lanes) {
  const auto fold = patch.count > side_of<T> ? fold_patch<Pair, Tag<T>, Stored>
                                             : fold_patch<Pair, SquareTag<T>, Stored>;
  fold(memory, patch, pitch, height, lanes);
}

/// A row's ragged end is read as its last whole vector, less the lanes that have been taken
/// already.
template <class Pair, class Stored, class T = Pair::Lane>
void across_rows(Register memory, int length, int rows, std::byte* lanes) {
  const SquareTag<T> tag;
  constexpr int side = side_of<T>;
  const int whole = length / side;
  const auto is_taken = hn::FirstN(tag, side - length % side);
  for (int first = 0; first < rows; first += side) {
    const Stored* top = memory.block<Stored>(0) + first * length;
    for (int at = 0; at < side * length; at += line_bytes / int{sizeof(Stored)})
      prefetch(top + at, memory.ahead);
    std::array<const Stored*, side> starts;
    Side<T> totals[side];  // NOLINT(*-c-arrays): std::array's members are compiled for no target
    HWY_UNROLL(8)
    for (int i = 0; i < side; ++i) {
      starts[i] = top + std::min(i, rows - 1 - first) * length;
      totals[i] = hn::IfThenElse(is_taken, hn::Set(tag, Pair::identity),
                                 load_lanes(tag, starts[i] + length - side));
    }
    for (int at = 0; at < whole * side; at += side) {
      HWY_UNROLL(8)
      for (int i = 0; i < side; ++i)
        totals[i] = Pair::pair(totals[i], load_lanes(tag, starts[i] + at));
    }
    hn::StoreU(fold_each<Pair>([&](int i) HWY_ATTR { return totals[i]; }), tag,
               reinterpret_cast<T*>(lanes) + first);
  }
}

StoredFolds stored_folds(Pairing pairing, Dtype stored) {
  return with_stored_type(stored, [&]<class Stored>(Stored) {
    return with_pair<Lane<Stored>>(pairing, []<class Pair>(Pair) {
      using From = std::conditional_t<sizeof(Stored) < 4, Stored, typename Pair::Lane>;
      StoredFolds folds{along<Pair, From>, down<Pair, From>, down_patch<Pair, From>};
      if constexpr (sizeof(Stored) < 4) folds.across_rows = across_rows<Pair, From>;
      if constexpr (is_extreme<Pair>) folds.challenge = challenge<Pair, From>;
      return folds;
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
