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
  /// Returns false, and does not act, once the turns have been abandoned.
  template <class Action>
  bool take(std::int64_t number, Action act) {
    watch_for(number);
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return next_ == number || is_abandoned_; });
    if (is_abandoned_) return false;
    lock.unlock();
    act();
    lock.lock();
    ++next_;
    changed_.notify_all();
    return true;
  }

  /// For a thread that will never finish its turn.
  void abandon() {
    const std::lock_guard lock(mutex_);
    is_abandoned_ = true;
    changed_.notify_all();
  }

 private:
  /// A running thread often passes the turn sooner than this one could be woken. One that does not
  /// may need this one's processor, which yielding would give to other programs.
  void watch_for(std::int64_t number) const {
    using Clock = std::chrono::steady_clock;
    const auto end = Clock::now() + std::chrono::microseconds(50);
    while (next_ != number && Clock::now() < end) {
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<std::int64_t> next_ = 0;
  bool is_abandoned_ = false;
};

}  // namespace headroom::os
