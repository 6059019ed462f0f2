#include "memory/limits.hpp"

#include <algorithm>
#include <limits>

#include "base/bytes.hpp"

namespace headroom::memory {
namespace {

/// PoCL's first compilation takes 140 MiB. A small container keeps three quarters all the same.
std::uint64_t less_host_reserve(std::uint64_t usable) {
  return usable - std::min(std::clamp(usable / 16, 192 * mib, gib), usable / 4);
}

/// The driver needs some for kernels' code and stacks.
std::uint64_t less_device_reserve(std::uint64_t usable) {
  return usable - std::min(256 * mib, usable / 16);
}

Limit::Source source_of(os::Room::Kind kind) {
  switch (kind) {
    case os::Room::Kind::cgroup: return Limit::Source::container;
    case os::Room::Kind::address_space: return Limit::Source::process;
    default: return Limit::Source::system;
  }
}

}  // namespace

Limit host_usable(std::span<const os::Room> rooms, const Holdings& held, std::uint64_t installed,
                  bool overcommit) {
  using Kind = os::Room::Kind;
  Limit least{std::numeric_limits<std::int64_t>::max(), "overcommit, which sets no limit",
              Limit::Source::system};
  if (!overcommit && std::ranges::count(rooms, Kind::system, &os::Room::kind) == 0) {
    least = {installed, "the system's RAM", Limit::Source::system};
  }
  for (const os::Room& room : rooms) {
    if (overcommit && room.kind != Kind::address_space) continue;
    std::uint64_t counted = held.resident;
    if (room.kind == Kind::cgroup) counted -= held.uncharged;
    if (room.kind == Kind::address_space) counted += held.untouched;
    const std::uint64_t bytes = std::min(room.available + counted, room.total);
    if (bytes < least.bytes) least = {bytes, room.source, source_of(room.kind)};
  }
  return least;
}

Limit host_limit(std::span<const os::Room> rooms, const Holdings& held, std::uint64_t installed,
                 bool overcommit) {
  Limit limit = host_usable(rooms, held, installed, overcommit);
  limit.bytes = less_host_reserve(limit.bytes);
  return limit;
}

Limit device_limit(std::uint64_t total, std::optional<std::uint64_t> free, const Holdings& held) {
  if (!free) return {less_device_reserve(total), "the device's memory", Limit::Source::device};
  return {less_device_reserve(std::min(*free + held.resident, total)), "the device's free memory",
          Limit::Source::device};
}

}  // namespace headroom::memory
