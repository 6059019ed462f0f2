#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "base/digest.hpp"

namespace headroom::runtime {

/// Compiled kernels, kept between runs and shared by any number of threads and processes.
///
/// Nothing here throws: a damaged, full or read-only cache only costs time. The folder may hold
/// other files, which are neither counted nor touched.
class DiskCache {
 public:
  /// An empty `folder` keeps nothing. The entries least recently used make way beyond `max_bytes`,
  /// which each further process writing at the same time can pass by an eighth.
  DiskCache(std::filesystem::path folder, std::uint64_t max_bytes);

  /// In `HEADROOM_CACHE_DIR`, else `XDG_CACHE_HOME/headroom`, else `~/.cache/headroom`.
  static DiskCache from_environment();

  [[nodiscard]] std::optional<std::vector<std::byte>> find(const Digest& key) const;
  void store(const Digest& key, std::span<const std::byte> bytes) const;

  /// Whether `store` could keep anything, for a caller whose bytes are costly to produce.
  [[nodiscard]] bool writable() const;

 private:
  [[nodiscard]] std::filesystem::path path_of(const Digest& key) const;
  void make_room(std::uint64_t bytes) const;

  std::filesystem::path folder_;
  std::uint64_t max_bytes_;

  mutable std::mutex storing_;
  /// What may still be stored before the folder has to be measured again.
  mutable std::uint64_t allowance_ = 0;
};

}  // namespace headroom::runtime
