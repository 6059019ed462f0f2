#pragma once

#include <array>
#include <cstdint>

#include "backend/cpu/tile.hpp"
#include "ir/kernel.hpp"

namespace headroom::backend::cpu {

/// One span's part in a pass of a radix sort. Tables are laid out as [row][bucket][span].
class Partitioner {
 public:
  Partitioner(std::int64_t row, std::int64_t span, std::int64_t spans)
      : first_(row * ir::bucket_count * spans + span), spans_(spans) {}

  /// Starts each bucket where the running total of the tally says.
  void start_from(const std::byte* ends, Dtype type);
  /// Gives each lane the next place in its bucket.
  void place(Register buckets, int count);
  /// Stores the lanes at those places.
  void move(Register values, int count, Dtype type, std::byte* column) const;
  /// Stores how many places each bucket has given out.
  void write_tally(std::uint32_t* counts) const;

 private:
  /// Its place in a table, for bucket 0.
  std::int64_t first_;
  std::int64_t spans_;
  std::array<std::uint64_t, ir::bucket_count> next_{};
  std::array<std::uint64_t, tile_lanes> places_{};
};

}  // namespace headroom::backend::cpu
