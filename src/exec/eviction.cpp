#include "exec/eviction.hpp"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "base/bytes.hpp"
#include "base/fail.hpp"
#include "exec/room.hpp"
#include "exec/spill.hpp"
#include "exec/transfer.hpp"
#include "graph/census.hpp"
#include "os/log.hpp"
#include "runtime/host_memory.hpp"

namespace headroom::exec {
namespace {

using runtime::Backing;
using runtime::StorageRef;

std::vector<StorageRef> stored_arrays() {
  std::vector<StorageRef> arrays;
  for (const std::weak_ptr<graph::Node>& weak : graph::census()) {
    const graph::NodeRef node = weak.lock();
    if (node && node->is_stored()) arrays.push_back(node->state().result);
  }
  std::ranges::sort(arrays);
  arrays.erase(std::ranges::unique(arrays).begin(), arrays.end());
  return arrays;
}

struct Victim {
  enum class Fate : std::uint8_t {
    loses_host_copy,  ///< It is on another device, and what it holds here is an old spill.
    leaves,
    is_spilled,
  };
  StorageRef array;
  Fate fate{};
  std::uint64_t last_use = 0;
  runtime::BackingRef backing = nullptr;
};

std::vector<Victim> find_victims(runtime::Device& device) {
  const memory::Ledger* ledger = &device.ledger();
  std::uint64_t room = spill_room(device);
  const auto alone = begin_sweep();
  std::vector<Victim> victims;
  for (StorageRef& array : stored_arrays()) {
    auto [residence, backing, last_use, is_idle] = array->peek();
    if (&array->device().ledger() == ledger) {
      if (!is_idle) continue;
      const bool has_copy = backing && backing->is_intact();
      victims.push_back({std::move(array),
                         has_copy ? Victim::Fate::leaves : Victim::Fate::is_spilled, last_use,
                         std::move(backing)});
    } else if (ledger == &runtime::host_ledger() && residence && backing &&
               backing->kind() == Backing::Kind::host_spill) {
      victims.push_back({std::move(array), Victim::Fate::loses_host_copy});
    }
  }
  std::ranges::sort(victims, std::less{}, &Victim::last_use);
  std::erase_if(victims, [&](const Victim& victim) {
    if (victim.fate != Victim::Fate::is_spilled) return false;
    if (victim.array->bytes() > room) return true;
    room -= victim.array->bytes();
    return false;
  });
  return victims;
}

std::uint64_t bytes_of(const std::vector<Victim>& victims) {
  std::uint64_t bytes = 0;
  for (const Victim& victim : victims) bytes += victim.array->bytes();
  return bytes;
}

/// Fails if the array has been used since it was chosen.
bool remove(Victim victim) {
  runtime::Storage& array = *victim.array;
  if (victim.fate == Victim::Fate::loses_host_copy) {
    const runtime::Residence held = array.peek().residence;
    if (held) array.set_backing(nullptr);
    return held != nullptr;
  }
  if (victim.fate == Victim::Fate::is_spilled) {
    const runtime::Residence held = array.peek().residence;
    std::shared_ptr<Spill> spill = held ? make_spill(array.device(), array.bytes()) : nullptr;
    if (!spill) return false;
    send_resident(array, held, {0, array.bytes()}, *spill);
    victim.backing = std::move(spill);
  }
  const bool is_spill = victim.backing->is_spill();
  if (!array.evict(victim.last_use, std::move(victim.backing))) return false;
  if (os::logging(os::Topic::memory)) {
    os::log(fmt::format("an array of {} on {} {}", format_bytes(array.bytes()),
                        array.device().info().name,
                        is_spill ? "was spilled" : "went back to its file"));
  }
  return true;
}

}  // namespace

bool evict(runtime::Device& device, std::uint64_t bytes) {
  std::vector<Victim> victims = find_victims(device);
  if (bytes_of(victims) < bytes) return false;
  std::uint64_t freed = 0;
  for (auto victim = victims.begin(); victim != victims.end() && freed < bytes; ++victim) {
    const std::uint64_t size = victim->array->bytes();
    if (remove(std::move(*victim))) freed += size;
  }
  return freed > 0;
}

std::uint64_t obtainable_bytes(runtime::Device& device) {
  const std::uint64_t most = device.limit().bytes + bytes_of(find_victims(device));
  return most - std::min(most, device.ledger().stats().live);
}

bool could_fit(runtime::Device& device, std::uint64_t bytes) {
  return bytes <= device.ledger().spare() || bytes <= obtainable_bytes(device);
}

std::uint64_t spilled_bytes(const memory::Ledger& ledger) {
  const auto alone = begin_sweep();
  std::uint64_t bytes = 0;
  for (const StorageRef& array : stored_arrays()) {
    if (&array->device().ledger() != &ledger) continue;
    const runtime::Storage::Whereabouts found = array->peek();
    if (!found.residence && found.backing && found.backing->is_spill()) bytes += array->bytes();
  }
  return bytes;
}

}  // namespace headroom::exec
