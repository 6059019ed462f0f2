#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <span>

#include "backend/backend.hpp"
#include "memory/buffer_cache.hpp"

namespace headroom::runtime {

using memory::Ticket;

/// Numbers a device's work, and knows how far it has got. Fences cost about as much as launches,
/// so one is placed only when somebody asks, or to stop the host from running far ahead.
class Queue {
 public:
  explicit Queue(backend::Backend& backend)
      : backend_(backend), synchronous_(backend.describe().capacity.synchronous) {}

  void submit(std::span<const backend::Dispatch> commands);
  /// `work` submits command buffers, with this many launches in all.
  void submit_replay(std::size_t launches, const std::function<void()>& work);
  void write(backend::Buffer& to, std::size_t offset, std::span<const std::byte> bytes);
  void read(backend::Buffer& from, std::size_t offset, std::span<std::byte> bytes);

  [[nodiscard]] Ticket submitted() const { return submitted_; }
  /// As last seen, without asking the driver.
  [[nodiscard]] Ticket finished() const { return finished_; }

  /// Asks the driver, without blocking.
  void poll();
  /// Waits for all that has been submitted.
  void drain();

 private:
  struct Mark {
    Ticket ticket = 0;
    std::shared_ptr<backend::Fence> fence;
  };

  template <class Enqueue>
  void enqueue(std::size_t count, Enqueue work);
  Mark mark();
  void wait(const Mark& mark);
  void advance(Ticket ticket);

  backend::Backend& backend_;
  bool synchronous_;
  std::atomic<Ticket> submitted_ = 0;
  std::atomic<Ticket> finished_ = 0;
  std::mutex mutex_;
  std::deque<Mark> marks_;
};

}  // namespace headroom::runtime
