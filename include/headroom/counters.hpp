#pragma once

#include <cstdint>

namespace headroom {

/// Totals over all devices since the program started.
struct Counters {
  std::uint64_t launches = 0;
  std::uint64_t compilations = 0;  ///< Kernels built by a driver's compiler. The CPU needs none.
  std::uint64_t disk_cache_hits = 0;
  std::uint64_t driver_allocations = 0;
};

Counters counters();

}  // namespace headroom
