#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "ir/kernel.hpp"
#include "runtime/queue.hpp"

namespace headroom::runtime {

struct Failure {
  std::string message;
  /// Whether some call has thrown it.
  std::atomic<bool> is_reported = false;
};

/// Whether the work behind an array succeeded. Known only once that work has finished.
class Verdict {
 public:
  /// So that arrays computed from this one need not ask.
  [[nodiscard]] bool is_known_good() const { return is_known_ && !failure_; }

 private:
  friend class Failures;

  std::atomic<bool> is_known_ = false;
  std::shared_ptr<Failure> failure_;
  // Until it is known:
  std::vector<std::shared_ptr<Verdict>> causes_;
  std::shared_ptr<const std::uint32_t> record_;
  std::shared_ptr<const std::vector<ir::FunctionRef>> functions_;
};
using VerdictRef = std::shared_ptr<Verdict>;

/// One device's failure records. Kernels write them without stopping the queue, and the host reads
/// them in batches, when somebody needs to know.
class Failures {
 public:
  /// The index of a zeroed record, which is free again once the last copy is dropped.
  using Record = std::shared_ptr<const std::uint32_t>;
  /// Those whose checks a record may name, in order.
  using Functions = std::shared_ptr<const std::vector<ir::FunctionRef>>;

  Failures(backend::Backend& backend, Queue& queue) : backend_(backend), queue_(queue) {}

  /// Waits for the device if all are taken.
  Record reserve();
  /// The buffer of all the records. Only after `reserve`.
  [[nodiscard]] backend::Buffer& buffer() const { return *buffer_; }

  /// For submitted work that reads arrays with these verdicts and, if `record` is not null, runs
  /// `functions` that can fail. Null if nothing can have gone wrong.
  VerdictRef expect(std::vector<VerdictRef> causes, Record record, Functions functions);

  /// Throws `KernelError` if the work failed. Waits if that is not known yet.
  void require_success(const VerdictRef& verdict);
  /// Throws, once, for failures that no read has thrown.
  void require_none_unreported();
  /// Settles every verdict so far. It waits for the device only if some work can fail.
  void resolve();

 private:
  /// Waits for the work that writes them. Each lies at its own index in the result.
  std::vector<ir::FailureRecord> read(std::span<const Record> wanted);
  void judge(Verdict& verdict, const ir::FailureRecord* record);

  backend::Backend& backend_;
  Queue& queue_;
  std::unique_ptr<backend::Buffer> buffer_;
  /// Taken by one thread at a time, to judge in order.
  std::mutex judging_;
  std::mutex mutex_;
  std::vector<std::uint32_t> free_;
  /// Whether a record was last seen to be zero. One that failed, or whose work was abandoned, is
  /// erased for its next use, when nobody is reading it.
  std::vector<bool> is_clean_;
  /// In the order of submission, so causes come first.
  std::vector<VerdictRef> pending_;
  std::vector<std::shared_ptr<Failure>> unreported_;
};

}  // namespace headroom::runtime
