#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "runtime/device.hpp"
#include "runtime/file_source.hpp"
#include "runtime/janitor.hpp"

namespace headroom::runtime {

/// A live buffer. It goes back to the cache, behind all the work submitted so far.
class Allocation {
 public:
  Allocation(Device& device, memory::Block block) : device_(device), block_(std::move(block)) {}
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() {
    device_.cache().put(std::move(block_), device_.queue().submitted(), device_.queue().finished());
    summon_janitor();
  }

  [[nodiscard]] backend::Buffer& buffer() const { return *block_.buffer; }

 private:
  Device& device_;
  memory::Block block_;
};

/// Keeps a buffer on the device. Hold it until the work that uses the buffer has been submitted.
using Lease = std::shared_ptr<const Allocation>;

/// An array's bytes, in row-major order: a list of segments, each on the device or still in a file.
class Storage {
 public:
  /// No segment is on the device yet.
  Storage(Device& device, std::uint64_t bytes, std::shared_ptr<const FileSource> file = nullptr);

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  [[nodiscard]] const std::shared_ptr<const FileSource>& file() const { return file_; }

  /// The size of every segment but the last.
  [[nodiscard]] std::uint64_t segment_bytes() const { return segment_bytes_; }
  [[nodiscard]] std::size_t segment_count() const;
  [[nodiscard]] std::uint64_t size_of(std::size_t segment) const;

  /// Null if the segment is not on the device.
  [[nodiscard]] Lease lease(std::size_t segment) const;
  /// Gives the segment its buffer, unless another thread has.
  void place(std::size_t segment, Lease filled);

  /// Null if the work that filled it cannot have failed. Set only while nothing else can see it.
  [[nodiscard]] const VerdictRef& verdict() const { return verdict_; }
  void set_verdict(VerdictRef verdict) { verdict_ = std::move(verdict); }

 private:
  Device& device_;
  std::uint64_t bytes_;
  std::uint64_t segment_bytes_;
  std::shared_ptr<const FileSource> file_;
  VerdictRef verdict_;
  mutable std::mutex mutex_;
  /// Grows as they are placed, so that an absurd size costs nothing until it is refused.
  std::vector<Lease> segments_;
};

using StorageRef = std::shared_ptr<Storage>;

}  // namespace headroom::runtime
