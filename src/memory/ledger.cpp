#include "memory/ledger.hpp"

#include <algorithm>

#include "base/bytes.hpp"

namespace headroom::memory {
namespace {

// Reading the signals takes about 100 microseconds, so small requests share a reading.
constexpr std::uint64_t bytes_per_reading = mib;
constexpr std::chrono::milliseconds reading_lifetime{50};

/// Freed pages wait on per-processor lists, which `MemAvailable` does not count.
constexpr std::chrono::seconds longest_lag{2};

}  // namespace

bool Ledger::grant(std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (bytes >= bytes_per_reading - std::min(granted_since_, bytes_per_reading) ||
      !has_room_for(bytes) || Clock::now() - measured_at_ > reading_lifetime) {
    measure();
  }
  if (!has_room_for(bytes)) return false;
  count(Use::live) += bytes;
  holdings_.untouched += bytes;
  granted_since_ += bytes;
  note_change();
  return true;
}

void Ledger::touched(std::uint64_t bytes, bool uncharged) {
  const std::lock_guard lock(mutex_);
  holdings_.untouched -= bytes;
  holdings_.resident += bytes;
  if (uncharged) holdings_.uncharged += bytes;
}

void Ledger::cancel(std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  holdings_.untouched -= bytes;
  count(Use::live) -= bytes;
  note_change();
}

void Ledger::move(std::uint64_t bytes, Use from, Use to) {
  const std::lock_guard lock(mutex_);
  count(from) -= bytes;
  count(to) += bytes;
  if (from == Use::live) dropped_ += bytes;
  note_change();
}

void Ledger::release(std::uint64_t bytes, Use from, bool uncharged) {
  const std::lock_guard lock(mutex_);
  count(from) -= bytes;
  holdings_.resident -= bytes;
  if (uncharged) holdings_.uncharged -= bytes;
  const Clock::time_point now = Clock::now();
  if (now - freed_.end > longest_lag) freed_ = {};
  freed_ = {freed_.bytes + bytes, std::max(freed_.limit_before, limit_.bytes), now};
  note_change();
}

bool Ledger::still_fits() {
  const std::lock_guard lock(mutex_);
  measure();
  return has_room_for(0);
}

Limit Ledger::limit() {
  const std::lock_guard lock(mutex_);
  measure();
  return limit_;
}

MemoryStats Ledger::stats() {
  const std::lock_guard lock(mutex_);
  return {.live = count(Use::live),
          .cached = count(Use::cached),
          .in_flight = count(Use::in_flight),
          .spilled = 0,
          .peak = peak_,
          .limit = limit_.bytes,
          .limit_reason = limit_.reason};
}

std::uint64_t Ledger::spare() {
  const std::lock_guard lock(mutex_);
  if (measured_at_ == Clock::time_point()) measure();
  return limit_.bytes - std::min(count(Use::live), limit_.bytes);
}

std::uint64_t Ledger::dropped() {
  const std::lock_guard lock(mutex_);
  return dropped_;
}

bool Ledger::fits_after_lag(std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  return limit_.source == Limit::Source::system && Clock::now() - freed_.end < longest_lag &&
         in_use() + bytes <= std::min(freed_.limit_before, limit_.bytes + freed_.bytes);
}

void Ledger::set_cap(std::optional<Limit> cap) {
  const std::lock_guard lock(mutex_);
  cap_ = std::move(cap);
  measure();
}

void Ledger::reset_peak() {
  const std::lock_guard lock(mutex_);
  peak_ = in_use();
}

void Ledger::age() {
  const std::lock_guard lock(mutex_);
  recent_peak_ -= recent_peak_ / 8;
  note_change();
}

bool Ledger::has_room_for(std::uint64_t bytes) {
  return bytes <= limit_.bytes && in_use() + count(Use::cached) <= limit_.bytes - bytes;
}

void Ledger::measure() {
  limit_ = gauge_(holdings_);
  if (cap_ && cap_->bytes <= limit_.bytes) limit_ = *cap_;
  measured_at_ = Clock::now();
  granted_since_ = 0;
  note_change();
}

void Ledger::note_change() {
  const std::uint64_t used = in_use();
  peak_ = std::max(peak_, used);
  // Not what is in flight: the allowance bounds that, and would feed on itself.
  recent_peak_ = std::max(recent_peak_, count(Use::live));
  const std::uint64_t spare = limit_.bytes - std::min(used, limit_.bytes);
  cache_allowance_.store(std::min({std::max(recent_peak_, 64 * mib), limit_.bytes / 8, spare}),
                         std::memory_order_relaxed);
}

}  // namespace headroom::memory
