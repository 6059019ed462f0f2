#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <headroom/device.hpp>

namespace headroom {

/// What ended a probe.
enum class ProbeStop : std::uint8_t {
  // A ceiling, or the caller. The device might have given more.
  requested,      ///< `ProbeOptions::max_bytes`.
  memory_limit,   ///< `HEADROOM_MEMORY_LIMIT`.
  ram_share,      ///< 85% of the RAM that the device shares.
  headroom,       ///< What the system, a container or a resource limit leaves.
  device_memory,  ///< All of a card's own memory.
  interrupt,      ///< `ProbeOptions::should_stop`.
  // Trouble.
  stall,         ///< The system was stalling for want of memory.
  refusal,       ///< The driver would not give one more MiB.
  paging,        ///< Beyond this, reading became several times slower.
  corruption,    ///< What was read back differed from what was written.
  driver_error,  ///< The driver failed on memory that it had given.
  crash,         ///< The measuring process died.
};

/// As it is spelled above.
std::string_view name(ProbeStop stop);

struct ProbeReport {
  DeviceInfo device;
  std::uint64_t ram_bytes = 0;
  /// What the driver called free beforehand, if it tells.
  std::optional<std::uint64_t> free_bytes;

  /// The most that the probe set out to take, and what set that.
  std::uint64_t ceiling_bytes = 0;
  std::string ceiling_reason;

  /// Held at once and written in full, less any part that was paged or damaged.
  std::uint64_t committed_bytes = 0;
  /// Whether all of it was read back, and nothing was wrong.
  bool verified = false;
  ProbeStop stopped_by = ProbeStop::requested;
  std::string stop_reason;

  /// The largest single buffer that held its contents, and why none larger did.
  std::uint64_t largest_buffer_bytes = 0;
  std::string largest_buffer_reason;

  /// While verifying. 0 if it was not verified.
  double read_bytes_per_second = 0;

  /// Whether the device might have given more than `committed_bytes`.
  [[nodiscard]] bool is_lower_bound() const { return stopped_by <= ProbeStop::stall; }
  /// A value for `set_memory_limit`, with a margin if the probe met trouble. None if nothing was
  /// committed, or data was damaged.
  [[nodiscard]] std::optional<std::uint64_t> suggested_limit() const;
};

enum class ProbePhase : std::uint8_t { committing, verifying, largest_buffer };

/// Sizes are at least 1 MiB, and are rounded down to whole MiB.
struct ProbeOptions {
  std::uint64_t chunk_bytes = std::uint64_t{256} << 20;
  std::optional<std::uint64_t> max_bytes = {};
  /// On unified memory: pass 85% of the RAM, and leave almost none of what is available.
  bool force = false;
  /// Called at each step, from when the ceiling is known, with how far the phase has got.
  std::function<void(const ProbeReport& so_far, ProbePhase phase, std::uint64_t bytes)>
      on_progress = {};
  /// Asked at each step, and at least 20 times a second while the device works.
  std::function<bool()> should_stop = {};
};

/// Measures how much memory a device really gives, by filling it and reading it back.
///
/// That happens in a child process, so a driver that aborts still gives a report. The child is this
/// program started afresh, which Headroom takes over before `main` and the program's own static
/// initialisers. It has ended, and its memory is free, when this returns. Callbacks run on the
/// calling thread.
ProbeReport probe(Device device = default_device(), const ProbeOptions& options = {});

}  // namespace headroom
