#pragma once

#include <cstdint>
#include <string>

#include <headroom/device.hpp>

namespace headroom {

/// The ledger of one physical memory, in bytes. The CPU and every unified-memory device share one.
struct MemoryStats {
  std::uint64_t live = 0;       ///< Held by arrays.
  std::uint64_t cached = 0;     ///< Kept for reuse, and given up when needed.
  std::uint64_t in_flight = 0;  ///< No longer held, but the device has not finished with them.
  std::uint64_t spilled = 0;    ///< Moved out to slower memory.
  std::uint64_t peak = 0;       ///< The most that was live and in flight at once.
  std::uint64_t limit = 0;      ///< The most that live, cached and in flight may come to.
  std::string limit_reason;     ///< What sets `limit`.
};

MemoryStats memory_stats(Device device = default_device());

/// Caps the physical memory that `device` uses, in place of `HEADROOM_MEMORY_LIMIT`.
/// Zero removes the cap.
void set_memory_limit(std::uint64_t bytes, Device device = default_device());

/// Restarts every `peak` from what is in use now.
void reset_peak_memory();

/// Waits for work in flight, and returns every cached buffer to the system.
void clear_cache();

}  // namespace headroom
