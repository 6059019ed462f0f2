#include "support/sysroot.hpp"

#include <unistd.h>

#include <atomic>
#include <fstream>
#include <string>

#include <fmt/core.h>

#include "base/bytes.hpp"

namespace headroom::test {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t v1_unlimited = 9223372036854771712;

fs::path v1_folder(std::string_view name) { return fmt::format("sys/fs/cgroup/memory{}", name); }
fs::path v2_folder(std::string_view name) { return fmt::format("sys/fs/cgroup{}", name); }

std::string line(std::uint64_t number) { return fmt::format("{}\n", number); }
std::string v2_limit(std::optional<std::uint64_t> limit) { return limit ? line(*limit) : "max\n"; }

std::uint64_t usage(const CgroupMemory& memory) {
  return memory.anonymous + memory.page_cache + memory.shared;
}

/// The lines of memory.stat that both versions have, v1 with a prefix.
std::string page_lists(std::string_view prefix, const CgroupMemory& memory) {
  const std::uint64_t active = memory.page_cache / 4;
  return fmt::format("{0}shmem {1}\n{0}inactive_file {2}\n{0}active_file {3}\n", prefix,
                     memory.shared, memory.page_cache - active, active);
}

std::string pressure(double percent) {
  return fmt::format(
      "some avg10={:.2f} avg60=0.00 avg300=0.00 total=1234\n"
      "full avg10=0.00 avg60=0.00 avg300=0.00 total=567\n",
      percent);
}

}  // namespace

void Sysroot::write(const fs::path& file, std::string_view text) const {
  static std::atomic<unsigned> drafts = 0;
  const fs::path draft = path() / fmt::format("draft-{}-{}", getpid(), drafts++);
  std::ofstream out;
  out.exceptions(std::ios::failbit | std::ios::badbit);
  out.open(draft, std::ios::binary);
  out << text;
  out.close();

  const fs::path target = path() / file.relative_path();
  fs::create_directories(target.parent_path());
  fs::rename(draft, target);
}

void Sysroot::set_available(std::uint64_t available, std::uint64_t total) const {
  write("proc/meminfo",
        fmt::format("MemTotal: {:14} kB\nMemFree: {:15} kB\nMemAvailable: {:10} kB\n", total / kib,
                    available / 8 / kib, available / kib));
}

void Sysroot::join_cgroup_v1(std::string_view name) const {
  write("proc/self/cgroup", fmt::format("5:cpu,cpuacct:/\n4:memory:{}\n", name));
  write("proc/self/mountinfo",
        "35 25 0:31 / /sys/fs/cgroup/memory rw,nosuid shared:15 - cgroup cgroup rw,memory\n");
}

void Sysroot::join_cgroup_v2(std::string_view name) const {
  write("proc/self/cgroup", fmt::format("0::{}\n", name));
  write("proc/self/mountinfo",
        "35 25 0:30 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n");
}

void Sysroot::set_cgroup_v1(std::string_view name, const CgroupMemory& memory) const {
  const fs::path folder = v1_folder(name);
  // As if every page belonged to a descendant, which only the totals count.
  write(folder / "memory.stat", page_lists("", {}) + "total_cache " +
                                    line(memory.page_cache + memory.shared) +
                                    page_lists("total_", memory));
  write(folder / "memory.usage_in_bytes", line(usage(memory)));
  write(folder / "memory.limit_in_bytes", line(memory.limit.value_or(v1_unlimited)));
}

void Sysroot::set_cgroup_v2(std::string_view name, const CgroupMemory& memory) const {
  const fs::path folder = v2_folder(name);
  write(folder / "memory.stat", "anon " + line(memory.anonymous) + "file " +
                                    line(memory.page_cache + memory.shared) +
                                    page_lists("", memory));
  write(folder / "memory.current", line(usage(memory)));
  write(folder / "memory.high", v2_limit(memory.high));
  write(folder / "memory.max", v2_limit(memory.limit));
}

void Sysroot::set_pressure(double percent) const {
  write("proc/pressure/memory", pressure(percent));
}

void Sysroot::set_cgroup_pressure(std::string_view name, double percent) const {
  write(v2_folder(name) / "memory.pressure", pressure(percent));
}

}  // namespace headroom::test
