#include "runtime/disk_cache.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <thread>

#include <gtest/gtest.h>
#include "support/surroundings.hpp"

namespace headroom::runtime {
namespace {

namespace fs = std::filesystem;
using std::chrono::hours;

constexpr std::uint64_t roomy = 1 << 20;

Digest key(std::uint64_t n) { return {n, 7}; }

std::vector<std::byte> payload(std::uint64_t n, std::size_t size = 1000) {
  std::vector<std::byte> bytes(size);
  for (std::size_t i = 0; i < size; ++i) bytes[i] = static_cast<std::byte>(n * 31 + i * i);
  return bytes;
}

void age(const fs::path& file, hours by) {
  fs::last_write_time(file, fs::file_time_type::clock::now() - by);
}

/// Starts `work` in a child, whose exit status is 0 if it returns true.
pid_t in_child(const auto& work) {
  const pid_t child = fork();
  if (child == 0) _exit(work() ? 0 : 1);
  return child;
}

bool succeeded(pid_t child) {
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

class DiskCacheTest : public testing::Test {
 protected:
  DiskCacheTest() { folder = test::make_temporary_folder(); }
  void TearDown() override { fs::remove_all(folder); }

  fs::path entry(std::uint64_t n) const {
    return folder / (to_string(key(n)) + ".headroom-kernel");
  }

  std::uint64_t bytes_on_disk() const {
    std::uint64_t total = 0;
    for (const auto& file : fs::directory_iterator(folder)) total += file.file_size();
    return total;
  }

  fs::path folder;
};

TEST_F(DiskCacheTest, KeepsEntriesForAnotherInstance) {
  const DiskCache writer(folder / "new" / "deep", roomy);
  EXPECT_EQ(writer.find(key(1)), std::nullopt);
  writer.store(key(1), payload(9));
  writer.store(key(1), payload(1));
  writer.store(key(2), {});

  const DiskCache reader(folder / "new" / "deep", roomy);
  EXPECT_EQ(reader.find(key(1)), payload(1));
  EXPECT_EQ(reader.find(key(2)), payload(2, 0));
  EXPECT_EQ(reader.find(key(3)), std::nullopt);
  EXPECT_EQ(fs::status(folder / "new" / "deep").permissions(), fs::perms::owner_all);
}

TEST_F(DiskCacheTest, AnyDamageIsAMissAndIsMendedByTheNextStore) {
  const DiskCache cache(folder, roomy);
  const auto bytes = payload(1, 8);
  cache.store(key(1), bytes);
  const auto size = static_cast<int>(fs::file_size(entry(1)));
  for (int at = 0; at < size; ++at) {
    {
      std::fstream file(entry(1), std::ios::in | std::ios::out | std::ios::binary);
      const int old = file.seekg(at).get();
      file.seekp(at).put(static_cast<char>(old ^ 1));
    }
    EXPECT_EQ(cache.find(key(1)), std::nullopt) << "byte " << at << " changed";
    cache.store(key(1), bytes);
    fs::resize_file(entry(1), at);
    EXPECT_EQ(cache.find(key(1)), std::nullopt) << "cut to " << at << " bytes";
    cache.store(key(1), bytes);
  }
  EXPECT_EQ(cache.find(key(1)), bytes);
  fs::resize_file(entry(1), size + 1);
  EXPECT_EQ(cache.find(key(1)), std::nullopt);
}

TEST_F(DiskCacheTest, AnEntryUnderAnotherKeysNameIsAMiss) {
  const DiskCache cache(folder, roomy);
  cache.store(key(1), payload(1));
  fs::copy(entry(1), entry(2));
  EXPECT_EQ(cache.find(key(2)), std::nullopt);
}

TEST_F(DiskCacheTest, StaysWithinItsBound) {
  constexpr std::uint64_t bound = 40'000;
  const DiskCache cache(folder, bound);
  for (std::uint64_t n = 0; n < 150; ++n) {
    cache.store(key(n), payload(n, n % 10 == 0 ? 9000 : 500));
    ASSERT_TRUE(fs::exists(entry(n)));
    ASSERT_LE(bytes_on_disk(), bound);
  }
  EXPECT_GT(bytes_on_disk(), bound / 2);
  cache.store(key(999), payload(0, bound));
  EXPECT_FALSE(fs::exists(entry(999)));
  EXPECT_TRUE(fs::exists(entry(149))) << "what can never fit should evict nothing";
}

TEST_F(DiskCacheTest, TheLeastRecentlyUsedGoesFirst) {
  const DiskCache cache(folder, 3500);
  for (const int n : {1, 2, 3}) {
    cache.store(key(n), payload(n));
    age(entry(n), hours(10 - n));
  }
  ASSERT_TRUE(cache.find(key(1)));
  cache.store(key(4), payload(4));
  EXPECT_FALSE(cache.find(key(2)));
  for (const int n : {1, 3, 4}) EXPECT_EQ(cache.find(key(n)), payload(n));
}

TEST_F(DiskCacheTest, RemovesOnlyItsOwnEntriesAndAbandonedDrafts) {
  const std::string hex = to_string(key(1));
  const std::array<std::string, 5> others{"thesis.tex", hex, hex + ".headroom-kernel.bak",
                                          "my.headroom-kernel", ".headroom-notes.tmp"};
  const fs::path abandoned = folder / ".headroom-0123456789abcdef.tmp";
  const fs::path being_written = folder / ".headroom-fedcba9876543210.tmp";
  const auto plant = [](const fs::path& file, hours old) {
    std::ofstream(file) << std::string(5000, 'x');
    age(file, old);
  };
  for (const std::string& name : others) plant(folder / name, hours(1000));
  plant(abandoned, hours(1000));
  plant(being_written, hours(0));

  const DiskCache cache(folder, 3500);
  for (int n = 0; n < 10; ++n) cache.store(key(n), payload(n));
  for (const std::string& name : others) EXPECT_TRUE(fs::exists(folder / name)) << name;
  EXPECT_TRUE(fs::exists(being_written));
  EXPECT_FALSE(fs::exists(abandoned));
  EXPECT_EQ(cache.find(key(9)), payload(9));
}

TEST_F(DiskCacheTest, LeavesAloneWhateverElseHasAnEntrysName) {
  std::ofstream(folder / "precious") << "text";
  fs::create_symlink(folder / "precious", entry(1));
  fs::create_directory(entry(2));
  ASSERT_EQ(mkfifo(entry(3).c_str(), S_IRWXU), 0);
  const DiskCache cache(folder, 1500);
  for (const int n : {1, 2, 3}) {
    cache.store(key(n), payload(n));
    EXPECT_EQ(cache.find(key(n)), std::nullopt);
  }
  for (const int n : {4, 5}) cache.store(key(n), payload(n));
  for (const int n : {1, 2, 3}) EXPECT_TRUE(fs::exists(entry(n)));
  EXPECT_EQ(fs::file_size(folder / "precious"), 4U);
}

TEST_F(DiskCacheTest, AFolderThatCannotBeMadeKeepsNothing) {
  std::ofstream(folder / "file") << "text";
  for (const fs::path& unusable : {fs::path(), folder / "file", folder / "file" / "below"}) {
    const DiskCache cache(unusable, roomy);
    EXPECT_FALSE(cache.writable());
    cache.store(key(1), payload(1));
    EXPECT_EQ(cache.find(key(1)), std::nullopt);
  }
}

TEST_F(DiskCacheTest, AReadOnlyCacheIsStillRead) {
  DiskCache(folder, roomy).store(key(1), payload(1));
  age(entry(1), hours(1));
  chmod(entry(1).c_str(), 0444);
  chmod(folder.c_str(), 0555);
  EXPECT_TRUE(succeeded(in_child([&] {
    constexpr uid_t nobody = 65534;  // Permissions do not bind root.
    if (geteuid() == 0 && setuid(nobody) != 0) return false;
    const DiskCache cache(folder, roomy);
    cache.store(key(2), payload(2));
    return !cache.writable() && !cache.find(key(2)) && cache.find(key(1)) == payload(1);
  })));
  chmod(folder.c_str(), 0700);
}

TEST_F(DiskCacheTest, AWriteThatRunsOutOfRoomLeavesNothingBehind) {
  EXPECT_TRUE(succeeded(in_child([&] {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit little{100, 100};
    const DiskCache cache(folder, roomy);
    if (setrlimit(RLIMIT_FSIZE, &little) != 0) return false;
    cache.store(key(1), payload(1));
    return !cache.find(key(1));
  })));
  EXPECT_TRUE(fs::is_empty(folder));
}

/// Stores and finds over a few keys, in a cache too small for them. Whether all it found was right.
bool churn(const DiskCache& cache, std::uint64_t seed) {
  bool right = true;
  for (std::uint64_t i = 0; i < 60; ++i) {
    const std::uint64_t n = (seed + i * 5) % 24;
    cache.store(key(n), payload(n));
    const auto found = cache.find(key(i % 24));
    right &= !found || found == payload(i % 24);
  }
  return right;
}

TEST_F(DiskCacheTest, ProcessesAndThreadsShareIt) {
  constexpr std::uint64_t bound = 16'000;
  std::array<pid_t, 3> children{};
  for (std::size_t i = 0; i < children.size(); ++i) {
    children[i] = in_child([&] { return churn(DiskCache(folder, bound), i); });
  }
  const DiskCache cache(folder, bound);
  {
    std::array<std::jthread, 4> threads;
    for (std::size_t i = 0; i < threads.size(); ++i) {
      threads[i] = std::jthread([&, i] { EXPECT_TRUE(churn(cache, i)); });
    }
  }
  for (const pid_t child : children) EXPECT_TRUE(succeeded(child));
  EXPECT_LE(bytes_on_disk(), bound + children.size() * bound / 8);
  EXPECT_GT(bytes_on_disk(), 0U);
}

TEST_F(DiskCacheTest, TakesItsFolderFromTheEnvironment) {
  const auto lands_in = [&](const fs::path& own, const fs::path& xdg, const fs::path& home,
                            const fs::path& expected) {
    return succeeded(in_child([&] {
      fs::current_path(folder);
      setenv("HEADROOM_CACHE_DIR", own.c_str(), 1);
      setenv("XDG_CACHE_HOME", xdg.c_str(), 1);
      setenv("HOME", home.c_str(), 1);
      const DiskCache cache = DiskCache::from_environment();
      fs::current_path("/");
      cache.store(key(1), payload(1));
      return expected.empty() ? !cache.writable()
                              : fs::exists(folder / expected / entry(1).filename());
    }));
  };
  EXPECT_TRUE(lands_in("own", folder / "xdg", folder, "own"));
  EXPECT_TRUE(lands_in("", folder / "xdg", folder, "xdg/headroom"));
  EXPECT_TRUE(lands_in("", "relative", folder, ".cache/headroom"));
  EXPECT_TRUE(lands_in("", "", "", ""));
}

}  // namespace
}  // namespace headroom::runtime
