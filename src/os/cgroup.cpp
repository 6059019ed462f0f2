#include "os/cgroup.hpp"

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>

#include "os/memory_sensor_text.hpp"

namespace headroom::os {
namespace {

using Version = Cgroup::Version;
using Words = std::vector<std::string_view>;

/// The cgroup `root`, and all below it, seen at `point`.
struct Mount {
  std::string root;
  std::string point;
};

bool contains(std::span<const std::string_view> words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

std::string path_of(std::span<const std::string_view> components) {
  std::string path;
  for (const std::string_view component : components) path.append("/").append(component);
  return path;
}

/// mountinfo writes a space, tab, newline or backslash as a backslash and three octal digits.
std::string unescaped(std::string_view field) {
  std::string text;
  while (!field.empty()) {
    if (field.size() >= 4 && field[0] == '\\' && field.find_first_not_of("01234567", 1) >= 4) {
      text += static_cast<char>((field[1] - '0') * 64 + (field[2] - '0') * 8 + (field[3] - '0'));
      field.remove_prefix(4);
    } else {
      text += field[0];
      field.remove_prefix(1);
    }
  }
  return text;
}

/// Lines read "4:memory:/docker/abc" for v1 and "0::/docker/abc" for v2. A path may hold colons.
std::optional<std::string_view> own_cgroup(Version version, std::string_view membership) {
  for (const std::string_view line : split(membership, '\n')) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string_view::npos) continue;
    const Words controllers = split(line.substr(first + 1, second - first - 1), ',');
    if (version == Version::v1 ? contains(controllers, "memory") : controllers.empty()) {
      return line.substr(second + 1);
    }
  }
  return std::nullopt;
}

/// Lines read "id parent device root point options [tags...] - type source super-options".
std::vector<Mount> mounts_of(Version version, std::string_view mountinfo) {
  std::vector<Mount> mounts;
  for (const std::string_view line : split(mountinfo, '\n')) {
    const std::size_t dash = line.find(" - ");
    if (dash == std::string_view::npos) continue;
    const Words place = split(line.substr(0, dash), ' ');
    const Words filesystem = split(line.substr(dash + 3), ' ');
    if (place.size() < 5 || filesystem.empty()) continue;

    Mount mount{unescaped(place[3]), unescaped(place[4])};
    // A later mount hides an earlier one in the same place.
    std::erase_if(mounts, [&](const Mount& earlier) { return earlier.point == mount.point; });
    const bool wanted =
        version == Version::v2
            ? filesystem.front() == "cgroup2"
            : filesystem.front() == "cgroup" && contains(split(filesystem.back(), ','), "memory");
    if (wanted) mounts.push_back(std::move(mount));
  }
  return mounts;
}

/// The cgroup at `path` and its ancestors, as far up as `mount` shows them.
std::vector<Cgroup> seen_through(const Mount& mount, Version version, std::string_view path) {
  const Words components = split(path, '/');
  const Words root = split(mount.root, '/');
  if (std::ranges::mismatch(root, components).in1 != root.end()) return {};

  // A cgroup namespace names what lies outside it with "..", which this mount cannot reach.
  const auto below = std::span(components).subspan(root.size());
  const Words point = split(mount.point, '/');
  if (contains(below, "..") || contains(point, "..")) return {};

  std::vector<Cgroup> chain;
  for (std::size_t depth = below.size() + 1; depth-- > 0;) {
    const std::string name = path_of(std::span(components).first(root.size() + depth));
    chain.push_back(
        {version, name.empty() ? "/" : name, path_of(point) + path_of(below.first(depth))});
  }
  return chain;
}

std::vector<Cgroup> chain_of(Version version, std::string_view path, std::string_view mountinfo) {
  std::vector<Cgroup> longest;
  for (const Mount& mount : mounts_of(version, mountinfo)) {
    std::vector<Cgroup> chain = seen_through(mount, version, path);
    if (chain.size() > longest.size()) longest = std::move(chain);
  }
  if (!longest.empty()) return longest;

  // This chain ends at the mount point itself, which is where a container has its own cgroup.
  const Mount usual{"/", version == Version::v1 ? "/sys/fs/cgroup/memory" : "/sys/fs/cgroup"};
  return seen_through(usual, version, path);
}

}  // namespace

std::vector<Cgroup> enclosing_cgroups(std::string_view membership, std::string_view mountinfo) {
  if (!own_cgroup(Version::v1, membership) && !own_cgroup(Version::v2, membership)) {
    membership = "1:memory:/\n0::/\n";
  }
  std::vector<Cgroup> cgroups;
  for (const Version version : {Version::v1, Version::v2}) {
    if (const auto path = own_cgroup(version, membership)) {
      const std::vector<Cgroup> chain = chain_of(version, *path, mountinfo);
      cgroups.insert(cgroups.end(), chain.begin(), chain.end());
    }
  }
  return cgroups;
}

std::uint64_t cgroup_available(std::uint64_t limit, std::uint64_t usage, std::string_view stat) {
  // Usage includes descendants. So do v2's figures, but in v1 only those named "total_".
  const auto pages = [&](std::string_view v1_key, std::string_view key) {
    if (const auto size = find_size(stat, v1_key)) return *size;
    return find_size(stat, key).value_or(0);
  };
  // Not "file" or "cache": they include shared memory, which cannot be dropped.
  const std::uint64_t reclaimable =
      pages("total_active_file", "active_file") + pages("total_inactive_file", "inactive_file");
  return saturating_sub(limit, saturating_sub(usage, reclaimable));
}

std::optional<std::uint64_t> inherited_limit(std::string_view stat) {
  return find_size(stat, "hierarchical_memory_limit");
}

}  // namespace headroom::os
