#pragma once

#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <system_error>

// What a test puts around the library, and takes away again.
namespace headroom::test {

inline std::filesystem::path make_temporary_folder() {
  std::string name = std::filesystem::temp_directory_path() / "headroom-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  return name;
}

class TemporaryFolder {
 public:
  TemporaryFolder() = default;
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_ = make_temporary_folder();
};

/// While it lives, arrays may spill to a folder of its own.
class SpillFolder : public TemporaryFolder {
 public:
  SpillFolder() { setenv("HEADROOM_SPILL_DIR", path().c_str(), 1); }
  SpillFolder(const SpillFolder&) = delete;
  SpillFolder& operator=(const SpillFolder&) = delete;
  ~SpillFolder() { unsetenv("HEADROOM_SPILL_DIR"); }
};

}  // namespace headroom::test
