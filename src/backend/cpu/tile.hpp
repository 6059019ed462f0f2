#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "base/word.hpp"

// The CPU runs a function over a tile of lanes in lock step, one instruction at a time, so that
// the cost of interpreting it is shared by hundreds of elements.
namespace headroom::backend::cpu {

/// Lanes that are always computed together: a 512-bit vector of floats.
inline constexpr int block_lanes = 16;
/// Fewer would keep more live values in the first-level cache, but that gains less than the steps
/// between instructions then cost.
inline constexpr int tile_lanes = 1024;
inline constexpr int tile_blocks = tile_lanes / block_lanes;
/// Of the cache.
inline constexpr int line_bytes = 64;

/// Lanes hold the type that values are computed in, so they take 4 bytes or 8.
inline std::size_t lane_bytes(Dtype type) {
  return type == int64 || type == uint64 || type == float64 ? 8 : 4;
}

/// Between a type's form in memory and its form in a lane.
template <class Stored>
auto to_lane(Stored x) {
  if constexpr (std::same_as<Stored, Half>) {
    return x.value();
  } else {
    return +x;
  }
}

template <class Stored>
using Lane = decltype(to_lane(Stored{}));

template <class Stored>
Stored to_stored(Lane<Stored> x) {
  if constexpr (std::same_as<Stored, Half>) {
    return Half::from(x);
  } else {
    return static_cast<Stored>(x);
  }
}

/// g++ takes a function that only prefetches for one with no effect, and drops any call to it that
/// it has not inlined yet. A prefetch into the nearest cache would slow a Xeon's copies.
template <bool IsForWriting = false>
[[gnu::always_inline]] inline void prefetch(const void* from, std::ptrdiff_t bytes_ahead) {
  // As an integer, since the address may be past the end.
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(from) + bytes_ahead;
  // NOLINTNEXTLINE(*-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), IsForWriting, 2);
}

template <class T>
[[gnu::always_inline]] inline void prefetch_block(const T* block, std::ptrdiff_t bytes_ahead) {
  prefetch(block, bytes_ahead);
  if constexpr (sizeof(T) * block_lanes > line_bytes) prefetch(block, bytes_ahead + line_bytes);
}

/// One value for each lane.
struct Register {
  std::byte* data = nullptr;
  /// All ones, or zero for a uniform value, which fills just one block.
  std::uint32_t spread = ~0U;
  /// For a stream from memory, how many bytes ahead it is worth fetching, which is negative if it
  /// runs backwards. The hardware's own prefetcher alone reaches three quarters of the bandwidth.
  std::int32_t ahead = 0;

  template <class T>
  [[nodiscard]] T* block(std::uint32_t first_lane) const {
    return reinterpret_cast<T*>(data) + (first_lane & spread);
  }
  template <class T>
  [[nodiscard]] T& lane(std::uint32_t index) const {
    return block<T>(index)[~spread & index % block_lanes];
  }
};

/// Room for a register of any type. The extra lines keep registers out of each other's cache sets.
struct alignas(64) Lanes {
  std::array<std::byte, tile_lanes * 8 + 256> bytes;

  Register as_register() { return {bytes.data()}; }
};

/// A bit for each lane of each block.
using Mask = std::array<std::uint16_t, tile_blocks>;

/// A set of blocks. As a range, it gives the lanes of each run of neighbours.
struct Blocks {
  struct Run {
    std::uint32_t begin;
    std::uint32_t end;
  };

  std::uint64_t bits = 0;
  static_assert(tile_blocks == 64);

  [[nodiscard]] Blocks begin() const { return *this; }
  [[nodiscard]] static Blocks end() { return {}; }
  bool operator==(const Blocks&) const = default;
  void operator++() { bits &= past_first_run(); }
  Run operator*() const { return {first_lane(bits), first_lane(past_first_run())}; }

 private:
  /// The carry clears the run, and sets the bit after it.
  [[nodiscard]] std::uint64_t past_first_run() const { return bits + (bits & -bits); }
  static std::uint32_t first_lane(std::uint64_t set) { return std::countr_zero(set) * block_lanes; }
};

/// The lanes that are running.
struct Active {
  /// Those that have any, and short gaps between them. Instructions skip the other blocks.
  Blocks blocks;
  const Mask* mask = nullptr;
  /// Whether no lane is waiting, so that none needs its variables kept.
  bool is_whole = false;
  /// If not null, a long routine fetches as much from here as it stores. See `Lookahead`.
  const std::byte* to_fetch = nullptr;

  /// How far `to_fetch` is ahead of the routine's result, or 0.
  [[nodiscard]] std::ptrdiff_t lead_over(Register result) const {
    if (to_fetch == nullptr) return 0;
    return reinterpret_cast<std::intptr_t>(to_fetch) - reinterpret_cast<std::intptr_t>(result.data);
  }
};

/// An instruction's registers: its operands, then its results.
class Operands {
 public:
  Operands(const Register* file, const std::uint32_t* numbers) : file_(file), numbers_(numbers) {}
  Register operator[](std::size_t index) const { return file_[numbers_[index]]; }

 private:
  const Register* file_;
  const std::uint32_t* numbers_;
};

/// Runs one instruction over the active blocks.
using Routine = void (*)(Operands, const Active&);
/// Likewise for a boolean, which goes straight into those blocks of a mask.
using Test = void (*)(Operands, const Active&, Mask&);
/// Likewise for the first `count` lanes, which go side by side into memory as they are stored.
/// Whole lines are not fetched first, and other threads see them only after `flush_writes`. It may
/// read a block of lanes even if `count` is less.
using Writer = void (*)(Operands, int count, std::byte* memory);

/// An instruction's writers, where it has them.
struct Writers {
  /// For elements as wide as their lanes.
  Writer whole = nullptr;
  Writer halves = nullptr;
};

}  // namespace headroom::backend::cpu
