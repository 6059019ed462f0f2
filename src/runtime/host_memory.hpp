#pragma once

#include <cstdint>
#include <optional>

#include "memory/ledger.hpp"

namespace headroom::runtime {

/// The one ledger of the CPU and of every unified-memory device.
memory::Ledger& host_ledger();

/// What the system could give the program now, for uses that are not on the ledger.
memory::Limit host_room();

/// What "50%" of the host's memory is half of: the RAM or, in a container, its limit.
std::uint64_t host_whole();

/// Whether the system has lately stalled for want of memory.
bool host_is_under_pressure();

void set_overcommit(bool allowed);

/// `HEADROOM_MEMORY_LIMIT`, for a memory of `whole` bytes. Throws if it is malformed.
std::optional<memory::Limit> cap_from_environment(std::uint64_t whole);

}  // namespace headroom::runtime
