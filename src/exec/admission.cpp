#include "exec/admission.hpp"

#include <algorithm>
#include <memory>
#include <numeric>
#include <string>
#include <utility>

#include "base/bytes.hpp"
#include "base/fail.hpp"
#include "base/shape.hpp"
#include "exec/room.hpp"
#include "exec/shortage.hpp"
#include "os/log.hpp"
#include "os/pages.hpp"
#include "runtime/counters.hpp"
#include "runtime/host_memory.hpp"

namespace headroom::exec {
namespace {

using runtime::Device;
using runtime::Lease;

/// How much is touched between two looks at the system, which others may be filling too.
constexpr std::uint64_t touch_step = 64 * mib;

/// Bytes that have been granted. What is not turned into buffers is given back.
class Grant {
 public:
  Grant(Device& device, std::uint64_t bytes) : device_(device) {
    if (!device.quota().take(bytes)) return;
    unused_ = bytes;
    if (device.ledger().grant(bytes)) untouched_ = bytes;
  }
  Grant(const Grant&) = delete;
  Grant& operator=(const Grant&) = delete;
  ~Grant() {
    device_.ledger().cancel(untouched_);
    device_.quota().give_back(unused_);
  }

  [[nodiscard]] bool is_refused() const { return untouched_ == 0; }

  Lease allocate(std::uint64_t bytes) {
    memory::Block block{device_.backend().allocate(bytes), bytes};
    ++runtime::tally.driver_allocations;
    const std::span<std::byte> pages = block.buffer->host_pages();
    block.uncharged = device_.info().unified && pages.empty();
    for (std::uint64_t done = 0; done < bytes;) {
      if (done > 0 && !device_.ledger().still_fits()) {
        block.buffer.reset();
        device_.ledger().release(done, memory::Use::live, block.uncharged);
        fail<OutOfMemory>("the room went to others after {} had been taken", format_bytes(done));
      }
      const std::uint64_t step = pages.empty() ? bytes : std::min(touch_step, bytes - done);
      if (!pages.empty()) os::touch(pages.subspan(done, step));
      device_.ledger().touched(step, block.uncharged);
      untouched_ -= step;
      done += step;
    }
    unused_ -= bytes;
    return std::make_shared<runtime::Allocation>(device_, std::move(block));
  }

 private:
  Device& device_;
  std::uint64_t unused_ = 0;
  std::uint64_t untouched_ = 0;
};

/// Fills what leases it can from the cache, and returns the bytes that are still missing.
std::uint64_t reuse(Device& device, std::span<const std::uint64_t> sizes, std::span<Lease> leases) {
  std::uint64_t missing = 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (leases[i]) continue;
    if (auto block = device.cache().take(rounded(sizes[i]))) {
      leases[i] = std::make_shared<runtime::Allocation>(device, std::move(*block));
    } else {
      missing += rounded(sizes[i]);
    }
  }
  return missing;
}

bool allocate_missing(Device& device, std::span<const std::uint64_t> sizes,
                      std::span<Lease> leases) {
  const std::uint64_t missing = reuse(device, sizes, leases);
  if (missing == 0) return true;
  Grant grant(device, missing);
  if (grant.is_refused()) return false;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (!leases[i]) leases[i] = grant.allocate(rounded(sizes[i]));
  }
  return true;
}

/// Before the footprint grows: a host that is far ahead of the device waits for it.
void hold_back(Device& device, std::uint64_t bytes) {
  device.settle();
  const bool is_far_ahead =
      device.cache().in_flight_bytes() > std::max(device.ledger().cache_allowance(), bytes);
  make_room_early(device.ledger(), bytes, is_far_ahead);
  if (is_far_ahead) device.drain();
}

}  // namespace

std::uint64_t rounded(std::uint64_t bytes) {
  return ceil_div<std::uint64_t>(std::max<std::uint64_t>(bytes, 1), 256) * 256;
}

std::vector<Lease> allocate(Device& device, std::span<const std::uint64_t> sizes,
                            std::string_view operation) {
  std::vector<Lease> leases(sizes.size());
  const std::uint64_t missing = reuse(device, sizes, leases);
  if (missing == 0) return leases;
  if (os::logging(os::Topic::memory)) {
    os::log(fmt::format("{} needs {} more on {}", operation, format_bytes(missing),
                        device.info().name));
  }
  RoomMaker room(device, std::accumulate(sizes.begin(), sizes.end(), std::uint64_t{0}), operation);
  hold_back(device, missing);
  while (true) {
    std::string refusal;
    try {
      if (allocate_missing(device, sizes, leases)) return leases;
    } catch (const OutOfMemory& error) {
      refusal = error.what();
    }
    // Holding a part while waiting for the rest could starve another thread that does the same.
    std::ranges::fill(leases, nullptr);
    room.next(refusal);
  }
}

bool exceeds_limit(Device& device, std::uint64_t bytes) {
  return bytes > device.ledger().spare() && bytes > device.limit().bytes;
}

void check_possible(Device& device, std::uint64_t bytes, std::string_view operation) {
  if (bytes > device.info().memory_bytes && bytes > device.limit().bytes) {
    throw OutOfMemory(describe_shortage(device, bytes, operation, {}));
  }
}

void check_host_room(std::uint64_t bytes, std::string_view operation) {
  constexpr std::uint64_t within_the_reserve = 16 * mib;
  if (bytes < within_the_reserve || bytes <= runtime::host_room().bytes) return;
  drop_caches(&runtime::host_ledger(), /*wait_for_work=*/true);
  const memory::Limit room = runtime::host_room();
  if (bytes <= room.bytes) return;
  fail<OutOfMemory>(
      "{}: out of memory on the host: {} was requested, and {} leaves {}; read a slice at a time, "
      "or save the array to a file",
      operation, format_bytes(bytes), room.reason, format_bytes(room.bytes));
}

}  // namespace headroom::exec
