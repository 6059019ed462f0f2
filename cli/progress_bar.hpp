#pragma once

#include <chrono>

#include "exec/progress.hpp"

namespace headroom::cli {

/// While it lives, long evaluations on this thread show a bar on standard error, if that is a
/// terminal. Each wipes its bar as it ends.
class ProgressBar {
 public:
  ProgressBar();

 private:
  using Clock = std::chrono::steady_clock;

  void update(const exec::Progress& progress);

  bool is_on_terminal_;
  bool is_drawn_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_drawn_ = start_;
  exec::ProgressObserver observer_{[this](const exec::Progress& progress) { update(progress); }};
};

}  // namespace headroom::cli
