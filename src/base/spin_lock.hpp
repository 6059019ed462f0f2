#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace headroom {

/// For what is held only while a few pointers are copied. An evaluation takes some twenty such
/// locks, and a mutex costs a second atomic instruction to release.
class SpinLock {
 public:
  void lock() {
    if (is_held_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      wait();
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  /// Yielding alone might never let a holder of lower priority run.
  [[gnu::noinline]] void wait() {
    for (int tries = 0; is_held_.exchange(true, std::memory_order_acquire); ++tries) {
      tries < 100 ? std::this_thread::yield()
                  : std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }

  std::atomic<bool> is_held_ = false;
};

}  // namespace headroom
