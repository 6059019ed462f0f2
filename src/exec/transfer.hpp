#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "base/bytes.hpp"
#include "runtime/storage.hpp"

// Moves bytes between the host and stored arrays, wherever those are.
namespace headroom::exec {

class MemorySink final : public runtime::Sink {
 public:
  explicit MemorySink(std::span<std::byte> memory) : memory_(memory) {}

  void write(std::uint64_t offset, std::span<const std::byte> bytes) override {
    copy_bytes(bytes, memory_.subspan(offset));
  }
  [[nodiscard]] std::span<std::byte> memory() const override { return memory_; }

 private:
  std::span<std::byte> memory_;
};

/// A new array, with the bytes that `fill` writes. It is spilled if the device has no room for it.
runtime::StorageRef receive(runtime::Device& device, std::uint64_t bytes,
                            std::string_view operation,
                            const std::function<void(runtime::Sink&)>& fill);

/// Writes a part of an array to a sink, in order, from the sink's offset 0. Waits for the work that
/// produces it, and throws `KernelError` if that failed.
void send(runtime::Storage& array, Extent part, runtime::Sink& sink);

/// The same from these buffers, whether or not the work failed.
void send_resident(const runtime::Storage& array, const runtime::Residence& residence, Extent part,
                   runtime::Sink& sink);

}  // namespace headroom::exec
