#include "exec/lowered.hpp"

#include <array>
#include <mutex>
#include <utility>

#include "base/immortal.hpp"
#include "schedule/lowering.hpp"

namespace headroom::exec {
namespace {

/// A longer step takes room, and is a small part of the time that it runs for.
constexpr std::size_t most_commands = 4;

struct Cache {
  struct Entry {
    Digest key;
    runtime::Step step;
  };

  Entry& entry_for(const Digest& key) { return entries[key.low % entries.size()]; }

  std::mutex mutex;
  std::array<Entry, 256> entries;
};

Cache& cache() {
  static const Immortal<Cache> instance;
  return *instance;
}

/// Of all that lowering depends on.
Digest key_of(const Job& job) {
  const schedule::Fused& fused = job.fused;
  Fingerprint print;
  print.add(&job.device);
  print.add(job.device.granularity());
  print.add(digest_of(fused.kernel));
  print.add_all(fused.space.shape);
  print.add(fused.space.reduced);
  for (const auto* operands : {&fused.arguments, &fused.outputs}) {
    for (const schedule::Argument& operand : *operands) {
      print.add(operand.view.offset);
      print.add_all(operand.view.strides);
      print.add(operand.segment_elements);
    }
  }
  return print.digest();
}

}  // namespace

Lowered::Lowered(const Job& job) : key_(key_of(job)) {
  {
    const std::lock_guard lock(cache().mutex);
    if (Cache::Entry& entry = cache().entry_for(key_); entry.key == key_)
      step_ = std::exchange(entry.step, {});
  }
  if (step_.commands.empty()) step_ = lower(job.fused, job.budget());
  for (runtime::Command& command : step_.commands) {
    for (const auto [place, slot] : command.numbers)
      command.parameters[place] = job.fused.arguments[slot].number;
  }
}

Lowered::~Lowered() {
  if (step_.commands.size() > most_commands) return;
  const std::lock_guard lock(cache().mutex);
  Cache::Entry& entry = cache().entry_for(key_);
  entry.key = key_;
  std::swap(entry.step, step_);
}

}  // namespace headroom::exec
