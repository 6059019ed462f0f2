#pragma once

#include "exec/job.hpp"
#include "exec/residency.hpp"

namespace headroom::exec {

/// Submits steps of one job, from any thread. They share a failure record, and so a verdict.
class Submitter {
 public:
  explicit Submitter(const Job& job);

  /// Compiles the step's kernels and queues them. Writes the record's index into their parameters.
  void submit(runtime::Step& step, const Held& held) const;

  /// On all that was submitted, and on the job's inputs.
  runtime::VerdictRef verdict() &&;

 private:
  void queue(runtime::Step& step, const Held& held) const;

  const Job& job_;
  runtime::Failures::Record record_;
};

/// Puts all of a job's arrays on the device, admitted as a whole, and submits its one step.
runtime::VerdictRef run_whole(const Job& job, runtime::Step& step);
/// The same for a job that has all its buffers already.
void run_held(const Job& job, runtime::Step& step, const Held& held);

}  // namespace headroom::exec
