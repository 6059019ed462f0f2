#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/storage.hpp"

// Moves bytes between the host and storage, whichever segments they fall in.
namespace headroom::exec {

/// With every segment on the device, and its contents undefined.
runtime::StorageRef allocate_storage(runtime::Device& device, std::uint64_t bytes,
                                     std::string_view operation);

/// Puts every segment on the device, reading those that are still in a file.
void make_resident(runtime::Storage& storage, std::string_view operation);

struct Segment {
  runtime::Storage* storage = nullptr;
  std::size_t index = 0;

  friend auto operator<=>(const Segment&, const Segment&) = default;
};

/// The same for some segments, admitted together with a scratch buffer, which is returned.
runtime::Lease make_resident(runtime::Device& device, std::vector<Segment> segments,
                             std::uint64_t scratch_bytes, std::string_view operation);

/// Only for storage that nothing else can see yet.
void write(runtime::Storage& storage, std::uint64_t offset, std::span<const std::byte> bytes);

/// Waits for the work that produces the bytes, and throws `KernelError` if it failed.
void read(runtime::Storage& storage, std::uint64_t offset, std::span<std::byte> bytes);

/// The size of the host buffers that large transfers pass through.
inline constexpr std::size_t staging_bytes = std::size_t{4} << 20;

}  // namespace headroom::exec
