#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "os/memory_sensor.hpp"
#include "probe/subject.hpp"

// How far a probe may go. Arithmetic only.
namespace headroom::probing {

/// One look at the host.
struct HostState {
  std::uint64_t ram_bytes = 0;
  /// Of the system and its cgroups, which the child shares with its parent.
  std::vector<os::Room> rooms;
  bool is_stalling = false;
};

struct Ceiling {
  std::uint64_t bytes = 0;
  ProbeStop cause{};
  std::string reason;
};

/// What stays the same throughout a probe.
struct Terms {
  DeviceInfo device;
  ProbeOptions options;
  /// `HEADROOM_MEMORY_LIMIT`.
  std::optional<std::uint64_t> cap;
};

/// The lowest of all that apply, for a subject that has `backed` bytes of the host's memory
/// already.
Ceiling ceiling_for(const Terms& terms, const Facts& facts, const HostState& host,
                    std::uint64_t backed);

}  // namespace headroom::probing
