#pragma once

#include <cstdint>

#include <headroom/headroom.hpp>

namespace hr = headroom;

namespace headroom::test {

/// While it lives, the default device works as it would on huge arrays: storage is split into
/// segments, launches into windows, and kernels take their wide, unrolled form.
class ForcedChunks {
 public:
  /// `segment_bytes` is a power of two, at least 16.
  ForcedChunks(std::int64_t window_elements, std::uint64_t segment_bytes);
  ForcedChunks(const ForcedChunks&) = delete;
  ForcedChunks& operator=(const ForcedChunks&) = delete;
  ~ForcedChunks();

 private:
  void exchange();

  Device device_;
  std::int64_t window_elements_;
  std::uint64_t segment_bytes_;
  std::int64_t unrolled_elements_ = 0;
};

}  // namespace headroom::test
