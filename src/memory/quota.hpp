#pragma once

#include <atomic>
#include <cstdint>

namespace headroom::memory {

/// The part of a shared memory that one device may hold: a driver may offer less than all the RAM.
class Quota {
 public:
  explicit Quota(std::uint64_t bytes) : left_(bytes) {}

  [[nodiscard]] bool take(std::uint64_t bytes) {
    std::uint64_t left = left_;
    while (bytes <= left) {
      if (left_.compare_exchange_weak(left, left - bytes)) return true;
    }
    return false;
  }
  void give_back(std::uint64_t bytes) { left_ += bytes; }

  [[nodiscard]] std::uint64_t left() const { return left_; }

 private:
  std::atomic<std::uint64_t> left_;
};

}  // namespace headroom::memory
