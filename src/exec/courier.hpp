#pragma once

#include <cstdint>

#include "runtime/backing.hpp"
#include "runtime/device.hpp"
#include "schedule/staging.hpp"

namespace headroom::exec {

/// Carries runs of bytes between a device's buffer, where they lie end to end from `offset`, and
/// their places outside it. It works beside the queue, so no queued work may be using the buffer.
class Courier {
 public:
  explicit Courier(runtime::Device& device) : channel_(device.channels().borrow()) {}

  void fetch(const runtime::Backing& from, const schedule::Runs& runs, backend::Buffer& to,
             std::uint64_t offset = 0);
  void send(backend::Buffer& from, const schedule::Runs& runs, runtime::Sink& to,
            std::uint64_t offset = 0);

 private:
  [[nodiscard]] bool copies_directly(std::span<std::byte> memory, const schedule::Runs& runs) const;

  runtime::Channels::Loan channel_;
};

}  // namespace headroom::exec
