#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace headroom::os {

/// Lets threads act one at a time, in the order of their numbers, from 0.
class Turns {
 public:
  using Clock = std::chrono::steady_clock;

  /// Returns false, and does not act, once the turns have been abandoned.
  template <class Action>
  bool take(std::int64_t number, Action act) {
    for (std::int64_t seen = next_; seen != number && !is_abandoned_; seen = next_) wait_past(seen);
    if (is_abandoned_) return false;
    act();
    passed_at_ = Clock::now();
    const std::lock_guard lock(mutex_);
    ++next_;
    changed_.notify_all();
    return true;
  }

  /// For the thread that is acting: how long ago the turn before it ended.
  [[nodiscard]] Clock::duration lateness() const {
    return next_ == 0 ? Clock::duration{} : Clock::now() - passed_at_;
  }

  /// For a thread that will never finish its turn.
  void abandon() {
    const std::lock_guard lock(mutex_);
    is_abandoned_ = true;
    changed_.notify_all();
  }

 private:
  /// Stays awake while turns pass quickly, or else each would wait for its thread to be woken. But
  /// a turn that is slow to pass may need this processor, which a yield would give to any program.
  void wait_past(std::int64_t turn) {
    const auto has_passed = [&] { return next_ != turn || is_abandoned_; };
    for (const auto end = Clock::now() + std::chrono::microseconds(100); Clock::now() < end;) {
      if (has_passed()) return;
    }
    std::unique_lock lock(mutex_);
    changed_.wait(lock, has_passed);
  }

  Clock::time_point passed_at_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<std::int64_t> next_ = 0;
  std::atomic<bool> is_abandoned_ = false;
};

}  // namespace headroom::os
