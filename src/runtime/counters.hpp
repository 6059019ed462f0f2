#pragma once

#include <atomic>
#include <cstdint>

namespace headroom::runtime {

/// What `headroom::counters()` reads.
struct Tally {
  std::atomic<std::uint64_t> launches = 0;
  std::atomic<std::uint64_t> compilations = 0;
  std::atomic<std::uint64_t> disk_cache_hits = 0;
  std::atomic<std::uint64_t> driver_allocations = 0;
};

inline constinit Tally tally;

}  // namespace headroom::runtime
