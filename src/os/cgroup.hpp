#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Where a process's control groups are, and what their files mean. Nothing here reads a file.
namespace headroom::os {

struct Cgroup {
  enum class Version { v1, v2 };

  Version version;
  std::string name;    ///< "/docker/abc"
  std::string folder;  ///< "/sys/fs/cgroup/docker/abc". Never contains "..".

  friend bool operator==(const Cgroup&, const Cgroup&) = default;
};

/// The process's cgroup and each visible ancestor, innermost first: those of v1's memory
/// controller, then those of v2. Takes the text of proc/self/cgroup and proc/self/mountinfo; the
/// usual places stand in for what they do not say, so a folder may not exist.
std::vector<Cgroup> enclosing_cgroups(std::string_view membership, std::string_view mountinfo);

/// What more a cgroup can be charged: its limit, less the usage that the kernel cannot reclaim.
/// `stat` is the text of its memory.stat.
std::uint64_t cgroup_available(std::uint64_t limit, std::uint64_t usage, std::string_view stat);

/// The least limit on a v1 cgroup and all its ancestors, even those hidden from a container.
std::optional<std::uint64_t> inherited_limit(std::string_view stat);

}  // namespace headroom::os
