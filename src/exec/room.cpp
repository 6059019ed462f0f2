#include "exec/room.hpp"

#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <thread>

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "base/immortal.hpp"
#include "exec/collectors.hpp"
#include "exec/evaluate.hpp"
#include "exec/shortage.hpp"
#include "graph/census.hpp"
#include "graph/snapshot.hpp"
#include "os/log.hpp"
#include "runtime/registry.hpp"

namespace headroom::exec {
namespace {

/// `MemAvailable` lags behind a free, and other threads may be about to finish.
constexpr int most_looks = 3;
constexpr std::chrono::milliseconds between_looks{20};

std::atomic<std::uint64_t> sweeps = 0;
/// Set while this thread sweeps or holds a permit: then only the ways that run no other work apply.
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
  const std::lock_guard lock(sweep_mutex());
  const auto end_sweep = [](bool* nested) {
    *nested = false;
    ++sweeps;
  };
  const std::unique_ptr<bool, decltype(end_sweep)> sweeping(&(is_nested = true), end_sweep);
  const auto nodes = graph::census();
  bool freed = false;
  for (auto weak = nodes.rbegin(); weak != nodes.rend(); ++weak) {
    const graph::NodeRef node = weak->lock();
    if (!node || &node->device().ledger() != &ledger || !would_free_memory(node)) continue;
    try {
      evaluate({&node, 1});
      freed = true;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it stays lazy, for its reader to hear
    }
  }
  return freed;
}

}  // namespace

void drop_caches(const memory::Ledger* ledger, bool wait_for_work) {
  for (runtime::Device* device : runtime::known_devices()) {
    if (ledger != nullptr && &device->ledger() != ledger) continue;
    wait_for_work ? device->queue().drain() : device->queue().poll();
    device->cache().trim(0, device->queue().finished());
  }
}

void RoomMaker::next(std::string_view refusal) {
  while (way_ != Way::give_up) {
    const Way way = way_;
    if (way != Way::look_again || ++looks_ == most_looks)
      way_ = static_cast<Way>(static_cast<int>(way) + 1);
    if (!take(way)) continue;
    drop_caches(&device_.ledger(), way != Way::drop_cache);
    if (os::logging(os::Topic::memory)) {
      constexpr std::array done{"dropped the cache", "waited for work in flight",
                                "evaluated lazy arrays", "ran the collectors", "looked again"};
      os::log(fmt::format("{} was refused {} on {}, and {}", operation_, format_bytes(bytes_),
                          device_.info().name, done.at(static_cast<std::size_t>(way))));
    }
    return;
  }
  throw OutOfMemory(describe_shortage(device_, bytes_, operation_, refusal));
}

bool RoomMaker::take(Way way) {
  switch (way) {
    case Way::evaluate: return !is_nested && sweep(device_.ledger());
    case Way::collect: return !is_nested && collect_now(device_.ledger());
    case Way::look_again:
      if (is_nested || bytes_ / 2 > device_.ledger().stats().limit) return false;
      std::this_thread::sleep_for(between_looks);
      return true;
    default: return true;
  }
}

OverwritePermit::OverwritePermit() : sweeps_seen_(sweeps) {}

OverwritePermit::~OverwritePermit() {
  if (lock_) is_nested = false;
}

bool OverwritePermit::acquire() {
  if (is_nested) return true;
  lock_ = std::shared_lock(sweep_mutex(), std::try_to_lock);
  if (lock_ && sweeps != sweeps_seen_) lock_.unlock();
  return is_nested = lock_.owns_lock();
}

}  // namespace headroom::exec
