#include "runtime/queue.hpp"

#include <algorithm>

#include "runtime/counters.hpp"

namespace headroom::runtime {
namespace {

/// Some drivers queue without limit, at a few kilobytes of host memory for each command.
constexpr Ticket most_ahead = 2048;
constexpr Ticket between_marks = 256;

}  // namespace

template <class Enqueue>
void Queue::enqueue(std::size_t count, Enqueue work) {
  if (synchronous_) return work();
  // First, because a caller that is refused tries again, and an update must not be applied twice.
  if (submitted_ % between_marks + count >= between_marks) {
    poll();
    while (submitted_ > finished_ + most_ahead) {
      std::unique_lock lock(mutex_);
      if (marks_.empty()) break;
      const Mark oldest = marks_.front();
      lock.unlock();
      wait(oldest);
    }
  }
  // Tickets are issued afterwards, so that a fence placed later covers every ticket seen earlier.
  try {
    work();
  } catch (...) {
    submitted_ += count;
    throw;
  }
  submitted_ += count;
}

void Queue::submit(std::span<const backend::Dispatch> commands) {
  enqueue(commands.size(), [&] { backend_.submit(commands); });
  tally.launches += commands.size();
}

/// Whatever its length it gets a mark of its own, so the host is at most a few replays ahead.
void Queue::submit_replay(std::size_t launches, const std::function<void()>& work) {
  enqueue(between_marks, std::cref(work));
  tally.launches += launches;
}

void Queue::write(backend::Buffer& to, std::size_t offset, std::span<const std::byte> bytes) {
  enqueue(1, [&] { backend_.write(to, offset, bytes); });
}

void Queue::read(backend::Buffer& from, std::size_t offset, std::span<std::byte> bytes) {
  const Ticket before = submitted_;
  backend_.read(from, offset, bytes);
  advance(before);
}

void Queue::poll() {
  if (finished_ == submitted_) return;
  mark();
  Ticket reached = 0;
  {
    const std::lock_guard lock(mutex_);
    for (const Mark& each : marks_) {
      if (each.fence && !each.fence->reached()) break;
      reached = each.ticket;
    }
  }
  advance(reached);
}

void Queue::drain() {
  const Ticket before = submitted_;
  if (finished_ == before) return;
  backend_.finish();
  advance(before);
}

Queue::Mark Queue::mark() {
  const std::lock_guard lock(mutex_);
  const Ticket ticket = submitted_;
  if (marks_.empty() || marks_.back().ticket < ticket) marks_.push_back({ticket, backend_.fence()});
  return marks_.back();
}

void Queue::wait(const Mark& mark) {
  if (mark.fence) mark.fence->wait();
  advance(mark.ticket);
}

void Queue::advance(Ticket ticket) {
  const std::lock_guard lock(mutex_);
  finished_ = std::max<Ticket>(finished_, ticket);
  while (!marks_.empty() && marks_.front().ticket <= finished_) marks_.pop_front();
}

}  // namespace headroom::runtime
