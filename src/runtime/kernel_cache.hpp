#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "backend/backend.hpp"
#include "base/digest.hpp"
#include "runtime/queue.hpp"
#include "runtime/step.hpp"

namespace headroom::runtime {

using ProgramRef = std::shared_ptr<backend::Program>;

/// One device's compiled kernels: from memory, else from disk, else from the compiler.
class KernelCache {
 public:
  KernelCache(backend::Backend& backend, Queue& queue, std::size_t capacity = 1024)
      : backend_(backend), queue_(queue), capacity_(capacity) {}

  /// Threads that want the same new kernel share one compilation.
  /// Hold the result until the work that uses it has been submitted.
  ProgramRef get(const ir::Kernel& kernel) { return get(kernel, digest_of(kernel)); }
  ProgramRef get(const ir::Kernel& kernel, const Digest& key) { return get(kernel, key, nullptr); }
  /// Builds the first few of these kernels that are new, if it can do so side by side.
  void prepare(std::span<const Command> commands);
  /// The same for steps that are foreseen only then. A want of memory is left for each to meet when
  /// it runs, since it can make room.
  void prepare_ahead(const std::function<std::vector<Step>()>& foresee);

 private:
  struct Entry {
    /// Null while it is being built.
    ProgramRef program;
    std::uint64_t last_use = 0;
  };

  struct Draft {
    const Command* command;
    std::string source;
  };

  /// Only if the device has memory of its own. Anywhere else a second compiler would need more of
  /// the host's than is set aside.
  [[nodiscard]] bool builds_side_by_side() const;
  bool has(const Digest& key);
  /// With its source, if that has been written already.
  ProgramRef get(const ir::Kernel& kernel, const Digest& key, const std::string* source);
  /// Each has a thread of its own, which the one before starts, and so mostly follows that one.
  void build_in_order(std::span<const Draft> drafts);
  ProgramRef build(const ir::Kernel& kernel, const std::string& source);
  /// With null if it has failed.
  void end_build(const Digest& key, ProgramRef program);
  void evict_stale();

  backend::Backend& backend_;
  Queue& queue_;
  std::size_t capacity_;
  std::mutex mutex_;
  std::condition_variable build_ended_;
  std::unordered_map<Digest, Entry, Digest::Hash> entries_;
  std::uint64_t clock_ = 0;
};

}  // namespace headroom::runtime
