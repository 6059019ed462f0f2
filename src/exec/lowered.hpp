#pragma once

#include "base/digest.hpp"
#include "exec/job.hpp"

namespace headroom::exec {

/// A job's one step. A loop lowers the same jobs on every pass but for their numbers, and that is
/// a third of the host's time before a launch. So the step is borrowed from a small cache if it can
/// be, and left there afterwards.
class Lowered {
 public:
  explicit Lowered(const Job& job);
  Lowered(const Lowered&) = delete;
  Lowered& operator=(const Lowered&) = delete;
  ~Lowered();

  runtime::Step& step() { return step_; }

 private:
  Digest key_;
  runtime::Step step_;
};

}  // namespace headroom::exec
