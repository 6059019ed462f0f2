#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "os/memory_sensor.hpp"

// The arithmetic of headroom: from what the system reports to how much may be held.
namespace headroom::memory {

struct Limit {
  enum class Source : std::uint8_t { user, system, container, process, device };

  std::uint64_t bytes = 0;
  std::string reason;
  Source source = Source::user;
};

/// What is held already. A signal reports what is left, so a limit is the two together.
struct Holdings {
  /// Backed by real pages, so that the signals have counted them.
  std::uint64_t resident = 0;
  /// Granted, and perhaps mapped, but not yet touched.
  std::uint64_t untouched = 0;
  /// Of the resident bytes, those that a GPU driver took outside the process's cgroup.
  std::uint64_t uncharged = 0;
};

/// The least over all signals. With `overcommit`, only limits on address space count.
Limit host_usable(std::span<const os::Room> rooms, const Holdings& held, std::uint64_t installed,
                  bool overcommit);

/// The same, less a reserve for the rest of the program and for kernel compilers.
Limit host_limit(std::span<const os::Room> rooms, const Holdings& held, std::uint64_t installed,
                 bool overcommit);

/// For a card with `total` bytes of its own, of which the driver may say how many are `free`.
Limit device_limit(std::uint64_t total, std::optional<std::uint64_t> free, const Holdings& held);

}  // namespace headroom::memory
