#include "os/memory_sensor.hpp"

#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/bytes.hpp"
#include "os/pages.hpp"
#include "support/sysroot.hpp"

namespace headroom::os {

void PrintTo(const Room& room, std::ostream* out) {  // NOLINT(misc-use-internal-linkage)
  *out << room.available << " of " << room.total << ": " << room.source;
}

namespace {

namespace fs = std::filesystem;
using test::Sysroot;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Strings = std::vector<std::string>;

testing::Matcher<Room> is_room(std::uint64_t available, std::uint64_t total, const char* source) {
  return testing::FieldsAre(available, total, HasSubstr(source), testing::_);
}

/// Without the resource limits, which belong to whoever runs the tests.
std::vector<Room> rooms_of(const MemorySensor& sensor) {
  std::vector<Room> rooms = sensor.rooms();
  std::erase_if(rooms, [](const Room& room) { return room.source.starts_with("the process's"); });
  return rooms;
}
std::vector<Room> rooms_of(const Sysroot& root) { return rooms_of(MemorySensor(root.path())); }

TEST(MemorySensor, FollowsAvailableMemoryDownAndUp) {
  const Sysroot root;
  const MemorySensor sensor(root.path());
  EXPECT_THAT(rooms_of(sensor), IsEmpty());
  for (const std::uint64_t available : {20 * gib, 0 * gib, 3 * gib}) {
    root.set_available(available, 32 * gib);
    EXPECT_THAT(rooms_of(sensor), ElementsAre(is_room(available, 32 * gib, "(MemAvailable)")));
  }
}

TEST(MemorySensor, EstimatesWhereTheKernelDoesNot) {
  const Sysroot root;
  root.write("proc/meminfo",
             "MemTotal: 9000 kB\nMemFree: 1000 kB\nCached: 5000 kB\nActive: 7000 kB\n"
             "Active(file): 200 kB\nInactive(file): 30 kB\nSReclaimable: 4 kB\n");
  EXPECT_THAT(rooms_of(root), ElementsAre(is_room(1234 * kib, 9000 * kib, "MemFree")));
}

TEST(MemorySensor, NamesASmallContainerOnALargeHost) {
  const Sysroot root;
  root.set_available(900 * gib, 1024 * gib);
  root.join_cgroup_v2("/docker/abc");
  root.set_cgroup_v2("/docker/abc", {.limit = 512 * mib, .anonymous = 12 * mib});
  const std::string source =
      "the container's limit of " + format_bytes(512 * mib) + " (cgroup /docker/abc, memory.max)";
  EXPECT_THAT(rooms_of(root), ElementsAre(is_room(900 * gib, 1024 * gib, "MemAvailable"),
                                          is_room(500 * mib, 512 * mib, source.c_str())));
}

TEST(MemorySensor, TakesTheLowerOfMaxAndHigh) {
  const Sysroot root;
  root.join_cgroup_v2("/job");
  const MemorySensor sensor(root.path());
  root.set_cgroup_v2("/job", {.limit = 2 * gib, .high = gib});
  EXPECT_THAT(rooms_of(sensor), ElementsAre(is_room(gib, gib, "memory.high")));
  root.set_cgroup_v2("/job", {.limit = 2 * gib, .high = 3 * gib});
  EXPECT_THAT(rooms_of(sensor), ElementsAre(is_room(2 * gib, 2 * gib, "memory.max")));
  root.set_cgroup_v2("/job", {.high = 3 * gib});
  EXPECT_THAT(rooms_of(sensor), ElementsAre(is_room(3 * gib, 3 * gib, "memory.high")));
}

TEST(MemorySensor, FindsAV1LimitHiddenAboveTheContainer) {
  const Sysroot root;
  root.join_cgroup_v1("/");
  root.set_cgroup_v1("/", {.anonymous = 24 * mib});
  root.write("sys/fs/cgroup/memory/memory.stat", "hierarchical_memory_limit 1073741824\n");
  EXPECT_THAT(rooms_of(root), ElementsAre(is_room(1000 * mib, gib, "hierarchical_memory_limit")));
}

/// The parameter is the cgroup version.
class CgroupRoom : public testing::TestWithParam<int> {
 protected:
  CgroupRoom() { v1() ? root_.join_cgroup_v1("/a/b/c") : root_.join_cgroup_v2("/a/b/c"); }
  void set(std::string_view name, const test::CgroupMemory& memory) const {
    v1() ? root_.set_cgroup_v1(name, memory) : root_.set_cgroup_v2(name, memory);
  }
  [[nodiscard]] std::vector<Room> rooms() const { return rooms_of(root_); }

