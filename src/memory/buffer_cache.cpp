#include "memory/buffer_cache.hpp"

#include <algorithm>
#include <utility>

namespace headroom::memory {
namespace {

/// Keeps the search in `take` short.
constexpr std::size_t most_entries = 256;

}  // namespace

std::optional<Block> BufferCache::take(std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  auto best = entries_.rend();
  std::uint64_t largest = bytes + bytes / 8;
  for (auto entry = entries_.rbegin(); entry != entries_.rend() && largest >= bytes; ++entry) {
    if (entry->block.bytes < bytes || entry->block.bytes > largest) continue;
    best = entry;
    largest = entry->block.bytes - 1;
  }
  if (best == entries_.rend()) return std::nullopt;
  Block block = std::move(best->block);
  bytes_in(best->use) -= block.bytes;
  ledger_.move(block.bytes, best->use, Use::live);
  entries_.erase(std::next(best).base());
  return block;
}

void BufferCache::put(Block block, Ticket last_use, Ticket finished) {
  std::unique_lock lock(mutex_);
  settle(finished);
  const Use use = last_use <= settled_ ? Use::cached : Use::in_flight;
  bytes_in(use) += block.bytes;
  ledger_.move(block.bytes, Use::live, use);
  entries_.push_back({std::move(block), last_use, use});
  const bool is_full = cached_ > ledger_.cache_allowance() || entries_.size() > most_entries;
  if (!is_full || cached_ == 0) return;
  lock.unlock();
  trim(ledger_.cache_allowance(), finished);
}

template <class Predicate>
void BufferCache::evict(std::vector<Block>& evicted, Predicate should_go) {
  for (Entry& entry : entries_) {
    if (entry.use != Use::cached || !should_go(entry)) continue;
    evicted.push_back(std::move(entry.block));
    cached_ -= evicted.back().bytes;
  }
  std::erase_if(entries_, [](const Entry& entry) { return !entry.block.buffer; });
}

/// A driver may block while it frees, so this runs outside the lock.
void BufferCache::free(std::vector<Block>& evicted) {
  for (Block& block : evicted) {
    block.buffer.reset();
    ledger_.release(block.bytes, Use::cached, block.uncharged);
    quota_.give_back(block.bytes);
  }
}

void BufferCache::trim(std::uint64_t keep, Ticket finished) {
  std::vector<Block> evicted;
  std::unique_lock lock(mutex_);
  settle(finished);
  // One buffer too large to keep should not take all the older ones with it.
  evict(evicted, [&](const Entry& entry) { return entry.block.bytes > keep; });
  const std::size_t count = entries_.size() + evicted.size();
  evict(evicted,
        [&](const Entry&) { return cached_ > keep || count - evicted.size() > most_entries; });
  lock.unlock();
  free(evicted);
}

void BufferCache::age(int most) {
  std::vector<Block> evicted;
  std::unique_lock lock(mutex_);
  evict(evicted, [&](Entry& entry) { return ++entry.age > most; });
  lock.unlock();
  free(evicted);
}

bool BufferCache::empty() {
  const std::lock_guard lock(mutex_);
  return entries_.empty();
}

std::uint64_t BufferCache::in_flight_bytes() {
  const std::lock_guard lock(mutex_);
  return in_flight_;
}

void BufferCache::settle(Ticket finished) {
  if (finished <= settled_) return;
  settled_ = finished;
  for (auto entry = entries_.begin(); in_flight_ > 0 && entry != entries_.end(); ++entry) {
    if (entry->use != Use::in_flight || entry->last_use > finished) continue;
    entry->use = Use::cached;
    in_flight_ -= entry->block.bytes;
    cached_ += entry->block.bytes;
    ledger_.move(entry->block.bytes, Use::in_flight, Use::cached);
  }
}

}  // namespace headroom::memory
