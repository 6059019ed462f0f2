#include "probe/ceiling.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "os/memory_sensor_text.hpp"

namespace headroom::probing {
namespace {

memory::Limit host_headroom(const HostState& host, const memory::Holdings& held, bool force) {
  if (!force) return memory::host_limit(host.rooms, held, host.ram_bytes, /*overcommit=*/false);
  // Even then the rest of the machine needs enough to let the user press Ctrl-C.
  memory::Limit all = memory::host_usable(host.rooms, held, host.ram_bytes, /*overcommit=*/false);
  all.bytes = os::saturating_sub(all.bytes, std::clamp(all.bytes / 64, 48 * mib, 256 * mib));
  return all;
}

}  // namespace

Ceiling ceiling_for(const Terms& terms, const Facts& facts, const HostState& host,
                    std::uint64_t backed) {
  const ProbeOptions& options = terms.options;
  std::vector<Ceiling> all;
  if (options.max_bytes) {
    all.push_back({*options.max_bytes, ProbeStop::requested, "the maximum that was asked for"});
  }
  if (terms.cap) all.push_back({*terms.cap, ProbeStop::memory_limit, "HEADROOM_MEMORY_LIMIT"});
  if (terms.device.unified) {
    const memory::Holdings held{.resident = backed,
                                .uncharged = facts.uses_host_pages ? 0 : backed};
    const memory::Limit room = host_headroom(host, held, options.force);
    all.push_back({room.bytes, ProbeStop::headroom, room.reason});
    if (const auto& space = facts.address_space) {
      all.push_back({space->bytes, ProbeStop::headroom, space->reason});
    }
    if (!options.force) {
      all.push_back({host.ram_bytes * 85 / 100, ProbeStop::ram_share, "85% of the system's RAM"});
    }
  } else {
    all.push_back({terms.device.memory_bytes, ProbeStop::device_memory, "the card's own memory"});
  }
  return *std::ranges::min_element(all, {}, &Ceiling::bytes);
}

}  // namespace headroom::probing
