#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace headroom::os {

/// The RAM installed.
std::uint64_t physical_memory();

/// Makes the system back these pages now, so that they show in what it reports as available.
/// Overwrites them.
void touch(std::span<std::byte> pages);

/// Host memory, aligned for any device. Large blocks are mapped directly, so that freeing one
/// returns it to the system, which malloc does not promise.
class Pages {
 public:
  static constexpr std::size_t alignment = 128;

  /// Throws `OutOfMemory` if the system refuses.
  explicit Pages(std::size_t bytes);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  std::byte* data_;
  std::size_t size_;
};

}  // namespace headroom::os
