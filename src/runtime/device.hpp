#pragma once

#include <cstdint>
#include <memory>

#include "backend/backend.hpp"
#include "memory/buffer_cache.hpp"
#include "memory/ledger.hpp"
#include "runtime/channels.hpp"
#include "runtime/failures.hpp"
#include "runtime/kernel_cache.hpp"
#include "runtime/queue.hpp"

namespace headroom::runtime {

/// Where large work is cut up. Tests lower these, to reach that code with small arrays.
struct Granularity {
  /// An array larger than this is held in several buffers.
  std::uint64_t segment_bytes = 0;
  /// The most elements in one launch.
  std::int64_t window_elements = std::int64_t{1} << 36;
  /// From this many elements, a kernel is worth unrolling.
  std::int64_t unrolled_elements = std::int64_t{1} << 18;
  /// The most elements in one tile, and so between two reports of progress.
  std::int64_t tile_elements = 0;
  /// This many groups may share a held row, even on a device that would not run them at once.
  std::int64_t row_splits = 0;
  /// The most groups in a pass of a GPU's sort, each of which has counts of its own.
  std::int64_t sort_spans = std::int64_t{1} << 18;
  /// Longer rows take a radix sort, unless they are too short for one. A GPU has a lower limit too.
  std::int64_t compared_row = std::int64_t{1} << 32;

  /// Whether work on so many elements fills a GPU even in batches, and so takes long enough to be
  /// worth more launches, or a kernel of its own.
  [[nodiscard]] bool is_large(std::int64_t elements) const {
    return elements >= 16 * unrolled_elements;
  }
};

/// A back end, with all that the library keeps for it. Lasts as long as the program.
class Device {
 public:
  explicit Device(std::unique_ptr<backend::Backend> backend);

  [[nodiscard]] const DeviceInfo& info() const { return description_.info; }
  [[nodiscard]] const backend::Capacity& capacity() const { return description_.capacity; }

  backend::Backend& backend() { return *backend_; }
  Queue& queue() { return queue_; }
  Channels& channels() { return channels_; }
  KernelCache& kernels() { return kernels_; }
  Failures& failures() { return failures_; }
  memory::Ledger& ledger() { return ledger_; }
  memory::Quota& quota() { return quota_; }
  memory::BufferCache& cache() { return cache_; }
  Granularity& granularity() { return granularity_; }

  /// Throws if the device lacks the type.
  void require(std::string_view operation, Dtype dtype) const;

  /// The ledger's limit, read afresh, or less if the device's quota would run out first.
  memory::Limit limit();

  /// Brings the ledger up to date with what the device has finished.
  void settle();
  /// Waits for the device, and then settles.
  void drain();

 private:
  std::unique_ptr<backend::Backend> backend_;
  const backend::Description& description_;
  /// Null on unified memory, which is on the host's ledger.
  std::unique_ptr<memory::Ledger> own_ledger_;
  memory::Ledger& ledger_;
  memory::Quota quota_;
  memory::BufferCache cache_;
  Queue queue_;
  Channels channels_;
  KernelCache kernels_;
  Failures failures_;
  Granularity granularity_;
};

}  // namespace headroom::runtime
