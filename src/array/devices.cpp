#include <ostream>

#include <headroom/counters.hpp>
#include <headroom/device.hpp>
#include <headroom/memory.hpp>

#include "array/access.hpp"
#include "exec/admission.hpp"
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
  for (runtime::Device* state : runtime::known_devices()) state->drain();
  for (runtime::Device* state : runtime::known_devices())
    state->failures().require_none_unreported();
}

Counters counters() {
  const runtime::Tally& tally = runtime::tally;
  return {tally.launches, tally.compilations, tally.disk_cache_hits, tally.driver_allocations};
}

MemoryStats memory_stats(Device device) {
  memory::Ledger& ledger = state_of(device).ledger();
  for (runtime::Device* state : runtime::known_devices()) {
    if (&state->ledger() == &ledger) state->settle();
  }
  return ledger.stats();
}

void set_memory_limit(std::uint64_t bytes, Device device) {
  memory::Ledger& ledger = state_of(device).ledger();
  ledger.set_cap(bytes == 0 ? std::nullopt
                            : std::optional(memory::Limit{bytes, "set_memory_limit"}));
  exec::drop_caches(&ledger, false);
}

void reset_peak_memory() {
  for (runtime::Device* state : runtime::known_devices()) state->settle();
  for (runtime::Device* state : runtime::known_devices()) state->ledger().reset_peak();
}

void clear_cache() { exec::drop_caches(nullptr, true); }

}  // namespace headroom
