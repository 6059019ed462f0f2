#include "runtime/storage.hpp"

#include <algorithm>
#include <atomic>

#include "base/shape.hpp"

namespace headroom::runtime {
namespace {

/// It is sure to be later than the array's own last use. Among arrays a rough order will do.
std::uint64_t use_after(std::uint64_t last) {
  static std::atomic<std::uint64_t> latest = 0;
  const std::uint64_t next = std::max(last, latest.load(std::memory_order_relaxed)) + 1;
  latest.store(next, std::memory_order_relaxed);
  return next;
}

}  // namespace

Storage::Storage(Device& device, std::uint64_t bytes, BackingRef backing)
    : device_(device),
      bytes_(bytes),
      segment_bytes_(device.granularity().segment_bytes),
      backing_(std::move(backing)) {}

std::size_t Storage::segment_count() const { return ceil_div(bytes_, segment_bytes_); }

Extent Storage::segment(std::size_t index) const {
  const std::uint64_t offset = index * segment_bytes_;
  return {offset, std::min(segment_bytes_, bytes_ - offset)};
}

Storage::Whereabouts Storage::peek() const {
  const std::lock_guard guard(lock_);
  const bool is_idle = residence_.use_count() == 1;
  return {residence_, backing_, last_use_, is_idle};
}

Storage::Whereabouts Storage::use() {
  const std::lock_guard guard(lock_);
  last_use_ = use_after(last_use_);
  return {residence_, backing_, last_use_};
}

bool Storage::is_resident() const {
  const std::lock_guard guard(lock_);
  return residence_ != nullptr;
}

Residence Storage::place(Residence filled) {
  const std::lock_guard guard(lock_);
  last_use_ = use_after(last_use_);
  if (!residence_) residence_ = std::move(filled);
  return residence_;
}

// In these two, what is replaced is freed after the lock is released.
void Storage::set_backing(BackingRef backing) {
  const std::lock_guard guard(lock_);
  backing_.swap(backing);
}

bool Storage::evict(std::uint64_t last_use, BackingRef copy) {
  Residence vacated;
  const std::lock_guard guard(lock_);
  if (last_use_ != last_use || residence_.use_count() != 1) return false;
  residence_.swap(vacated);
  backing_.swap(copy);
  return true;
}

std::vector<VerdictRef> verdicts_of(std::span<const StorageRef> arrays) {
  std::vector<VerdictRef> verdicts;
  for (const StorageRef& array : arrays) {
    if (array && array->verdict()) verdicts.push_back(array->verdict());
  }
  return verdicts;
}

}  // namespace headroom::runtime
