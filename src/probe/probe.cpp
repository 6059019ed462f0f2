#include <algorithm>
#include <array>

#include <headroom/probe.hpp>

#include "base/bytes.hpp"
#include "base/fail.hpp"
#include "os/pages.hpp"
#include "probe/remote_subject.hpp"
#include "probe/search.hpp"
#include "runtime/host_memory.hpp"

namespace headroom {
namespace {

using Kind = os::Room::Kind;

void check_size(std::string_view option, std::uint64_t bytes) {
  if (bytes < mib) fail("probe: {} is {}; it must be at least 1 MiB", option, bytes);
}

probing::HostState look_at(const os::MemorySensor& sensor) {
  probing::HostState host{os::physical_memory(), sensor.rooms(), sensor.under_pressure()};
  std::erase_if(host.rooms, [](const os::Room& room) { return room.kind == Kind::address_space; });
  const auto system = std::ranges::find(host.rooms, Kind::system, &os::Room::kind);
  if (system != host.rooms.end()) host.ram_bytes = system->total;
  return host;
}

std::optional<std::uint64_t> cap_on(const DeviceInfo& device) {
  const auto cap =
      runtime::cap_from_environment(device.unified ? runtime::host_whole() : device.memory_bytes);
  return cap ? std::optional(cap->bytes) : std::nullopt;
}

}  // namespace

std::string_view name(ProbeStop stop) {
  static constexpr std::array names{"requested",     "memory_limit", "ram_share",    "headroom",
                                    "device_memory", "interrupt",    "stall",        "refusal",
                                    "paging",        "corruption",   "driver_error", "crash"};
  return names.at(static_cast<std::size_t>(stop));
}

std::optional<std::uint64_t> ProbeReport::suggested_limit() const {
  if (committed_bytes == 0 || stopped_by == ProbeStop::corruption) return std::nullopt;
  const std::uint64_t margin = stopped_by >= ProbeStop::stall ? committed_bytes / 20 : 0;
  return std::max((committed_bytes - margin) / mib * mib, mib);
}

ProbeReport probe(Device device, const ProbeOptions& options) {
  check_size("chunk_bytes", options.chunk_bytes);
  if (options.max_bytes) check_size("max_bytes", *options.max_bytes);
  const probing::Terms terms{device.info(), options, cap_on(device.info())};
  const os::MemorySensor sensor = os::MemorySensor::from_environment();
  const auto subject = probing::make_remote_subject(device.name(), options.should_stop);
  return search(*subject, terms, [&] { return look_at(sensor); });
}

}  // namespace headroom
