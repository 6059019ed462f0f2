#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "backend/backend.hpp"
#include "os/thread_pool.hpp"
#include "runtime/device.hpp"

namespace headroom::runtime {

/// The encode job of a recording: its command buffers, and the threads that encode them. It is made
/// once and used by every run, one run at a time.
class Encoders {
 public:
  /// The dispatches must outlive it. Between runs, only those listed in `changing` may change.
  Encoders(Device& device, std::span<const backend::Dispatch> dispatches,
           std::span<const std::size_t> changing, int threads);
  Encoders(const Encoders&) = delete;
  Encoders& operator=(const Encoders&) = delete;
  /// Waits for the work in flight.
  ~Encoders();

  /// Returns once every command buffer is queued. Allocates nothing after the first time.
  void run();

 private:
  struct Part {
    std::span<const backend::Dispatch> dispatches;
    /// Counted from the part's start.
    std::vector<std::size_t> changing;
    /// Made by the first run.
    std::unique_ptr<backend::CommandBuffer> commands;
  };

  void encode(Part& part);
  void encode_the_rest(os::ThreadPool::Tasks& tasks);

  Device& device_;
  std::size_t launches_;
  std::vector<Part> parts_;
  const os::ThreadPool::Work job_ = [this](os::ThreadPool::Tasks& tasks) {
    encode_the_rest(tasks);
  };
  /// Last, so that its threads end before all that they use.
  os::ThreadPool helpers_;
};

}  // namespace headroom::runtime
