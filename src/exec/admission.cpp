#include "exec/admission.hpp"

#include <numeric>
#include <optional>
#include <utility>

#include "base/bytes.hpp"
#include "base/fail.hpp"
#include "base/shape.hpp"
#include "os/log.hpp"
#include "runtime/counters.hpp"
#include "runtime/registry.hpp"

namespace headroom::exec {
namespace {

using runtime::Device;
using runtime::Lease;

std::uint64_t rounded(std::uint64_t bytes) {
  return ceil_div<std::uint64_t>(std::max<std::uint64_t>(bytes, 1), 256) * 256;
}

[[noreturn]] void refuse(Device& device, std::uint64_t bytes, std::string_view operation) {
  const MemoryStats stats = device.ledger().stats();
  fail<OutOfMemory>(
      "{}: out of memory on {}: {} more is needed, {} is live, and the limit is {} ({})", operation,
      device.info().name, format_bytes(bytes), format_bytes(stats.live), format_bytes(stats.limit),
      stats.limit_reason);
}

std::optional<std::vector<Lease>> try_allocate(Device& device, std::span<const std::uint64_t> sizes,
                                               std::string_view operation) {
  std::vector<Lease> leases(sizes.size());
  std::uint64_t missing = 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (auto block = device.cache().take(rounded(sizes[i]))) {
      leases[i] = std::make_shared<runtime::Allocation>(device, std::move(*block));
    } else {
      missing += rounded(sizes[i]);
    }
  }
  if (missing == 0) return leases;
  device.settle();
  if (!device.ledger().grant(missing)) return std::nullopt;
  if (os::logging(os::Topic::memory))
    os::log(fmt::format("{} allocates {} for {}", device.info().name, format_bytes(missing),
                        operation));
  try {
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      if (leases[i]) continue;
      const std::uint64_t bytes = rounded(sizes[i]);
      leases[i] = std::make_shared<runtime::Allocation>(
          device, memory::Block{device.backend().allocate(bytes), bytes});
      ++runtime::tally.driver_allocations;
      missing -= bytes;
    }
  } catch (const OutOfMemory&) {
    device.ledger().release(missing, memory::Use::live);
    return std::nullopt;
  } catch (...) {
    device.ledger().release(missing, memory::Use::live);
    throw;
  }
  return leases;
}

}  // namespace

std::vector<Lease> allocate(Device& device, std::span<const std::uint64_t> sizes,
                            std::string_view operation) {
  if (auto leases = try_allocate(device, sizes, operation)) return std::move(*leases);
  for (const bool wait : {false, true}) {
    drop_caches(&device.ledger(), wait);
    if (auto leases = try_allocate(device, sizes, operation)) return std::move(*leases);
  }
  refuse(device, std::accumulate(sizes.begin(), sizes.end(), std::uint64_t{0}), operation);
}

void check_possible(Device& device, std::uint64_t bytes, std::string_view operation) {
  if (bytes > device.info().memory_bytes && bytes > device.ledger().stats().limit)
    refuse(device, bytes, operation);
}

void drop_caches(const memory::Ledger* ledger, bool wait_for_work) {
  for (Device* device : runtime::known_devices()) {
    if (ledger != nullptr && &device->ledger() != ledger) continue;
    wait_for_work ? device->queue().drain() : device->queue().poll();
    device->cache().trim(0, device->queue().finished());
  }
}

}  // namespace headroom::exec
