#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "backend/backend.hpp"

namespace headroom::runtime {

/// Lends a device's copy channels. A few are kept, since each takes milliseconds to open.
class Channels {
 public:
  /// How many can be busy at once to good effect: reading, uploading, computing and downloading.
  static constexpr std::size_t useful = 4;

  struct GiveBack {
    Channels* lender = nullptr;
    void operator()(backend::Channel* channel) const;
  };
  using Loan = std::unique_ptr<backend::Channel, GiveBack>;

  explicit Channels(backend::Backend& backend) : backend_(backend) { idle_.reserve(useful); }

  /// Null on a device whose buffers the host can use in place.
  Loan borrow();
  void close_idle();

 private:
  backend::Backend& backend_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<backend::Channel>> idle_;
};

}  // namespace headroom::runtime
