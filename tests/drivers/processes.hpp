#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <typeinfo>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <headroom/error.hpp>

namespace headroom::test {

/// Variables to set. An empty value removes one.
using Environment = std::map<std::string, std::string>;

/// `changes` over `base`.
Environment with(const Environment& base, Environment changes);

/// For tests that need processes of their own: drivers are found once in each, on a library path
/// that is fixed when it starts.
class Processes : public testing::Test {
 public:
  Processes();
  ~Processes() override;

 protected:
  /// Starts this program again to run `step` and return from `main`, and expects that to succeed.
  /// The rest of the test runs there too, so it should have no effects outside its steps.
  void in_new_process(const Environment& environment, const std::function<void()>& step);

  /// New for each test, and shared by its steps. It holds their kernel cache.
  [[nodiscard]] const std::filesystem::path& scratch() const { return scratch_; }
  [[nodiscard]] std::filesystem::path kernel_cache() const { return scratch_ / "kernels"; }

  /// A machine whose only drivers are in these folders of `tests/drivers/CMakeLists.txt`.
  [[nodiscard]] Environment only(const std::string& cuda, const std::string& nvrtc) const;
  [[nodiscard]] Environment simulated() const { return only("driver", "nvrtc"); }

  /// The folder of that name, in full.
  static std::string libraries(const std::string& folder);

 private:
  std::filesystem::path scratch_;
  int steps_ = 0;
};

/// The message of the `Kind` that `action` must throw, and not as a subclass.
template <class Kind = Error>
std::string message_of(const std::function<void()>& action) {
  try {
    action();
    ADD_FAILURE() << "nothing was thrown";
    return {};
  } catch (const Error& error) {
    EXPECT_TRUE(typeid(error) == typeid(Kind)) << error.what();
    return error.what();
  }
}

}  // namespace headroom::test
