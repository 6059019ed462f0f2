#include "runtime/kernel_cache.hpp"

#include <algorithm>
#include <future>
#include <iterator>
#include <vector>

#include "base/fail.hpp"
#include "ir/kernel.hpp"
#include "os/log.hpp"
#include "runtime/counters.hpp"
#include "runtime/disk_cache.hpp"

namespace headroom::runtime {
namespace {

const DiskCache& disk_cache() {
  static const DiskCache* const cache = new DiskCache(DiskCache::from_environment());
  return *cache;
}

}  // namespace

ProgramRef KernelCache::get(const ir::Kernel& kernel, const Digest& key,
                            const std::string* source) {
  std::unique_lock lock(mutex_);
  // If another thread is building it and fails, that one has its own exception.
  for (auto found = entries_.find(key); found != entries_.end(); found = entries_.find(key)) {
    found->second.last_use = ++clock_;
    if (found->second.program) return found->second.program;
    build_ended_.wait(lock);
  }
  entries_[key] = {nullptr, ++clock_};
  lock.unlock();

  ProgramRef program;
  try {
    program = build(kernel, source != nullptr ? *source : backend_.source(kernel));
  } catch (...) {
    end_build(key, nullptr);
    throw;
  }
  end_build(key, program);
  evict_stale();
  return program;
}

void KernelCache::end_build(const Digest& key, ProgramRef program) {
  const std::lock_guard lock(mutex_);
  if (program) {
    entries_.at(key).program = std::move(program);
  } else {
    entries_.erase(key);
  }
  build_ended_.notify_all();
}

bool KernelCache::builds_side_by_side() const {
  const backend::Description& device = backend_.describe();
  return !device.info.unified && device.capacity.thread_safe;
}

void KernelCache::prepare(std::span<const Command> commands) {
  constexpr std::size_t most_at_once = 8;
  if (commands.size() < 2 || !builds_side_by_side()) return;
  std::vector<const Command*> missing;
  for (const Command& command : commands) {
    const auto is_same = [&](const Command* other) { return other->digest == command.digest; };
    if (missing.size() < most_at_once && !has(command.digest) &&
        std::ranges::none_of(missing, is_same))
      missing.push_back(&command);
  }
  if (missing.size() < 2) return;
  std::vector<Draft> drafts;
  drafts.reserve(missing.size());
  for (const Command* command : missing)
    drafts.push_back({command, backend_.source(command->kernel)});
  // NVRTC parses one source at a time, so the one that will take longest should go first.
  std::ranges::sort(drafts, std::greater(), [](const Draft& draft) { return draft.source.size(); });
  build_in_order(drafts);
}

void KernelCache::build_in_order(std::span<const Draft> drafts) {
  std::future<void> rest;
  if (drafts.size() > 1) rest = std::async([&] { build_in_order(drafts.subspan(1)); });
  const auto& [command, source] = drafts.front();
  get(command->kernel, command->digest, &source);
  if (rest.valid()) rest.get();
}

void KernelCache::prepare_ahead(const std::function<std::vector<Step>()>& foresee) {
  if (!builds_side_by_side()) return;
  try {
    std::vector<Command> commands;
    for (Step& step : foresee()) std::ranges::move(step.commands, std::back_inserter(commands));
    prepare(commands);
  } catch (const OutOfMemory&) {  // NOLINT(bugprone-empty-catch): the steps will meet it again
  }
}

bool KernelCache::has(const Digest& key) {
  const std::lock_guard lock(mutex_);
  return entries_.contains(key);
}

ProgramRef KernelCache::build(const ir::Kernel& kernel, const std::string& source) {
  if (source.empty()) return backend_.compile(kernel, source);
  if (os::logging(os::Topic::source)) {
    os::log(fmt::format("source for {}:\n{}", backend_.describe().info.name, source));
  }

  const std::string identity = backend_.toolchain() + '\n' + source;
  const Digest key = digest_of(std::as_bytes(std::span(identity)));
  if (const auto binary = disk_cache().find(key)) {
    try {
      ProgramRef program = backend_.load(kernel, *binary);
      ++tally.disk_cache_hits;
      return program;
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a rejected binary is rebuilt below
    }
  }
  ProgramRef program = backend_.compile(kernel, source);
  ++tally.compilations;
  if (disk_cache().writable()) {
    if (const auto binary = program->binary(); !binary.empty()) disk_cache().store(key, binary);
  }
  return program;
}

/// Drops the older half when full, so that the wait for the device is rare.
void KernelCache::evict_stale() {
  std::vector<Entry> evicted;
  {
    const std::lock_guard lock(mutex_);
    if (entries_.size() <= capacity_) return;
    std::vector<std::uint64_t> uses;
    uses.reserve(entries_.size());
    for (const auto& [key, entry] : entries_) uses.push_back(entry.last_use);
    const auto median = uses.begin() + std::ssize(uses) / 2;
    std::ranges::nth_element(uses, median);
    std::erase_if(entries_, [&](const auto& item) {
      const Entry& entry = item.second;
      if (entry.program.use_count() != 1 || entry.last_use >= *median) return false;
      evicted.push_back(entry);
      return true;
    });
  }
  queue_.drain();
}

}  // namespace headroom::runtime
