#pragma once

#include <sys/types.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

// System calls on files. `subject` begins each error, as in "save: 'x.npy'".
namespace headroom::os {

/// Owns a file descriptor, or none.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

/// Throws "subject cannot be verb", with the system's reason.
[[noreturn]] void fail_with(std::string_view subject, std::string_view verb, int error);

/// Makes a system call again whenever a signal interrupts it.
auto uninterrupted(const auto& call) {
  while (true) {
    const auto result = call();
    if (result >= 0 || errno != EINTR) return result;
  }
}

/// None on failure, with `errno` set.
Descriptor open_file(const std::filesystem::path& path, int flags, mode_t mode = 0);

/// Returns how many bytes it read, which is all of them unless the file ends first.
std::size_t read_fully(std::string_view subject, int file, std::uint64_t offset,
                       std::span<std::byte> bytes);

/// With no offset, writes at the file's position.
void write_fully(std::string_view subject, int file, std::optional<std::uint64_t> offset,
                 std::span<const std::byte> bytes);

}  // namespace headroom::os
