#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

#include "support/surroundings.hpp"

namespace headroom::test {

/// The figures of one simulated cgroup, in bytes.
struct CgroupMemory {
  std::optional<std::uint64_t> limit = std::nullopt;
  std::optional<std::uint64_t> high = std::nullopt;  ///< Only v2 has it.
  // The cgroup's usage is the sum of these three.
  std::uint64_t anonymous = 0;
  std::uint64_t page_cache = 0;  ///< Clean, so the kernel would give it up.
  std::uint64_t shared = 0;      ///< Counted as file pages, yet not reclaimable.
};

/// A simulated proc/ and sys/ in a temporary folder, for a `MemorySensor` or `HEADROOM_SYSROOT`.
/// It starts empty. Files are replaced whole, so they may be rewritten while others read them.
class Sysroot : public TemporaryFolder {
 public:
  /// Writes any file, such as "proc/self/status".
  void write(const std::filesystem::path& file, std::string_view text) const;

  void set_available(std::uint64_t available, std::uint64_t total = std::uint64_t{1} << 40) const;

  /// Puts the process in a cgroup such as "/docker/abc". Call it before a sensor is made.
  void join_cgroup_v1(std::string_view name) const;
  void join_cgroup_v2(std::string_view name) const;

  /// Sets the figures of the process's cgroup, or of any other.
  void set_cgroup_v1(std::string_view name, const CgroupMemory& memory) const;
  void set_cgroup_v2(std::string_view name, const CgroupMemory& memory) const;

  /// Sets the share of recent time in which tasks stalled for memory.
  void set_pressure(double percent) const;
  void set_cgroup_pressure(std::string_view name, double percent) const;
};

}  // namespace headroom::test
