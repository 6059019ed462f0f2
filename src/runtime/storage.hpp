#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "base/spin_lock.hpp"
#include "runtime/backing.hpp"
#include "runtime/device.hpp"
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

/// A buffer for each of an array's segments. While anyone holds it, the array is not evicted.
using Residence = std::shared_ptr<const std::vector<Lease>>;

/// An array's bytes, in row-major order: in segments on the device, in a backing, or in both.
class Storage {
 public:
  /// Not on the device yet.
  Storage(Device& device, std::uint64_t bytes, BackingRef backing = nullptr);

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

  /// The size of every segment but the last.
  [[nodiscard]] std::uint64_t segment_bytes() const { return segment_bytes_; }
  [[nodiscard]] std::size_t segment_count() const;
  [[nodiscard]] Extent segment(std::size_t index) const;

  /// Where it was at one moment. What is returned stays readable.
  struct Whereabouts {
    Residence residence;
    BackingRef backing;
    /// Higher for a later use of any array.
    std::uint64_t last_use = 0;
    /// Whether it was on the device, and nobody held it there.
    bool is_idle = false;
  };
  [[nodiscard]] Whereabouts peek() const;
  /// The same, for work that reads or writes it.
  [[nodiscard]] Whereabouts use();
  [[nodiscard]] bool is_resident() const;

  /// Puts it on the device, unless another thread has, and returns whichever stands.
  Residence place(Residence filled);
  /// For new storage or, with null, for a caller that holds the residence.
  void set_backing(BackingRef backing);
  /// Leaves only `copy`, unless it has been used since `last_use` or is held.
  bool evict(std::uint64_t last_use, BackingRef copy);

  /// Null if the work that filled it cannot have failed. Set only while nothing else can see it.
  [[nodiscard]] const VerdictRef& verdict() const { return verdict_; }
  void set_verdict(VerdictRef verdict) { verdict_ = std::move(verdict); }

 private:
  Device& device_;
  std::uint64_t bytes_;
  std::uint64_t segment_bytes_;
  VerdictRef verdict_;
  mutable SpinLock lock_;
  Residence residence_;
  BackingRef backing_;
  std::uint64_t last_use_ = 0;
};

using StorageRef = std::shared_ptr<Storage>;

/// Of the arrays that have one. Null arrays are passed over.
std::vector<VerdictRef> verdicts_of(std::span<const StorageRef> arrays);

}  // namespace headroom::runtime
