#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "os/turns.hpp"

namespace headroom::os {

/// The processors that this process may run on.
int usable_processors();

/// Workers that help whichever threads call `run`. They start when first needed.
class ThreadPool {
 public:
  /// Hands out the numbers 0 to count - 1, each once.
  class Tasks;
  using Work = std::function<void(Tasks&)>;

  explicit ThreadPool(int workers) : size_(workers) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// Calls `work` on this thread and on idle workers, to share out `count` tasks, and returns
  /// when all have returned. The first exception is rethrown here.
  void run(std::int64_t count, const Work& work);

 private:
  struct Job;

  void start_workers();
  void serve();
  void take_part(Job& job, std::unique_lock<std::mutex>& lock);

  int size_;
  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable left_;
  std::vector<Job*> open_;
  std::vector<std::thread> workers_;
  bool stopping_ = false;
};

class ThreadPool::Tasks {
 public:
  Tasks(std::int64_t count, int threads) : count_(count), threads_(threads) {}

  std::optional<std::int64_t> next() {
    const std::int64_t task = next_.fetch_add(1, std::memory_order_relaxed);
    return task < count_ ? std::optional(task) : std::nullopt;
  }

  /// Calls `run(task)` until none is left. A thread takes several neighbours at a time, since what
  /// one has fetched often serves the next, and fewer toward the end, so that all end together.
  void each(const auto& run) {
    for (std::int64_t first = next_.load(std::memory_order_relaxed); first < count_;) {
      const std::int64_t end = first + std::max<std::int64_t>(1, (count_ - first) / (8 * threads_));
      if (!next_.compare_exchange_weak(first, end, std::memory_order_relaxed)) continue;
      for (; first < end; ++first) run(first);
    }
  }

  /// How many later tasks other threads have taken. If any, this one may leave them the rest.
  [[nodiscard]] std::int64_t followers(std::int64_t task) const {
    return std::min(count_, next_.load(std::memory_order_relaxed)) - task - 1;
  }

  /// If one task takes the turn of its number, each must, and all come from `next`. They are
  /// abandoned if one throws.
  Turns& turns() { return turns_; }

 private:
  Turns turns_;
  std::int64_t count_;
  std::int64_t threads_;
  std::atomic<std::int64_t> next_ = 0;
};

}  // namespace headroom::os
