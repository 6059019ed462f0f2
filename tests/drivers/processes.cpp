#include "drivers/processes.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <vector>

#include "os/environment.hpp"
#include "support/surroundings.hpp"

namespace headroom::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* step_variable = "HEADROOM_TEST_STEP";
constexpr const char* scratch_variable = "HEADROOM_TEST_SCRATCH";

Environment inherited() {
  Environment all;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    // Neither the user's settings nor the test runner's are meant for a step.
    if (text.starts_with("HEADROOM_") || text.starts_with("GTEST_")) continue;
    const std::size_t split = text.find('=');
    all[text.substr(0, split)] = text.substr(split + 1);
  }
  return all;
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// Returns the status from `waitpid`.
int run(std::vector<std::string> command, const Environment& environment, const fs::path& log) {
  std::vector<std::string> settings;
  for (const auto& [name, value] : environment) {
    if (!value.empty()) settings.push_back(std::string(name).append("=").append(value));
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, command.front().c_str(), &actions, nullptr,
                                pointers_to(command).data(), pointers_to(settings).data());
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  if (error != 0 || waitpid(child, &status, 0) != child) {
    throw std::runtime_error("cannot run " + command.front());
  }
  return status;
}

fs::path make_scratch() {
  fs::path folder = make_temporary_folder();
  fs::create_directory(folder / "empty");
  return folder;
}

}  // namespace

Environment with(const Environment& base, Environment changes) {
  changes.insert(base.begin(), base.end());
  return changes;
}

Processes::Processes() {
  const auto given = os::environment(scratch_variable);
  scratch_ = given ? fs::path(*given) : make_scratch();
}

Processes::~Processes() {
  std::error_code ignored;
  if (!os::environment(scratch_variable)) fs::remove_all(scratch_, ignored);
}

void Processes::in_new_process(const Environment& environment, const std::function<void()>& step) {
  const std::string number = std::to_string(++steps_);
  const fs::path done = scratch_ / ("done-" + number);
  if (const auto mine = os::environment(step_variable)) {
    if (*mine != number) return;
    step();
    fs::create_directory(done);
    return;
  }
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  const std::string filter = std::string(test.test_suite_name()) + "." + test.name();
  const Environment ours{{step_variable, number},
                         {scratch_variable, scratch_},
                         {"HEADROOM_CACHE_DIR", kernel_cache()}};
  const fs::path log = scratch_ / "log";
  const int status =
      run({fs::read_symlink("/proc/self/exe"), "--gtest_brief=1", "--gtest_filter=" + filter},
          with(with(inherited(), ours), environment), log);
  std::ostringstream output;
  output << std::ifstream(log).rdbuf();
  EXPECT_TRUE(status == 0 && fs::exists(done))
      << "step " << number << " ended with wait status " << status << ":\n"
      << output.str();
}

std::string Processes::libraries(const std::string& folder) {
  return fs::path(HEADROOM_SIMULATED_LIBRARIES) / folder;
}

Environment Processes::only(const std::string& cuda, const std::string& nvrtc) const {
  std::string path = libraries(cuda) + ":" + libraries(nvrtc);
  if (const auto rest = os::environment("LD_LIBRARY_PATH")) path += ":" + *rest;
  return {{"LD_LIBRARY_PATH", path},
          {"CUDA_HOME", scratch_ / "empty"},
          {"CUDA_PATH", ""},
          {"OCL_ICD_VENDORS", scratch_ / "empty"},
          {"OCL_ICD_FILENAMES", ""}};
}

}  // namespace headroom::test
