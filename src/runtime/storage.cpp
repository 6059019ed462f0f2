#include "runtime/storage.hpp"

#include <algorithm>

#include "base/shape.hpp"

namespace headroom::runtime {

Storage::Storage(Device& device, std::uint64_t bytes, std::shared_ptr<const FileSource> file)
    : device_(device),
      bytes_(bytes),
      segment_bytes_(device.granularity().segment_bytes),
      file_(std::move(file)) {}

std::size_t Storage::segment_count() const { return ceil_div(bytes_, segment_bytes_); }

std::uint64_t Storage::size_of(std::size_t segment) const {
  return std::min(segment_bytes_, bytes_ - segment * segment_bytes_);
}

Lease Storage::lease(std::size_t segment) const {
  const std::lock_guard lock(mutex_);
  return segment < segments_.size() ? segments_[segment] : nullptr;
}

void Storage::place(std::size_t segment, Lease filled) {
  const std::lock_guard lock(mutex_);
  if (segment >= segments_.size()) segments_.resize(segment + 1);
  if (!segments_[segment]) segments_[segment] = std::move(filled);
}

}  // namespace headroom::runtime
