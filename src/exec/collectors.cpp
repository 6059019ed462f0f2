#include "exec/collectors.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>

#include "base/bytes.hpp"
#include "base/fail.hpp"
#include "base/immortal.hpp"
#include "os/log.hpp"

namespace headroom::exec {
namespace {

using Clock = std::chrono::steady_clock;
using Collector = std::function<void(Pressure)>;

struct Registry {
  std::mutex mutex;
  std::map<std::uint64_t, std::shared_ptr<const Collector>> collectors;
  std::atomic<bool> has_any = false;
  std::uint64_t last_id = 0;

  Clock::time_point last_end;
  Clock::duration last_duration{};
  double share_last_freed = 0;
};

Registry& registry() {
  static const Immortal<Registry> instance;
  return *instance;
}

/// The one that this thread is inside. What it allocates must not start another.
thread_local const Collector* running = nullptr;

/// One at a time, and with no lock held: a collector may add or remove others.
void call_each(Pressure pressure) {
  for (std::uint64_t id = 0;;) {
    std::unique_lock lock(registry().mutex);
    const auto next = registry().collectors.upper_bound(id);
    if (next == registry().collectors.end()) return;
    id = next->first;
    const std::shared_ptr<const Collector> collector = next->second;
    lock.unlock();
    const std::unique_ptr<const Collector, void (*)(const Collector*)> inside(
        running = collector.get(), [](const Collector*) { running = nullptr; });
    (*collector)(pressure);
  }
}

std::uint64_t collect(memory::Ledger& ledger, Pressure pressure) {
  const std::uint64_t limit = ledger.stats().limit;
  const std::uint64_t dropped_before = ledger.dropped();
  const Clock::time_point start = Clock::now();
  call_each(pressure);
  const std::uint64_t freed = ledger.dropped() - dropped_before;
  if (os::logging(os::Topic::memory)) {
    os::log(fmt::format("the collectors, run {}, freed {}",
                        pressure == Pressure::early ? "early" : "as a last resort",
                        format_bytes(freed)));
  }
  const std::lock_guard lock(registry().mutex);
  registry().last_end = Clock::now();
  registry().last_duration = registry().last_end - start;
  registry().share_last_freed = static_cast<double>(freed) / static_cast<double>(limit + 1);
  return freed;
}

}  // namespace

std::uint64_t add_collector(Collector collect) {
  if (!collect) fail("add_collector: the function is empty");
  const std::lock_guard lock(registry().mutex);
  registry().collectors[++registry().last_id] =
      std::make_shared<const Collector>(std::move(collect));
  registry().has_any = true;
  registry().last_duration = {};  // It does not wait out the time that others took.
  return registry().last_id;
}

void remove_collector(std::uint64_t id) {
  std::unique_lock lock(registry().mutex);
  const std::shared_ptr<const Collector> removed =
      std::move(registry().collectors.extract(id).mapped());
  registry().has_any = !registry().collectors.empty();
  lock.unlock();
  const long own_references = running == removed.get() ? 2 : 1;
  while (removed.use_count() > own_references)
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  // Copying the pointer synchronises with the last caller's release of it; reading the count does
  // not.
  std::ignore = std::shared_ptr(removed);
}

double time_allowance(double pressure, double share_last_freed, bool about_to_block) {
  if (pressure < (about_to_block ? 0.5 : 0.75)) return 0;
  double allowance = 0.05;
  for (const bool doubles :
       {share_last_freed > 0.1, about_to_block, pressure > 0.9, pressure > 0.95}) {
    if (doubles) allowance *= 2;
  }
  return allowance;
}

void collect_early(memory::Ledger& ledger, std::uint64_t request, bool about_to_block) {
  if (!registry().has_any || running != nullptr) return;
  const MemoryStats stats = ledger.stats();
  if (stats.limit == 0) return;
  const double pressure =
      static_cast<double>(stats.live + request) / static_cast<double>(stats.limit);
  {
    const std::lock_guard lock(registry().mutex);
    const double allowance = time_allowance(pressure, registry().share_last_freed, about_to_block);
    if (allowance == 0 ||
        registry().last_duration > allowance * (Clock::now() - registry().last_end))
      return;
  }
  collect(ledger, Pressure::early);
}

std::optional<std::uint64_t> collect_now(memory::Ledger& ledger) {
  if (!registry().has_any || running != nullptr) return std::nullopt;
  return collect(ledger, Pressure::critical);
}

}  // namespace headroom::exec
