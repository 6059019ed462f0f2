#pragma once

#include <cstdint>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <headroom/headroom.hpp>

// Arrays by their size in bytes, and what they cost.
namespace headroom::test {

/// While it lives, a device has room for this much more.
class RoomFor {
 public:
  explicit RoomFor(std::uint64_t bytes, Device device = default_device()) : device_(device) {
    clear_cache();
    set_memory_limit(memory_stats(device).live + bytes, device);
  }
  RoomFor(const RoomFor&) = delete;
  RoomFor& operator=(const RoomFor&) = delete;
  ~RoomFor() { set_memory_limit(0, device_); }

 private:
  Device device_;
};

/// The same on the default device, and a discrete GPU has nowhere to spill to. It checks that
/// the limit was kept.
class OnlyRoomFor {
 public:
  explicit OnlyRoomFor(std::uint64_t bytes) : room_(bytes) { reset_peak_memory(); }
  OnlyRoomFor(const OnlyRoomFor&) = delete;
  OnlyRoomFor& operator=(const OnlyRoomFor&) = delete;
  ~OnlyRoomFor() { EXPECT_LE(memory_stats().peak, memory_stats().limit); }

 private:
  RoomFor host_{1, device("cpu")};
  RoomFor room_;
};

/// Float32 values, uploaded, so that no kernel is needed.
inline Array filled(std::uint64_t bytes, float value) {
  return array(std::vector(bytes / sizeof value, value));
}

/// The same from a kernel, so that the host needs no copy.
inline Array generated(std::uint64_t bytes, float value, Device device = default_device()) {
  Array result = full(bytes / sizeof value, value, float32, device);
  eval(result);
  return result;
}

inline bool is_all(const Array& x, float value) {
  return x.to_vector<float>() == std::vector(x.size(), value);
}

/// All that the ledger of the default device counts.
inline std::uint64_t held_bytes() {
  const MemoryStats stats = memory_stats();
  return stats.live + stats.cached + stats.in_flight;
}

/// One of the kernel's own figures for this process: "VmRSS", "VmHWM", "VmSize" or "VmData".
inline std::uint64_t process_bytes(const std::string& key) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(key + ':')) return 1024 * std::stoull(line.substr(key.size() + 1));
  }
  throw std::runtime_error("/proc/self/status has no " + key);
}

}  // namespace headroom::test
