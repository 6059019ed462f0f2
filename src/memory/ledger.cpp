#include "memory/ledger.hpp"

#include <algorithm>

#include "base/bytes.hpp"

namespace headroom::memory {

bool Ledger::grant(std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t limit = measure().bytes;
  if (bytes > limit || held() > limit - bytes) return false;
  count(Use::live) += bytes;
  note_peak();
  return true;
}

void Ledger::move(std::uint64_t bytes, Use from, Use to) {
  const std::lock_guard lock(mutex_);
  count(from) -= bytes;
  count(to) += bytes;
  note_peak();
}

void Ledger::release(std::uint64_t bytes, Use from) {
  const std::lock_guard lock(mutex_);
  count(from) -= bytes;
}

void Ledger::set_cap(std::optional<Limit> cap) {
  const std::lock_guard lock(mutex_);
  cap_ = std::move(cap);
  measure();
}

void Ledger::reset_peak() {
  const std::lock_guard lock(mutex_);
  peak_ = 0;
  note_peak();
}

MemoryStats Ledger::stats() {
  const std::lock_guard lock(mutex_);
  Limit limit = measure();
  return {.live = count(Use::live),
          .cached = count(Use::cached),
          .in_flight = count(Use::in_flight),
          .spilled = 0,
          .peak = peak_,
          .limit = limit.bytes,
          .limit_reason = std::move(limit.reason)};
}

std::uint64_t Ledger::cache_allowance() {
  const std::lock_guard lock(mutex_);
  return std::min(std::max(peak_, 64 * mib), last_limit_ / 8);
}

Limit Ledger::measure() {
  Limit limit = gauge_(held());
  if (cap_ && cap_->bytes <= limit.bytes) limit = *cap_;
  last_limit_ = limit.bytes;
  return limit;
}

void Ledger::note_peak() { peak_ = std::max(peak_, count(Use::live) + count(Use::in_flight)); }

}  // namespace headroom::memory
