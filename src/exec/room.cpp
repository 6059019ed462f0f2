#include "exec/room.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "base/immortal.hpp"
#include "exec/collectors.hpp"
#include "exec/evaluate.hpp"
#include "exec/eviction.hpp"
#include "exec/shortage.hpp"
#include "graph/census.hpp"
#include "graph/snapshot.hpp"
#include "os/log.hpp"
#include "runtime/registry.hpp"

namespace headroom::exec {
namespace {

struct WayFacts {
  const char* done;
  /// However promising it goes on looking.
  int most_tries;
};
/// In the order of `RoomMaker::Way`. Finalizers may take several collections to all run.
constexpr std::array<WayFacts, 6> ways{{{"dropped the cache", 1},
                                        {"waited for work in flight", 100},
                                        {"evaluated lazy arrays", 1},
                                        {"ran the collectors", 4},
                                        {"evicted arrays", 100},
                                        {"looked again", 100}}};

constexpr int least_looks = 3;
constexpr std::chrono::milliseconds between_looks{20};

/// Those that evaluated something.
std::atomic<std::uint64_t> sweeps = 0;
/// Set under `RunNoOtherWork` or a permit: then only the ways that run no other work apply.
thread_local bool is_nested = false;

std::shared_mutex& sweep_mutex() {
  static const Immortal<std::shared_mutex> mutex;
  return *mutex;
}

bool would_free_memory(const graph::NodeRef& node) {
  return !node->is_stored() && node->backlog().leaf_bytes > node->bytes() &&
         graph::Snapshot({&node, 1}).doomed_bytes() > node->bytes();
}

/// Evaluates the lazy arrays that are smaller than what only they keep alive. Newest first, since
/// those are the ends of chains.
bool sweep(const memory::Ledger& ledger) {
  const auto lock = begin_sweep();
  const RunNoOtherWork nested;
  bool evaluated = false;
  auto nodes = graph::census();
  std::ranges::reverse(nodes);
  for (const std::weak_ptr<graph::Node>& weak : nodes) {
    const graph::NodeRef node = weak.lock();
    if (!node || &node->device().ledger() != &ledger || !would_free_memory(node)) continue;
    evaluated = true;
    try {
      evaluate({&node, 1});
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it stays lazy, for its reader to hear
    }
  }
  if (evaluated) ++sweeps;
  return evaluated;
}

}  // namespace

void drop_caches(const memory::Ledger* ledger, bool wait_for_work) {
  for (runtime::Device* device : runtime::known_devices()) {
    if (ledger != nullptr && &device->ledger() != ledger) continue;
    wait_for_work ? device->queue().drain() : device->queue().poll();
    device->cache().trim(0, device->queue().finished());
  }
}

void make_room_early(memory::Ledger& ledger, std::uint64_t bytes, bool about_to_block) {
  if (is_nested) return;
  collect_early(ledger, bytes, about_to_block);
  const std::uint64_t spare = ledger.spare();
  if (bytes <= spare && bytes > spare - bytes) sweep(ledger);
}

void RoomMaker::next(std::string_view refusal) {
  while (way_ != Way::give_up) {
    const Way way = way_;
    const auto index = static_cast<std::size_t>(way);
    const Outcome outcome = take(way, refusal.empty());
    if (outcome != Outcome::worth_repeating || ++repeats_ == ways.at(index).most_tries) {
      way_ = static_cast<Way>(index + 1);
      repeats_ = 0;
    }
    if (outcome == Outcome::not_applicable) continue;
    drop_caches(&device_.ledger(), way != Way::drop_cache);
    if (os::logging(os::Topic::memory)) {
      os::log(fmt::format("{} was refused {} on {}, and {}", operation_, format_bytes(bytes_),
                          device_.info().name, ways.at(index).done));
    }
    return;
  }
  throw OutOfMemory(describe_shortage(device_, bytes_, operation_, refusal));
}

RoomMaker::Outcome RoomMaker::take(Way way, bool ledger_refused) {
  memory::Ledger& ledger = device_.ledger();
  if (way == Way::drop_cache) return Outcome::done;
  if (way == Way::wait) {
    // Other threads may fill the cache and the queue again before the next attempt.
    const bool would_fit = ledger_refused && ledger.stats().live + bytes_ <= device_.limit().bytes;
    return would_fit ? Outcome::worth_repeating : Outcome::done;
  }
  if (way == Way::evict) return evict_enough(ledger_refused);
  if (is_nested) return Outcome::not_applicable;
  if (way == Way::evaluate) return sweep(ledger) ? Outcome::done : Outcome::not_applicable;
  if (way == Way::look_again) return look_again();
  const std::optional<std::uint64_t> freed = collect_now(ledger);
  if (!freed) return Outcome::not_applicable;
  return *freed > 0 ? Outcome::worth_repeating : Outcome::done;
}

RoomMaker::Outcome RoomMaker::evict_enough(bool ledger_refused) {
  const std::uint64_t wanted = device_.ledger().stats().live + bytes_;
  // A driver does not say how much it lacks, so arrays go one at a time.
  const std::uint64_t lacking =
      ledger_refused ? wanted - std::min(device_.limit().bytes, wanted) : 1;
  return evict(device_, std::max<std::uint64_t>(lacking, 1)) ? Outcome::worth_repeating
                                                             : Outcome::not_applicable;
}

/// Goes on while the system's figure may be lagging, or other threads keep dropping arrays.
RoomMaker::Outcome RoomMaker::look_again() {
  memory::Ledger& ledger = device_.ledger();
  // Arrays that other threads held a moment ago may be idle by now.
  if (evict_enough(/*ledger_refused=*/true) == Outcome::worth_repeating)
    return Outcome::worth_repeating;
  if (quiet_looks_ > 0) sweep(ledger);
  const bool is_lagging = ledger.fits_after_lag(bytes_);
  if (!is_lagging && bytes_ / 2 > ledger.stats().limit) return Outcome::not_applicable;
  const std::uint64_t dropped = ledger.dropped();
  std::this_thread::sleep_for(between_looks);
  quiet_looks_ = is_lagging || ledger.dropped() != dropped ? 0 : quiet_looks_ + 1;
  return quiet_looks_ < least_looks ? Outcome::worth_repeating : Outcome::done;
}

std::unique_lock<std::shared_mutex> begin_sweep() {
  return is_nested ? std::unique_lock<std::shared_mutex>() : std::unique_lock(sweep_mutex());
}

RunNoOtherWork::RunNoOtherWork() : was_nested_(std::exchange(is_nested, true)) {}

RunNoOtherWork::~RunNoOtherWork() { is_nested = was_nested_; }

OverwritePermit::OverwritePermit() {
  if (!is_nested) lock_ = std::shared_lock(sweep_mutex());
  sweeps_seen_ = sweeps;
}

OverwritePermit::~OverwritePermit() { release(); }

bool OverwritePermit::acquire() {
  if (is_nested) return true;
  if (!lock_) lock_ = std::shared_lock(sweep_mutex(), std::try_to_lock);
  if (lock_ && sweeps != sweeps_seen_) lock_.unlock();
  return is_nested = lock_.owns_lock();
}

void OverwritePermit::release() {
  if (!lock_) return;
  lock_.unlock();
  is_nested = false;
}

}  // namespace headroom::exec
