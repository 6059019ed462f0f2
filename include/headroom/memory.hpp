#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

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

/// Lets host memory be used beyond the measured headroom, for those who accept swapping or being
/// killed. A cap still applies. `HEADROOM_OVERCOMMIT=1` does the same.
void set_overcommit(bool allowed);

/// Restarts every `peak` from what is in use now.
void reset_peak_memory();

/// Waits for work in flight, and returns every cached buffer to the system.
void clear_cache();

/// Why a collector is being called.
enum class Pressure : std::uint8_t {
  early,     ///< Memory is filling up. A quick, partial collection will do.
  critical,  ///< The next thing is `OutOfMemory`.
};

/// Keeps a collector registered. Its destructor waits for calls that are under way.
class CollectorHandle {
 public:
  CollectorHandle() = default;
  CollectorHandle(CollectorHandle&& other) noexcept : id_(std::exchange(other.id_, 0)) {}
  CollectorHandle& operator=(CollectorHandle other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~CollectorHandle();

 private:
  friend CollectorHandle add_collector(std::function<void(Pressure)> collect);

  std::uint64_t id_ = 0;
};

/// For hosts whose garbage collector holds dead arrays. `collect` is called on whichever thread
/// needs memory, perhaps on several at once, with no lock held. It may free arrays from any thread.
[[nodiscard]] CollectorHandle add_collector(std::function<void(Pressure)> collect);

}  // namespace headroom
