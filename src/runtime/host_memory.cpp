#include "runtime/host_memory.hpp"

#include <algorithm>
#include <atomic>

#include "base/bytes.hpp"
#include "base/fail.hpp"
#include "base/immortal.hpp"
#include "os/environment.hpp"
#include "os/memory_sensor.hpp"
#include "os/pages.hpp"

namespace headroom::runtime {
namespace {

bool overcommit_from_environment() {
  const std::string setting = os::environment("HEADROOM_OVERCOMMIT").value_or("0");
  if (setting != "0" && setting != "1")
    fail("HEADROOM_OVERCOMMIT: '{}' is neither 0 nor 1", setting);
  return setting == "1";
}

struct Host {
  [[nodiscard]] std::uint64_t whole() const {
    std::optional<std::uint64_t> least;
    for (const os::Room& room : sensor.rooms()) {
      if (room.kind != os::Room::Kind::address_space)
        least = std::min(least.value_or(room.total), room.total);
    }
    return least.value_or(os::physical_memory());
  }

  [[nodiscard]] memory::Limit limit(const memory::Holdings& held) const {
    return host_limit(sensor.rooms(), held, os::physical_memory(), overcommit);
  }

  os::MemorySensor sensor = os::MemorySensor::from_environment();
  std::atomic<bool> overcommit = overcommit_from_environment();
  memory::Ledger ledger{[this](const memory::Holdings& held) { return limit(held); },
                        cap_from_environment(whole())};
};

Host& host() {
  static const Immortal<Host> instance;
  return *instance;
}

}  // namespace

memory::Ledger& host_ledger() { return host().ledger; }

memory::Limit host_room() { return host().limit({}); }

std::uint64_t host_whole() { return host().whole(); }

bool host_is_under_pressure() { return host().sensor.under_pressure(); }

void set_overcommit(bool allowed) {
  host().overcommit = allowed;
  host().ledger.limit();
}

std::optional<memory::Limit> cap_from_environment(std::uint64_t whole) {
  constexpr const char* variable = "HEADROOM_MEMORY_LIMIT";
  const auto setting = os::environment(variable);
  if (!setting) return std::nullopt;
  return memory::Limit{parse_bytes(variable, *setting, whole), variable};
}

}  // namespace headroom::runtime
