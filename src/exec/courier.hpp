#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/backing.hpp"
#include "runtime/device.hpp"
#include "schedule/staging.hpp"

namespace headroom::exec {

/// Carries runs of bytes between a device's buffer, where they lie end to end from `offset`, and
/// their places outside it. It works beside the queue, so no queued work may be using the buffer.
class Courier {
 public:
  Courier(runtime::Device& device, std::string_view operation);

  void fetch(const runtime::Backing& from, const schedule::Runs& runs, backend::Buffer& to,
             std::uint64_t offset = 0);
  void send(backend::Buffer& from, const schedule::Runs& runs, runtime::Sink& to,
            std::uint64_t offset = 0);

 private:
  [[nodiscard]] bool copies_directly(std::span<std::byte> memory, const schedule::Runs& runs) const;
  void upload(backend::Buffer& to, std::uint64_t offset, std::span<const std::byte> bytes);

  runtime::Device& device_;
  std::string_view operation_;
  runtime::Channels::Loan channel_;
};

}  // namespace headroom::exec
