#include "runtime/channels.hpp"

#include <utility>

namespace headroom::runtime {

void Channels::GiveBack::operator()(backend::Channel* channel) const {
  std::unique_ptr<backend::Channel> owner(channel);
  const std::lock_guard lock(lender->mutex_);
  if (lender->idle_.size() < useful) lender->idle_.push_back(std::move(owner));
}

Channels::Loan Channels::borrow() {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) {
    lock.unlock();
    return {backend_.open_channel().release(), {this}};
  }
  Loan loan(idle_.back().release(), {this});
  idle_.pop_back();
  return loan;
}

void Channels::close_idle() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
}

}  // namespace headroom::runtime
