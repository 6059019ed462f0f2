#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/storage.hpp"

namespace headroom::exec {

/// The size of the buffer that is asked for, to hold this much.
std::uint64_t rounded(std::uint64_t bytes);

/// Buffers of all these sizes, or none: the whole is admitted before the driver is called.
/// Makes room if it must, and throws `OutOfMemory` if it cannot.
std::vector<runtime::Lease> allocate(runtime::Device& device, std::span<const std::uint64_t> sizes,
                                     std::string_view operation);

/// Whether no way of making room could help.
bool exceeds_limit(runtime::Device& device, std::uint64_t bytes);

/// Throws `OutOfMemory` if the device could never hold this much.
void check_possible(runtime::Device& device, std::uint64_t bytes, std::string_view operation);

/// For memory that the caller is about to take from the heap, off the ledger and so under no cap.
/// Throws `OutOfMemory` if the system cannot give it.
void check_host_room(std::uint64_t bytes, std::string_view operation);

}  // namespace headroom::exec
