#pragma once

#include <cstdint>

#include <headroom/headroom.hpp>

namespace hr = headroom;

namespace headroom::test {

/// While it lives, the default device works as it would on huge arrays: storage is split into
/// segments, launches into windows, kernels take their wide, unrolled form, and groups share long
/// rows.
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
  std::int64_t row_splits_ = 4;
};

/// While it lives, one number in a device's granularity has another value.
class ForcedSetting {
 public:
  ForcedSetting(const ForcedSetting&) = delete;
  ForcedSetting& operator=(const ForcedSetting&) = delete;
  ~ForcedSetting() { setting_ = usual_; }

 protected:
  ForcedSetting(std::int64_t& setting, std::int64_t value);

 private:
  std::int64_t& setting_;
  std::int64_t usual_;
};

/// Work that the default device does in tiles takes this many elements in each.
struct ForcedTiles : ForcedSetting {
  explicit ForcedTiles(std::int64_t elements);
};

/// If the default device is a GPU, a pass of a sort has at most this many groups.
struct ForcedSortSpans : ForcedSetting {
  explicit ForcedSortSpans(std::int64_t spans);
};

/// On the default device, every sort of rows over 2048 long is a radix sort.
struct ForcedRadixSort : ForcedSetting {
  ForcedRadixSort();
};

}  // namespace headroom::test
