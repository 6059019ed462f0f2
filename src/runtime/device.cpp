#include "runtime/device.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/fail.hpp"
#include "os/pages.hpp"
#include "runtime/host_memory.hpp"

namespace headroom::runtime {
namespace {

std::unique_ptr<memory::Ledger> ledger_of_its_own(backend::Backend& backend) {
  const DeviceInfo& info = backend.describe().info;
  if (info.unified) return nullptr;
  const auto gauge = [&backend, total = info.memory_bytes](const memory::Holdings& held) {
    return device_limit(total, backend.free_memory(), held);
  };
  return std::make_unique<memory::Ledger>(gauge, cap_from_environment(info.memory_bytes));
}

/// Anywhere else the ledger's own limit is the device's.
std::uint64_t quota_of(const DeviceInfo& info) {
  const bool has_a_part = info.unified && info.memory_bytes < os::physical_memory();
  return has_a_part ? info.memory_bytes : std::numeric_limits<std::uint64_t>::max();
}

}  // namespace

Device::Device(std::unique_ptr<backend::Backend> backend)
    : backend_(std::move(backend)),
      description_(backend_->describe()),
      own_ledger_(ledger_of_its_own(*backend_)),
      ledger_(own_ledger_ ? *own_ledger_ : host_ledger()),
      quota_(quota_of(info())),
      cache_(ledger_, quota_),
      queue_(*backend_),
      channels_(*backend_),
      kernels_(*backend_, queue_),
      failures_(*backend_, queue_),
      granularity_{.segment_bytes = info().max_buffer_bytes / 256 * 256,
                   .tile_elements = std::int64_t{1} << (capacity().synchronous ? 26 : 32)} {}

void Device::require(std::string_view operation, Dtype dtype) const {
  if (dtype != float64 || info().float64) return;
  fail("{}: {} ({}) has no float64; use float32, or a device that has it, such as the cpu",
       operation, info().name, info().model);
}

memory::Limit Device::limit() {
  memory::Limit limit = ledger_.limit();
  const MemoryStats stats = ledger_.stats();
  const std::uint64_t held = stats.live + stats.cached + stats.in_flight;
  const std::uint64_t left = quota_.left();
  if (left >= limit.bytes - std::min(held, limit.bytes)) return limit;
  return {held + left, "the part of the host's memory that the device's driver offers",
          memory::Limit::Source::device};
}

void Device::settle() {
  queue_.poll();
  cache_.trim(ledger_.cache_allowance(), queue_.finished());
}

void Device::drain() {
  queue_.drain();
  cache_.trim(ledger_.cache_allowance(), queue_.finished());
}

}  // namespace headroom::runtime
