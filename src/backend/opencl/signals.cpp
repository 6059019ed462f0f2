#include "backend/opencl/signals.hpp"

namespace headroom::backend::opencl {

KeepSignalHandlers::KeepSignalHandlers() {
  for (int number = 1; number < std::ssize(actions_); ++number) {
    sigaction(number, nullptr, &actions_[number]);
  }
  sigaltstack(nullptr, &stack_);
}

KeepSignalHandlers::~KeepSignalHandlers() {
  for (int number = 1; number < std::ssize(actions_); ++number) {
    // Setting an action can discard a pending signal, so those that are as they were are left.
    struct sigaction now{};
    if (sigaction(number, nullptr, &now) == 0 && now.sa_handler != actions_[number].sa_handler) {
      sigaction(number, &actions_[number], nullptr);
    }
  }
  sigaltstack(&stack_, nullptr);
}

}  // namespace headroom::backend::opencl