 private:
  static bool v1() { return GetParam() == 1; }
  Sysroot root_;
};
INSTANTIATE_TEST_SUITE_P(Version, CgroupRoom, testing::Values(1, 2));

TEST_P(CgroupRoom, CountsPageCacheAsAvailableButNotSharedMemory) {
  set("/a/b/c", {.limit = gib, .anonymous = 24 * mib, .page_cache = 900 * mib});
  EXPECT_THAT(rooms(), ElementsAre(is_room(1000 * mib, gib, "/a/b/c")));
  set("/a/b/c", {.limit = gib, .anonymous = 24 * mib, .shared = 900 * mib});
  EXPECT_THAT(rooms(), ElementsAre(is_room(100 * mib, gib, "/a/b/c")));
}

TEST_P(CgroupRoom, ReportsEveryLimitedAncestorAndNoSibling) {
  set("/a/b/c", {.limit = 4 * gib, .anonymous = gib});
  set("/a/b", {.anonymous = gib});
  set("/a", {.limit = 8 * gib, .anonymous = 7 * gib});
  set("/a/other", {.limit = mib});
  EXPECT_THAT(rooms(), ElementsAre(is_room(3 * gib, 4 * gib, "cgroup /a/b/c,"),
                                   is_room(gib, 8 * gib, "cgroup /a,")));
}

TEST_P(CgroupRoom, HasNothingLeftWhenOverItsLimit) {
  set("/a", {.limit = gib, .anonymous = 2 * gib});
  EXPECT_THAT(rooms(), ElementsAre(is_room(0, gib, "/a")));
}

TEST(CgroupAvailable, StaysWithinTheLimitWhenFiguresDisagree) {
  EXPECT_EQ(cgroup_available(1000, 300, "active_file 400\ninactive_file 400\n"), 1000U);
  EXPECT_EQ(cgroup_available(1000, 300, "active_file_extra 100\nactive_file 20\n"), 720U);
}

/// Each as "name=folder".
Strings located(std::string_view membership, std::string_view mountinfo) {
  Strings places;
  for (const Cgroup& cgroup : enclosing_cgroups(membership, mountinfo)) {
    places.push_back(cgroup.name + "=" + cgroup.folder);
  }
  return places;
}

TEST(EnclosingCgroups, FindsBothHierarchiesOfAHybrid) {
  EXPECT_EQ(located("3:cpu:/x\n2:blkio,memory:/m\n1:name=systemd:/s\n0::/u\n",
                    "1 0 0:1 / /cg/cpu rw - cgroup cgroup rw,cpu\n"
                    "2 0 0:2 / /cg/mem rw shared:1 master:2 - cgroup cgroup rw,blkio,memory\n"
                    "3 0 0:3 / /cg/unified rw - cgroup2 cgroup2 rw\n"),
            (Strings{"/m=/cg/mem/m", "/=/cg/mem", "/u=/cg/unified/u", "/=/cg/unified"}));
}

TEST(EnclosingCgroups, StopsAtTheRootOfAMountThatEnclosesIt) {
  EXPECT_EQ(located("0::/docker/abc/job\n",
                    "1 0 0:1 /docker/ab /near rw - cgroup2 none rw\n"
                    "2 0 0:1 /docker/abc/job /narrow rw - cgroup2 none rw\n"
                    "3 0 0:1 /docker/abc /cg rw - cgroup2 none rw\n"),
            (Strings{"/docker/abc/job=/cg/job", "/docker/abc=/cg"}));
}

TEST(EnclosingCgroups, IgnoresAMountThatAnotherHides) {
  EXPECT_EQ(located("0::/a\n",
                    "1 0 0:1 / /cg rw - cgroup2 none rw\n2 1 0:1 /a /cg rw - cgroup2 none rw\n"),
            Strings{"/a=/cg"});
}

TEST(EnclosingCgroups, ReadsSpacesBackslashesAndColons) {
  EXPECT_EQ(located("0::/a\\x2d b/c:d\n",
                    "1 0 0:1 /a\\134x2d\\040b /my\\040cgroups rw - cgroup2 none rw\n"),
            (Strings{"/a\\x2d b/c:d=/my cgroups/c:d", "/a\\x2d b=/my cgroups"}));
}

TEST(EnclosingCgroups, UnderstandsNamespaces) {
  const std::string inside = "1 0 0:1 / /cg rw - cgroup2 none rw\n";
  const std::string outside = "1 0 0:1 /.. /cg rw - cgroup2 none rw\n";
  EXPECT_EQ(located("0::/\n", inside), Strings{"/=/cg"});
  EXPECT_EQ(located("0::/../moved\n", inside), Strings{});
  EXPECT_EQ(located("0::/../moved\n", outside), (Strings{"/../moved=/cg/moved", "/..=/cg"}));
}

TEST(EnclosingCgroups, FallsBackOnTheUsualPlaces) {
  EXPECT_EQ(located("0::/a\n", ""), (Strings{"/a=/sys/fs/cgroup/a", "/=/sys/fs/cgroup"}));
  EXPECT_EQ(located("0::/\n", "1 0 0:1 / /../up rw - cgroup2 none rw\n - \n1 - cgroup2\n"),
            Strings{"/=/sys/fs/cgroup"});
  EXPECT_EQ(located("nonsense\n:\n", ""), (Strings{"/=/sys/fs/cgroup/memory", "/=/sys/fs/cgroup"}));
}

TEST(MemorySensor, SkipsOddText) {
  const Sysroot root;
  root.join_cgroup_v2("/job");
  const MemorySensor sensor(root.path());
  for (const std::string odd : {"", "\n", "-1", "12x", "1.5", "1 2", "5 MB", "\xff\xfe",
                                "99999999999999999999999", "18014398509481984 kB"}) {
    SCOPED_TRACE(odd);
    root.write("proc/meminfo", "MemAvailable: " + odd);
    root.write("proc/pressure/memory", odd);
    root.write("sys/fs/cgroup/job/memory.max", odd);
    EXPECT_THAT(rooms_of(sensor), IsEmpty());
    EXPECT_FALSE(sensor.under_pressure());

    // The limit holds even if its usage is unknown.
    root.write("sys/fs/cgroup/job/memory.max", "4096\n");
    root.write("sys/fs/cgroup/job/memory.current", odd);
    root.write("sys/fs/cgroup/job/memory.stat", "active_file " + odd);
    EXPECT_THAT(rooms_of(sensor), ElementsAre(is_room(4096, 4096, "memory.max")));
  }
}

TEST(MemorySensor, SkipsAFolderAPipeAndAnEndlessFile) {
  const Sysroot root;
  fs::create_directories(root.path() / "proc/self/cgroup");
  ASSERT_EQ(mkfifo((root.path() / "proc/self/mountinfo").c_str(), 0600), 0);
  fs::create_symlink("/dev/zero", root.path() / "proc/meminfo");
  EXPECT_THAT(rooms_of(root), IsEmpty());
}

TEST(MemorySensor, SensesPressureOnTheSystemOrAnEnclosingCgroup) {
  const Sysroot root;
  root.join_cgroup_v2("/a/b");
  const MemorySensor sensor(root.path());
  root.set_pressure(9.99);
  root.set_cgroup_pressure("/other", 80);
  EXPECT_FALSE(sensor.under_pressure());
  root.set_pressure(10);
  EXPECT_TRUE(sensor.under_pressure());
  root.set_pressure(0);
  EXPECT_FALSE(sensor.under_pressure());
  root.set_cgroup_pressure("/a", 35.5);
  EXPECT_TRUE(sensor.under_pressure());
}

TEST(MemorySensor, ThreadsSeeWholeReadingsWhileFilesAreReplaced) {
  const Sysroot root;
  root.set_available(gib, 2 * gib);
  const MemorySensor sensor(root.path());
  const auto watch = [&] {
    for (int i = 0; i < 200; ++i) {
      const std::vector<Room> rooms = rooms_of(sensor);
      ASSERT_EQ(rooms.size(), 1U);
      ASSERT_EQ(rooms[0].total, 2 * rooms[0].available);
    }
  };
  const std::jthread first(watch);
  const std::jthread second(watch);
  for (std::uint64_t i = 1; i <= 100; ++i) root.set_available(i * gib, 2 * i * gib);
}

TEST(MemorySensorDeathTest, TakesItsRootFromTheEnvironment) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto reads_the_fixture = [] {
    const Sysroot root;
    root.set_available(123 * mib);
    fs::current_path(root.path().parent_path());
    setenv("HEADROOM_SYSROOT", root.path().filename().c_str(), 1);
    const MemorySensor sensor = MemorySensor::from_environment();
    fs::current_path("/");
    return sensor.rooms().at(0).available == 123 * mib;
  };
  EXPECT_EXIT(_Exit(reads_the_fixture() ? 0 : 1), testing::ExitedWithCode(0), "");
}

/// While it lives, the process has a soft limit that it comes nowhere near.
class DistantLimit {
 public:
  explicit DistantLimit(decltype(RLIMIT_AS) resource) : resource_(resource) {
    getrlimit(resource_, &before_);
    bytes_ = std::min<std::uint64_t>(std::uint64_t{1} << 52, before_.rlim_max);
    const rlimit limit{bytes_, before_.rlim_max};
    EXPECT_EQ(setrlimit(resource_, &limit), 0);
  }
  DistantLimit(const DistantLimit&) = delete;
  DistantLimit& operator=(const DistantLimit&) = delete;
  ~DistantLimit() { setrlimit(resource_, &before_); }

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  decltype(RLIMIT_AS) resource_;
  rlimit before_{};
  std::uint64_t bytes_ = 0;
};

TEST(MemorySensor, SubtractsTheProcessFromItsResourceLimits) {
  const Sysroot root;
  root.write("proc/self/status", "VmPeak:\t 9000 kB\nVmSize:\t 3000 kB\nVmData:\t 2000 kB\n");
  const DistantLimit space(RLIMIT_AS);
  const DistantLimit data(RLIMIT_DATA);
  EXPECT_THAT(MemorySensor(root.path()).rooms(),
              ElementsAre(is_room(space.bytes() - 3000 * kib, space.bytes(), "RLIMIT_AS"),
                          is_room(data.bytes() - 2000 * kib, data.bytes(), "RLIMIT_DATA")));
}

#ifdef __linux__
TEST(MemorySensor, ReadsTheRealKernel) {
  const MemorySensor sensor("/");
  const Room system = sensor.rooms().at(0);
  EXPECT_GT(system.available, 0U);
  EXPECT_LT(system.available, system.total);
  EXPECT_LE(system.total, physical_memory());

  const DistantLimit data(RLIMIT_DATA);
  const std::uint64_t before = sensor.rooms().back().available;
  const Pages untouched(256 * mib);
  const std::uint64_t taken = before - sensor.rooms().back().available;
  EXPECT_NEAR(static_cast<double>(taken) / mib, 256, 16);
}
#endif

}  // namespace
}  // namespace headroom::os
