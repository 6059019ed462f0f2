#pragma once

#include <cstdint>

#include "runtime/device.hpp"

// Makes room by moving live arrays off their device, those used least recently first. One that is
// still whole in its file or in an earlier spill simply leaves; any other is spilled.
namespace headroom::exec {

/// Frees `bytes` of the device's physical memory, and says whether it freed anything. If there is
/// not that much to be had, it disturbs nothing.
bool evict(runtime::Device& device, std::uint64_t bytes);

/// What the device has to spare, and could have by evicting. It reads the signals, and is slow.
std::uint64_t obtainable_bytes(runtime::Device& device);

/// Whether `bytes` are obtainable. It is quick when they are plainly to spare.
bool could_fit(runtime::Device& device, std::uint64_t bytes);

/// Of the arrays of this physical memory, those that are now only in a spill.
std::uint64_t spilled_bytes(const memory::Ledger& ledger);

}  // namespace headroom::exec
