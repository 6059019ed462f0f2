#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace headroom::runtime {

/// An array's elements, still in a file.
class FileSource {
 public:
  virtual ~FileSource() = default;

  /// Fills `bytes` with whole elements, from `offset` bytes into the array, as a device holds
  /// them: in the host's byte order, booleans 0 or 1. Throws if the file has changed.
  /// May be called from several threads at once.
  virtual void read(std::uint64_t offset, std::span<std::byte> bytes) const = 0;
};

}  // namespace headroom::runtime
