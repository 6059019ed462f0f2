#include "support/devices.hpp"

#include <utility>

#include "array/access.hpp"

namespace headroom::test {

ForcedChunks::ForcedChunks(std::int64_t window_elements, std::uint64_t segment_bytes)
    : device_(default_device()), window_elements_(window_elements), segment_bytes_(segment_bytes) {
  exchange();
}

ForcedChunks::~ForcedChunks() { exchange(); }

void ForcedChunks::exchange() {
  runtime::Granularity& granularity = state_of(device_).granularity();
  std::swap(granularity.window_elements, window_elements_);
  std::swap(granularity.segment_bytes, segment_bytes_);
  std::swap(granularity.unrolled_elements, unrolled_elements_);
  std::swap(granularity.row_splits, row_splits_);
}

ForcedSetting::ForcedSetting(std::int64_t& setting, std::int64_t value)
    : setting_(setting), usual_(std::exchange(setting, value)) {}

ForcedTiles::ForcedTiles(std::int64_t elements)
    : ForcedSetting(state_of(default_device()).granularity().tile_elements, elements) {}

ForcedSortSpans::ForcedSortSpans(std::int64_t spans)
    : ForcedSetting(state_of(default_device()).granularity().sort_spans, spans) {}

ForcedRadixSort::ForcedRadixSort()
    : ForcedSetting(state_of(default_device()).granularity().compared_row, 0) {}

}  // namespace headroom::test
