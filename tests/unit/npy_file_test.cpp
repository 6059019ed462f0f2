// What `load` and `save` promise about the file system. tests/cli checks the format against NumPy.

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <headroom/headroom.hpp>

#include "os/file.hpp"
#include "support/surroundings.hpp"

namespace headroom {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Array three_from(int first) { return array({first, first + 1, first + 2}, {3}, device("cpu")); }
Array load_on_cpu(const fs::path& path) { return load(path, device("cpu")); }
std::vector<int> values_in(const fs::path& path) { return load_on_cpu(path).to_vector<int>(); }

std::string error_of(const auto& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

std::string error_reading(const Array& x) {
  return error_of([&] { return x.to_vector<int>(); });
}

class LoweredLimit {
 public:
  LoweredLimit(int resource, rlim_t value) : resource_(resource) {
    getrlimit(resource_, &before_);
    const rlimit lowered{value, before_.rlim_max};
    setrlimit(resource_, &lowered);
  }
  LoweredLimit(const LoweredLimit&) = delete;
  LoweredLimit& operator=(const LoweredLimit&) = delete;
  ~LoweredLimit() { setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_{};
};

/// Runs in a folder of its own, where x.npy holds 1, 2, 3.
class NpyFile : public ::testing::Test {
 protected:
  void SetUp() override {
    folder_ = test::make_temporary_folder();
    fs::current_path(folder_);
    save("x.npy", three_from(1));
  }
  void TearDown() override {
    fs::current_path(started_in_);
    fs::remove_all(folder_);
  }

  static void expect_untouched() {
    EXPECT_THAT(values_in("x.npy"), ElementsAre(1, 2, 3));
    EXPECT_EQ(std::distance(fs::directory_iterator("."), {}), 1);
  }

 private:
  fs::path started_in_ = fs::current_path();
  fs::path folder_;
};

TEST_F(NpyFile, ReadingAReplacedFileThrows) {
  const Array x = load_on_cpu("x.npy");
  save("x.npy", three_from(4));
  EXPECT_THAT(error_reading(x), AllOf(HasSubstr("x.npy"), HasSubstr("changed")));
}

TEST_F(NpyFile, ARewriteIsNoticedEvenAtOnceAndWithTheSameSizeAndTime) {
  for (int attempt = 0; attempt < 20; ++attempt) {
    const auto modified = fs::last_write_time("x.npy");
    const Array x = load_on_cpu("x.npy");
    std::fstream("x.npy").seekp(-1, std::ios::end).put(static_cast<char>(attempt));
    fs::last_write_time("x.npy", modified);
    EXPECT_THAT(error_reading(x), HasSubstr("changed"));
  }
}

TEST_F(NpyFile, ReadingAShortenedOrRemovedFileThrows) {
  const Array shortened = load_on_cpu("x.npy");
  const Array removed = load_on_cpu("x.npy");
  fs::resize_file("x.npy", 130);
  EXPECT_THAT(error_reading(shortened), HasSubstr("changed"));
  fs::remove("x.npy");
  EXPECT_THAT(error_reading(removed), HasSubstr("removed"));
}

TEST_F(NpyFile, AnEvaluatedArrayOutlivesItsFile) {
  const Array x = load_on_cpu("x.npy");
  eval(x);
  fs::remove("x.npy");
  EXPECT_THAT(x.to_vector<int>(), ElementsAre(1, 2, 3));
}

TEST_F(NpyFile, TheWorkingDirectoryMayChangeBeforeTheRead) {
  const Array x = load_on_cpu("x.npy");
  fs::create_directory("other");
  fs::current_path("other");
  save("x.npy", three_from(4));
  EXPECT_THAT(x.to_vector<int>(), ElementsAre(1, 2, 3));
}

TEST_F(NpyFile, LazyArraysHoldNoDescriptors) {
  const LoweredLimit few_descriptors(RLIMIT_NOFILE, 128);
  std::vector<Array> arrays(3000);
  for (Array& x : arrays) x = load_on_cpu("x.npy");
  for (const Array& x : arrays) ASSERT_THAT(x.to_vector<int>(), ElementsAre(1, 2, 3));
}

TEST_F(NpyFile, LoadNamesWhatIsWrongWithThePath) {
  const auto loading = [](const fs::path& path) { return error_of([&] { load_on_cpu(path); }); };
  ASSERT_EQ(mkfifo("fifo", 0600), 0);
  EXPECT_THAT(loading("y.npy"), AllOf(HasSubstr("y.npy"), HasSubstr("No such file")));
  EXPECT_THAT(loading("."), HasSubstr("is a directory"));
  EXPECT_THAT(loading("fifo"), HasSubstr("is a pipe"));
  EXPECT_THAT(loading(""), HasSubstr("path is empty"));
  EXPECT_THAT(loading(std::string("x.npy\0y", 7)), HasSubstr("null character"));
}

TEST_F(NpyFile, SaveNamesWhatIsWrongWithThePath) {
  const auto saving = [](const fs::path& path) {
    return error_of([&] { save(path, three_from(4)); });
  };
  fs::create_symlink("loop", "loop");
  EXPECT_THAT(saving("missing/x.npy"), HasSubstr("missing' does not exist"));
  EXPECT_THAT(saving("."), HasSubstr("is a directory"));
  EXPECT_THAT(saving("x.npy/y.npy"), HasSubstr("Not a directory"));
  EXPECT_THAT(saving("loop"), HasSubstr("symbolic links"));
}

TEST_F(NpyFile, SaveKeepsTheModeAndFollowsLinks) {
  const fs::perms mode = fs::perms::owner_all | fs::perms::group_read;
  fs::permissions("x.npy", mode);
  fs::create_directory("links");
  fs::create_symlink("../x.npy", "links/old");
  fs::create_symlink("../y.npy", "links/dangling");
  save("links/old", three_from(4));
  save("links/dangling", three_from(7));
  EXPECT_TRUE(fs::is_symlink("links/old"));
  EXPECT_EQ(fs::status("x.npy").permissions(), mode);
  EXPECT_THAT(values_in("x.npy"), ElementsAre(4, 5, 6));
  EXPECT_THAT(values_in("y.npy"), ElementsAre(7, 8, 9));
}

TEST_F(NpyFile, SaveTakesTheLongestName) {
  const std::string longest(255, 'n');
  save(longest, three_from(4));
  save(longest, three_from(7));
  EXPECT_THAT(values_in(longest), ElementsAre(7, 8, 9));
}

TEST_F(NpyFile, SaveWritesThroughAFifo) {
  ASSERT_EQ(mkfifo("fifo", 0600), 0);
  const os::Descriptor reader(open("fifo", O_RDONLY | O_NONBLOCK));
  save("fifo", three_from(1));
  std::array<char, 256> received{};
  EXPECT_EQ(read(reader.get(), received.data(), received.size()), fs::file_size("x.npy"));
  EXPECT_TRUE(fs::is_fifo("fifo"));
}

TEST_F(NpyFile, AFailedWriteLeavesTheOldFileAndNothingElse) {
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  const std::string error = error_of([] {
    const LoweredLimit small_files(RLIMIT_FSIZE, 1000);
    save("x.npy", zeros(1000, int32, device("cpu")));
  });
  std::signal(SIGXFSZ, handler);
  EXPECT_THAT(error, AllOf(HasSubstr("x.npy"), HasSubstr("too large")));
  expect_untouched();
}

TEST_F(NpyFile, AFailedEvaluationLeavesTheOldFileAndNothingElse) {
  save("y.npy", three_from(4));
  const Array y = load_on_cpu("y.npy");
  fs::remove("y.npy");
  EXPECT_THAT(error_of([&] { save("x.npy", y + 1); }), HasSubstr("y.npy"));
  expect_untouched();
}

TEST_F(NpyFile, AnInterruptedWriteLeavesTheOldFileAndNothingElse) {
  os::OutputFile file("save", "x.npy");
  file.write(std::as_bytes(std::span("partial")));
  os::OutputFile::remove_drafts();
  expect_untouched();
}

#ifdef O_TMPFILE
// With nothing in the folder while it is open, there is nothing for `kill -9` to leave there.
TEST_F(NpyFile, AnUncommittedFileHasNoName) {
  if (!os::Descriptor(open(".", O_TMPFILE | O_WRONLY, 0600))) {
    GTEST_SKIP() << "this file system has no O_TMPFILE";
  }
  os::OutputFile file("save", "x.npy");
  file.write(std::as_bytes(std::span("partial")));
  expect_untouched();
}
#endif

}  // namespace
}  // namespace headroom
