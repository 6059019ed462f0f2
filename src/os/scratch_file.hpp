#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "os/descriptor.hpp"

namespace headroom::os {

/// A file with no name, so that it vanishes with the process, however that ends.
class ScratchFile {
 public:
  /// `setting` is what named the folder, for errors.
  ScratchFile(std::string_view setting, const std::filesystem::path& folder);

  /// Takes more room on the disk, and returns where that begins. For one thread at a time.
  std::uint64_t extend(std::uint64_t bytes);
  [[nodiscard]] std::uint64_t size() const { return size_; }

  void read(std::uint64_t offset, std::span<std::byte> bytes) const;
  void write(std::uint64_t offset, std::span<const std::byte> bytes);

 private:
  std::string subject_;
  Descriptor file_;
  std::uint64_t size_ = 0;
};

/// Whether a folder's files are kept in RAM.
bool is_in_memory(const std::filesystem::path& folder);

}  // namespace headroom::os
