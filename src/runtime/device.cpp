#include "runtime/device.hpp"

#include <utility>

#include "base/fail.hpp"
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

}  // namespace

Device::Device(std::unique_ptr<backend::Backend> backend)
    : backend_(std::move(backend)),
      description_(backend_->describe()),
      own_ledger_(ledger_of_its_own(*backend_)),
      ledger_(own_ledger_ ? *own_ledger_ : host_ledger()),
      cache_(ledger_),
      queue_(*backend_),
      kernels_(*backend_, queue_),
      failures_(*backend_, queue_),
      granularity_{.segment_bytes = info().max_buffer_bytes / 256 * 256} {}

void Device::require(std::string_view operation, Dtype dtype) const {
  if (dtype != float64 || info().float64) return;
  fail("{}: {} ({}) has no float64; use float32, or a device that has it, such as the cpu",
       operation, info().name, info().model);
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
