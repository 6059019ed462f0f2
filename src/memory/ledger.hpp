#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include <headroom/memory.hpp>

#include "memory/limits.hpp"

namespace headroom::memory {

/// What a byte that the driver has given us is doing.
enum class Use : std::uint8_t { live, in_flight, cached };

/// Counts the bytes held in one physical memory, and grants or refuses more.
class Ledger {
 public:
  /// Reads the signals.
  using Gauge = std::function<Limit(const Holdings&)>;

  Ledger(Gauge gauge, std::optional<Limit> cap) : gauge_(std::move(gauge)), cap_(std::move(cap)) {}

  /// Counts `bytes` as live, but untouched, if they fit under the limit.
  [[nodiscard]] bool grant(std::uint64_t bytes);
  /// Granted bytes are now backed by memory.
  void touched(std::uint64_t bytes, bool uncharged);
  /// Granted bytes that were never touched are not needed after all.
  void cancel(std::uint64_t bytes);
  void move(std::uint64_t bytes, Use from, Use to);
  void release(std::uint64_t bytes, Use from, bool uncharged);

  /// Reads the signals again, and says whether what is held still fits.
  [[nodiscard]] bool still_fits();
  /// Reads the signals again.
  Limit limit();
  /// With the limit as it was last read.
  [[nodiscard]] MemoryStats stats();
  /// What that limit leaves beside the live bytes.
  [[nodiscard]] std::uint64_t spare();
  /// All the bytes that have ever stopped being live. It moves when somebody drops an array.
  [[nodiscard]] std::uint64_t dropped();
  /// Whether `bytes` would fit if the system's figure caught up with what was lately freed.
  [[nodiscard]] bool fits_after_lag(std::uint64_t bytes);

  void set_cap(std::optional<Limit> cap);
  void reset_peak();

  /// The most that caches should keep: no more than has lately been in use, and little of the
  /// limit.
  [[nodiscard]] std::uint64_t cache_allowance() const { return cache_allowance_; }
  /// Called as time passes, so that "lately" moves on.
  void age();

 private:
  using Clock = std::chrono::steady_clock;

  std::uint64_t& count(Use use) { return counts_[static_cast<std::size_t>(use)]; }
  std::uint64_t in_use() { return count(Use::live) + count(Use::in_flight); }
  [[nodiscard]] bool has_room_for(std::uint64_t bytes);
  void measure();
  void note_change();

  std::mutex mutex_;
  Gauge gauge_;
  std::optional<Limit> cap_;
  std::array<std::uint64_t, 3> counts_{};
  Holdings holdings_;
  std::uint64_t dropped_ = 0;
  std::uint64_t peak_ = 0;
  std::uint64_t recent_peak_ = 0;
  std::atomic<std::uint64_t> cache_allowance_ = 0;

  Limit limit_;
  Clock::time_point measured_at_;
  std::uint64_t granted_since_ = 0;

  /// The latest run of releases.
  struct {
    std::uint64_t bytes = 0;
    std::uint64_t limit_before = 0;
    Clock::time_point end;
  } freed_;
};

}  // namespace headroom::memory
