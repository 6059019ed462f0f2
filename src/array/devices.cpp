#include <ostream>

#include <headroom/counters.hpp>
#include <headroom/device.hpp>

#include "array/access.hpp"
#include "exec/collectors.hpp"
#include "runtime/counters.hpp"
#include "runtime/registry.hpp"

namespace headroom {

const DeviceInfo& Device::info() const { return state_->info(); }

bool Device::supports(Dtype dtype) const { return dtype != float64 || info().float64; }

std::ostream& operator<<(std::ostream& out, Device device) { return out << device.name(); }

std::vector<Device> devices() {
  std::vector<Device> handles;
  for (runtime::Device* state : runtime::all_devices())
    handles.push_back(detail::Access::handle(*state));
  return handles;
}

Device device(std::string_view name) { return detail::Access::handle(runtime::find_device(name)); }

Device default_device() { return detail::Access::handle(runtime::default_device()); }

void set_default_device(Device device) { runtime::set_default_device(state_of(device)); }

std::vector<AbsentBackend> absent_backends() { return runtime::absent_backends(); }

void synchronize() {
  for (runtime::Device* state : runtime::known_devices()) {
    if (state->queue().finished() != state->queue().submitted())
      exec::collect_early(state->ledger(), 0, true);
    // First, so that the records follow their kernels at once, and one wait serves for both.
    state->failures().resolve();
    state->drain();
  }
  for (runtime::Device* state : runtime::known_devices())
    state->failures().require_none_unreported();
}

Counters counters() {
  const runtime::Tally& tally = runtime::tally;
  return {tally.launches, tally.compilations, tally.disk_cache_hits, tally.driver_allocations};
}

}  // namespace headroom
