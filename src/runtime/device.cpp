#include "runtime/device.hpp"

#include <optional>
#include <utility>

#include "base/bytes.hpp"
#include "base/fail.hpp"
#include "base/immortal.hpp"
#include "os/environment.hpp"
#include "os/pages.hpp"

namespace headroom::runtime {
namespace {

std::optional<memory::Limit> cap_from_environment(std::uint64_t whole) {
  constexpr const char* variable = "HEADROOM_MEMORY_LIMIT";
  const auto setting = os::environment(variable);
  if (!setting) return std::nullopt;
  return memory::Limit{parse_bytes(variable, *setting, whole), variable};
}

memory::Ledger::Gauge fixed(std::uint64_t bytes, const char* reason) {
  return [=](std::uint64_t /*held*/) { return memory::Limit{bytes, reason}; };
}

memory::Ledger& host_ledger() {
  static const Immortal<memory::Ledger> ledger(fixed(os::physical_memory(), "the system's RAM"),
                                               cap_from_environment(os::physical_memory()));
  return *ledger;
}

std::unique_ptr<memory::Ledger> ledger_of_its_own(const DeviceInfo& info) {
  if (info.unified) return nullptr;
  return std::make_unique<memory::Ledger>(fixed(info.memory_bytes, "the device's memory"),
                                          cap_from_environment(info.memory_bytes));
}

}  // namespace

Device::Device(std::unique_ptr<backend::Backend> backend)
    : backend_(std::move(backend)),
      description_(backend_->describe()),
      own_ledger_(ledger_of_its_own(info())),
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
